"""`lz-sdk clean`."""

import os
from argparse import ArgumentParser, Namespace
from contextlib import nullcontext, suppress
from pathlib import Path

from .. import _log
from .._cache import LOCK_SECONDS, Cache, files
from .._cache.cache import Folder
from .._cache.entry import Entry, Kind
from .._errors import CacheError
from .._gpu_runtime import cached
from .._release import Release
from .._sdk import variables
from .._sdk.cached import SDK, is_chosen
from .._system.paths import list_folder
from . import console
from .cache_contents import KINDS, format_title, list_payloads, measure_size, open_readable_cache

EXAMPLE = "--dry-run"


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--all", action="store_true", help="Remove everything, even what is in use")
    add("--dry-run", action="store_true", help="Show what would be removed, and remove nothing")


def run(args: Namespace) -> int:
    """Remove what is not in use from the cache, or everything with `--all`."""
    cache = open_readable_cache()
    pin = variables.read_pin(os.environ)
    removed: list[Entry | Path] = []
    for folder in cache.folders():
        kinds = [kind for kind in KINDS if _has_files(folder, kind)]
        if not args.dry_run and (kinds or os.path.isdir(folder.state)):
            with files.writing(folder.root):
                folder.prepare()
        for kind in kinds:
            # The lock waits for a process that is downloading into this folder.
            lock = folder.locked(kind.prefix, LOCK_SECONDS, remove=args.all)
            with nullcontext() if args.dry_run else lock:
                removed += _clean_kind(cache, folder, kind, pin, args)
        if args.all and not args.dry_run:
            _remove_state(folder)
    if args.all and not args.dry_run:
        cached.remove(cache)
        files.remove_if_empty(cache.home.state)

    for kind in KINDS:
        for entry in cache.entries(kind):
            if entry.manifest() == "newer":
                _log.info(f"Kept {entry.root}, because a newer level-zero-sdk created it.")
    sdks = [entry for entry in removed if isinstance(entry, Entry) and entry.kind == SDK]
    releases = sorted({entry.release for entry in sdks if entry.release})
    if releases and not args.all:  # LZ_SDK_VERSION in another shell cannot be seen from here.
        _log.info(
            f"If another environment pins {' or '.join(map(str, releases))} with LZ_SDK_VERSION, "
            "it will need the network to download that SDK again."
        )
    if not removed:
        _log.info("There is nothing to remove.")
    return 0


def _has_files(folder: Folder, kind: Kind) -> bool:
    """Return whether the cache folder has an entry, a payload or a lock of this kind."""
    if folder.entries(kind) or os.path.isdir(folder.payloads(kind)):
        return True
    return kind.prefix in folder.lock_names()


def _clean_kind(
    cache: Cache, folder: Folder, kind: Kind, pin: Release | None, args: Namespace
) -> list[Entry | Path]:
    """Remove one kind's unneeded entries and its payloads from a cache folder, and return them.

    With `--dry-run`, they are only printed.
    """
    unneeded: list[Entry | Path] = [
        entry
        for entry in folder.entries(kind)
        if entry.manifest() != "newer" and (args.all or not _is_needed(cache, entry, pin))
    ]
    unneeded += list_payloads(folder, kind)
    for item in unneeded:
        path = item.root if isinstance(item, Entry) else item
        title = format_title(item) if isinstance(item, Entry) else f"{kind.prefix}-payload"
        size = measure_size(path)
        size_text = f"{size / 1e6:.1f} MB" if size >= 1e6 else f"{size / 1e3:.1f} kB"
        if args.dry_run:
            console.print_text(f"Would remove {path} ({title}, {size_text})")
            continue
        if isinstance(item, Entry):
            folder.discard(item)
        else:
            files.remove(item)
        _log.info(f"Removed {path} ({title}, {size_text})")
    if not args.dry_run:
        files.remove_if_empty(folder.payloads(kind))
    return unneeded


def _is_needed(cache: Cache, entry: Entry, pin: Release | None) -> bool:
    """Return whether a plain `clean` keeps this entry. `pin` is the release in LZ_SDK_VERSION."""
    if entry.kind == SDK and is_chosen(cache, entry):
        return True
    is_pinned = pin is not None and entry.release == pin
    if entry.kind == SDK and not is_pinned:
        return False
    # A machine without a compiler or a network could not get the other kinds again. A GPU runtime
    # may be in use by an environment that cannot be seen from here.
    return entry.state(checksums=True) == "ok"


def _remove_state(folder: Folder) -> None:
    """Remove the state files, and each lock and staging folder that no other process is using.

    The GPU runtime's state files stay, so that their environments warn that the runtime is gone.
    """
    for name in folder.lock_names():
        with suppress(CacheError), folder.locked(name, 0, remove=True):
            _log.debug(f"Removing the lock {name}")

    # Payloads that exist now belong to a process that has started a download in the meantime.
    in_use = [folder.payloads(kind) for kind in KINDS]
    for name in list_folder(folder.state):
        if not name.startswith(("lock", "staging", "gpu-")) and folder.state / name not in in_use:
            folder.drop(name)
    files.remove_if_empty(folder.state)
