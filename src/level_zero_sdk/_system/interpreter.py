"""Describes the Python that this code runs in: its version and its development files."""

import sys
import sysconfig
from collections.abc import Iterable
from pathlib import Path

from .._settings import Environ, path_list
from . import WINDOWS
from .paths import HEADER_LISTS, LIBRARY_LISTS, is_found

# With `--python`: the Python that started this process. _doctor/bootstrap.py sets it.
callers_python: str | None = None


MINOR = f"{sys.version_info[0]}.{sys.version_info[1]}"
_STAGE = {"alpha": "a", "beta": "b", "candidate": "rc"}.get(sys.version_info[3])
PRERELEASE = f"{_STAGE}{sys.version_info[4]}" if _STAGE else ""  # As in 3.15.0rc1.
THREADS = "t" if sysconfig.get_config_var("Py_GIL_DISABLED") else ""
VERSION = f"{MINOR}.{sys.version_info[2]}{PRERELEASE}{THREADS}"
HEADER = "Python.h"
IMPORT_LIBRARY = f"python{MINOR.replace('.', '')}{THREADS}.lib"
if WINDOWS:
    PLATFORM = sysconfig.get_platform().removeprefix("win-")
else:
    PLATFORM = getattr(sys.implementation, "_multiarch", "linux")


def find_own_folders() -> tuple[Path, Path]:
    """Return the folders in which Triton looks for Python's headers and its import library."""
    # Triton avoids Debian's own scheme in the same way.
    scheme = sysconfig.get_default_scheme().replace("_local", "_prefix")
    paths = sysconfig.get_paths(scheme)
    return Path(paths["include"]), Path(paths["stdlib"]).parent / "libs"


def list_missing_files(
    environ: Environ, include_dirs: Iterable[str] = (), library_dirs: Iterable[str] = ()
) -> list[Path]:
    """List which of Python.h and (on Windows) Python's import library a compiler would not find.

    The search covers Python's own folders, the given folders and the compiler's variables.
    """
    include, libs = find_own_folders()
    missing = []
    # Despite its name, Triton uses TRITON_CUDACRT_PATH for every backend.
    header_folders = [str(include), *include_dirs, *path_list(environ, "TRITON_CUDACRT_PATH")]
    if not is_found(HEADER, header_folders, environ, HEADER_LISTS):
        missing.append(include / HEADER)
    library_folders = [str(libs), *library_dirs]
    if WINDOWS and not is_found(IMPORT_LIBRARY, library_folders, environ, LIBRARY_LISTS):
        missing.append(libs / IMPORT_LIBRARY)
    return missing
