"""Runs a module of the caller's in this Python: `python bootstrap.py CALLER MODULE ARGUMENT...`.

other_python.py starts it by its path, because `-m` and `-c` would import files from the current
folder. CALLER is a JSON object. Only the modules that it names are added: with a whole folder, the
caller's torch would be seen too.
"""

import json
import os
import runpy
import sys
from importlib.machinery import ModuleSpec, PathFinder
from typing import Any

_HOOK = "_level_zero_sdk_hook"


class _Finder:
    """Finds each of some top-level modules in the folder that is given for it."""

    def __init__(self, folders: dict[str, str]) -> None:
        self._folders = folders

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if name not in self._folders:
            return None
        return PathFinder.find_spec(name, [self._folders[name]])


def _main() -> None:
    _, about_caller, module, *arguments = sys.argv
    caller = json.loads(about_caller)
    here = os.path.dirname(os.path.realpath(__file__))
    sys.path[:] = [folder for folder in sys.path if os.path.realpath(folder) != here]
    sys.meta_path.insert(0, _Finder(caller["ours"]))
    # Last, since where this Python has its own libraries, its torch needs those.
    sys.meta_path.append(_Finder(caller["libraries"]))

    # This Python's own hook may be of another release. Only whether it ran is kept.
    was_armed = getattr(sys.modules.pop(_HOOK, None), "armed", False)
    import _level_zero_sdk_hook as hook

    from level_zero_sdk._advice import local
    from level_zero_sdk._system import interpreter

    hook.armed = was_armed
    local.callers_command = caller["command"]
    interpreter.callers_python = caller["python"]
    sys.argv[1:] = arguments
    runpy.run_module(module, run_name="__main__")


if __name__ == "__main__":
    _main()
