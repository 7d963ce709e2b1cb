"""Describes the Python that this code runs in: its version, its files, and how to start it.

Under `--python`, this package need not be installed there.
"""

import os
import re
import shlex
import sys
import sysconfig
from collections.abc import Iterable, Sequence
from pathlib import Path

from .._settings import Environ, path_list
from .places import HEADER_LISTS, LIBRARY_LISTS, WINDOWS, is_found, which

FROZEN = bool(getattr(sys, "frozen", False))  # Then sys.executable is the application itself.
# Under `--python`: the Python that started this one, and what starts its `lz-sdk`. bootstrap.py
# sets both.
callers_python: str | None = None
callers_command: list[str] | None = None


def _prerelease() -> str:
    """Return the end of a version such as 3.15.0rc1, or nothing for a final release."""
    stage, number = sys.version_info[3:]
    if stage == "final":
        return ""
    stages = {"alpha": "a", "beta": "b", "candidate": "rc"}
    return f"{stages[stage]}{number}"


MINOR = f"{sys.version_info[0]}.{sys.version_info[1]}"
PRERELEASE = _prerelease()
THREADS = "t" if sysconfig.get_config_var("Py_GIL_DISABLED") else ""
VERSION = f"{MINOR}.{sys.version_info[2]}{PRERELEASE}{THREADS}"
HEADER = "Python.h"
IMPORT_LIBRARY = f"python{MINOR.replace('.', '')}{THREADS}.lib"
if WINDOWS:
    PLATFORM = sysconfig.get_platform().removeprefix("win-")
else:
    PLATFORM = getattr(sys.implementation, "_multiarch", "linux")


def quoted(words: Sequence[str]) -> str:
    """Join the words of a command so that this system's shell reads the same words."""
    if WINDOWS:
        return " ".join(_quoted_for_windows(word) for word in words)
    return shlex.join(words)


def _quoted_for_windows(word: str) -> str:
    if re.fullmatch(r"[\w.:/\\+=@~-]+", word):
        return word
    import subprocess  # A warm start needs it for nothing else.

    # cmd needs the quotes for & < > too. The library adds them only for a space, so lend it one.
    with_space = subprocess.list2cmdline([f" {word}"])
    return '"' + with_space.removeprefix('" ')


def own_command() -> list[str]:
    """Return the words that start this Python's `lz-sdk` in the user's shell."""
    if sys.flags.no_user_site:  # The launcher would see the user's own packages.
        return [sys.executable, "-s", "-m", "level_zero_sdk"]
    scripts = sysconfig.get_path("scripts")
    launcher = which({**os.environ, "PATH": scripts}, "lz-sdk")
    if launcher is None or not _starts_this_python(launcher):
        return [sys.executable, "-m", "level_zero_sdk"]
    if _is_first_on_path(launcher):
        return ["lz-sdk"]
    return [os.path.join(scripts, "lz-sdk")]


def _starts_this_python(launcher: str) -> bool:
    """Say whether the launcher names this Python. After its folder has moved, it names none."""
    start_of_path = os.path.join(os.path.dirname(sys.executable), "python")
    try:
        return os.fsencode(start_of_path) in Path(launcher).read_bytes()
    except OSError:
        return False


def _is_first_on_path(launcher: str) -> bool:
    """Say whether the user's shell finds this very launcher by its name."""
    if is_in_uvs_cache() or "UV_RUN_RECURSION_DEPTH" in os.environ:
        return False  # uv has put the environment on PATH for this process alone.
    on_path = which(os.environ, "lz-sdk")
    return on_path is not None and os.path.samefile(launcher, on_path)


def is_in_uvs_cache() -> bool:
    """Say whether this environment is one that uv made for a single run, as under `uvx`."""
    bucket = Path(sys.prefix).parent
    is_bucket = bucket.name.startswith(("archive-v", "builds-v", "environments-v"))
    return is_bucket and (bucket.parent / "CACHEDIR.TAG").is_file()


def own_folders() -> tuple[Path, Path]:
    """Return the folders in which Triton looks for the headers, and for the import library."""
    # Triton avoids Debian's own scheme in the same way.
    scheme = sysconfig.get_default_scheme().replace("_local", "_prefix")
    paths = sysconfig.get_paths(scheme)
    return Path(paths["include"]), Path(paths["stdlib"]).parent / "libs"


def lacking(
    environ: Environ, include_dirs: Iterable[str] = (), library_dirs: Iterable[str] = ()
) -> list[Path]:
    """List Python's files that are neither where Triton looks nor where the compiler is told to."""
    include, libs = own_folders()
    missing = []
    # Triton gives that variable's folders to every backend, despite its name.
    header_folders = [str(include), *include_dirs, *path_list(environ, "TRITON_CUDACRT_PATH")]
    if not is_found(HEADER, header_folders, environ, HEADER_LISTS):
        missing.append(include / HEADER)
    library_folders = [str(libs), *library_dirs]
    if WINDOWS and not is_found(IMPORT_LIBRARY, library_folders, environ, LIBRARY_LISTS):
        missing.append(libs / IMPORT_LIBRARY)
    return missing
