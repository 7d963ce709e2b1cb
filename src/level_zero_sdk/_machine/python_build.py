"""Which build of Python this is, and which of its files for compilers it lacks."""

import sys
import sysconfig
from collections.abc import Iterable
from pathlib import Path

from .._settings import Environ, path_list
from .places import HEADER_LISTS, LIBRARY_LISTS, WINDOWS, is_found

_STAGES = {"alpha": "a", "beta": "b", "candidate": "rc"}
_STAGE = _STAGES.get(sys.version_info[3])

MINOR = f"{sys.version_info[0]}.{sys.version_info[1]}"
PRERELEASE = f"{_STAGE}{sys.version_info[4]}" if _STAGE else ""
# Before Python 3.12, threads that race to fill sysconfig's table read None from it. This first
# use fills it during the import of Triton, before any thread builds.
THREADS = "t" if sysconfig.get_config_var("Py_GIL_DISABLED") else ""
VERSION = f"{MINOR}.{sys.version_info[2]}{PRERELEASE}{THREADS}"
if WINDOWS:
    PLATFORM = sysconfig.get_platform().removeprefix("win-")
else:
    PLATFORM = getattr(sys.implementation, "_multiarch", "linux")
HEADER = "Python.h"
IMPORT_LIBRARY = f"python{MINOR.replace('.', '')}{THREADS}.lib"


def own_folders() -> tuple[Path, Path]:
    """Where Triton looks for the headers, and for the import library."""
    # Triton avoids Debian's own scheme in the same way.
    paths = sysconfig.get_paths(sysconfig.get_default_scheme().replace("_local", "_prefix"))
    return Path(paths["include"]), Path(paths["stdlib"]).parent / "libs"


def lacking(
    environ: Environ, include_dirs: Iterable[str] = (), library_dirs: Iterable[str] = ()
) -> list[Path]:
    """The files that are neither where Triton looks nor where the compiler is told to."""
    include, libs = own_folders()
    for_every_backend = path_list(environ, "TRITON_CUDACRT_PATH")
    missing = []
    if not is_found(
        HEADER, [str(include), *include_dirs, *for_every_backend], environ, HEADER_LISTS
    ):
        missing.append(include / HEADER)
    if WINDOWS and not is_found(IMPORT_LIBRARY, [str(libs), *library_dirs], environ, LIBRARY_LISTS):
        missing.append(libs / IMPORT_LIBRARY)
    return missing
