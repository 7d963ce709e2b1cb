"""The loader, installed SDKs and display drivers on Windows."""

from __future__ import annotations

import os
import struct
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path

from .. import _files, _release
from .._release import Release
from .._settings import path_list, unquote
from .common import Loader, conda_prefixes, include_parents

assert sys.platform == "win32"

import ctypes  # noqa: E402
import winreg  # noqa: E402

SUPPORTED = "AMD64" in sys.version
_CONTROL = r"SYSTEM\CurrentControlSet\Control"
_DISPLAY_CLASS = r"Class\{4d36e968-e325-11ce-bfc1-08002be10318}"
_FIXED_FILE_INFO = struct.pack("<I", 0xFEEF04BD)


def find_loader(environ: Mapping[str, str]) -> Loader | None:
    return _loader_in(system32(environ))


def loaders(environ: Mapping[str, str]) -> Iterator[Loader]:
    """Each copy of the loader: beside Python, in the environment, the driver's, then on PATH."""
    prefix = Path(sys.prefix)
    own = (Path(sys.executable).parent, Path(sys.base_prefix), prefix / "Library" / "bin")
    for folder in (*own, system32(environ), *map(Path, path_list(environ, "PATH"))):
        if loader := _loader_in(folder):
            yield loader


def installed_sdks(environ: Mapping[str, str], loader: Release | None) -> Iterator[Path]:
    """The folders where an SDK may be installed, best first."""
    yield from include_parents(environ)
    # A shell that was opened before a driver update still has the old value.
    if value := registry(r"Session Manager\Environment", "LEVEL_ZERO_V1_SDK_PATH"):
        yield Path(winreg.ExpandEnvironmentStrings(unquote(value)))
    top = Path(environ.get("PROGRAMFILES", r"C:\Program Files"), "LevelZeroSDK")
    for name in sorted(
        _files.names(top), key=lambda n: _release.distance(_release.read(n), loader)
    ):
        yield top / name
    yield from (prefix / "Library" for prefix in conda_prefixes(environ))


def library_dir(root: Path) -> Path:
    return root / "lib"


def system32(environ: Mapping[str, str]) -> Path:
    return Path(environ.get("SYSTEMROOT", r"C:\Windows"), "System32")


def registry(key: str, name: str) -> str:
    """A value below the system's Control key, or nothing if it is absent or denied."""
    try:
        with winreg.OpenKey(winreg.HKEY_LOCAL_MACHINE, rf"{_CONTROL}\{key}") as handle:
            return str(winreg.QueryValueEx(handle, name)[0])
    except OSError:
        return ""


def intel_adapters() -> list[tuple[str, str]]:
    """The name and driver version of each Intel display adapter."""
    try:
        with winreg.OpenKey(winreg.HKEY_LOCAL_MACHINE, rf"{_CONTROL}\{_DISPLAY_CLASS}") as handle:
            names = [winreg.EnumKey(handle, i) for i in range(winreg.QueryInfoKey(handle)[0])]
    except OSError:
        return []
    return [
        (registry(key, "DriverDesc") or "Intel adapter", registry(key, "DriverVersion"))
        for key in (rf"{_DISPLAY_CLASS}\{name}" for name in names if name.isdigit())
        if "VEN_8086" in registry(key, "MatchingDeviceId").upper()
    ]


def ansi_code_page() -> int:
    return int(ctypes.WinDLL("kernel32").GetACP())


def batch_code_page() -> int:
    """The code page in which cmd reads a batch file."""
    kernel32 = ctypes.WinDLL("kernel32")
    return int(kernel32.GetConsoleOutputCP() or kernel32.GetOEMCP())


def _loader_in(folder: Path) -> Loader | None:
    path = folder / "ze_loader.dll"
    return Loader(path, _file_version(path)) if os.path.isfile(path) else None


def _file_version(path: Path) -> Release | None:
    version = ctypes.WinDLL("version")
    size = version.GetFileVersionInfoSizeW(str(path), None)
    resource = ctypes.create_string_buffer(size)
    version.GetFileVersionInfoW(str(path), 0, size, resource)
    start = resource.raw.find(_FIXED_FILE_INFO)
    if start < 0:
        return None
    minor, major, _, patch = struct.unpack_from("<4H", resource, start + 8)
    return Release(major, minor, patch)
