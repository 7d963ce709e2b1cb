"""The store: immutable entries of any verified artifact, and small records beside them."""

import errno
import json
import os
import stat
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path

from _level_zero_sdk_hook import cache_folder, path_key

from .. import _log
from .._errors import CacheError, SdkError, reason
from .._machine import WINDOWS, names_in
from .._settings import as_path, text
from . import files
from .entry import BAD_DATA_ERRORS, DIGEST_LENGTH, NO_LABEL, Entry, Kind, write_manifest
from .files import fingerprint

LOCK_SECONDS = 300.0  # How long a command waits for another process.
_BACKOFF_SECONDS = 600

# On Windows the temporary folder is the user's own, and a 0o700 folder made while elevated would
# lock the same user out later.
if sys.platform == "win32":
    _USER, _PRIVATE_MODE = 0, 0o777
else:
    _USER, _PRIVATE_MODE = os.geteuid(), 0o700


class Folder:
    def __init__(self, root: Path) -> None:
        self.root = root
        # LZ_SDK_CACHE may name a folder with other content: all that is not an entry goes here.
        self.state = root / ".lz-sdk"

    def prepare(self) -> None:
        """Create the folder, or raise the OSError that says why it cannot be written to."""
        self.state.mkdir(parents=True, exist_ok=True)
        for path in (self.root, self.state, self.state / "staging", self.state / "lock"):
            if os.path.exists(path) and not os.access(path, os.W_OK):
                raise PermissionError(errno.EACCES, "Permission denied", str(path))
        # On Windows os.access ignores permissions: only trying tells.
        with files.scratch(self.state) as probe:
            probe.touch()

    def payloads(self, kind: Kind) -> Path:
        """Return the folder that keeps this kind's large downloads until their entry is whole."""
        return self.state / f"{kind.prefix}-payloads"

    def entries(self, kind: Kind) -> list[Entry]:
        named = [kind.entry_at(self.root / name) for name in names_in(self.root)]
        return [entry for entry in named if entry]

    def discard(self, entry: Entry) -> None:
        """Move the entry out of sight first, so that nobody sees it half deleted."""
        if os.path.lexists(entry.root):
            with files.scratch(self.state / f"staging{entry.kind.suffix}") as out_of_sight:
                files.rename(entry.root, out_of_sight)

    def read(self, name: str) -> bytes | None:
        try:
            with open(self.state / name, "rb") as record:
                return record.read(1 << 20)
        except OSError:
            return None

    def write(self, name: str, content: bytes) -> None:
        if os.path.isdir(self.state / name):
            self.drop(name)
        files.replace(self.state / name, content, self.state)

    def drop(self, name: str) -> None:
        files.remove(self.state / name)

    @contextmanager
    def locked(self, suffix: str, seconds: float) -> Iterator[Path]:
        """Hold one kind's lock. It gives its staging folder, emptied of what a kill left."""
        staging = self.state / f"staging{suffix}"
        with files.locked(self.state / f"lock{suffix}", seconds), files.writing(self.root):
            staging.mkdir(exist_ok=True)
            for name in names_in(staging):
                files.remove(staging / name)
            yield staging


def cache_root() -> Path:
    """On Windows the system knows the default, and variables, which the hook goes by, may not."""
    if WINDOWS and not text(os.environ, "LZ_SDK_CACHE"):
        import platformdirs

        return platformdirs.user_cache_path("level-zero-sdk", appauthor=False)
    return as_path(cache_folder() or f"{os.devnull}/level-zero-sdk")  # This user has no home.


def private_path(cache: Path) -> Path:
    """The usual place of the temporary folder that serves if this cache cannot be written to."""
    return _temporary_folder() / f"level-zero-sdk-{_USER}-{path_key(str(cache))}"


def private_folder(usual: Path, *, create: bool) -> Folder | None:
    """That temporary folder, if it exists and is this user's alone."""
    if create:
        with suppress(FileExistsError):
            os.mkdir(usual, _PRIVATE_MODE)
    if not os.path.lexists(usual):
        return None
    if _is_private(usual):
        return Folder(usual)
    # Someone took the name: use one that cannot be guessed.
    temp = usual.parent
    for name in names_in(temp):
        if name.startswith(usual.name) and _is_private(temp / name):
            return Folder(temp / name)
    if not create:
        return None
    unguessable = temp / f"{usual.name}-{os.urandom(8).hex()}"
    os.mkdir(unguessable, _PRIVATE_MODE)
    return Folder(unguessable)


def _temporary_folder() -> Path:
    """tempfile.gettempdir() would write a file to find out."""
    named = [text(os.environ, name) for name in ("TMPDIR", "TEMP", "TMP")]
    for place in [*named, "/tmp", "/var/tmp"]:
        if os.path.isabs(place) and os.path.isdir(place) and os.access(place, os.W_OK):
            return Path(place)
    return Path("/tmp")


def _is_private(path: Path) -> bool:
    try:
        status = os.lstat(path)
    except OSError:
        return False
    shared = stat.S_IMODE(status.st_mode) & 0o077 & ~_PRIVATE_MODE
    return stat.S_ISDIR(status.st_mode) and status.st_uid == _USER and not shared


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
    def locked(self, kind: Kind | str, seconds: float = LOCK_SECONDS) -> Iterator[Path]:
        """Hold this kind's lock, and give an empty folder on the entries' file system."""
        name = kind if isinstance(kind, str) else kind.prefix
        suffix = "" if name == "sdk" else f"-{name}"
        with self.writable.locked(suffix, seconds) as staging, files.scratch(staging) as stage:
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


class Backoff:
    """`circumstances` is whatever could make another try succeed. Only its digest is stored."""

    def __init__(self, store: Store, name: str, circumstances: object) -> None:
        self._store = store
        self._record = f"failed-{name}"
        self._digest = fingerprint(circumstances)

    def recall(self) -> SdkError | None:
        with suppress(*BAD_DATA_ERRORS):
            digest, when, problem, fix = json.loads(self._store.read(self._record) or b"")
            if digest == self._digest and abs(time.time() - when) < _BACKOFF_SECONDS:
                return SdkError(f"{problem} (remembered from the last ten minutes)", str(fix))
        return None

    def remember(self, error: SdkError) -> None:
        content = json.dumps([self._digest, time.time(), error.problem, error.fix])
        with suppress(CacheError):
            self._store.write(self._record, content.encode())

    def forget(self) -> None:
        self._store.drop(self._record)
