"""The order of search."""

import os
import sys
import sysconfig
from contextlib import suppress
from pathlib import Path

from _level_zero_sdk_hook import SUPPORTED, is_sdk, unquote

from .. import _log, _settings
from .._errors import SdkError
from .._machine import system
from .._settings import Environ, as_path
from .._store import Store
from .._values import Origin, Release, Sdk
from . import cached, marker


def require_platform() -> None:
    if not SUPPORTED:
        raise SdkError(
            f"this platform ({sys.platform}, {sysconfig.get_platform()}) is not supported",
            "use 64-bit x86 Python on Windows, or Python on Linux",
        )


def open_store() -> Store:
    """The store, for a command or a call. Unlike the hook, these refuse any bad setting."""
    require_platform()
    for error in _settings.errors(os.environ):
        raise error
    return Store()


def find(environ: Environ, store: Store, version: str | None = None) -> Sdk | None:
    """What is already here. No network, no write."""
    pin = marker.pinned(environ, version)
    loader = loader_release(environ)
    own = None if pin else outside_cache(environ, loader)
    if own:
        return own
    entry = None if pin else cached.chosen(store, loader)
    entry = entry or cached.best(store, cached.steps(pin, loader))
    return sdk_at(entry.root, "cache") if entry else None


def ensure(
    environ: Environ, store: Store, version: str | None = None, *, implicit: bool = False
) -> Sdk:
    """`implicit` is a search inside someone's import: it waits less, and remembers failure."""
    pin = marker.pinned(environ, version)
    loader = loader_release(environ)
    if pin:
        entry = cached.best(store, cached.steps(pin, loader))
    else:
        own = outside_cache(environ, loader)  # Steps 1 and 2.
        if own:
            cached.set_start(store, None)
            return own
        entry = cached.chosen(store, loader)  # Step 3.
    if entry is None:
        from . import fetch  # With its sources, it is a quarter of what a warm start would load.

        entry = fetch.fetch(environ, store, pin, loader, implicit)  # Steps 4 and 5.
    store.sweep_if_idle()
    if pin is None:
        cached.set_start(store, entry)
    _log.debug(f"using {entry.root}")
    return sdk_at(entry.root, "cache")


def loader_release(environ: Environ) -> Release | None:
    loader = system.find_loader(environ)
    _log.debug(f"loader: {loader or 'none'}")
    return loader.release if loader else None


def outside_cache(environ: Environ, loader: Release | None) -> Sdk | None:
    """The user's or the machine's own SDK, which a pin alone outranks."""
    for name, value in marker.read(environ).values.items():
        with suppress(SdkError):  # A relative path in a deleted folder names nothing.
            if value and unquote(value) and _holds_sdk(as_path(value), name):
                return sdk_at(as_path(value), "environment")

    def distance(version: str) -> tuple[int, ...]:
        return cached.distance(Release.read(version), loader)

    for root in system.installed_sdks(environ, distance):
        if _holds_sdk(root, "installed"):
            return sdk_at(root, "system")
    return None


def sdk_at(folder: Path, origin: Origin) -> Sdk:
    root = Path(os.path.realpath(folder))  # The Store's Python redirects AppData.
    entry = cached.SDK.entry_at(root)
    release = entry.release if entry else None
    if root.parent.name.lower() == "levelzerosdk":  # Intel's installer names the folder so.
        release = Release.read(root.name)
    version = str(release) if release else None
    return Sdk(root, root / "include", system.library_dir(root), version, origin)


def _holds_sdk(folder: Path, label: str) -> bool:
    usable = is_sdk(str(folder))
    _log.debug(f"{label}: {'an' if usable else 'no'} SDK in {folder}")
    return usable
