"""The Python that this code runs in. Under `--python`, this package need not be installed there."""

import os
import re
import shlex
import subprocess
import sys
import sysconfig
from collections.abc import Sequence
from importlib.machinery import PathFinder
from pathlib import Path

from .._settings import Environ
from .advice import FIX
from .places import WINDOWS, which

FROZEN = bool(getattr(sys, "frozen", False))  # Then sys.executable is the application itself.
# Under `--python`: the `lz-sdk fix` of the Python that started this one. bootstrap.py sets it.
callers_fix: str | None = None


def quoted(words: Sequence[str]) -> str:
    """A command, for this system's shell."""
    return " ".join(map(_for_windows, words)) if WINDOWS else shlex.join(words)


def _for_windows(word: str) -> str:
    if re.fullmatch(r"[\w.:/\\+=@~-]+", word):
        return word
    # cmd needs the quotes for & < > too. The library adds them only for a space.
    return subprocess.list2cmdline([f" {word}"]).replace('" ', '"', 1)


def pasteable(advice: str, environ: Environ) -> str:
    """`lz-sdk fix` must reach this Python, which need not be the first on PATH."""
    scripts = sysconfig.get_path("scripts")
    own = which({**environ, "PATH": scripts}, "lz-sdk")
    on_path = which(environ, "lz-sdk")
    if callers_fix is not None:
        command = f"{callers_fix} --python {quoted([sys.executable])}"
    elif FROZEN or (own and on_path and os.path.samefile(own, on_path)):
        return advice
    elif own:
        command = f"{quoted([scripts])}{os.sep}lz-sdk fix"
    else:
        command = quoted([sys.executable, "-m", "level_zero_sdk", "fix"])
    return advice.replace(FIX, f"`{command}`")


def own_package() -> Path | None:
    """The level_zero_sdk that its programs would import."""
    spec = PathFinder.find_spec("level_zero_sdk")
    return Path(spec.origin).parent if spec and spec.origin else None


def has_repairs() -> bool:
    """Release 0.1.0 has none."""
    package = own_package()
    return package is not None and (package / "_triton").is_dir()
