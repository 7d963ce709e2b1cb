"""Finds files and programs."""

import os
from collections.abc import Iterable
from pathlib import Path

from .._settings import Environ, path_list
from . import WINDOWS

# The variables in which compilers look for headers and libraries.
HEADER_LISTS = ("CPATH", "CPLUS_INCLUDE_PATH", "INCLUDE")
LIBRARY_LISTS = ("LIBRARY_PATH", "LIB")


def list_folder(folder: str | Path) -> list[str]:
    """List the names in a folder, sorted. The list is empty if the folder cannot be read."""
    try:
        return sorted(os.listdir(folder))
    except (OSError, ValueError):
        return []


def which(environ: Environ, *names: str) -> str | None:
    """Return the path of the first of these programs that exists, by its own path or on PATH.

    Unlike `shutil.which` on Windows, this never looks in the current folder.
    """
    suffixes = []
    if WINDOWS:
        suffixes = path_list(environ, "PATHEXT") or [".COM", ".EXE", ".BAT", ".CMD"]
    on_path = [each for each in path_list(environ, "PATH") if os.path.normpath(each) != "."]
    for name in filter(None, names):
        file_names = [name]
        if suffixes and not any(name.upper().endswith(suffix.upper()) for suffix in suffixes):
            file_names = [name + suffix for suffix in suffixes]
        for folder in [""] if os.path.dirname(name) else on_path:
            for file_name in file_names:
                path = os.path.join(folder, file_name)
                if os.path.isfile(path) and os.access(path, os.X_OK):
                    return path
    return None


def is_found(file: str, folders: Iterable[str], environ: Environ, lists: Iterable[str]) -> bool:
    """Return whether a file is in one of `folders`, or in a folder in the variables `lists`."""
    listed = [folder for name in lists for folder in path_list(environ, name)]
    return any(os.path.isfile(os.path.join(folder, file)) for folder in [*folders, *listed])


def find_nearest_existing(path: Path) -> Path:
    """Return the path if it exists, or else its nearest parent that exists."""
    return next(filter(os.path.exists, [path, *path.parents]), Path(path.anchor))
