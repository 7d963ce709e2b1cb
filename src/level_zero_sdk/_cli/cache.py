"""Runs `lz-sdk list` and `lz-sdk clean`."""

import os
from argparse import Namespace
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from .. import _log
from .._cache import LOCK_SECONDS, Cache, files, open_cache
from .._cache.cache import Folder
from .._cache.entry import Entry, Kind, Manifest
from .._compiler.gxx import COMPILER
from .._compiler.msvc import MSVC
from .._compiler.python_headers import PYTHON
from .._download.resume import PARTIAL
from .._errors import CacheError
from .._gpu_runtime import cached, state
from .._gpu_runtime.cached import RUNTIME
from .._prebuilt.cached import HELPER
from .._sdk import cached as sdks
from .._sdk import variables
from .._sdk.cached import SDK
from .._system.paths import list_folder
from . import console

_KINDS = (SDK, HELPER, PYTHON, COMPILER, MSVC, RUNTIME)
_MIN_TITLE_WIDTH = len("unversioned")


class _Payload(NamedTuple):
    """Describes a large download that is kept because its entry is not whole yet."""

    kind: Kind
    path: Path

    @property
    def title(self) -> str:
        return f"{self.kind.prefix}-payload"

    @property
    def state(self) -> str:
        return "partial" if self.path.name.endswith(PARTIAL) else "kept"


def list_entries(arguments: Namespace) -> int:
    """Print the cache's entries and kept payloads. Every file of an entry is held to its digest."""
    cache = _readable_store()
    if arguments.json:
        console.data(_listing(cache))
        return 0

    rows = []
    for kind in _KINDS:
        for entry in _sorted_entries(cache, kind):
            rows.append((_title(entry), _state_in_words(cache, entry), entry.root))
    for payload in _all_payloads(cache):
        rows.append((payload.title, payload.state, payload.path))
    width = max([_MIN_TITLE_WIDTH, *(len(title) for title, _, _ in rows)])
    for title, condition, path in rows:
        console.prose(f"{title:<{width}} {condition:<9}{os.path.realpath(path)}")
    if not cache.entries(SDK):
        _log.info(f"no SDK is cached in {cache.home.root}")
    return 0


def _listing(cache: Cache) -> dict[str, object]:
    """Describe the cache for `--json`."""
    return {
        "cache": str(cache.home.root),
        "entries": [
            _describe(entry, version=entry.label, chosen=_is_chosen(cache, entry))
            for entry in _sorted_entries(cache, SDK)
        ],
        "helpers": [
            _describe(entry, name=_title(entry), key=entry.label) for entry in cache.entries(HELPER)
        ],
        "python_headers": [
            _describe(entry, version=entry.label) for entry in cache.entries(PYTHON)
        ],
        "compilers": [
            *(_describe(entry, system=entry.label) for entry in cache.entries(COMPILER)),
            *(_describe(entry, system=f"msvc-{entry.label}") for entry in cache.entries(MSVC)),
        ],
        "runtimes": [_describe_runtime(cache, entry) for entry in cache.entries(RUNTIME)],
        "payloads": [_describe_payload(payload) for payload in _all_payloads(cache)],
    }


def _describe(entry: Entry, **fields: object) -> dict[str, object]:
    """Add the fields that every kind of entry has to those of its own kind."""
    row = {**fields, "path": os.path.realpath(entry.root), "state": entry.state(checksums=True)}
    manifest = entry.manifest()
    if isinstance(manifest, Manifest):
        return {**row, "source": manifest.source, "sha256": manifest.sha256}
    return {**row, "source": None, "sha256": None}


def _describe_runtime(cache: Cache, entry: Entry) -> dict[str, object]:
    part, _, version = str(entry.label).partition("-")
    return _describe(entry, part=part, version=version, chosen=_is_chosen(cache, entry))


def _describe_payload(payload: _Payload) -> dict[str, object]:
    return {
        "kind": payload.kind.prefix,
        "path": os.path.realpath(payload.path),
        "state": payload.state,
        "size": _size(payload.path),
    }


def _sorted_entries(cache: Cache, kind: Kind) -> list[Entry]:
    """List a kind's entries: SDKs newest first, and the others by name."""
    return sorted(cache.entries(kind), key=lambda entry: sdks.rank(entry.release, None))


def _state_in_words(cache: Cache, entry: Entry) -> str:
    state = entry.state(checksums=True)
    if state == "ok" and _is_chosen(cache, entry):
        return "chosen"
    return state


def clean(arguments: Namespace) -> int:
    """Remove what is not in use, or with `--all` everything."""
    cache = _readable_store()
    cleaning = _Cleaning(cache, everything=arguments.all, dry_run=arguments.dry_run)
    for folder in cache.folders():
        cleaning.clean(folder)
    if arguments.all and not arguments.dry_run:
        cached.remove(cache)
        files.remove_if_empty(cache.home.state)

    for kind in _KINDS:
        for entry in cache.entries(kind):
            if entry.manifest() == "newer":
                _log.info(f"left {entry.root}: a newer level-zero-sdk made it")
    if not arguments.all:
        _warn_of_pins(cleaning.entries)
    if not cleaning.entries and not cleaning.payloads:
        _log.info("nothing to remove")
    return 0


