"""The SDKs in the store, and the records that say which one to use."""

import os
import sys
from contextlib import suppress
from pathlib import Path

from _level_zero_sdk_hook import cache_folder, path_key

from .._machine import WINDOWS, names_in
from .._release import Release
from .._settings import as_path
from .._store import Store
from .._store.entry import Entry, Kind
from .._store.folder import Folder
from .matching import SearchStep

HEADER = "include/level_zero/ze_api.h"
SDK = Kind("sdk", Release.read, (HEADER, "lib/ze_loader.lib") if WINDOWS else (HEADER,))
_CHOSEN = "chosen-"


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


def is_chosen(store: Store, entry: Entry) -> bool:
    """Whether the entry is recorded for any loader."""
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
