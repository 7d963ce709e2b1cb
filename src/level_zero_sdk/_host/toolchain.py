"""The compiler that Intel's Triton would choose, and whether it would work."""

from __future__ import annotations

import os
import shutil
import struct
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from .._settings import path_list, text

_WINDOWS = sys.platform == "win32"
_X64 = 0x8664
# Triton 3.7.1 to 3.8 read their own UTF-8 source in the system's code page, which fails in these.
MULTIBYTE_CODE_PAGES = (932, 936, 949, 950)


class Toolchain(NamedTuple):
    cxx: str | None  # What Triton would run.
    problem: str | None
    needs_msvc: bool = False  # Whether loading MSVC's environment would cure the problem.


def which(environ: Mapping[str, str], *names: str) -> str | None:
    found = (shutil.which(name, path=environ.get("PATH", "")) for name in names if name)
    return next(filter(None, found), None)


def names_msvc(value: str) -> bool:
    return os.path.basename(value).lower() in ("cl", "cl.exe")


def gets_msvc_flags(compiler: str) -> bool:
    """Triton's own test, which minds the case."""
    return any(part in compiler for part in ("cl.EXE", "clang-cl", "icx-cl"))


def inspect(environ: Mapping[str, str], triton_version: str = "") -> Toolchain:
    """Follow Triton: it demands a C compiler, then builds with a C++ one."""
    cc, chosen = text(environ, "CC"), text(environ, "CXX")
    c_names, cxx_names = ["gcc", "clang"], ["icpx", "clang++", "g++"]
    if _WINDOWS:
        only_cl = triton_version.startswith(("3.2.", "3.3.", "3.4."))
        c_names, cxx_names = ["cl", *([] if only_cl else c_names)], ["icpx", "cl"]
    cxx = which(environ, chosen) or which(environ, *cxx_names)
    if not cc and not which(environ, *c_names):
        return Toolchain(cxx, f"no C compiler ({', '.join(c_names)}) is on PATH", _WINDOWS)
    if cxx is None:
        return Toolchain(None, f"no C++ compiler ({', '.join(cxx_names)}) is on PATH", _WINDOWS)
    if not _WINDOWS or (which(environ, chosen) and not names_msvc(chosen)):
        return Toolchain(cxx, None)

    # icpx takes its headers, libraries and linker from the MSVC beside it.
    cl = cxx if names_msvc(cxx) else which(environ, "cl")
    if cl is None:
        if names_msvc(cc) or names_msvc(chosen):
            return Toolchain(cxx, "CC or CXX names cl, which is not on PATH", True)
        return Toolchain(cxx, None)
    if not targets_x64(cl):
        # A full path in CXX is the user's choice, and x64 libraries would not suit it.
        by_path = cl == cxx and bool(os.path.dirname(chosen))
        return Toolchain(cxx, f"{cl} is not an x64 compiler", not by_path)
    if not _has_environment(environ, cl):
        return Toolchain(cxx, f"{cl} has no INCLUDE and LIB to work with", True)
    return Toolchain(cxx, None)


def targets_x64(cl: str) -> bool:
    """MSVC lies in Host<machine>\\<target>. Elsewhere, go by what the program itself is."""
    folder = Path(cl).parent
    if folder.parent.name.lower().startswith("host"):
        return folder.name.lower() == "x64"
    try:
        with open(cl, "rb") as file:
            head = file.read(4096)
        start = struct.unpack_from("<I", head, 0x3C)[0]
        signature, machine = struct.unpack_from("<4sH", head, start)
    except (OSError, struct.error):
        return True
    return bool(signature != b"PE\0\0" or machine == _X64)


def _has_environment(environ: Mapping[str, str], cl: str) -> bool:
    include = path_list(environ, "INCLUDE")
    if not include or not path_list(environ, "LIB"):
        return False
    # conda and some SDKs set both variables too, without MSVC's own folders.
    own = os.path.normpath(os.path.join(cl, "../../../../include"))
    holders = [os.path.isfile(os.path.join(folder, "vcruntime.h")) for folder in (own, *include)]
    return not holders[0] or any(holders[1:])
