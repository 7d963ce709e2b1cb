"""Looks for files and programs in the ways that Linux and Windows share."""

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
# Older loaders may report patch 0 whatever their release: libze_loader.so.1.9.0 is 1.9.9.
_PATCH_RELIABLE_FROM = Release(1, 17, 43)


class Loader(NamedTuple):
    """Describes a Level Zero loader by its file, which is read but never loaded."""

    path: Path
    release: Release | None
    is_private: bool = False  # It belongs to the GPU runtime that `fix` keeps in the cache.

    def __str__(self) -> str:
        return f"{self.path}, version {self.version or 'unknown'}"

    @property
    def version(self) -> str:
        """Write the release for a report, with `x` for a patch number that is not known."""
        return loader_version(self.release) if self.release else ""


def has_known_patch(loader: Release) -> bool:
    """Tell whether the last number that a loader reports is that of its release."""
    return loader.patch != 0 or loader >= _PATCH_RELIABLE_FROM


def loader_version(loader: Release) -> str:
    """Write the number that a loader reports, such as 1.8.x for the file of release 1.8.12."""
    return str(loader) if has_known_patch(loader) else f"{loader.major}.{loader.minor}.x"


def names_in(folder: str | Path) -> list[str]:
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


def include_parents(environ: Environ) -> Iterator[Path]:
    """Yield the parent of each `include` folder that the compiler is told to search."""
    for name in HEADER_LISTS:
        for entry in map(Path, path_list(environ, name)):
            if os.path.normcase(entry.name) == "include":
                yield entry.parent


def conda_prefixes(environ: Environ) -> Iterator[Path]:
    """Yield the conda environment that is active, and the one that this Python belongs to."""
    active = text(environ, "CONDA_PREFIX")
    if active:
        yield Path(active)
    # An IDE or a notebook starts a conda Python without activating its environment.
    if os.path.isdir(os.path.join(sys.prefix, "conda-meta")):
        yield Path(sys.prefix)
