"""`lz-sdk list` and `lz-sdk clean`."""

import itertools
import os
from argparse import Namespace
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from ... import _log
from ..._machine import names_in
from ..._repairs.gxx import COMPILER
from ..._repairs.prebuilt import HELPER
from ..._repairs.python_headers import PYTHON
from ..._repairs.visual_studio import MSVC
from ..._sdk import cached, search
from ..._sdk.cached import CHOSEN, SDK
from ..._store import LOCK_SECONDS, Store, files
from ..._store.entry import Entry, Kind, Manifest
from ..._store.store import Folder
from . import console

_KINDS = (SDK, HELPER, PYTHON, COMPILER, MSVC)


def list_entries(arguments: Namespace) -> int:
    store = _readable_store()
    sdks = sorted(store.entries(SDK), key=lambda entry: cached.distance(entry.release, None))
    others = [entry for kind in _KINDS if kind != SDK for entry in store.entries(kind)]
    if arguments.json:
        listing: dict[str, Any] = {"cache": str(store.home.root)}
        listing["entries"] = [
            _describe(entry, version=entry.label, chosen=_is_chosen(store, entry)) for entry in sdks
        ]
        listing["helpers"] = [
            _describe(entry, name=_title(entry), key=entry.label) for entry in store.entries(HELPER)
        ]
        listing["python_headers"] = [
            _describe(entry, version=entry.label) for entry in store.entries(PYTHON)
        ]
        listing["compilers"] = [
            *(_describe(entry, system=entry.label) for entry in store.entries(COMPILER)),
            *(_describe(entry, system=f"msvc-{entry.label}") for entry in store.entries(MSVC)),
        ]
        console.data(listing)
        return 0
    width = max([11, *(len(_title(entry)) for entry in others)])
    for entry in [*sdks, *others]:
        state: str = _state(entry)
        if state == "ok" and _is_chosen(store, entry):
            state = "chosen"
        console.prose(f"{_title(entry):<{width}} {state:<9}{os.path.realpath(entry.root)}")
    if not sdks:
        _log.info(f"no SDK is cached in {store.home.root}")
    return 0


def clean(arguments: Namespace) -> int:
    store = _readable_store()

    def is_kept(entry: Entry) -> bool:
        """A machine with no compiler, or no network, could not get the other kinds again."""
        return _is_chosen(store, entry) if entry.kind == SDK else _state(entry) == "ok"

    def is_doomed(entry: Entry) -> bool:
        return entry.manifest() != "newer" and (arguments.all or not is_kept(entry))

    doomed = []
    for folder, kind in itertools.product(store.folders(), _KINDS):
        if arguments.dry_run:
            for entry in filter(is_doomed, folder.entries(kind)):
                console.prose(f"would remove {entry.root} ({_title(entry)}, {_size(entry)})")
                doomed.append(entry)
        elif folder.entries(kind) or os.path.isdir(folder.state):
            doomed += _remove(folder, kind, is_doomed)
    if arguments.all and not arguments.dry_run:
        _remove_records(store)
    for kind in _KINDS:
        for entry in store.entries(kind):
            if entry.manifest() == "newer":
                _log.info(f"left {entry.root}: a newer level-zero-sdk made it")
    # A pin lives in another environment's variables, where nothing here can see it.
    releases = sorted({entry.release for entry in doomed if entry.kind == SDK and entry.release})
    if releases:
        pins = " or ".join(map(str, releases))
        _log.info(f"an environment that pins {pins} must then fetch it again, which fails offline")
    if not doomed:
        _log.info("nothing to remove")
    return 0


def _remove(folder: Folder, kind: Kind, is_doomed: Callable[[Entry], bool]) -> list[Entry]:
    with files.writing(folder.root):
        folder.prepare()
    with folder.locked(kind.suffix, LOCK_SECONDS):
        doomed = list(filter(is_doomed, folder.entries(kind)))
        for entry in doomed:
            size = _size(entry)
            folder.discard(entry)
            _log.info(f"removed {entry.root} ({_title(entry)}, {size})")
    return doomed


def _remove_records(store: Store) -> None:
    """Another process may be using a lock, a staging folder or a draft."""
    for folder in store.folders():
        for name in names_in(folder.state):
            if not name.startswith(("lock", "staging", files.DRAFT)):
                folder.drop(name)


def _size(entry: Entry) -> str:
    size = 0
    for folder, _, names in os.walk(entry.root):
        for name in names:
            with suppress(OSError):  # Another `clean` is at work.
                size += os.lstat(os.path.join(folder, name)).st_size
    return f"{size / 1e6:.1f} MB" if size >= 1e6 else f"{size / 1e3:.1f} kB"


def _readable_store() -> Store:
    """A cache that cannot be read is not an empty one."""
    store = search.open_store()
    unreadable = store.unreadable(SDK) or store.unreadable(HELPER)
    if unreadable and not any(entry.state() == "ok" for entry in store.entries(SDK)):
        raise unreadable
    if unreadable:
        _log.warning(str(unreadable))
    return store


def _title(entry: Entry) -> str:
    if entry.kind == SDK:
        return entry.label or "unversioned"
    first_word, _, _ = str(entry.label).partition("-")
    return first_word if entry.kind == HELPER else f"{entry.kind.prefix}-{first_word}"


def _state(entry: Entry) -> str:
    return entry.state(digests=entry.kind == HELPER)  # As each is checked before it is used.


def _describe(entry: Entry, **fields: object) -> dict[str, object]:
    row = {**fields, "path": os.path.realpath(entry.root), "state": _state(entry)}
    manifest = entry.manifest()
    if isinstance(manifest, Manifest):
        return {**row, "source": manifest.source, "sha256": manifest.sha256}
    return {**row, "source": None, "sha256": None}


def _is_chosen(store: Store, entry: Entry) -> bool:
    """Whether the entry is recorded for any loader."""
    for folder in store.folders():
        for record in names_in(folder.state):
            if record.startswith(CHOSEN) and store.read(record) == entry.root.name.encode():
                return True
    return False
