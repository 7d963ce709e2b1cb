"""Finds files and programs."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from .._settings import Environ, path_list
from . import WINDOWS

# The variables in which compilers look for headers and libraries.
HEADER_LISTS = ("CPATH", "CPLUS_INCLUDE_PATH", "INCLUDE")
LIBRARY_LISTS = ("LIBRARY_PATH", "LIB")


def list_folder(folder: str | Path) -> list[str]:
    """List the folder's content, or nothing if it cannot be listed."""
    try:
        return sorted(os.listdir(folder))
    except (OSError, ValueError):
        return []


def which(environ: Environ, *names: str) -> str | None:
    """Find the first of these programs, each by its path or on PATH.

    Unlike `shutil.which` on Windows, this never looks in the current folder.
    """
    for name in filter(None, names):
        for path in _places_of_program(name, environ):
            if os.path.isfile(path) and os.access(path, os.X_OK):
                return path
    return None


def _places_of_program(name: str, environ: Environ) -> Iterator[str]:
    """Yield each path that a program's name can stand for, in the shell's order."""
    file_names = _with_suffixes(name, environ)
    if os.path.dirname(name):
        yield from file_names
        return
    for folder in path_list(environ, "PATH"):
        if os.path.normpath(folder) != ".":
            yield from (os.path.join(folder, file_name) for file_name in file_names)


def _with_suffixes(name: str, environ: Environ) -> list[str]:
    """Add each of PATHEXT's suffixes to a name that has none of them, on Windows."""
    if not WINDOWS:
        return [name]
    suffixes = path_list(environ, "PATHEXT") or [".COM", ".EXE", ".BAT", ".CMD"]
    if any(name.upper().endswith(suffix.upper()) for suffix in suffixes):
        return [name]
    return [name + suffix for suffix in suffixes]


def is_found(file: str, folders: Iterable[str], environ: Environ, lists: Iterable[str]) -> bool:
    """Tell whether the file is in one of these folders, or in one that these variables list."""
    listed = [folder for name in lists for folder in path_list(environ, name)]
    return any(os.path.isfile(os.path.join(folder, file)) for folder in [*folders, *listed])


def find_nearest_existing(path: Path) -> Path:
    """Return the path if it exists, or else its nearest parent that exists."""
    return next(filter(os.path.exists, [path, *path.parents]), Path(path.anchor))
