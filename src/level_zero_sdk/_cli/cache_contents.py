"""Reads the cache for `lz-sdk list` and `lz-sdk clean`."""

import os
from contextlib import suppress
from pathlib import Path

from .. import _log
from .._cache import Cache, open_cache
from .._cache.cache import Folder
from .._cache.entry import Entry, Kind
from .._compiler.gxx import COMPILER
from .._compiler.msvc import MSVC
from .._compiler.python_headers import PYTHON
from .._gpu_runtime.cached import RUNTIME
from .._prebuilt.cached import HELPER
from .._sdk.cached import SDK
from .._system.paths import list_folder

KINDS = (SDK, HELPER, PYTHON, COMPILER, MSVC, RUNTIME)


def open_readable_cache() -> Cache:
    """Open the cache. An unreadable cache is an error, or a warning if an intact SDK is found."""
    cache = open_cache()
    error = cache.find_read_error(SDK) or cache.find_read_error(HELPER)
    if error is None:
        return cache
    if not any(entry.state() == "ok" for entry in cache.entries(SDK)):
        raise error
    _log.warning(str(error))
    return cache


def list_payloads(folder: Folder, kind: Kind) -> list[Path]:
    """List the payloads of one kind: large downloads that are kept until their entry is built."""
    payloads = folder.payloads(kind)
    return [payloads / name for name in list_folder(payloads)]


def format_title(entry: Entry) -> str:
    """Return a short name for a cache entry, such as `1.28.2` or `python-3.12.1`."""
    if entry.kind in (SDK, RUNTIME):
        return entry.label or "unversioned"
    first_part, _, _ = str(entry.label).partition("-")
    if entry.kind == HELPER:
        return first_part
    return f"{entry.kind.prefix}-{first_part}"


def measure_size(path: Path) -> int:
    """Return the number of bytes in a file, or in all files below a folder."""
    inside = [os.path.join(folder, name) for folder, _, names in os.walk(path) for name in names]
    size = 0
    for file in inside if os.path.isdir(path) else [str(path)]:
        with suppress(OSError):  # Another process may have removed the file.
            size += os.lstat(file).st_size
    return size
