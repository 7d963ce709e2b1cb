"""The loader, installed SDKs and the linker's search path on Linux."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path

from .. import _release
from .._release import Release
from .._sdk import LINK_NAME
from .._settings import path_list
from .common import Loader, conda_prefixes, include_parents

SUPPORTED = sys.platform == "linux"
SONAME = f"{LINK_NAME}.1"
_LD_CACHE = "/etc/ld.so.cache"
_MULTIARCH = getattr(sys.implementation, "_multiarch", "")
_LIB_NAMES = ("lib", f"lib/{_MULTIARCH}", "lib64")
_SYSTEM_FOLDERS = [f"{top}/{lib}" for top in ("/usr/local", "/usr", "") for lib in _LIB_NAMES]


def find_loader(environ: Mapping[str, str]) -> Loader | None:
    return next(loaders(environ), None)


def loaders(environ: Mapping[str, str]) -> Iterator[Loader]:
    """Each copy of the loader, in the order in which the dynamic linker meets them."""
    for path in _candidates(environ):
        if _is_64_bit(path):
            number = os.path.basename(os.path.realpath(path)).removeprefix(f"{LINK_NAME}.")
            yield Loader(Path(os.path.abspath(path)), _release.read(number))


def installed_sdks(environ: Mapping[str, str], loader: Release | None) -> Iterator[Path]:
    """The folders where an SDK may be installed, best first."""
    yield from include_parents(environ)
    yield from conda_prefixes(environ)
    yield from (Path("/usr/local"), Path("/usr"))


def library_dir(root: Path) -> Path:
    holders = (root / lib for lib in _LIB_NAMES if os.path.isfile(root / lib / LINK_NAME))
    return next(holders, root / "lib")


def can_link(environ: Mapping[str, str]) -> bool:
    """Whether `-lze_loader` resolves."""
    folders = [*path_list(environ, "LIBRARY_PATH"), *_SYSTEM_FOLDERS]
    return any(os.path.isfile(f"{folder}/{LINK_NAME}") for folder in folders)


def _candidates(environ: Mapping[str, str]) -> Iterator[str]:
    yield from (f"{folder}/{SONAME}" for folder in path_list(environ, "LD_LIBRARY_PATH"))
    # The cache holds each path as a C string; reading it spares a run of ldconfig.
    try:
        pieces = Path(_LD_CACHE).read_bytes().split(f"/{SONAME}\0".encode())
    except OSError:
        pieces = []
    yield from (os.fsdecode(piece.rpartition(b"\0")[2]) + f"/{SONAME}" for piece in pieces[:-1])
    yield from (f"{folder}/{SONAME}" for folder in _SYSTEM_FOLDERS)


def _is_64_bit(path: str) -> bool:
    try:
        with open(path, "rb") as file:
            return file.read(5) != b"\x7fELF\x01"
    except OSError:
        return False
