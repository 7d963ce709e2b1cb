"""Which release suits a loader, the SDKs in the store, and the records that say which to use."""

import os
import sys
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal, NamedTuple, TypeVar

from _level_zero_sdk_hook import cache_folder, path_key

from .._machine import WINDOWS
from .._settings import as_path
from .._store import Store
from .._store.entry import Entry, Kind
from .._store.store import Folder
from .._values import Release

Numbered = TypeVar("Numbered", bound=Any)  # It has a `release`.
OLDEST_FOR_TRITON = Release(1, 8, 0)
# Older loaders may report patch 0 whatever their release: libze_loader.so.1.9.0 is 1.9.9.
_PATCH_RELIABLE_FROM = Release(1, 17, 43)
HEADER = "include/level_zero/ze_api.h"
SDK = Kind("sdk", Release.read, (HEADER, "lib/ze_loader.lib") if WINDOWS else (HEADER,))
CHOSEN = "chosen-"


def matches(release: Release | None, loader: Release | None) -> bool:
    """Whether this is the loader's own release, as far as the loader tells."""
    if release is None or loader is None:
        return False
    if loader.patch == 0 and loader < _PATCH_RELIABLE_FROM:
        return release._replace(patch=0) == loader
    return release == loader


def distance(release: Release | None, loader: Release | None) -> tuple[int, ...]:
    """Sorts older releases newest first, then newer ones oldest first, then unknown ones."""
    if release is None:
        return (2,)
    if loader is None or release < loader or matches(release, loader):
        return (0, -release.major, -release.minor, -release.patch)
    return (1, *release)


class SearchStep(NamedTuple):
    """One step of a search: this very release, a loader's own release, or the nearest to it."""

    kind: Literal["pinned", "exact", "nearest"]
    target: Release | None

    def accepts(self, release: Release | None) -> bool:
        if self.kind == "pinned":
            return release == self.target
        if self.kind == "exact":
            return matches(release, self.target)
        return release is None or release >= OLDEST_FOR_TRITON

    def rank(self, items: Iterable[Numbered]) -> list[Numbered]:
        """The items whose `release` is acceptable, best first."""
        accepted = [item for item in items if self.accepts(item.release)]
        return sorted(accepted, key=lambda item: distance(item.release, self.target))


def steps(pin: Release | None, loader: Release | None) -> list[SearchStep]:
    """The steps of a search among the sources."""
    if pin:
        return [SearchStep("pinned", pin)]
    if loader:
        return [SearchStep("exact", loader), SearchStep("nearest", loader)]
    return [SearchStep("nearest", None)]


def best(store: Store, steps: list[SearchStep]) -> Entry | None:
    """The first whole entry that one of these steps accepts."""
    entries = store.entries(SDK)
    for step in steps:
        for entry in step.rank(entries):
            if entry.state() == "ok":
                return entry
    return None


def choose(store: Store, loader: Release | None, entry: Entry) -> None:
    store.write(_chosen_record(loader), entry.root.name.encode())


def recorded(store: Store, loader: Release | None) -> Entry | None:
    """The entry recorded for this loader. It may be damaged or gone."""
    content = store.read(_chosen_record(loader)) or b""
    name = Path(content.decode("ascii", "replace")).name
    paths = [folder.root / name for folder in store.folders()]
    return SDK.entry_at(next(filter(os.path.isdir, paths), paths[-1])) if name else None


def chosen(store: Store, loader: Release | None) -> Entry | None:
    """The entry recorded for this loader, if it is whole."""
    entry = recorded(store, loader)
    return entry if entry and entry.state() == "ok" else None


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
    return f"{CHOSEN}{sys.platform}-{loader or 'none'}"
