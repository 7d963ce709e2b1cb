"""Writes and deletes the state file that says which GPU runtime this environment uses.

`state.py` reads the file, and describes its format.
"""

import os
import re
from pathlib import Path

import _level_zero_sdk_hook as hook

from .._cache import files
from .._cache.cache import Cache
from .._cache.entry import Kind
from . import state
from .state import Runtime

# Each part of the runtime is one entry. Its label is PART-VERSION.
RUNTIME = Kind("runtime", re.compile(r"(loader|driver)-[\w.+~-]+").fullmatch, programs="bin/[^/]+")


def save(runtime: Runtime, cache: Cache) -> None:
    """Write the state file to site-packages, or to the cache if that folder is read-only."""
    in_environment, in_cache, from_0_5_0 = map(Path, hook.list_gpu_records())
    target = in_environment
    if not os.access(in_environment.parent, os.W_OK):
        target = cache.home.state / in_cache.name
    with files.writing(target.parent):
        target.parent.mkdir(parents=True, exist_ok=True)
        files.replace(
            target, runtime.encode(os.path.realpath(hook.find_environment())), target.parent
        )
    # Files in the cache take priority, so delete the old ones.
    for name in {in_cache.name, from_0_5_0.name} - {target.name}:
        cache.home.drop(name)


def remove(cache: Cache) -> None:
    """Make this environment stop using its GPU runtime."""
    for path in hook.list_gpu_records():
        files.remove(Path(path))
    if state.find_state_file({}):
        save(
            Runtime([], []), cache
        )  # site-packages is read-only: an empty list overrides its file.
