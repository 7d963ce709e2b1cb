"""Loads the GPU runtime that `fix` set up for this environment, just before torch runs.

Each library is loaded by its path, with local symbols. Code that later opens the library by name
gets the same copy. So no search path changes, and other programs keep the system's driver.

This module imports the rest of the package only when something is wrong.
"""

import ctypes
import os

from .._system.libraries import (
    DRIVER,
    LINK_NAME,
    LOADER,
    OPENCL_DRIVER,
    find_handle,
    list_copies,
    list_opencl_drivers,
    unload,
)
from . import aliases, state
from .state import Library, Runtime

# pyzes opens the loader by this path, when torch asks whether there is a GPU.
_PYZES_LOADER = f"/usr/lib/x86_64-linux-gnu/{LOADER}"
# The other drivers that the loader looks for, unless ZE_ENABLE_ALT_DRIVERS replaces its list.
_OTHER_DRIVERS = (
    "libze_intel_gpu_legacy1.so.1",
    "libze_intel_npu.so.1",
    "libze_intel_vpu.so.1",
)


class OtherCopyError(Exception):
    """The process has loaded another copy of this library already."""


def on_import() -> None:
    """Load the GPU runtime, or log one warning. The hook calls this before `torch` runs."""
    if not state.is_enabled(os.environ):
        return
    try:
        runtime = state.find_runtime(os.environ)
        if runtime is None:
            return
        load(runtime.libraries)
    except Exception as error:  # noqa: BLE001 - torch then runs on the system's driver
        _warn(error)
        return
    if not all(library.has_same_size_and_time() for library in runtime.libraries):
        _save_new_file_times(runtime)


def load(libraries: list[Library]) -> None:
    """Load all of these libraries or none, and register the Level Zero and OpenCL drivers."""
    for library in libraries:
        if find_handle(library.name) not in (None, find_handle(library.path)):
            raise OtherCopyError(library.name)

    paths = [*(library.path for library in libraries), *ensure_aliases(libraries)]
    loaded = []
    try:
        for path in paths:
            loaded.append(ctypes.CDLL(path))
    except OSError:
        for each in reversed(loaded):
            unload(each._handle)
        raise
    names = [library.name for library in libraries]
    if DRIVER in names:
        _register_level_zero_driver()
    if OPENCL_DRIVER in names:
        _register_opencl_driver()


def ensure_aliases(libraries: list[Library]) -> list[str]:
    """Return an alias file for each name that would otherwise open the system's copy of a library.

    A second loader has its own state, and an older OpenCL driver aborts beside these libraries.
    """
    names = [library.name for library in libraries]
    targets = {}
    if LOADER in names:
        targets[LINK_NAME] = targets[_PYZES_LOADER] = LOADER
    if OPENCL_DRIVER in names:
        for path in list_opencl_drivers(os.environ):
            if path.endswith(f"/{OPENCL_DRIVER}"):
                targets[path] = OPENCL_DRIVER
    return [aliases.ensure_file(alias, target) for alias, target in targets.items()]


def _register_level_zero_driver() -> None:
    """Set ZE_ENABLE_ALT_DRIVERS if the system has no driver, so that the loader tries ours.

    The variable holds names and no paths, so a program that inherits it gets the system's drivers.
    """
    if not any(list_copies(DRIVER, os.environ)):
        others = [name for name in _OTHER_DRIVERS if any(list_copies(name, os.environ))]
        os.environ.setdefault("ZE_ENABLE_ALT_DRIVERS", ",".join([DRIVER, *others]))


def _register_opencl_driver() -> None:
    """Set the variables that make OpenCL use our driver, unless the system lists the same name."""
    listed = list_opencl_drivers(os.environ)
    if OPENCL_DRIVER in map(os.path.basename, listed):
        return
    # pip's libOpenCL reads this variable, and the system's list as well.
    others = os.environ.get("OCL_ICD_FILENAMES")
    os.environ["OCL_ICD_FILENAMES"] = f"{others}:{OPENCL_DRIVER}" if others else OPENCL_DRIVER
    # Debian's libOpenCL reads only this one, which replaces the system's list.
    if not listed:
        os.environ.setdefault("OCL_ICD_VENDORS", OPENCL_DRIVER)


def _save_new_file_times(runtime: Runtime) -> None:
    """Save the libraries' current modification times, so that later imports skip the checksums.

    The times change when the cache is copied.
    """
    from .. import _log
    from .._cache import Cache
    from . import cached

    cache = Cache()
    if cache.scratch or state.STATE_FILE_VARIABLE in os.environ:
        return  # This is a child process of doctor, which changes nothing.
    with _log.guard("updating the GPU runtime's state file"):
        for library in runtime.libraries:
            library.modified = os.stat(library.path).st_mtime_ns
        cached.save(runtime, cache)


def _warn(error: Exception) -> None:
    """Tell the user why torch gets the system's driver, and what to do about it."""
    from .. import _log
    from .._advice import FIX, advise
    from .._errors import SdkError

    reason, fix = f"{str(error).removesuffix('.')}.", advise("Set the GPU runtime up again", FIX)
    if isinstance(error, OtherCopyError):
        reason = f"This process has already loaded another {error}."
        fix = advise("Import torch before the package that loads that library", audience="python")
    elif isinstance(error, state.NoexecError):
        fix = advise("Set LZ_SDK_CACHE to a folder on another file system")
        fix += advise("Set the GPU runtime up again", FIX, then=True)
    elif isinstance(error, SdkError):
        reason, fix = error.problem, error.advice
    _log.warning(str(SdkError(f"The GPU runtime in the cache is not used. {reason}", fix)))
