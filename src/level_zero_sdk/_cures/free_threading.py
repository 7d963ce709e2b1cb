"""Tells the headers of a free-threaded Python on Windows what they are.

From 3.14 on both builds share one pyconfig.h, and whoever compiles must define Py_GIL_DISABLED.
Triton does not, so the linker is asked for the other build's import library.
"""

import re
from pathlib import Path

from .._machine import WINDOWS, python_build
from .._machine.build import Build
from .cure import Repair, Situation

# It goes in the source: Triton puts further flags after /link, where MSVC ignores a define.
_DEFINITION = b"#ifndef Py_GIL_DISABLED\n#define Py_GIL_DISABLED 1\n#endif\n"


def _applies(situation: Situation) -> bool:
    if not (WINDOWS and python_build.THREADS):
        return False
    include, _ = python_build.own_folders()
    for folder in [*map(Path, situation.build.include_dirs), include]:
        if (folder / "pyconfig.h").is_file():
            settings = (folder / "pyconfig.h").read_bytes()
            return not re.search(rb"(?m)^\s*#\s*define\s+Py_GIL_DISABLED", settings)
    return False


def _define(situation: Situation) -> Build:
    return situation.build._replace(source=_DEFINITION + situation.build.source)


REPAIR = Repair(
    problem="python-dev-files",
    applies=_applies,
    change=_define,
    notice="this Python is free-threaded; Triton's helpers are compiled with Py_GIL_DISABLED",
)
