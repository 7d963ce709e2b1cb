"""Loads the GPU runtime that `fix` recorded for this environment, just before torch runs.

Each library is loaded by its path and keeps its symbols to itself. Whoever asks for it later by its
bare name gets that copy, so no search path changes, and other programs keep the system's driver.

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
from .state import Library, Record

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
    """Load the runtime, or else give one warning. The hook calls this before `torch` runs."""
    if not state.is_switched_on(os.environ):
        return
    try:
        record = state.verified(os.environ)
        if record is None:
            return
        load(record.libraries)
    except Exception as error:  # noqa: BLE001 - torch then runs on the system's driver
        _warn(error)
        return
    if not all(library.is_untouched() for library in record.libraries):
        _record_new_times(record)


def load(libraries: list[Library]) -> None:
    """Load all of these libraries or none, and show them to the Level Zero and OpenCL loaders."""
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
        _show_level_zero_driver()
    if OPENCL_DRIVER in names:
        _show_opencl_driver()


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


def _is_in_system(name: str) -> bool:
    return any(list_copies(name, os.environ))


def _show_level_zero_driver() -> None:
    """Name the driver to the loader, which otherwise tries only those that the system has.

    A program that inherits the variable finds only bare names in it, and so the system's drivers.
    """
    if not _is_in_system(DRIVER):
        drivers = [DRIVER, *filter(_is_in_system, _OTHER_DRIVERS)]
        os.environ.setdefault("ZE_ENABLE_ALT_DRIVERS", ",".join(drivers))


def _show_opencl_driver() -> None:
    """Name the driver to OpenCL, unless the system lists one under the same name."""
    listed = list_opencl_drivers(os.environ)
    if OPENCL_DRIVER in map(os.path.basename, listed):
        return
    # pip's libOpenCL reads this variable, and the system's list as well.
    others = os.environ.get("OCL_ICD_FILENAMES")
    os.environ["OCL_ICD_FILENAMES"] = f"{others}:{OPENCL_DRIVER}" if others else OPENCL_DRIVER
    # Debian's reads only this one, in place of the system's list. So that list must be empty.
    if not listed:
        os.environ.setdefault("OCL_ICD_VENDORS", OPENCL_DRIVER)


def _record_new_times(record: Record) -> None:
    """Spare later imports the checksums, after a copy of the cache has changed the files' times."""
    from .. import _log
    from .._cache import Cache
    from . import cached

    cache = Cache()
    if cache.scratch or state.RECORD_VARIABLE in os.environ:
        return  # This is a child process of doctor, which changes nothing.
    with _log.guard("updating the GPU runtime's state file"):
        for library in record.libraries:
            library.modified = os.stat(library.path).st_mtime_ns
        cached.save(record, cache)


def _warn(error: Exception) -> None:
    """Tell the user why torch gets the system's driver, and what to do about it."""
    from .. import _log
    from .._advice import FIX, advise
    from .._errors import SdkError

    reason, fix = f"{error}.", advise("Set it up again", FIX)
    if isinstance(error, OtherCopyError):
        reason = f"This process has already loaded another {error}."
        fix = advise("Import torch before the package that loads it", audience="python")
    elif isinstance(error, state.NoexecError):
        fix = advise("Set LZ_SDK_CACHE to a folder on another file system")
        fix += advise("Run", FIX, then=True)
    elif isinstance(error, SdkError):
        reason, fix = error.problem, error.advice
    _log.warning(str(SdkError(f"The GPU runtime in the cache is not used. {reason}", fix)))
