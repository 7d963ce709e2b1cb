"""Finds the loader and installed SDKs on Windows, and reads the registry."""

import os
import struct
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

from .._settings import Environ, path_list
from .._values import Release
from .places import SYCL_MAJORS, Loader, conda_prefixes, include_parents, names_in

assert sys.platform == "win32"

import ctypes  # noqa: E402
import winreg  # noqa: E402

CONTROL = r"SYSTEM\CurrentControlSet\Control"
_FIXED_FILE_INFO = struct.pack("<II", 0xFEEF04BD, 0x10000)  # Its signature, and its format.


def find_loader(environ: Environ) -> Loader | None:
    """Return the loader that the driver has installed."""
    return _loader_in(system32(environ))


def loaders(environ: Environ) -> Iterator[Loader]:
    """Yield each loader: beside Python, in the environment, the driver's, then on PATH."""
    own = [Path(sys.executable).parent, Path(sys.base_prefix), Path(sys.prefix, "Library", "bin")]
    for folder in [*own, system32(environ), *map(Path, path_list(environ, "PATH"))]:
        loader = _loader_in(folder)
        if loader:
            yield loader


def installed_sdks(environ: Environ, distance: Callable[[str], tuple[int, ...]]) -> Iterator[Path]:
    """Yield the folders where an SDK may be installed, best first. `distance` sorts versions."""
    yield from include_parents(environ)
    # A shell that was opened before a driver update still has the old value.
    variables = rf"{CONTROL}\Session Manager\Environment"
    machine_wide = registry(variables, "LEVEL_ZERO_V1_SDK_PATH").strip('" ')
    if machine_wide:
        yield Path(winreg.ExpandEnvironmentStrings(machine_wide))
    top = Path(environ.get("PROGRAMFILES", r"C:\Program Files"), "LevelZeroSDK")
    for version in sorted(names_in(top), key=distance):
        yield top / version
    for prefix in conda_prefixes(environ):
        yield prefix / "Library"


def library_dir(root: Path) -> Path:
    """Return the folder in which an SDK has its import libraries."""
    return root / "lib"


def loaded_sycl_runtimes() -> list[str]:
    """Return the names of the SYCL runtimes in this process."""
    handle_of = ctypes.WinDLL("kernel32").GetModuleHandleW
    handle_of.restype = ctypes.c_void_p
    return list(filter(handle_of, (f"sycl{major}.dll" for major in SYCL_MAJORS)))


def system32(environ: Environ) -> Path:
    return Path(environ.get("SYSTEMROOT", r"C:\Windows"), "System32")


def registry(key: str, name: str) -> str:
    """Read a value below one of the system's keys, or nothing if it is absent or denied."""
    try:
        with winreg.OpenKey(winreg.HKEY_LOCAL_MACHINE, key) as handle:
            value, _ = winreg.QueryValueEx(handle, name)
    except OSError:
        return ""
    return str(value)


def subkeys(key: str) -> list[str]:
    """List the keys below one of the system's, or none if it is absent or denied."""
    try:
        with winreg.OpenKey(winreg.HKEY_LOCAL_MACHINE, key) as handle:
            count, _, _ = winreg.QueryInfoKey(handle)
            return [winreg.EnumKey(handle, index) for index in range(count)]
    except OSError:
        return []


def batch_code_page() -> int:
    """Return the code page in which cmd reads a batch file."""
    kernel32 = ctypes.WinDLL("kernel32")
    return int(kernel32.GetConsoleOutputCP() or kernel32.GetOEMCP())


def _loader_in(folder: Path) -> Loader | None:
    path = folder / "ze_loader.dll"
    return Loader(path, file_version(path)) if os.path.isfile(path) else None


def file_version(path: Path) -> Release | None:
    """Read a DLL's version from its own bytes. Under Wine, the system's call reads Wine's copy."""
    try:
        content = path.read_bytes()
    except OSError:
        return None
    start = content.rfind(_FIXED_FILE_INFO)
    if start < 0 or len(content) < start + len(_FIXED_FILE_INFO) + 8:
        return None
    minor, major, _, patch = struct.unpack_from("<4H", content, start + len(_FIXED_FILE_INFO))
    return Release(major, minor, patch)
