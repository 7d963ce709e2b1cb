"""The store: immutable entries of any verified artifact, and small records beside them."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path

from .. import _log
from .._errors import CacheError, reason
from .._machine import names_in
from .._settings import text
from . import files
from .entry import DIGEST_LENGTH, NO_LABEL, Entry, Kind, write_manifest
from .folder import Folder, cache_root, private_folder, private_path

LOCK_SECONDS = 300.0  # How long a command waits for another process.


class Store:
    """Reads never write or lock. Writes go to a private temporary folder if the cache refuses.

    With `scratch`, every write goes there and the cache stays as it is.
    """

    def __init__(self, scratch: Path | None = None) -> None:
        self.scratch = scratch

    @cached_property
    def home(self) -> Folder:
        root = cache_root()
        nearest = next(filter(os.path.exists, [root, *root.parents]), root.anchor)
        # Above the default folder a file is no mistake: HOME=/dev/null means "no home".
        if not os.path.isdir(nearest) and (nearest == root or text(os.environ, "LZ_SDK_CACHE")):
            raise CacheError(
                f"the cache cannot be in {root}: {nearest} is a file, not a folder",
                "set LZ_SDK_CACHE to a folder, or move that file away",
            )
        return Folder(root)

    @cached_property
    def _private_path(self) -> Path:
        return private_path(self.home.root)

    def folders(self) -> list[Folder]:
        """Those that are read, in order."""
        scratch = self.scratch and Folder(self.scratch)
        private = private_folder(self._private_path, create=False)
        return [folder for folder in (scratch, private, self.home) if folder]

    @cached_property
    def writable(self) -> Folder:
        folder = Folder(self.scratch) if self.scratch else self.home
        with files.writing(folder.root):
            try:
                folder.prepare()
            except OSError as error:
                if error.errno in files.DISK_FULL:
                    raise
                private = private_folder(private_path(folder.root), create=True)
                if private is None:
                    raise
                private.prepare()
                _log.info(f"cannot write to {folder.root} ({error}); using {private.root}")
                return private
        return folder

    def unreadable(self, kind: Kind) -> CacheError | None:
        """Why the cache may hold more than is seen in it, as when another user made it."""
        entries = [entry.root for entry in self.home.entries(kind)]
        for path in [self.home.root, self.home.state, *entries]:
            try:
                os.listdir(path)
            except PermissionError as error:
                return CacheError(
                    f"cannot read {path}: {reason(error)}",
                    f"have its owner let others read the cache, or {files.OTHER_CACHE}",
                )
            except OSError:
                continue
        return None

    @contextmanager
    def locked(self, kind: Kind, seconds: float = LOCK_SECONDS) -> Iterator[Path]:
        """Hold this kind's lock, and give an empty folder on the entries' file system."""
        with self.writable.locked(kind.suffix, seconds) as staging, files.scratch(staging) as stage:
            stage.mkdir()  # Not mkdtemp: its permissions would stay on the published entry.
            yield stage

    def sweep_if_idle(self) -> None:
        """Remove what a killed process left."""
        for folder in [] if self.scratch else self.folders():
            for staging in folder.state.glob("staging*"):
                if names_in(staging) and os.access(staging, os.W_OK):
                    with suppress(CacheError), folder.locked(staging.name[len("staging") :], 0):
                        _log.debug(f"swept {staging}")

    def entries(self, kind: Kind) -> list[Entry]:
        return [entry for folder in self.folders() for entry in folder.entries(kind)]

    def publish(self, tree: Path, kind: Kind, label: str | None, source: str, sha256: str) -> Entry:
        """Make a staged tree an entry with one rename. The caller holds the lock."""
        write_manifest(tree, label, source, sha256)
        name = f"{kind.prefix}-{label or NO_LABEL}-{sha256[:DIGEST_LENGTH]}"
        entry = Entry(self.writable.root / name, kind, label)
        number = 1
        while entry.manifest() == "newer":
            number += 1
            entry = Entry(self.writable.root / f"{name}-{number}", kind, label)
        if entry.state(digests=True) != "ok":
            self.writable.discard(entry)
            files.rename(tree, entry.root)
        return entry

    def read(self, name: str) -> bytes | None:
        for folder in self.folders():
            content = folder.read(name)
            if content is not None:
                return content
        return None

    def write(self, name: str, content: bytes) -> None:
        if self.read(name) == content:
            return
        with files.writing(self.writable.root):
            self.writable.write(name, content)
        private = private_folder(self._private_path, create=False)
        if private and self.writable is self.home:
            private.drop(name)  # It is read first, and would hide the new record.

    def drop(self, name: str) -> None:
        for folder in [self.writable] if self.scratch else self.folders():
            folder.drop(name)
