"""Finds the SDK to use, in the order that docs/search.md describes.

`loader` is the Level Zero loader that torch uses, if there is one. The SDK should match its
release. A pin is a release that the user asked for, with LZ_SDK_VERSION or a `version` argument.
"""

import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from _level_zero_sdk_hook import is_sdk, unquote

from .. import _log
from .._cache import Cache
from .._errors import SdkError
from .._release import Release
from .._settings import Environ, as_path, path_list, text
from .._system.loader import Loader
from .._system.paths import HEADER_LISTS, list_folder
from . import Origin, Sdk, cached, variables

SYSTEM_PREFIXES = (Path("/usr/local"), Path("/usr"))


def ensure(
    environ: Environ,
    cache: Cache,
    loader: Loader | None,
    version: str | None = None,
    *,
    during_import: bool = False,
) -> Sdk:
    """Find the SDK, and download it if there is none.

    `during_import` shortens the time limits, and skips a download that has just failed.
    """
    pin = variables.read_pin(environ, version)
    _log.debug(f"Loader: {loader or 'none'}")

    # Steps 1 and 2: an SDK that the user has named or installed. Only a pin takes priority.
    sdk = None if pin else find_outside_cache(environ, loader)
    if sdk:
        if is_installed_for_every_process(environ, loader):
            cached.set_start_up_sdk(cache, None)
        return sdk

    # Step 3: the cache entry that is pinned, or that an earlier search chose for this loader.
    loader_release = loader.release if loader else None
    entry = cached.find_chosen(cache, pin, loader_release)

    # Steps 4 and 5: the loader's own release, or else the nearest release.
    if entry is None:
        from . import download  # Imported here, because most runs download nothing.

        entry = download.download_and_choose(
            environ, cache, pin, loader_release, during_import=during_import
        )

    cache.remove_leftovers()
    if pin is None:
        cached.set_start_up_sdk(cache, entry)
    _log.debug(f"Using {entry.root}")
    return describe(entry.root, "cache")


def find(
    environ: Environ, cache: Cache, loader: Loader | None, version: str | None = None
) -> Sdk | None:
    """Return the best SDK that is already on this machine. Download nothing and write nothing."""
    pin = variables.read_pin(environ, version)
    sdk = None if pin else find_outside_cache(environ, loader)
    if sdk:
        return sdk
    loader_release = loader.release if loader else None
    entry = cached.find_chosen(cache, pin, loader_release)
    entry = entry or cached.find_best(cache, cached.list_requests(pin, loader_release))
    return describe(entry.root, "cache") if entry else None


def find_outside_cache(environ: Environ, loader: Loader | None) -> Sdk | None:
    """Return the SDK that the user's variables name, or else one that is installed."""
    for name, value in variables.read_users_choice(environ).values.items():
        if value and unquote(value):
            with suppress(SdkError):  # A relative path, and the current folder was deleted.
                if _has_sdk(as_path(value), name):
                    return describe(as_path(value), "environment")
    for root in [*_list_folders_of_this_process(environ), *_list_system_folders(environ, loader)]:
        if _has_sdk(root, "Installed"):
            return describe(root, "system")
    return None


def is_installed_for_every_process(environ: Environ, loader: Loader | None) -> bool:
    """Return whether an installed SDK is found without the help of this process's variables.

    Only then may the hook stop exporting the cached SDK to the other processes of this environment.
    """
    without_conda = {name: value for name, value in environ.items() if name != "CONDA_PREFIX"}
    return any(is_sdk(str(root)) for root in _list_system_folders(without_conda, loader))


def _list_folders_of_this_process(environ: Environ) -> Iterator[Path]:
    """Yield the parent of each `include` folder in CPATH and the similar variables."""
    for name in HEADER_LISTS:
        for entry in map(Path, path_list(environ, name)):
            if os.path.normcase(entry.name) == "include":
                yield entry.parent


def _list_system_folders(environ: Environ, loader: Loader | None) -> Iterator[Path]:
    """Yield the folders where an installer or a package manager puts the SDK, best first."""
    conda_prefixes = list(filter(None, [text(environ, "CONDA_PREFIX")]))
    # An IDE or a notebook starts a conda Python without activating its environment.
    if os.path.isdir(os.path.join(sys.prefix, "conda-meta")):
        conda_prefixes.append(sys.prefix)

    if sys.platform == "win32":
        from .._system import windows

        # A shell that was opened before a driver update still has the old value of this variable.
        machine_wide = windows.read_machine_variable("LEVEL_ZERO_V1_SDK_PATH")
        if machine_wide:
            yield Path(machine_wide)
        top = Path(environ.get("PROGRAMFILES", r"C:\Program Files"), "LevelZeroSDK")
        wanted = loader.release if loader else None
        versions = list_folder(top)
        versions.sort(key=lambda version: cached.rank(Release.read(version), wanted))
        yield from (top / version for version in versions)
        yield from (Path(prefix, "Library") for prefix in conda_prefixes)
    else:
        yield from map(Path, conda_prefixes)
        if not (loader and loader.is_private):  # The system's SDK is for the system's loader.
            yield from SYSTEM_PREFIXES


def describe(folder: Path, origin: Origin) -> Sdk:
    """Return the `Sdk` for a folder that holds one."""
    root = Path(os.path.realpath(folder))  # The Microsoft Store's Python redirects AppData.

    # Only the folder's name, as Intel's installer or the cache wrote it, has the release.
    if root.parent.name.lower() == "levelzerosdk":
        release = Release.read(root.name)
    else:
        entry = cached.SDK.entry_at(root)
        release = entry.release if entry else None

    library_dir = root / "lib"
    if sys.platform != "win32":
        from .._system.libraries import LIB_NAMES, LINK_NAME

        with_loader = [name for name in LIB_NAMES if os.path.isfile(root / name / LINK_NAME)]
        library_dir = root / with_loader[0] if with_loader else library_dir
    return Sdk(root, root / "include", library_dir, str(release) if release else None, origin)


def _has_sdk(folder: Path, label: str) -> bool:
    """Return whether the folder holds an SDK, and log the answer for `lz-sdk -v`."""
    is_there = is_sdk(str(folder))
    _log.debug(f"{label}: {'an' if is_there else 'no'} SDK in {folder}")
    return is_there
