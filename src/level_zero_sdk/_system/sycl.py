"""Finds the SYCL runtime that pip installed for torch, and the runtimes that are loaded."""

import ctypes
import os
import re
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

from .._settings import Environ
from . import WINDOWS, distributions
from .paths import list_folder, which

HEADER = "sycl/sycl.hpp"
MAJORS = range(7, 12)  # oneAPI 2024 has SYCL 7, 2025 has 8, and 2026 has 9.
_LIBRARY = r"sycl[0-9]+\.dll" if WINDOWS else r"libsycl\.so\.[0-9]+"


class Runtime(NamedTuple):
    """The installed package intel-sycl-rt.

    The names of this class and its fields are part of the keys of repaired helpers in Triton's
    cache, so renaming them makes every user compile those helpers again.
    """

    version: str
    prefix: Path  # The folder that has include and lib, and on Windows bin.
    include_dirs: list[Path]  # On Windows some of the headers are outside the prefix.

    @property
    def library(self) -> Path | None:
        return find_library(self.prefix)


@cache
def find_pip_runtime() -> Runtime | None:
    """Return the SYCL runtime that pip installed, or None. It is located by its RECORD file."""
    for package in distributions.find_all("intel-sycl-rt"):
        files = [file for file in distributions.list_files(package) if file.endswith("sycl.hpp")]
        headers = [Path(os.path.realpath(str(package.locate_file(file)))) for file in files]
        for header in headers:
            if header.match(f"include/{HEADER}"):
                include_dirs = [each.parents[1] for each in headers]  # As Triton finds them.
                return Runtime(package.version, header.parents[2], include_dirs)
    return None


def find_library(prefix: Path) -> Path | None:
    """Return the SYCL library of the runtime in `prefix`, such as `lib/libsycl.so.8`, or None."""
    folder = prefix / ("bin" if WINDOWS else "lib")
    names = [name for name in list_folder(folder) if re.fullmatch(_LIBRARY, name)]
    return folder / names[-1] if names else None


def list_loaded_runtimes() -> list[str]:
    """List the file names of the SYCL runtimes that this process has loaded."""
    if sys.platform == "win32":
        from . import windows

        return list(filter(windows.is_dll_loaded, (f"sycl{major}.dll" for major in MAJORS)))
    from . import libraries

    return list(filter(libraries.find_handle, (f"libsycl.so.{major}" for major in MAJORS)))


def find_torch_runtime() -> Runtime | None:
    """Return pip's SYCL runtime, unless this process has loaded only another major version."""
    runtime = find_pip_runtime()
    loaded = list_loaded_runtimes()
    if runtime and runtime.library and loaded and runtime.library.name not in loaded:
        return None
    return runtime


def needs_other_runtime(helper: str) -> bool:
    """Return whether this library file needs another major version of SYCL than torch uses."""
    runtime = find_torch_runtime()
    if runtime is None or runtime.library is None:
        return False
    needed = re.search(_LIBRARY.encode(), Path(helper).read_bytes())
    return needed is not None and needed[0].decode() != runtime.library.name


def load_runtime() -> None:
    """Make pip's SYCL runtime available to libraries that have no path to it, as torch does."""
    runtime = find_torch_runtime()
    if runtime is None or runtime.library is None:
        return
    with suppress(OSError):
        if sys.platform == "win32":
            os.add_dll_directory(str(runtime.library.parent))
        elif not list_loaded_runtimes():
            ctypes.CDLL(str(runtime.library))


def find_named_oneapi(environ: Environ) -> Path | None:
    """Return the oneAPI compiler folder that icpx or ONEAPI_ROOT points to. It may not exist.

    Triton takes SYCL from that folder instead of from pip's runtime.
    """
    icpx = which(environ, "icpx")
    if icpx:
        return Path(os.path.abspath(icpx)).parents[1]
    if environ.get("ONEAPI_ROOT"):
        return Path(environ["ONEAPI_ROOT"], "compiler/latest")
    return None
