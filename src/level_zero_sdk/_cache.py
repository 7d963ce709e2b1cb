"""The cache: immutable entries, and the records that say which one to use."""

from __future__ import annotations

import errno
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path

from . import _entry, _files
from ._entry import Entry
from ._errors import CacheError, reason
from ._folder import Folder, key, private_folder
from ._release import Release, Want
from ._report import Report
from ._settings import Settings

_CHOSEN = "chosen-"
_KEPT_BY_CLEAN = ("lock", "lock-msvc", "staging")


class Cache:
    """Reads never write or lock. Writes go to a private temporary folder if the cache refuses."""

    def __init__(self, settings: Settings, report: Report) -> None:
        self._settings = settings
        self._report = report
        self.home = Folder(settings.cache or _default_root())
        blocker = next(p for p in (self.root, *self.root.parents, Path()) if os.path.exists(p))
        # Above the default folder a file is no mistake: HOME=/dev/null means "no home".
        if not os.path.isdir(blocker) and (settings.cache or blocker == self.root):
            raise CacheError(
                f"the cache cannot be in {self.root}: {blocker} is a file, not a folder",
                "set LZ_SDK_CACHE to a folder, or move that file away",
            )

    @property
    def root(self) -> Path:
        return self.home.root

    def folders(self) -> list[Folder]:
        private = private_folder(self._settings.environ, self.root, create=False)
        return [private, self.home] if private else [self.home]

    @cached_property
    def writable(self) -> Folder:
        with _files.writing(self.root):
            try:
                self.home.prepare()
            except OSError as error:
                if error.errno in (errno.ENOSPC, errno.EDQUOT):
                    raise
                private = private_folder(self._settings.environ, self.root, create=True)
                if private is None:
                    raise
                private.prepare()
                self._report.notice(
                    f"cannot write to {self.root} ({reason(error)}); using {private.root}"
                )
                return private
        return self.home

    @contextmanager
    def locked(self, seconds: float) -> Iterator[Path]:
        """Hold the lock, and give an empty staging folder on the entries' file system."""
        folder = self.writable
        with folder.locked(seconds), _files.writing(folder.root):
            folder.sweep()
            with _files.scratch(folder.staging) as stage:
                # Not mkdtemp: its permissions would stay on the published entry.
                stage.mkdir()
                yield stage

    # Entries

    def entries(self) -> list[Entry]:
        return [entry for folder in self.folders() for entry in _entries(folder)]

    def best(self, *wants: Want) -> Entry | None:
        """The first whole entry that one of these steps accepts."""
        entries = self.entries()
        ranked = (entry for want in wants for entry in want.rank(entries))
        return next((entry for entry in ranked if entry.state() == "ok"), None)

    def publish(self, tree: Path, release: Release | None, source: str, sha256: str) -> Entry:
        """Make a staged tree an entry with one rename. The caller holds the lock."""
        _entry.write_manifest(tree, release, source, sha256)
        name = _entry.name_for(release, sha256)
        entry, number = Entry(self.writable.root / name, release), 1
        while (state := entry.state(digests=True)) == "newer":
            number += 1
            entry = Entry(self.writable.root / f"{name}-{number}", release)
        if state == "damaged":
            _discard(self.writable, entry)
            _files.rename(tree, entry.root)
        return entry

    # Records

    def read(self, name: str) -> bytes | None:
        found = (folder.read(name) for folder in self.folders())
        return next((content for content in found if content is not None), None)

    def write(self, name: str, content: bytes) -> None:
        if self.read(name) == content:
            return
        folder = self.writable
        with _files.writing(folder.root):
            folder.write(name, content)
        for other in self.folders():
            if other.root != folder.root and folder is self.home:
                other.drop(name)

    def try_write(self, name: str, content: bytes) -> None:
        """Write a record that only saves time later."""
        try:
            self.write(name, content)
        except CacheError as error:
            self._report.detail(error.problem)

    def drop(self, name: str) -> None:
        for folder in self.folders():
            folder.drop(name)

    def chosen(self, loader: Release | None) -> Entry | None:
        """The entry recorded for this loader. It may be damaged or gone."""
        return self._named_by(chosen_record(loader))

    def chosen_names(self) -> set[str]:
        """The names of the entries that are recorded for any loader."""
        records = {name for folder in self.folders() for name in _files.names(folder.state)}
        chosen = (self._named_by(record) for record in records if record.startswith(_CHOSEN))
        return {entry.root.name for entry in chosen if entry}

    def _named_by(self, record: str) -> Entry | None:
        name = Path((self.read(record) or b"").decode("ascii", "replace")).name
        paths = [folder.root / name for folder in self.folders()]
        return _entry.at(next(filter(os.path.isdir, paths), paths[0])) if name else None

    def set_start(self, entry: Entry | None) -> None:
        """Tell the hook what to export when this environment's Python starts."""
        name = f"start-{key(sys.prefix)}"
        # The hook does not check owners, so it is never pointed into the temporary folder.
        if entry is None or entry.root.parent != self.root:
            self.home.drop(name)
            return
        content = os.fsencode(f"{sys.prefix}\0{os.path.realpath(entry.root)}")
        if self.home.read(name) != content:
            with suppress(OSError):
                self.home.prepare()
                self.home.write(name, content)

    # Cleaning

    def clean(self, seconds: float, *, everything: bool) -> list[Entry]:
        """Remove the entries that are not chosen, or all that we made. Returns what went."""
        removed = []
        for folder in self.folders():
            if not os.path.isdir(folder.state) and not _entries(folder):
                continue
            with _files.writing(folder.root):
                folder.prepare()
            with folder.locked(seconds), _files.writing(folder.root):
                folder.sweep()
                kept = set() if everything else self.chosen_names()
                for entry in _entries(folder):
                    if entry.root.name not in kept and entry.manifest() != "newer":
                        _discard(folder, entry)
                        removed.append(entry)
                for name in _files.names(folder.state) if everything else ():
                    if name not in _KEPT_BY_CLEAN:
                        folder.drop(name)
        return removed


def chosen_record(loader: Release | None) -> str:
    return f"{_CHOSEN}{sys.platform}-{loader or 'none'}"


def _entries(folder: Folder) -> list[Entry]:
    named = (_entry.at(folder.root / name) for name in _files.names(folder.root))
    return [entry for entry in named if entry]


def _discard(folder: Folder, entry: Entry) -> None:
    """Move the entry out of sight first, so that nobody sees it half deleted."""
    if os.path.lexists(entry.root):
        with _files.scratch(folder.staging) as bin_:
            _files.rename(entry.root, bin_)


def _default_root() -> Path:
    import platformdirs

    try:
        return Path(os.path.abspath(platformdirs.user_cache_dir("level-zero-sdk", appauthor=False)))
    except (RuntimeError, OSError, ValueError, KeyError):  # This user has no home.
        return Path(os.devnull, "level-zero-sdk")
