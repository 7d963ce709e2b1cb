"""Ranks releases for a loader, finds SDKs in the cache, and remembers which SDK was chosen.

In this module, `loader` is the release number of the loader, or None if that is unknown.
"""

import os
import sys
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal, NamedTuple, TypeVar

from _level_zero_sdk_hook import cache_folder, path_key

from .._cache.cache import Cache, Folder
from .._cache.entry import Entry, Kind
from .._release import Release
from .._settings import as_path
from .._system import WINDOWS
from .._system.loader import has_known_patch
from .._system.paths import list_folder

HEADER = "include/level_zero/ze_api.h"
# The label of an SDK entry is its release.
SDK = Kind("sdk", Release.read, required=(HEADER, "lib/ze_loader.lib") if WINDOWS else (HEADER,))
OLDEST_FOR_TRITON = Release(1, 8, 0)
_CHOSEN = "chosen-"
HasRelease = TypeVar("HasRelease", bound=Any)


def matches(release: Release | None, loader: Release | None) -> bool:
    """Return whether this is the loader's own release. An old loader matches any patch number."""
    if release is None or loader is None:
        return False
    if not has_known_patch(loader):
        return release._replace(patch=0) == loader
    return release == loader


def rank(release: Release | None, loader: Release | None) -> tuple[int, ...]:
    """Return a sort key that puts the best release for this loader first.

    First come the loader's own release and older releases, newest first. Then come newer releases,
    oldest first. An unknown release is last.
    """
    if release is None:
        return (2,)
    if loader is None or release < loader or matches(release, loader):
        return (0, -release.major, -release.minor, -release.patch)
    return (1, *release)


class Request(NamedTuple):
    """One step of the search.

    It asks for the release `target` and no other ("pinned"), for the own release of a loader that
    reports `target` ("exact"), or for any usable release, preferably close to `target` ("nearest").
    """

    kind: Literal["pinned", "exact", "nearest"]
    target: Release | None

    def accepts(self, release: Release | None) -> bool:
        """Return whether this release answers the request."""
        if self.kind == "pinned":
            return release == self.target
        if self.kind == "exact":
            return matches(release, self.target)
        return release is None or release >= OLDEST_FOR_TRITON

    def rank(self, items: Iterable[HasRelease]) -> list[HasRelease]:
        """Return the entries or candidates whose `release` is acceptable, best first."""
        accepted = [item for item in items if self.accepts(item.release)]
        return sorted(accepted, key=lambda item: rank(item.release, self.target))


def list_requests(pin: Release | None, loader: Release | None) -> list[Request]:
    """List the requests to try, in order. A pinned release is never replaced by another."""
    if pin:
        return [Request("pinned", pin)]
    if loader:
        return [Request("exact", loader), Request("nearest", loader)]
    return [Request("nearest", None)]


def find_best(cache: Cache, requests: list[Request]) -> Entry | None:
    """Return the best intact entry for the first request that the cache can answer."""
    entries = cache.entries(SDK)
    for request in requests:
        for entry in request.rank(entries):
            if entry.state() == "ok":
                return entry
    return None


def find_chosen(cache: Cache, pin: Release | None, loader: Release | None) -> Entry | None:
    """Return the pinned entry, or without a pin the entry chosen for this loader, if intact."""
    if pin:
        return find_best(cache, list_requests(pin, loader))
    entry = read_choice(cache, loader)
    return entry if entry and entry.state() == "ok" else None


def write_choice(cache: Cache, loader: Release | None, entry: Entry) -> None:
    """Remember the entry as the SDK to use with this loader."""
    cache.write(_name_choice_file(loader), entry.root.name.encode())


def read_choice(cache: Cache, loader: Release | None) -> Entry | None:
    """Return the entry that was chosen for this loader. It may be damaged or deleted."""
    content = cache.read(_name_choice_file(loader)) or b""
    name = Path(content.decode("ascii", "replace")).name
    if not name:
        return None
    for folder in cache.folders():
        if os.path.isdir(folder.root / name):
            return SDK.entry_at(folder.root / name)
    return SDK.entry_at(cache.home.root / name)


def is_chosen(cache: Cache, entry: Entry) -> bool:
    """Return whether the entry was chosen for any loader."""
    for folder in cache.folders():
        for name in list_folder(folder.state):
            if name.startswith(_CHOSEN) and cache.read(name) == entry.root.name.encode():
                return True
    return False


def set_start_up_sdk(cache: Cache, entry: Entry | None) -> None:
    """Write the state file that tells the hook which SDK to export when this Python starts.

    With None, delete that file, so that the hook exports nothing.
    """
    if cache.scratch or not cache_folder():
        return
    # The file goes where the hook looks. On Windows, the cache itself can be somewhere else.
    folder = Folder(as_path(cache_folder()))
    name = f"start-{path_key(sys.prefix)}"
    # The hook does not check who owns a folder, so never send it to the shared temporary folder.
    if entry is None or entry.root.parent != cache.home.root:
        folder.drop(name)
        return
    content = os.fsencode(f"{sys.prefix}\0{os.path.realpath(entry.root)}")
    if folder.read(name) != content:
        with suppress(OSError):
            folder.prepare()
            folder.write(name, content)


def _name_choice_file(loader: Release | None) -> str:
    return f"{_CHOSEN}{sys.platform}-{loader or 'none'}"
