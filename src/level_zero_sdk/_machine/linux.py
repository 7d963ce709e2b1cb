"""The loader, installed SDKs and the linker's search path on Linux."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

from .._settings import Environ, path_list
from .._values import Release
from .places import SYCL_MAJORS, Loader, conda_prefixes, include_parents

LINK_NAME = "libze_loader.so"
SONAME = f"{LINK_NAME}.1"
SYSTEM_PREFIXES = (Path("/usr/local"), Path("/usr"))
_MULTIARCH = getattr(sys.implementation, "_multiarch", "")
_LIB_NAMES = ("lib", f"lib/{_MULTIARCH}", "lib64")
_SYSTEM_FOLDERS = [f"{top}/{lib}" for top in ("/usr/local", "/usr", "") for lib in _LIB_NAMES]
_ONLY_IF_LOADED = 4  # RTLD_NOLOAD
_ELF_32_BIT = b"\x7fELF\x01"


def find_loader(environ: Environ) -> Loader | None:
    return next(loaders(environ), None)


def loaders(environ: Environ) -> Iterator[Loader]:
    for path in copies(SONAME, environ):
        yield Loader(path, Release.read(path.resolve().name.removeprefix(f"{LINK_NAME}.")))


def copies(library: str, environ: Environ) -> Iterator[Path]:
    """Each copy of the library, in the order in which the dynamic linker meets them."""
    for folder in _library_folders(library, environ):
        if _is_64_bit(f"{folder}/{library}"):
            yield Path(os.path.abspath(f"{folder}/{library}"))


def installed_sdks(environ: Environ, distance: Callable[[str], tuple[int, ...]]) -> Iterator[Path]:
    """The folders where an SDK may be installed, best first."""
    yield from include_parents(environ)
    yield from conda_prefixes(environ)
    yield from SYSTEM_PREFIXES


def library_dir(root: Path) -> Path:
    for name in _LIB_NAMES:
        if os.path.isfile(root / name / LINK_NAME):
            return root / name
    return root / "lib"


def loaded_sycl_runtimes() -> list[str]:
    """The names of the SYCL runtimes in this process."""
    import ctypes  # A search for the SDK does without it.

    loaded = []
    for major in SYCL_MAJORS:
        with suppress(OSError):
            ctypes.CDLL(f"libsycl.so.{major}", _ONLY_IF_LOADED)
            loaded.append(f"libsycl.so.{major}")
    return loaded


def system_can_link() -> bool:
    """Whether `-lze_loader` resolves with no variable set."""
    return any(os.path.isfile(f"{folder}/{LINK_NAME}") for folder in _SYSTEM_FOLDERS)


def _library_folders(library: str, environ: Environ) -> Iterator[str]:
    yield from path_list(environ, "LD_LIBRARY_PATH")
    # The cache holds each path as a C string; reading it spares a run of ldconfig.
    cache = b""
    with suppress(OSError):
        cache = Path("/etc/ld.so.cache").read_bytes()
    for before_name in cache.split(f"/{library}\0".encode())[:-1]:
        yield os.fsdecode(before_name.rpartition(b"\0")[2])
    yield from _SYSTEM_FOLDERS


def _is_64_bit(path: str) -> bool:
    try:
        with open(path, "rb") as file:
            return file.read(len(_ELF_32_BIT)) != _ELF_32_BIT
    except OSError:
        return False
