"""The order of search."""

from __future__ import annotations

import os
from pathlib import Path

from . import _entry, _host, _release
from ._entry import Entry
from ._sdk import Origin, Sdk, is_sdk
from ._search import Search
from ._settings import as_path, unquote


def find(search: Search) -> Sdk | None:
    """What is already here. No network, no write."""
    if sdk := outside_cache(search):
        return sdk
    entry = search.chosen() or search.cache.best(*search.wants)
    return cached(entry) if entry else None


def ensure(search: Search) -> Sdk:
    if sdk := outside_cache(search):  # Steps 1 and 2.
        search.cache.set_start(None)
        return sdk
    entry = search.cache.best(*search.wants) if search.pin else search.chosen()  # Step 3.
    if entry is None:
        from ._fetch import fetch  # A warm start never pays for these imports.

        entry = fetch(search)  # Steps 4 and 5.
    for folder in search.cache.folders():
        folder.sweep_if_idle()
    if not search.pin:
        search.cache.set_start(entry)
    search.report.detail(f"using {entry.root}")
    return cached(entry)


def outside_cache(search: Search) -> Sdk | None:
    """The user's or the machine's own SDK, which a pin alone outranks."""
    return None if search.pin else _from_variables(search) or _installed(search)


def cached(entry: Entry) -> Sdk:
    return _sdk_at(entry.root, "cache")


def _from_variables(search: Search) -> Sdk | None:
    for name, value in search.intent.values.items():
        if value and unquote(value) and _holds_sdk(search, as_path(value), name):
            return _sdk_at(as_path(value), "environment")
    return None


def _installed(search: Search) -> Sdk | None:
    for folder in _host.installed_sdks(search.environ, search.loader_release):
        if _holds_sdk(search, folder, "installed"):
            return _sdk_at(folder, "system")
    return None


def _holds_sdk(search: Search, folder: Path, label: str) -> bool:
    usable = is_sdk(folder)
    search.report.detail(f"{label}: {'an' if usable else 'no'} SDK in {folder}")
    return usable


def _sdk_at(folder: Path, origin: Origin) -> Sdk:
    root = Path(os.path.realpath(folder))  # The Store's Python redirects AppData.
    entry = _entry.at(root)
    release = entry.release if entry else None
    if root.parent.name.lower() == "levelzerosdk":  # Intel's installer names the folder so.
        release = _release.read(root.name)
    version = str(release) if release else None
    return Sdk(root, root / "include", _host.library_dir(root), version, origin)
