"""A fix in the words of one system. Commands stand in backquotes, ready to paste."""

import os
import re
from typing import NamedTuple

from . import distribution
from .places import WINDOWS

FIX = "`lz-sdk fix`"
SUDO = "{sudo}"  # In a command, it becomes `sudo ` for a user who is not root.
_PACKAGES = r"\{packages (.*?)\}"
WINDOWS_DRIVER = "install the newest graphics driver from Intel's Download Center"


class BySystem(NamedTuple):
    linux: str
    windows: str


Advice = str | BySystem


def install_packages(*names: str) -> str:
    """In a fix, it becomes the commands, and the packages' names, that work on this machine."""
    return f"{{packages {' '.join(names)}}}"


def for_system(advice: Advice, windows: bool = WINDOWS, *, is_here: bool = not WINDOWS) -> str:
    """Only the Linux machine that this runs on can be asked for its packages."""
    if isinstance(advice, BySystem):
        advice = advice.windows if windows else advice.linux

    def how_to_install(match: re.Match[str]) -> str:
        names = match[1].split()
        return distribution.advice(names, os.environ) if is_here else distribution.described(names)

    is_root = is_here and distribution.as_root(os.environ) == []
    return re.sub(_PACKAGES, how_to_install, advice).replace(SUDO, "" if is_root else "sudo ")
