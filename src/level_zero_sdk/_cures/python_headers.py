"""Gives a build the headers and the import library of a Python that came without them."""

import os
from pathlib import Path

from .._machine import WINDOWS, python_build, toolchain
from .._machine.build import Build
from .._machine.python_build import HEADER, IMPORT_LIBRARY, MINOR, THREADS
from . import python_sources
from .cure import Repair, Situation


def _missing(build: Build) -> list[str]:
    paths = python_build.lacking(os.environ, build.include_dirs, build.library_dirs)
    return [path.name for path in paths]


def _applies(situation: Situation) -> bool:
    has_compiler = toolchain.in_use(os.environ).cxx is not None
    build = situation.build
    return has_compiler and HEADER.encode() in build.source and bool(_missing(build))


def _add_folders(situation: Situation) -> Build:
    build = situation.build
    missing = _missing(build)
    root = Path(os.path.realpath(python_sources.ensure(os.environ, situation.store).root))
    if HEADER in missing:
        # Debian's pyconfig.h includes <TRIPLET/python3.X/pyconfig.h>, so it needs both folders.
        folders = ["include"] if WINDOWS else [f"include/python{MINOR}{THREADS}", "include"]
        include_dirs = [*build.include_dirs, *(str(root / folder) for folder in folders)]
        build = build._replace(include_dirs=include_dirs)
    if IMPORT_LIBRARY in missing:
        build = build._replace(library_dirs=[*build.library_dirs, str(root / "libs")])
    return build


REPAIR = Repair(
    problem="python-dev-files",
    applies=_applies,
    change=_add_folders,
    notice="this Python lacks its headers or import library; Triton gets them from the cache",
)
