"""Tells facts about this machine. `system` offers the same names on Linux and on Windows."""

import sys

from .places import WINDOWS, Loader, names_in, which

if sys.platform == "win32":
    from . import windows as system
else:
    from . import linux as system

MULTIBYTE_CODE_PAGES = ("cp932", "cp936", "cp949", "cp950")

__all__ = ["MULTIBYTE_CODE_PAGES", "WINDOWS", "Loader", "names_in", "system", "which"]
