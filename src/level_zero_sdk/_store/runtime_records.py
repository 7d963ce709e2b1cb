"""Writes and deletes the state file that says which GPU runtime this environment uses.

`_gpu_libraries` reads the file, and describes its format.
"""

import os
from pathlib import Path

import _level_zero_sdk_hook as hook

from .. import _gpu_libraries
from .._gpu_libraries import Record
from . import files
from .store import Store


def save(record: Record, store: Store) -> None:
    """Write the state file to site-packages, or to the cache if that folder is read-only."""
    in_environment, in_cache, of_0_5_0 = map(Path, hook.list_gpu_records())
    target = in_environment
    if not os.access(in_environment.parent, os.W_OK):
        target = store.home.state / in_cache.name
    with files.writing(target.parent):
        target.parent.mkdir(parents=True, exist_ok=True)
        files.replace(
            target, record.encode(os.path.realpath(hook.find_environment())), target.parent
        )
    # Files in the cache take priority, so an earlier one must go.
    for name in {in_cache.name, of_0_5_0.name} - {target.name}:
        store.home.drop(name)


def remove(store: Store) -> None:
    """Make this environment stop using its GPU runtime."""
    for path in hook.list_gpu_records():
        files.remove(Path(path))
    if _gpu_libraries.find_record({}):
        save(Record([], []), store)  # site-packages is read-only: an empty list overrides its file.
