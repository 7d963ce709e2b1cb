"""Finds the loader and installed SDKs on Linux, and tells what the linker can find."""

import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

from .. import _gpu_libraries
from .._settings import Environ
from .._values import Release
from .places import SYCL_MAJORS, Loader, conda_prefixes, include_parents

LINK_NAME = _gpu_libraries.LINK_NAME
SONAME = _gpu_libraries.LOADER
SYSTEM_PREFIXES = (Path("/usr/local"), Path("/usr"))
_ONLY_IF_LOADED = 4  # RTLD_NOLOAD


def find_loader(environ: Environ) -> Loader | None:
    """Return the loader that torch gets: the GPU runtime's, or else the system's first."""
    private = _gpu_libraries.in_use(environ).get(SONAME)
    if private:
        return _loader_at(private.path)._replace(is_private=True)
    return next(loaders(environ), None)


def loaders(environ: Environ) -> Iterator[Loader]:
    """Yield each of the system's loaders, in the order in which the dynamic linker meets them."""
    return map(_loader_at, _gpu_libraries.system_copies(SONAME, environ))


def _loader_at(path: str) -> Loader:
    """Read a loader's release from the name of the file that its links lead to."""
    name = os.path.basename(os.path.realpath(path))
    return Loader(Path(path), Release.read(name.removeprefix(f"{LINK_NAME}.")))


def has_private_driver(environ: Environ) -> bool:
    """Tell whether torch gets the GPU runtime's driver in place of the system's."""
    return _gpu_libraries.DRIVER in _gpu_libraries.in_use(environ)


def _has_private_loader(environ: Environ) -> bool:
    return SONAME in _gpu_libraries.in_use(environ)


def installed_sdks(environ: Environ, distance: Callable[[str], tuple[int, ...]]) -> Iterator[Path]:
    """Yield the folders where an SDK may be installed, best first."""
    yield from include_parents(environ)
    yield from conda_prefixes(environ)
    if not _has_private_loader(environ):  # The system's SDK is that of the system's loader.
        yield from SYSTEM_PREFIXES


def library_dir(root: Path) -> Path:
    """Return the folder in which an SDK has the loader for the linker, or else its `lib`."""
    for name in _gpu_libraries.LIB_NAMES:
        if os.path.isfile(root / name / LINK_NAME):
            return root / name
    return root / "lib"


def loaded_sycl_runtimes() -> list[str]:
    """Return the names of the SYCL runtimes in this process."""
    import ctypes  # A search for the SDK does without it.

    loaded = []
    for major in SYCL_MAJORS:
        with suppress(OSError):
            ctypes.CDLL(f"libsycl.so.{major}", _ONLY_IF_LOADED)
            loaded.append(f"libsycl.so.{major}")
    return loaded


def system_can_link(environ: Environ) -> bool:
    """Tell whether `-lze_loader` finds the loader that torch gets, with no variable set."""
    if _has_private_loader(environ):
        return False
    return any(os.path.isfile(f"{folder}/{LINK_NAME}") for folder in _gpu_libraries.SYSTEM_FOLDERS)
