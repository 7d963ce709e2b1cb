"""What both systems share."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from .._release import Release
from .._settings import path_list, text


class Loader(NamedTuple):
    """The machine's Level Zero loader. It is read, never loaded."""

    path: Path
    release: Release | None

    def describe(self) -> str:
        return f"{self.path}, version {self.release or 'unknown'}"


def include_parents(environ: Mapping[str, str]) -> Iterator[Path]:
    """The parent of each `include` folder that the compiler is told to search."""
    for name in ("CPATH", "CPLUS_INCLUDE_PATH", "INCLUDE"):
        for entry in map(Path, path_list(environ, name)):
            if os.path.normcase(entry.name) == "include":
                yield entry.parent


def conda_prefixes(environ: Mapping[str, str]) -> Iterator[Path]:
    if active := text(environ, "CONDA_PREFIX"):
        yield Path(active)
    # An IDE or a notebook starts a conda Python without activating its environment.
    if os.path.isdir(os.path.join(sys.prefix, "conda-meta")):
        yield Path(sys.prefix)
