"""Finds the Level Zero loader: the library through which programs reach the GPU driver."""

import os
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from .._release import Release
from .._settings import Environ, path_list

if sys.platform == "win32":
    from . import windows
else:
    from . import libraries

# Older loaders may report patch 0 for any release: libze_loader.so.1.9.0 can be release 1.9.9.
_PATCH_IS_RELIABLE_FROM = Release(1, 17, 43)


class Loader(NamedTuple):
    """A loader file. It is never loaded to find its release."""

    path: Path
    release: Release | None
    is_private: bool = False  # It is part of the GPU runtime that `lz-sdk fix` put in the cache.

    def __str__(self) -> str:
        return f"{self.path}, version {self.version or 'unknown'}"

    @property
    def version(self) -> str:
        """The release as text, with `x` for an unknown patch number. Empty if it is unknown."""
        if self.release is None:
            return ""
        if has_known_patch(self.release):
            return str(self.release)
        return f"{self.release.major}.{self.release.minor}.x"


def has_known_patch(loader_release: Release) -> bool:
    """Return whether the patch number that a loader reports can be trusted."""
    return loader_release.patch != 0 or loader_release >= _PATCH_IS_RELIABLE_FROM


def read_loader(path: str | Path) -> Loader:
    """Read a loader's release: from the DLL on Windows, and from the real file name on Linux."""
    if sys.platform == "win32":
        release = windows.read_file_version(Path(path))
    else:
        name = os.path.basename(os.path.realpath(path))
        release = Release.read(name.removeprefix(f"{libraries.LINK_NAME}."))
    return Loader(Path(path), release)


def find_system_loader(environ: Environ) -> Loader | None:
    """Return the loader that came with the system's GPU driver, if there is one."""
    if sys.platform == "win32":
        path = windows.find_system32(environ) / "ze_loader.dll"
        return read_loader(path) if os.path.isfile(path) else None
    return next(list_loaders(environ), None)


def list_loaders(environ: Environ) -> Iterator[Loader]:
    """Yield every loader that a program could find, in the operating system's search order."""
    if sys.platform == "win32":
        folders = [Path(sys.executable).parent, sys.base_prefix, Path(sys.prefix, "Library/bin")]
        folders += [windows.find_system32(environ), *path_list(environ, "PATH")]
        paths = [Path(str(folder), "ze_loader.dll") for folder in folders]
        yield from map(read_loader, filter(os.path.isfile, paths))
    else:
        yield from map(read_loader, libraries.list_copies(libraries.LOADER, environ))


def is_found_by_linker(loader: Loader | None) -> bool:
    """Return whether `-lze_loader` finds the loader in use without any variable being set."""
    if sys.platform != "win32" and not (loader and loader.is_private):
        paths = [f"{folder}/{libraries.LINK_NAME}" for folder in libraries.SYSTEM_FOLDERS]
        return any(map(os.path.isfile, paths))
    return False
