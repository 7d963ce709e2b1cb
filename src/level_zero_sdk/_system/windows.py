"""Reads the registry and file versions on Windows."""

import struct
import sys
from pathlib import Path

from .._release import Release
from .._settings import Environ

assert sys.platform == "win32"

import ctypes  # noqa: E402
import winreg  # noqa: E402

CONTROL = r"SYSTEM\CurrentControlSet\Control"
_FIXED_FILE_INFO = struct.pack("<II", 0xFEEF04BD, 0x10000)  # Its signature, and its format.


def read_machine_variable(name: str) -> str:
    """Read a system-wide environment variable from the registry. Empty if it is not set."""
    value = read_registry(rf"{CONTROL}\Session Manager\Environment", name).strip('" ')
    return winreg.ExpandEnvironmentStrings(value) if value else ""


def is_dll_loaded(name: str) -> bool:
    """Return whether this process has loaded a DLL with this name."""
    get_handle = ctypes.WinDLL("kernel32").GetModuleHandleW
    get_handle.restype = ctypes.c_void_p
    return bool(get_handle(name))


def find_system32(environ: Environ) -> Path:
    """Return the path of Windows' System32 folder."""
    return Path(environ.get("SYSTEMROOT", r"C:\Windows"), "System32")


def read_registry(key: str, name: str) -> str:
    """Read a value under HKEY_LOCAL_MACHINE. Return an empty string if it cannot be read."""
    try:
        with winreg.OpenKey(winreg.HKEY_LOCAL_MACHINE, key) as handle:
            value, _ = winreg.QueryValueEx(handle, name)
    except OSError:
        return ""
    return str(value)


def list_subkeys(key: str) -> list[str]:
    """List the subkeys of a key under HKEY_LOCAL_MACHINE. An unreadable key has none."""
    try:
        with winreg.OpenKey(winreg.HKEY_LOCAL_MACHINE, key) as handle:
            count, _, _ = winreg.QueryInfoKey(handle)
            return [winreg.EnumKey(handle, index) for index in range(count)]
    except OSError:
        return []


def read_batch_code_page() -> int:
    """Return the code page in which cmd reads a batch file."""
    kernel32 = ctypes.WinDLL("kernel32")
    return int(kernel32.GetConsoleOutputCP() or kernel32.GetOEMCP())


def read_file_version(path: Path) -> Release | None:
    """Read a DLL's version from the file. Under Wine, the Windows API would read Wine's own DLL."""
    try:
        content = path.read_bytes()
    except OSError:
        return None
    start = content.rfind(_FIXED_FILE_INFO)
    if start < 0 or len(content) < start + len(_FIXED_FILE_INFO) + 8:
        return None
    minor, major, _, patch = struct.unpack_from("<4H", content, start + len(_FIXED_FILE_INFO))
    return Release(major, minor, patch)
