"""Provides the headers and the import library for a Python that was installed without them.

Their folders go on the compiler's command line, and never into an environment variable. A child
process with another Python would inherit a variable, and build against the wrong headers.
"""

import os
import re
from collections.abc import Iterable
from pathlib import Path

from .._cache import Cache
from .._cache.entry import Entry, Kind
from .._settings import Environ
from .._system import WINDOWS, interpreter
from .._system.interpreter import HEADER, IMPORT_LIBRARY, MINOR, PLATFORM, THREADS, VERSION
from . import python_files

# The label of an entry is VERSION-PLATFORM.
PYTHON = Kind("python", re.compile(rf"{python_files.PYTHON_VERSION}-[\w-]+").fullmatch)


def find_cached(cache: Cache) -> Entry | None:
    """Return the intact headers for this Python, if the cache has them."""
    for entry in cache.entries(PYTHON):
        version, _, platform = str(entry.label).partition("-")
        is_compatible = platform == PLATFORM and python_files.matches_this_python(version)
        if is_compatible and entry.state() == "ok":
            return entry
    return None


def ensure(environ: Environ, cache: Cache) -> Entry:
    """Return the headers for this Python from the cache, and download them first if needed."""
    entry = find_cached(cache)
    if entry:
        return entry

    from .._cache.staging import locked_stage
    from .._download.downloader import Downloader
    from . import python_headers_download as download

    error = download.find_skip_reason(environ)
    if error:
        raise error
    downloader = Downloader(environ, purpose=download.PURPOSE)
    with locked_stage(cache, PYTHON.prefix, retry_key=downloader.make_retry_key(VERSION)) as stage:
        entry = find_cached(cache)  # Another process may have been first.
        if entry:
            return entry
        unpack = download.unpack_from_zip if WINDOWS else download.unpack_from_apt
        version, source, sha256 = unpack(downloader, stage / "tree")
        return cache.publish(stage / "tree", PYTHON, f"{version}-{PLATFORM}", source, sha256)


def list_folders(entry: Entry, missing: Iterable[Path]) -> tuple[list[str], list[str]]:
    """Return the include folders and library folders of an entry that have the missing files."""
    root = Path(os.path.realpath(entry.root))  # The Microsoft Store's Python redirects AppData.
    names = [path.name for path in missing]
    include_dirs = []
    if HEADER in names:
        # Debian's pyconfig.h includes <TRIPLET/python3.X/pyconfig.h>, so it needs both folders.
        if not WINDOWS:
            include_dirs.append(str(root / f"include/python{MINOR}{THREADS}"))
        include_dirs.append(str(root / "include"))
    return include_dirs, [str(root / "libs")] if IMPORT_LIBRARY in names else []


def must_define_free_threading(include_dirs: Iterable[str | Path]) -> bool:
    """Return whether this is a free-threaded Python whose headers do not say so.

    On Windows, from 3.14 on, both builds share one pyconfig.h, and whoever compiles must define
    Py_GIL_DISABLED. Without that, the linker is asked for the other build's import library.
    """
    if not WINDOWS or not THREADS:
        return False
    own_include, _ = interpreter.find_own_folders()
    for folder in [*include_dirs, own_include]:
        settings = Path(folder, "pyconfig.h")
        if settings.is_file():
            return not re.search(rb"(?m)^\s*#\s*define\s+Py_GIL_DISABLED", settings.read_bytes())
    return False