class _Cleaning:
    """Removes entries and payloads, or only names them, and remembers which."""

    def __init__(self, cache: Cache, *, everything: bool, dry_run: bool) -> None:
        self._cache = cache
        self._everything = everything
        self._dry_run = dry_run
        self._pin = variables.read_pin(os.environ)
        self.entries: list[Entry] = []
        self.payloads: list[_Payload] = []

    def clean(self, folder: Folder) -> None:
        """Clean one folder of the store. It waits for whoever is fetching into it."""
        if self._dry_run:
            for kind in _KINDS:
                self._clean_kind(folder, kind)
            return

        present = [kind for kind in _KINDS if _has_traces(folder, kind)]
        if present or os.path.isdir(folder.state):
            with files.writing(folder.root):
                folder.prepare()
        for kind in present:
            with folder.locked(kind.prefix, LOCK_SECONDS, remove=self._everything):
                self._clean_kind(folder, kind)
        if self._everything:
            _remove_state(folder)

    def _clean_kind(self, folder: Folder, kind: Kind) -> None:
        for entry in folder.entries(kind):
            if self._is_kept(entry):
                continue
            description = f"{entry.root} ({_title(entry)}, {_size_in_words(entry.root)})"
            if not self._dry_run:
                folder.discard(entry)
            self._report(description)
            self.entries.append(entry)

        for payload in _payloads(folder, kind):
            description = f"{payload.path} ({payload.title}, {_size_in_words(payload.path)})"
            if not self._dry_run:
                files.remove(payload.path)
            self._report(description)
            self.payloads.append(payload)
        if not self._dry_run:
            files.remove_if_empty(folder.payloads(kind))

    def _is_kept(self, entry: Entry) -> bool:
        if entry.manifest() == "newer":
            return True
        if self._everything:
            return False
        if entry.kind == SDK and sdks.is_chosen(self._cache, entry):
            return True
        is_pinned = self._pin is not None and entry.release == self._pin
        if entry.kind == SDK and not is_pinned:
            return False
        # A machine with no compiler, or no network, could not get these again. A GPU runtime may
        # be in use by an environment that cannot be seen from here.
        return entry.state(checksums=True) == "ok"

    def _report(self, description: str) -> None:
        if self._dry_run:
            console.prose(f"would remove {description}")
        else:
            _log.info(f"removed {description}")


def _has_traces(folder: Folder, kind: Kind) -> bool:
    """Tell whether anything of this kind is in the folder, or is being fetched into it."""
    if folder.entries(kind) or os.path.isdir(folder.payloads(kind)):
        return True
    return kind.prefix in folder.lock_names()


def _remove_state(folder: Folder) -> None:
    """Remove the state files, and each lock and staging folder that no other process is using.

    The GPU runtime's state files stay, so that their environments warn that the runtime is gone.
    """
    for name in folder.lock_names():
        with suppress(CacheError), folder.locked(name, 0, remove=True):
            _log.debug(f"removing the lock {name}")

    # Those that are still here belong to a process that has begun to fetch since.
    in_use = [folder.payloads(kind) for kind in _KINDS]
    for name in list_folder(folder.state):
        if not name.startswith(("lock", "staging", "gpu-")) and folder.state / name not in in_use:
            folder.drop(name)
    files.remove_if_empty(folder.state)


def _warn_of_pins(removed: list[Entry]) -> None:
    """Name the releases that went. Another shell may pin one, which nothing here can see."""
    releases = {entry.release for entry in removed if entry.kind == SDK and entry.release}
    if releases:
        pins = " or ".join(map(str, sorted(releases)))
        _log.info(f"an environment that pins {pins} must then fetch it again, which fails offline")


def _readable_store() -> Cache:
    """Open the store, and say so if it cannot be read: that is not an empty one."""
    cache = open_cache()
    unreadable = cache.find_read_error(SDK) or cache.find_read_error(HELPER)
    if unreadable is None:
        return cache
    if not any(entry.state() == "ok" for entry in cache.entries(SDK)):
        raise unreadable
    _log.warning(str(unreadable))
    return cache


def _is_chosen(cache: Cache, entry: Entry) -> bool:
    """Tell whether a loader has this SDK chosen for it, or this environment uses this runtime."""
    if entry.kind == RUNTIME:
        return entry.root.name in state.list_own_entries()
    return entry.kind == SDK and sdks.is_chosen(cache, entry)


def _all_payloads(cache: Cache) -> list[_Payload]:
    found = []
    for folder in cache.folders():
        for kind in _KINDS:
            found += _payloads(folder, kind)
    return found


def _payloads(folder: Folder, kind: Kind) -> list[_Payload]:
    kept = folder.payloads(kind)
    return [_Payload(kind, kept / name) for name in list_folder(kept)]


def _title(entry: Entry) -> str:
    """Name an entry briefly."""
    if entry.kind in (SDK, RUNTIME):
        return entry.label or "unversioned"
    first_word, _, _ = str(entry.label).partition("-")
    if entry.kind == HELPER:
        return first_word
    return f"{entry.kind.prefix}-{first_word}"


def _size(path: Path) -> int:
    """Add up the bytes in a file or a tree."""
    inside = [os.path.join(folder, name) for folder, _, names in os.walk(path) for name in names]
    size = 0
    for file in inside if os.path.isdir(path) else [str(path)]:
        with suppress(OSError):  # Another process is at work.
            size += os.lstat(file).st_size
    return size


def _size_in_words(path: Path) -> str:
    size = _size(path)
    if size >= 1e6:
        return f"{size / 1e6:.1f} MB"
    return f"{size / 1e3:.1f} kB"
