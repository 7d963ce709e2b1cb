"""The places that both systems share."""

import os
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from .._settings import Environ, path_list, text
from .._values import Release

WINDOWS = sys.platform == "win32"
SYCL_MAJORS = range(7, 12)  # oneAPI 2024 has 7, 2025 has 8 and 2026 has 9.
HEADER_LISTS = ("CPATH", "CPLUS_INCLUDE_PATH", "INCLUDE")
LIBRARY_LISTS = ("LIBRARY_PATH", "LIB")


class Loader(NamedTuple):
    """The machine's Level Zero loader. It is read, never loaded."""

    path: Path
    release: Release | None

    def __str__(self) -> str:
        return f"{self.path}, version {self.release or 'unknown'}"


def names_in(folder: str | Path) -> list[str]:
    """The folder's content, or nothing if it cannot be listed."""
    try:
        return sorted(os.listdir(folder))
    except (OSError, ValueError):
        return []


def which(environ: Environ, *names: str) -> str | None:
    """The first of these programs. On Windows shutil.which would search the current folder too."""
    suffixes = [""]
    if WINDOWS:
        suffixes = path_list(environ, "PATHEXT") or [".COM", ".EXE", ".BAT", ".CMD"]
    folders = [folder for folder in path_list(environ, "PATH") if os.path.normpath(folder) != "."]
    for name in filter(None, names):
        has_suffix = name.upper().endswith(tuple(map(str.upper, suffixes)))
        for folder in [""] if os.path.dirname(name) else folders:
            for suffix in [""] if has_suffix else suffixes:
                path = os.path.join(folder, name + suffix)
                if os.path.isfile(path) and os.access(path, os.X_OK):
                    return path
    return None


def is_found(file: str, folders: Iterable[str], environ: Environ, lists: Iterable[str]) -> bool:
    """Whether the file is in one of these folders, or in one that these variables list."""
    listed = [folder for name in lists for folder in path_list(environ, name)]
    return any(os.path.isfile(os.path.join(folder, file)) for folder in [*folders, *listed])


def include_parents(environ: Environ) -> Iterator[Path]:
    """The parent of each `include` folder that the compiler is told to search."""
    for name in HEADER_LISTS:
        for entry in map(Path, path_list(environ, name)):
            if os.path.normcase(entry.name) == "include":
                yield entry.parent


def conda_prefixes(environ: Environ) -> Iterator[Path]:
    active = text(environ, "CONDA_PREFIX")
    if active:
        yield Path(active)
    # An IDE or a notebook starts a conda Python without activating its environment.
    if os.path.isdir(os.path.join(sys.prefix, "conda-meta")):
        yield Path(sys.prefix)
