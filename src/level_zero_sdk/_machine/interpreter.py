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

from .places import WINDOWS, which

FROZEN = bool(getattr(sys, "frozen", False))  # Then sys.executable is the application itself.
# Under `--python`: the `lz-sdk` of the Python that started this one. bootstrap.py sets it.
callers_command: str | None = None


def quoted(words: Sequence[str]) -> str:
    """A command, for this system's shell."""
    return " ".join(map(_for_windows, words)) if WINDOWS else shlex.join(words)


def _for_windows(word: str) -> str:
    if re.fullmatch(r"[\w.:/\\+=@~-]+", word):
        return word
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


def own_package() -> Path | None:
    """The level_zero_sdk that its programs would import."""
    spec = PathFinder.find_spec("level_zero_sdk")
    return Path(spec.origin).parent if spec and spec.origin else None
