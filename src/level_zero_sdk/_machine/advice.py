"""A fix in the words of one system. Commands stand in backquotes, ready to paste."""

import os
import re
from typing import NamedTuple

from . import distribution
from .places import WINDOWS

FIX = "`lz-sdk fix`"
# Write this in a fix. It becomes the commands, and the packages' names, that work on this machine.
APT_INSTALL = "run `sudo apt install (.*?)`"
WINDOWS_DRIVER = "install the newest graphics driver from Intel's Download Center"


class BySystem(NamedTuple):
    linux: str
    windows: str


Advice = str | BySystem


def for_system(advice: Advice, windows: bool = WINDOWS) -> str:
    if isinstance(advice, BySystem):
        advice = advice.windows if windows else advice.linux
    if windows:
        return advice
    if WINDOWS:  # It is for a Linux machine that cannot be asked.
        return re.sub(APT_INSTALL, lambda match: distribution.described(match[1].split()), advice)
    if distribution.as_root(os.environ) == []:
        advice = re.sub("`sudo (?!apt install)", "`", advice)
    return re.sub(APT_INSTALL, lambda m: distribution.advice(m[1].split(), os.environ), advice)
