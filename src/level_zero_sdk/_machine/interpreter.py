"""The Python that this code runs in. Under `--python`, this package need not be installed there."""

import shlex
import subprocess
import sys
from importlib.machinery import PathFinder
from pathlib import Path

from .places import WINDOWS

FROZEN = bool(getattr(sys, "frozen", False))  # Then sys.executable is the application itself.


def command() -> str:
    """Its path, quoted for a shell."""
    return subprocess.list2cmdline([sys.executable]) if WINDOWS else shlex.quote(sys.executable)


def own_package() -> Path | None:
    """The level_zero_sdk that its programs would import."""
    spec = PathFinder.find_spec("level_zero_sdk")
    return Path(spec.origin).parent if spec and spec.origin else None


def has_repairs() -> bool:
    """Release 0.1.0 has none."""
    package = own_package()
    return package is not None and (package / "_triton").is_dir()
