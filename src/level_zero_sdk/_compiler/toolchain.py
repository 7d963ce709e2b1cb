"""Finds the compiler that Intel's Triton would choose, and checks whether it would work."""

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
    """The compiler that Triton would choose."""

    cxx: str | None  # The C++ compiler that Triton would run.
    problem: str | None = None  # A sentence that says why a build would fail.
    needs_msvc: bool = False  # Triton or Inductor needs MSVC's environment to be loaded.


def is_msvc(value: str) -> bool:
    """Return whether a program name or path is MSVC's compiler `cl`, in any spelling."""
    return os.path.basename(value).lower() in ("cl", "cl.exe")


def gets_msvc_flags(compiler: str) -> bool:
    """Return whether Triton passes MSVC-style flags to this compiler. Triton is case-sensitive."""
    return any(part in compiler for part in ("cl.EXE", "clang-cl", "icx-cl"))


def find_compiler(environ: Environ) -> Toolchain:
    """Return the compiler that the installed Triton would choose with these variables."""
    return inspect(environ, packages.read_triton_version())


def inspect(environ: Environ, triton: tuple[int, ...], windows: bool = WINDOWS) -> Toolchain:
    """Return the compiler that this version of Triton would choose with these variables.

    Triton first requires a C compiler, and then builds with a C++ compiler.
    """
    c_names = ["gcc", "clang"]
    if windows:
        c_names = ["cl"] if triton < (3, 5) else ["cl", *c_names]
    cxx_names = ["icpx"]
    if triton >= (3, 8):
        chosen = text(environ, "TRITON_INTEL_SYCL_COMPILER")
        cxx_names = [name for name in (chosen, "icpx", "dpclang++") if name]
    cxx_names += ["cl"] if windows else ["clang++", "g++"]

    cxx = which(environ, text(environ, "CXX"), *cxx_names)
    if not text(environ, "CC") and not which(environ, *c_names):
        return Toolchain(cxx, f"No C compiler ({', '.join(c_names)}) is on PATH.", windows)
    if cxx is None:
        return Toolchain(None, f"No C++ compiler ({', '.join(cxx_names)}) is on PATH.", windows)
    if windows:
        return _inspect_msvc(environ, cxx)
    return Toolchain(cxx)


def _inspect_msvc(environ: Environ, cxx: str) -> Toolchain:
    """Check that MSVC is usable on Windows, given that Triton has chosen the compiler `cxx`.

    MSVC matters even if `cxx` is another compiler. Inductor runs cl unless CXX is set, and icpx
    needs MSVC's linker.
    """
    named = text(environ, "CXX")
    if which(environ, named) and not is_msvc(named):
        return Toolchain(cxx)
    cl = cxx if is_msvc(cxx) else which(environ, "cl")
    if cl is None:
        if is_msvc(named) or is_msvc(text(environ, "CC")):
            return Toolchain(cxx, "CC or CXX is set to cl, which is not on PATH.", needs_msvc=True)
        return Toolchain(cxx, needs_msvc=True)
    if not _targets_x64(cl):
        # A full path in CXX is the user's choice, and x64 libraries would not work with it.
        chosen_by_path = cl == cxx and os.path.dirname(named) != ""
        return Toolchain(cxx, f"{cl} is not an x64 compiler.", needs_msvc=not chosen_by_path)
    if not _has_environment(environ, cl):
        return Toolchain(cxx, f"INCLUDE and LIB are not set up for {cl}.", needs_msvc=True)
    return Toolchain(cxx)


def _targets_x64(cl: str) -> bool:
    """Return whether this cl.exe builds x64 code, judging by its folder or else its file header."""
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
    """Return whether the variables INCLUDE and LIB are set up for this cl.exe."""
    include = path_list(environ, "INCLUDE")
    if not include or not path_list(environ, "LIB"):
        return False
    # conda and some SDKs set both variables too, without MSVC's own folders.
    own_header = os.path.normpath(f"{cl}/../../../../include/vcruntime.h")
    if not os.path.isfile(own_header):
        return True
    return any(os.path.isfile(f"{folder}/vcruntime.h") for folder in include)
