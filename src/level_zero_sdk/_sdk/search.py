"""Finds the SDK to use, in the order that docs/search.md gives."""

import os
import sys
import sysconfig
from contextlib import suppress
from pathlib import Path

from _level_zero_sdk_hook import SUPPORTED, is_sdk, unquote

from .. import _log, _settings
from .._errors import SdkError
from .._machine import system
from .._machine.places import HEADER_LISTS
from .._settings import Changes, Environ, as_path, changed
from .._store import Store, sdks
from .._store.kinds import SDK
from .._values import Origin, Release, Sdk
from . import marker


def require_platform() -> None:
    """Raise an error unless Intel's Triton exists for this platform."""
    if not SUPPORTED:
        raise SdkError(
            f"this platform ({sys.platform}, {sysconfig.get_platform()}) is not supported",
            "use 64-bit x86 Python on Windows, or Python on Linux",
        )


def open_store() -> Store:
    """Open the store for a command or a call. Unlike the hook, these refuse any bad setting."""
    require_platform()
    errors = _settings.errors(os.environ)
    if errors:
        raise errors[0]
    return Store()


def find(environ: Environ, store: Store, version: str | None = None) -> Sdk | None:
    """Find the best SDK that is already here, with no network and no write."""
    pin = marker.pinned(environ, version)
    loader = loader_release(environ)
    if pin is None:
        own = outside_cache(environ, loader)
        if own:
            return own
    entry = sdks.settled(store, pin, loader) or sdks.best(store, sdks.steps(pin, loader))
    if entry is None:
        return None
    return sdk_at(entry.root, "cache")


def ensure(
    environ: Environ, store: Store, version: str | None = None, *, implicit: bool = False
) -> Sdk:
    """Find the SDK, and fetch it if need be.

    `implicit` is a search inside someone's import: it waits less, and remembers a failure.
    """
    pin = marker.pinned(environ, version)
    loader = loader_release(environ)
    if pin is None:
        own = outside_cache(environ, loader)  # Steps 1 and 2.
        if own:
            if is_installed_for_every_process(environ, loader):
                sdks.set_start(store, None)
            return own

    entry = sdks.settled(store, pin, loader)  # Step 3.
    if entry is None:
        from .._fetch import sdk  # A warm run loads nothing that fetches.

        entry = sdk.fetch(environ, store, pin, loader, implicit=implicit)  # Steps 4 and 5.

    store.sweep_if_idle()
    if pin is None:
        sdks.set_start(store, entry)
    _log.debug(f"using {entry.root}")
    return sdk_at(entry.root, "cache")


def loader_release(environ: Environ) -> Release | None:
    """Return the release of the loader in use, if there is one and it tells."""
    loader = system.find_loader(environ)
    _log.debug(f"loader: {loader or 'none'}")
    return loader.release if loader else None


def outside_cache(environ: Environ, loader: Release | None) -> Sdk | None:
    """Find the user's or the machine's own SDK, which only a pin outranks."""
    return _named_by_user(environ) or _installed(environ, loader)


def is_installed_for_every_process(environ: Environ, loader: Release | None) -> bool:
    """Tell whether an SDK is found outside the cache without the help of this process's variables.

    Only then may the hook stop exporting the cached SDK to other processes.
    """
    unset: Changes = dict.fromkeys([*HEADER_LISTS, "CONDA_PREFIX"])
    return _installed(changed(environ, unset), loader) is not None


def _named_by_user(environ: Environ) -> Sdk | None:
    for name, value in marker.read(environ).values.items():
        if not value or not unquote(value):
            continue
        with suppress(SdkError):  # A relative path in a deleted folder names nothing.
            folder = as_path(value)
            if _holds_sdk(folder, name):
                return sdk_at(folder, "environment")
    return None


def _installed(environ: Environ, loader: Release | None) -> Sdk | None:
    def distance(version: str) -> tuple[int, ...]:
        return sdks.distance(Release.read(version), loader)

    for root in system.installed_sdks(environ, distance):
        if _holds_sdk(root, "installed"):
            return sdk_at(root, "system")
    return None


def sdk_at(folder: Path, origin: Origin) -> Sdk:
    """Describe the SDK in this folder."""
    root = Path(os.path.realpath(folder))  # The Microsoft Store's Python redirects AppData.
    release = _release_in_name(root)
    version = str(release) if release else None
    return Sdk(root, root / "include", system.library_dir(root), version, origin)


def _release_in_name(root: Path) -> Release | None:
    """Read the release from the name that Intel's installer or the store gave the folder."""
    if root.parent.name.lower() == "levelzerosdk":
        return Release.read(root.name)
    entry = SDK.entry_at(root)
    return entry.release if entry else None


def _holds_sdk(folder: Path, label: str) -> bool:
    if is_sdk(str(folder)):
        _log.debug(f"{label}: an SDK in {folder}")
        return True
    _log.debug(f"{label}: no SDK in {folder}")
    return False
