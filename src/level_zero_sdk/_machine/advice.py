"""A fix in the words of one system. Commands stand in backquotes, ready to paste."""

import os
import re
from typing import NamedTuple

from .places import WINDOWS

INSTALL_TORCH = "`uv pip install torch --reinstall-package torch --torch-backend xpu`"


class BySystem(NamedTuple):
    linux: str
    windows: str


Advice = str | BySystem

INSTALL_DRIVER = BySystem(
    linux="run `sudo apt install libze1 libze-intel-gpu1`",
    windows="install the newest graphics driver from Intel's Download Center",
)


def for_system(advice: Advice, windows: bool = WINDOWS) -> str:
    if isinstance(advice, BySystem):
        advice = advice.windows if windows else advice.linux
    if windows or WINDOWS:
        return advice
    if not os.path.exists("/usr/bin/apt"):
        other = r"install your distribution's equivalent of Debian's \1"
        advice = re.sub("run `sudo apt install (.*?)`", other, advice)
    if not os.path.exists("/usr/bin/sudo") and os.access("/etc", os.W_OK):  # Root, in a container.
        advice = advice.replace("`sudo ", "`")
    return advice
