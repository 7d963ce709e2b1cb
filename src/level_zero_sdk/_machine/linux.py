"""The loader, installed SDKs and the linker's search path on Linux."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

from .._settings import Environ, path_list
from .._values import Release
from .places import SYCL_MAJORS, Gpu, Loader, conda_prefixes, include_parents, names_in

LINK_NAME = "libze_loader.so"
SONAME = f"{LINK_NAME}.1"
SYSTEM_PREFIXES = (Path("/usr/local"), Path("/usr"))
_MULTIARCH = getattr(sys.implementation, "_multiarch", "")
_LIB_NAMES = ("lib", f"lib/{_MULTIARCH}", "lib64")
_SYSTEM_FOLDERS = [f"{top}/{lib}" for top in ("/usr/local", "/usr", "") for lib in _LIB_NAMES]
_ONLY_IF_LOADED = 4  # RTLD_NOLOAD
_DISPLAY_CLASS = 3
_ELF_32_BIT = b"\x7fELF\x01"


def find_loader(environ: Environ) -> Loader | None:
    return next(loaders(environ), None)


def loaders(environ: Environ) -> Iterator[Loader]:
    """Each copy of the loader, in the order in which the dynamic linker meets them."""
    for folder in _library_folders(environ):
        path = f"{folder}/{SONAME}"
        if _is_64_bit(path):
            real_name = os.path.basename(os.path.realpath(path))
            release = Release.read(real_name.removeprefix(f"{LINK_NAME}."))
            yield Loader(Path(os.path.abspath(path)), release)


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


def gpus() -> list[Gpu] | None:
    """None where the bus is hidden, as in WSL and in some containers."""
    bus = Path("/sys/bus/pci/devices")
    if not names_in(bus) or _is_wsl():
        return None
    found = []
    for name in names_in(bus):
        try:
            kind, vendor, device = (
                int((bus / name / part).read_text(), 16) for part in ("class", "vendor", "device")
            )
        except (OSError, ValueError):
            return None
        if kind >> 16 == _DISPLAY_CLASS:
            found.append(Gpu(vendor, device))
    is_passed_through = not found and any(Path("/dev/dri").glob("renderD*"))
    return None if is_passed_through else found


def system_can_link() -> bool:
    """Whether `-lze_loader` resolves with no variable set."""
    return any(os.path.isfile(f"{folder}/{LINK_NAME}") for folder in _SYSTEM_FOLDERS)


def _is_wsl() -> bool:
    kernel = Path("/proc/version")
    is_microsofts = kernel.exists() and b"microsoft" in kernel.read_bytes().lower()
    return is_microsofts or os.path.exists("/dev/dxg")


def _library_folders(environ: Environ) -> Iterator[str]:
    yield from path_list(environ, "LD_LIBRARY_PATH")
    # The cache holds each path as a C string; reading it spares a run of ldconfig.
    cache = b""
    with suppress(OSError):
        cache = Path("/etc/ld.so.cache").read_bytes()
    for before_name in cache.split(f"/{SONAME}\0".encode())[:-1]:
        yield os.fsdecode(before_name.rpartition(b"\0")[2])
    yield from _SYSTEM_FOLDERS


def _is_64_bit(path: str) -> bool:
    try:
        with open(path, "rb") as file:
            return file.read(len(_ELF_32_BIT)) != _ELF_32_BIT
    except OSError:
        return False
