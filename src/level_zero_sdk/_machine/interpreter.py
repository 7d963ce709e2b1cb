"""The Python that this code runs in. Under `--python`, this package need not be installed there."""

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
# Under `--python`: the `lz-sdk` of the Python that started this one. bootstrap.py sets it.
callers_command: str | None = None
_STAGES = {"alpha": "a", "beta": "b", "candidate": "rc"}
_STAGE = _STAGES.get(sys.version_info[3])
MINOR = f"{sys.version_info[0]}.{sys.version_info[1]}"
PRERELEASE = f"{_STAGE}{sys.version_info[4]}" if _STAGE else ""
# Before Python 3.12, threads that race to fill sysconfig's table read None from it. This first
# use fills it during the import of Triton, before any thread builds.
THREADS = "t" if sysconfig.get_config_var("Py_GIL_DISABLED") else ""
VERSION = f"{MINOR}.{sys.version_info[2]}{PRERELEASE}{THREADS}"
HEADER = "Python.h"
IMPORT_LIBRARY = f"python{MINOR.replace('.', '')}{THREADS}.lib"


def quoted(words: Sequence[str]) -> str:
    """A command, for this system's shell."""
    return " ".join(map(_for_windows, words)) if WINDOWS else shlex.join(words)


def _for_windows(word: str) -> str:
    if re.fullmatch(r"[\w.:/\\+=@~-]+", word):
        return word
    import subprocess  # A warm start needs it for nothing else.

    # cmd needs the quotes for & < > too. The library adds them only for a space.
    return subprocess.list2cmdline([f" {word}"]).replace('" ', '"', 1)


def own_command() -> str:
    """What starts this Python's `lz-sdk` in the user's shell."""
    scripts = sysconfig.get_path("scripts")
    own = which({**os.environ, "PATH": scripts}, "lz-sdk")
    on_path = which(os.environ, "lz-sdk")
    # uv puts the environment on PATH for this process alone.
    is_under_uv = is_in_uvs_cache() or "UV_RUN_RECURSION_DEPTH" in os.environ
    if FROZEN or (own and on_path and os.path.samefile(own, on_path) and not is_under_uv):
        return "lz-sdk"
    if own:
        return f"{quoted([scripts])}{os.sep}lz-sdk"
    return quoted([sys.executable, "-m", "level_zero_sdk"])


def pasteable(advice: str) -> str:
    """Our commands must reach this Python, which need not be the first on PATH."""
    if "`lz-sdk " not in advice:
        return advice
    if callers_command is not None:
        for plain in ("`lz-sdk fix", "`lz-sdk doctor"):
            aimed = f"{plain} --python {quoted([sys.executable])}"
            advice = advice.replace(aimed, plain).replace(plain, aimed)
    return advice.replace("`lz-sdk ", f"`{callers_command or own_command()} ")


def is_in_uvs_cache() -> bool:
    """As under `uvx`."""
    bucket = Path(sys.prefix).parent
    is_bucket = bucket.name.startswith(("archive-v", "builds-v", "environments-v"))
    return is_bucket and (bucket.parent / "CACHEDIR.TAG").is_file()


if WINDOWS:
    PLATFORM = sysconfig.get_platform().removeprefix("win-")
else:
    PLATFORM = getattr(sys.implementation, "_multiarch", "linux")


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
