"""Gives a build the headers and the import library of a Python that came without them.

Their folders go on the compiler's command line, and never into a variable: a child that is another
Python would inherit that, and build against the wrong headers.
"""

import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from .._errors import SdkError
from .._machine import WINDOWS, interpreter, python_files, toolchain
from .._machine.interpreter import HEADER, IMPORT_LIBRARY, MINOR, PLATFORM, THREADS, VERSION
from .._settings import Environ
from .._store import Store
from .._store.entry import Entry
from .._store.kinds import PYTHON
from .repair import Build, Repair, Situation

# It goes in the source: Triton puts further flags after /link, where MSVC ignores a define.
_DEFINITION = b"#ifndef Py_GIL_DISABLED\n#define Py_GIL_DISABLED 1\n#endif\n"


class Folders(NamedTuple):
    """Holds the folders to add to a compiler's command line."""

    include_dirs: list[Path]
    library_dirs: list[Path]


def stored(store: Store) -> Entry | None:
    """Return the cache's whole headers for this Python, if it has them."""
    for entry in store.entries(PYTHON):
        version, _, platform = str(entry.label).partition("-")
        suits = platform == PLATFORM and python_files.suits_this_python(version)
        if suits and entry.state() == "ok":
            return entry
    return None


def obstacle(environ: Environ) -> SdkError | None:
    """Say why they cannot be fetched, as far as that is known without the network."""
    from .._fetch import python_headers as source

    return source.obstacle(environ)


def ensure(environ: Environ, store: Store) -> Entry:
    """Return the cache's headers for this Python, and fetch them first if they are missing."""
    entry = stored(store)
    if entry:
        return entry
    error = obstacle(environ)
    if error:
        raise error

    from .._fetch.once import Download, fetch_once
    from .._fetch.python_headers import WHAT, fetch

    return fetch_once(Download(PYTHON, WHAT, stored, fetch, subject=VERSION), environ, store)


def folders_in(entry: Entry, missing: Iterable[Path]) -> Folders:
    """Choose the entry's folders that make up for the missing files."""
    root = Path(os.path.realpath(entry.root))  # The Store's Python redirects AppData.
    names = [path.name for path in missing]
    folders = Folders([], [])
    if HEADER in names:
        # Debian's pyconfig.h includes <TRIPLET/python3.X/pyconfig.h>, so it needs both folders.
        if not WINDOWS:
            folders.include_dirs.append(root / f"include/python{MINOR}{THREADS}")
        folders.include_dirs.append(root / "include")
    if IMPORT_LIBRARY in names:
        folders.library_dirs.append(root / "libs")
    return folders


def must_define_free_threading(include_dirs: Iterable[str | Path]) -> bool:
    """Tell whether this is a free-threaded Python whose headers do not say so.

    On Windows, from 3.14 on, both builds share one pyconfig.h, and whoever compiles must define
    Py_GIL_DISABLED. Without that, the linker is asked for the other build's import library.
    """
    if not WINDOWS or not THREADS:
        return False
    own_include, _ = interpreter.own_folders()
    for folder in [*include_dirs, own_include]:
        settings = Path(folder, "pyconfig.h")
        if settings.is_file():
            return not re.search(rb"(?m)^\s*#\s*define\s+Py_GIL_DISABLED", settings.read_bytes())
    return False


def _missing_from(build: Build) -> list[Path]:
    return interpreter.lacking(os.environ, build.include_dirs, build.library_dirs)


def _lacks_files(situation: Situation) -> bool:
    """Tell whether the build needs Python's files, lacks them, and has a compiler to use them."""
    if HEADER.encode() not in situation.build.source:
        return False
    if toolchain.in_use(os.environ).cxx is None:
        return False
    return bool(_missing_from(situation.build))


def _add_folders(situation: Situation) -> Build:
    build = situation.build
    entry = ensure(os.environ, situation.store)
    folders = folders_in(entry, _missing_from(build))
    return build._replace(
        include_dirs=[*build.include_dirs, *map(str, folders.include_dirs)],
        library_dirs=[*build.library_dirs, *map(str, folders.library_dirs)],
    )


def _define_free_threading(situation: Situation) -> Build:
    return situation.build._replace(source=_DEFINITION + situation.build.source)


REPAIR = Repair(
    problem="python-dev-files",
    applies=_lacks_files,
    change=_add_folders,
    notice="this Python lacks its headers or import library; Triton gets them from the cache",
)

FREE_THREADING = Repair(
    problem="python-dev-files",
    applies=lambda situation: must_define_free_threading(situation.build.include_dirs),
    change=_define_free_threading,
    notice="this Python is free-threaded; Triton's helpers are compiled with Py_GIL_DISABLED",
)
