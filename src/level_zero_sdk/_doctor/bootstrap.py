"""Runs a module of level-zero-sdk in a Python that may not have it installed.

Usage: python bootstrap.py CALLER MODULE [ARGUMENT...]

CALLER is a JSON object from other_python.py that says where the calling Python has each module.
Only those modules become importable. Adding a folder to sys.path would expose the caller's torch.

This script is run by its path, because `-m` and `-c` would import files from the current folder.
It therefore cannot use relative imports.
"""

import json
import os
import runpy
import sys
from importlib.machinery import ModuleSpec, PathFinder
from typing import Any

_HOOK = "_level_zero_sdk_hook"


class _Finder:
    """An import finder that takes certain top-level modules from given folders."""

    def __init__(self, folders: dict[str, str]) -> None:
        self._folders = folders

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        """Find the module `name` in its folder. Return None for any other module."""
        if name not in self._folders:
            return None
        return PathFinder.find_spec(name, [self._folders[name]])


def _main() -> None:
    """Make the caller's modules importable, and run MODULE as the main program."""
    _, caller_json, module, *arguments = sys.argv
    caller = json.loads(caller_json)
    here = os.path.dirname(os.path.realpath(__file__))
    sys.path[:] = [folder for folder in sys.path if os.path.realpath(folder) != here]
    sys.meta_path.insert(0, _Finder(caller["ours"]))
    # Last, so that this Python's torch gets this Python's own copy of a library, if there is one.
    sys.meta_path.append(_Finder(caller["libraries"]))

    # This Python's own hook may be from another release. Replace it, but remember whether it ran.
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
