"""The script that other_python.py starts: `python bootstrap.py PLACES MODULE ARGUMENT...`.

It is run by its path, because `-m` and `-c` would import files from the current folder. Only the
modules that PLACES names are added: with a whole folder, the caller's torch would be seen too.
"""

import json
import os
import runpy
import sys
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder
from typing import Any

_HOOK = "_level_zero_sdk_hook"


class _Finder:
    def __init__(self, folders: dict[str, str]) -> None:
        self._folders = folders

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        return PathFinder.find_spec(name, [self._folders[name]]) if name in self._folders else None


def _main() -> None:
    _, places, module, *arguments = sys.argv
    ours, libraries, callers_command = json.loads(places)
    here = os.path.dirname(os.path.realpath(__file__))
    sys.path[:] = [folder for folder in sys.path if os.path.realpath(folder) != here]
    sys.meta_path.insert(0, _Finder(ours))
    sys.meta_path.append(_Finder(libraries))  # Where this Python has its own, torch needs those.

    # This Python's own hook may be of another release. Only whether it ran is kept.
    was_armed = getattr(sys.modules.pop(_HOOK, None), "armed", False)
    vars(__import__(_HOOK))["armed"] = was_armed
    vars(import_module("level_zero_sdk._machine.interpreter"))["callers_command"] = callers_command
    sys.argv[1:] = arguments
    runpy.run_module(module, run_name="__main__")


if __name__ == "__main__":
    _main()
