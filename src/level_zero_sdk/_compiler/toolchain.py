"""Finds the compiler that Intel's Triton would choose, and tells whether it would work."""

import os
import struct
from pathlib import Path
from typing import NamedTuple

from .._settings import Environ, path_list, text
from .._system import WINDOWS, packages
from .._system.paths import which

_X64 = 0x8664
_PE_HEADER_POINTER = 0x3C


class Toolchain(NamedTuple):
    """Describes Triton's choice."""

    cxx: str | None  # What Triton would run.
    problem: str | None = None  # Why that would fail.
    needs_msvc: bool = False  # Whether Triton or Inductor lacks what MSVC's environment gives.


def names_msvc(value: str) -> bool:
    """Tell whether a name or a path is that of MSVC's compiler, in any spelling."""
    return os.path.basename(value).lower() in ("cl", "cl.exe")


def gets_msvc_flags(compiler: str) -> bool:
    """Tell whether Triton takes this compiler for MSVC. Its test minds the case."""
    return any(part in compiler for part in ("cl.EXE", "clang-cl", "icx-cl"))


def in_use(environ: Environ) -> Toolchain:
    """Work out the installed Triton's choice."""
    return inspect(environ, packages.triton_version())


def inspect(environ: Environ, triton: tuple[int, ...], windows: bool = WINDOWS) -> Toolchain:
    """Follow this version of Triton: it demands a C compiler, then builds with a C++ one."""
    c_names = _c_compilers(triton, windows)
    cxx_names = _cxx_compilers(environ, triton, windows)
    cxx = which(environ, text(environ, "CXX"), *cxx_names)
    if not text(environ, "CC") and not which(environ, *c_names):
        return Toolchain(cxx, f"no C compiler ({', '.join(c_names)}) is on PATH", windows)
    if cxx is None:
        return Toolchain(None, f"no C++ compiler ({', '.join(cxx_names)}) is on PATH", windows)
    if windows:
        return _inspect_msvc(environ, cxx)
    return Toolchain(cxx)


def _c_compilers(triton: tuple[int, ...], windows: bool) -> list[str]:
    if not windows:
        return ["gcc", "clang"]
    if triton < (3, 5):
        return ["cl"]
    return ["cl", "gcc", "clang"]


def _cxx_compilers(environ: Environ, triton: tuple[int, ...], windows: bool) -> list[str]:
    names = ["icpx"]
    if triton >= (3, 8):
        names = [text(environ, "TRITON_INTEL_SYCL_COMPILER"), "icpx", "dpclang++"]
    names += ["cl"] if windows else ["clang++", "g++"]
    return [name for name in names if name]


def _inspect_msvc(environ: Environ, cxx: str) -> Toolchain:
    """Judge MSVC too. Inductor runs cl unless CXX names another, and icpx needs its linker."""
    named = text(environ, "CXX")
    if which(environ, named) and not names_msvc(named):
        return Toolchain(cxx)
    cl = cxx if names_msvc(cxx) else which(environ, "cl")
    if cl is None:
        if names_msvc(named) or names_msvc(text(environ, "CC")):
            return Toolchain(cxx, "CC or CXX names cl, which is not on PATH", needs_msvc=True)
        return Toolchain(cxx, needs_msvc=True)
    if not _targets_x64(cl):
        # A full path in CXX is the user's choice, and x64 libraries would not suit it.
        chosen_by_path = cl == cxx and os.path.dirname(named) != ""
        return Toolchain(cxx, f"{cl} is not an x64 compiler", needs_msvc=not chosen_by_path)
    if not _has_environment(environ, cl):
        return Toolchain(cxx, f"{cl} has no INCLUDE and LIB to work with", needs_msvc=True)
    return Toolchain(cxx)


def _targets_x64(cl: str) -> bool:
    """Tell by cl's folder, Host<machine>/<target>, or else by what the program itself is."""
    folder = Path(cl).parent
    if folder.parent.name.lower().startswith("host"):
        return folder.name.lower() == "x64"
    try:
        with open(cl, "rb") as file:
            head = file.read(4096)
        [start] = struct.unpack_from("<I", head, _PE_HEADER_POINTER)
        signature, machine = struct.unpack_from("<4sH", head, start)
    except (OSError, struct.error):
        return True
    return bool(signature != b"PE\0\0" or machine == _X64)


def _has_environment(environ: Environ, cl: str) -> bool:
    """Tell whether INCLUDE and LIB have been set up for this cl."""
    include = path_list(environ, "INCLUDE")
    if not include or not path_list(environ, "LIB"):
        return False
    # conda and some SDKs set both variables too, without MSVC's own folders.
    own_header = os.path.normpath(f"{cl}/../../../../include/vcruntime.h")
    if not os.path.isfile(own_header):
        return True
    return any(os.path.isfile(f"{folder}/vcruntime.h") for folder in include)
