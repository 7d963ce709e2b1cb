"""Ranks releases for a loader, finds SDKs in the store, and records which one to use."""

import os
import sys
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal, NamedTuple, TypeVar

from _level_zero_sdk_hook import cache_folder, path_key

from .._machine import names_in
from .._machine.places import has_known_patch
from .._settings import as_path
from .._values import Release
from .entry import Entry
from .kinds import SDK
from .store import Folder, Store

HasRelease = TypeVar("HasRelease", bound=Any)
OLDEST_FOR_TRITON = Release(1, 8, 0)
_CHOSEN = "chosen-"


def matches(release: Release | None, loader: Release | None) -> bool:
    """Tell whether this is the loader's own release, as far as the loader shows."""
    if release is None or loader is None:
        return False
    if not has_known_patch(loader):
        return release._replace(patch=0) == loader
    return release == loader


def distance(release: Release | None, loader: Release | None) -> tuple[int, ...]:
    """Make a key that sorts releases by how well they suit the loader.

    Its own and older ones come first, newest first; then newer ones, oldest first; then unknown.
    """
    if release is None:
        return (2,)
    if loader is None or release < loader or matches(release, loader):
        return (0, -release.major, -release.minor, -release.patch)
    return (1, *release)


class SearchStep(NamedTuple):
    """Asks for this very release, for a loader's own release, or for the nearest to it."""

    kind: Literal["pinned", "exact", "nearest"]
    target: Release | None

    def accepts(self, release: Release | None) -> bool:
        if self.kind == "pinned":
            return release == self.target
        if self.kind == "exact":
            return matches(release, self.target)
        return release is None or release >= OLDEST_FOR_TRITON

    def rank(self, items: Iterable[HasRelease]) -> list[HasRelease]:
        """List the items whose `release` is acceptable, best first."""
        accepted = [item for item in items if self.accepts(item.release)]
        return sorted(accepted, key=lambda item: distance(item.release, self.target))


def steps(pin: Release | None, loader: Release | None) -> list[SearchStep]:
    """List what to ask for, in order."""
    if pin:
        return [SearchStep("pinned", pin)]
    if loader:
        return [SearchStep("exact", loader), SearchStep("nearest", loader)]
    return [SearchStep("nearest", None)]


def best(store: Store, steps: list[SearchStep]) -> Entry | None:
    """Find the first whole entry that one of these steps accepts."""
    entries = store.entries(SDK)
    for step in steps:
        for entry in step.rank(entries):
            if entry.state() == "ok":
                return entry
    return None


def settled(store: Store, pin: Release | None, loader: Release | None) -> Entry | None:
    """Find the whole entry that ends a search: the pinned one, or else the chosen one."""
    if pin:
        return best(store, steps(pin, loader))
    entry = recorded(store, loader)
    if entry and entry.state() == "ok":
        return entry
    return None


def choose(store: Store, loader: Release | None, entry: Entry) -> None:
    """Record the entry as the one to use with this loader."""
    store.write(_chosen_record(loader), entry.root.name.encode())


def recorded(store: Store, loader: Release | None) -> Entry | None:
    """Return the entry that was chosen for this loader. It may be damaged or gone."""
    content = store.read(_chosen_record(loader)) or b""
    name = Path(content.decode("ascii", "replace")).name
    if not name:
        return None
    for folder in store.folders():
        if os.path.isdir(folder.root / name):
            return SDK.entry_at(folder.root / name)
    return SDK.entry_at(store.home.root / name)


def is_chosen(store: Store, entry: Entry) -> bool:
    """Tell whether the entry was chosen for any loader."""
    for folder in store.folders():
        for record in names_in(folder.state):
            if record.startswith(_CHOSEN) and store.read(record) == entry.root.name.encode():
                return True
    return False


def set_start(store: Store, entry: Entry | None) -> None:
    """Tell the hook what to export when this environment's Python starts."""
    home = store.home.root
    if store.scratch or not cache_folder():
        return
    # The record goes where the hook will look, whether or not the cache is there.
    folder = Folder(as_path(cache_folder()))
    name = f"start-{path_key(sys.prefix)}"
    # The hook does not check owners, so it is never pointed into the temporary folder.
    if entry is None or entry.root.parent != home:
        folder.drop(name)
        return
    content = os.fsencode(f"{sys.prefix}\0{os.path.realpath(entry.root)}")
    if folder.read(name) != content:
        with suppress(OSError):
            folder.prepare()
            folder.write(name, content)


def _chosen_record(loader: Release | None) -> str:
    return f"{_CHOSEN}{sys.platform}-{loader or 'none'}"
