"""Finds the SYCL runtime that pip installed for torch, and tells another from it."""

import ctypes
import os
import re
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

from .._settings import Environ
from . import WINDOWS, packages
from .paths import list_folder, which

HEADER = "sycl/sycl.hpp"
MAJORS = range(7, 12)  # oneAPI 2024 has SYCL 7, 2025 has 8, and 2026 has 9.
_LIBRARY = r"sycl[0-9]+\.dll" if WINDOWS else r"libsycl\.so\.[0-9]+"


class Runtime(NamedTuple):
    """Describes the wheel intel-sycl-rt."""

    version: str
    prefix: Path  # It holds include and lib, and on Windows bin.
    include_dirs: list[Path]  # On Windows some of the headers lie outside the prefix.

    @property
    def library(self) -> Path | None:
        return library_in(self.prefix)


@cache
def from_pip() -> Runtime | None:
    """Find the runtime by the header that its wheel has recorded."""
    for wheel in packages.installed("intel-sycl-rt"):
        files = [file for file in packages.recorded_files(wheel) if file.endswith("sycl.hpp")]
        headers = [Path(os.path.realpath(str(wheel.locate_file(file)))) for file in files]
        for header in headers:
            if header.match(f"include/{HEADER}"):
                include_dirs = [each.parents[1] for each in headers]  # As Triton finds them.
                return Runtime(wheel.version, header.parents[2], include_dirs)
    return None


def library_in(prefix: Path) -> Path | None:
    """Find a runtime's library, under the name that holds its major version."""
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


def used_by_torch() -> Runtime | None:
    """Return pip's runtime, unless this process runs on one of another major version."""
    runtime = from_pip()
    loaded = list_loaded_runtimes()
    if runtime and runtime.library and loaded and runtime.library.name not in loaded:
        return None
    return runtime


def is_foreign(helper: str) -> bool:
    """Tell whether this library needs another major version of the runtime than torch's."""
    runtime = used_by_torch()
    if runtime is None or runtime.library is None:
        return False
    needed = re.search(_LIBRARY.encode(), Path(helper).read_bytes())
    return needed is not None and needed[0].decode() != runtime.library.name


def load_runtime() -> None:
    """Let libraries that name no folder find pip's runtime, as importing torch does."""
    runtime = used_by_torch()
    if runtime is None or runtime.library is None:
        return
    with suppress(OSError):
        if sys.platform == "win32":
            os.add_dll_directory(str(runtime.library.parent))
        elif not list_loaded_runtimes():
            ctypes.CDLL(str(runtime.library))


def named_oneapi(environ: Environ) -> Path | None:
    """Return where Triton takes SYCL from in place of pip's runtime, without looking inside."""
    icpx = which(environ, "icpx")
    if icpx:
        return Path(os.path.abspath(icpx)).parents[1]
    if environ.get("ONEAPI_ROOT"):
        return Path(environ["ONEAPI_ROOT"], "compiler/latest")
    return None
