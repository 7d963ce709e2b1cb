"""Keeps immutable entries of any verified artifact, and small records beside them."""

import errno
import os
import stat
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path

from _level_zero_sdk_hook import cache_folder, path_key

from .. import _log
from .._errors import CacheError, reason
from .._machine import WINDOWS, names_in
from .._settings import as_path, text
from . import files
from .entry import DIGEST_LENGTH, NO_LABEL, Entry, Kind, write_manifest

LOCK_SECONDS = 300.0  # How long a command waits for another process.
# doctor sets this variable for its child processes, which must not write to the cache.
SCRATCH_VARIABLE = "LZ_SDK_SCRATCH"
_BACKOFF_SECONDS = 600
_MAX_RECORD = 1 << 20

# On Windows the temporary folder is the user's own, and a 0o700 folder made while elevated would
# lock the same user out later.
if sys.platform == "win32":
    _USER, _PRIVATE_MODE = 0, 0o777
else:
    _USER, _PRIVATE_MODE = os.geteuid(), 0o700


class Folder:
    """Reads and writes one folder of entries.

    Each lock has a name, which is the prefix of the kind that it guards, and a staging folder.
    """

    def __init__(self, root: Path) -> None:
        self.root = root
        # LZ_SDK_CACHE may name a folder with other content: all that is not an entry goes here.
        self.state = root / ".lz-sdk"

    def lock_file(self, name: str) -> Path:
        return self.state / f"lock{_suffix(name)}"

    def staging(self, name: str) -> Path:
        return self.state / f"staging{_suffix(name)}"

    def payloads(self, kind: Kind) -> Path:
        """Return the folder that keeps this kind's large downloads until their entry is whole."""
        return self.state / f"{kind.prefix}-payloads"

    def lock_names(self) -> set[str]:
        """List the locks that have a file or a staging folder here."""
        names = set()
        for file in names_in(self.state):
            start, _, name = file.partition("-")
            if start in ("lock", "staging"):
                names.add(name or "sdk")
        return names

    def prepare(self) -> None:
        """Create the folder, or raise the OSError that says why it cannot be written to."""
        self.state.mkdir(parents=True, exist_ok=True)
        for path in (self.root, self.state, self.staging("sdk"), self.lock_file("sdk")):
            if not os.access(path, os.W_OK) and os.path.exists(path):
                raise PermissionError(errno.EACCES, "Permission denied", str(path))
        # On Windows os.access ignores permissions: only trying tells.
        with files.scratch(self.state) as probe, _unless_emptied():
            probe.touch()

    def entries(self, kind: Kind) -> list[Entry]:
        """List the entries of this kind, whole or not."""
        named = [kind.entry_at(self.root / name) for name in names_in(self.root)]
        return [entry for entry in named if entry]

    def discard(self, entry: Entry) -> None:
        """Delete an entry, so that nobody sees it half deleted. The caller holds its lock."""
        if os.path.lexists(entry.root):
            with files.scratch(self.staging(entry.kind.prefix)) as out_of_sight:
                files.rename(entry.root, out_of_sight)

    def read(self, name: str) -> bytes | None:
        """Read a record, if there is one."""
        try:
            with open(self.state / name, "rb") as record:
                return record.read(_MAX_RECORD)
        except OSError:
            return None

    def write(self, name: str, content: bytes) -> None:
        """Write a record in one step."""
        self.state.mkdir(exist_ok=True)
        if os.path.isdir(self.state / name):
            self.drop(name)
        with _unless_emptied():
            files.replace(self.state / name, content, self.state)

    def drop(self, name: str) -> None:
        """Delete a record."""
        files.remove(self.state / name)

    @contextmanager
    def locked(self, name: str, seconds: float, *, remove: bool = False) -> Iterator[Path]:
        """Hold a lock, and give its staging folder, emptied of what a kill left.

        With `remove`, delete both at the end.
        """
        staging = self.staging(name)
        with files.locked(self.lock_file(name), seconds, remove=remove), files.writing(self.root):
            staging.mkdir(exist_ok=True)
            for leftover in names_in(staging):
                files.remove(staging / leftover)
            yield staging
            if remove:
                files.remove_if_empty(staging)


def _suffix(name: str) -> str:
    """Return the end of the names of a lock's files. The cache's format gives the SDK's none."""
    return "" if name == "sdk" else f"-{name}"


def _unless_emptied() -> suppress:
    """Let a write be lost to a `clean --all` in the same instant, as it would be in the next."""
    return suppress(FileNotFoundError)


def cache_root() -> Path:
    """Find the cache's folder.

    On Windows the system knows the default, and the variables that the hook goes by may not.
    """
    if WINDOWS and not text(os.environ, "LZ_SDK_CACHE"):
        import platformdirs

        return platformdirs.user_cache_path("level-zero-sdk", appauthor=False)
    if not cache_folder():  # This user has no home.
        return as_path(f"{os.devnull}/level-zero-sdk")
    return as_path(cache_folder())


def private_path(cache: Path) -> Path:
    """Name the temporary folder that serves if this cache cannot be written to."""
    return _temporary_folder() / f"level-zero-sdk-{_USER}-{path_key(str(cache))}"


def private_folder(usual: Path, *, create: bool) -> Folder | None:
    """Find that temporary folder, if it exists and is this user's alone."""
    if create:
        with suppress(FileExistsError):
            os.mkdir(usual, _PRIVATE_MODE)
    if not os.path.lexists(usual):
        return None
    if _is_private(usual):
        return Folder(usual)

    # Someone took the name: use one that cannot be guessed.
    for name in names_in(usual.parent):
        if name.startswith(usual.name) and _is_private(usual.parent / name):
            return Folder(usual.parent / name)
    if not create:
        return None
    unguessable = usual.with_name(f"{usual.name}-{os.urandom(8).hex()}")
    os.mkdir(unguessable, _PRIVATE_MODE)
    return Folder(unguessable)


def _temporary_folder() -> Path:
    """Find the temporary folder. tempfile.gettempdir() would write a file to do so."""
    named = [text(os.environ, name) for name in ("TMPDIR", "TEMP", "TMP")]
    for place in [*named, "/tmp", "/var/tmp"]:
        if os.path.isabs(place) and os.path.isdir(place) and os.access(place, os.W_OK):
            return Path(place)
    return Path("/tmp")


def _is_private(path: Path) -> bool:
    """Tell whether this is a real folder of this user's, closed to all others."""
    try:
        status = os.lstat(path)
    except OSError:
        return False
    is_open_to_others = stat.S_IMODE(status.st_mode) & 0o077 & ~_PRIVATE_MODE
    return stat.S_ISDIR(status.st_mode) and status.st_uid == _USER and not is_open_to_others


class Store:
    """Joins the cache with the private temporary folder that takes the writes which it refuses.

    Reads never write or lock. With `scratch`, every write goes there and the cache stays as it is.
    """

    def __init__(self, scratch: Path | None = None) -> None:
        named = os.environ.get(SCRATCH_VARIABLE)
        self.scratch = scratch or (Path(named) if named else None)

    @cached_property
    def home(self) -> Folder:
        """Find the cache itself."""
        root = cache_root()
        nearest = nearest_existing(root)
        # Above the default folder a file is no mistake: HOME=/dev/null means "no home".
        must_be_folder = nearest == root or text(os.environ, "LZ_SDK_CACHE")
        if must_be_folder and not os.path.isdir(nearest):
            raise CacheError(
                f"the cache cannot be in {root}: {nearest} is a file, not a folder",
                "set LZ_SDK_CACHE to a folder, or move that file away",
            )
        return Folder(root)

    @cached_property
    def _private_path(self) -> Path:
        return private_path(self.home.root)

    def folders(self) -> list[Folder]:
        """List the folders that are read, in order."""
        folders = []
        if self.scratch:
            folders.append(Folder(self.scratch))
        private = private_folder(self._private_path, create=False)
        if private:
            folders.append(private)
        return [*folders, self.home]

    @cached_property
    def writable(self) -> Folder:
        """Find the folder that takes writes, and create it."""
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

    def create_private_folder(self) -> Folder:
        """Return the private temporary folder, for a file that would not work in the cache."""
        with files.writing(self._private_path, "set TMPDIR to another folder"):
            folder = private_folder(self._private_path, create=True)
            if folder is None:
                raise FileNotFoundError(errno.ENOENT, "it was deleted", str(self._private_path))
            folder.prepare()
        return folder

    def unreadable(self, kind: Kind) -> CacheError | None:
        """Say why the cache may hold more than is seen in it, as when another user made it."""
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
        """Hold the lock of this kind or name, and give an empty folder on the entries' disk."""
        name = kind.prefix if isinstance(kind, Kind) else kind
        with self.writable.locked(name, seconds) as staging, files.scratch(staging) as stage:
            stage.mkdir()  # Not mkdtemp: its permissions would stay on the published entry.
            yield stage

    def sweep_if_idle(self) -> None:
        """Empty the staging folders that a killed process left."""
        if self.scratch:
            return
        for folder in self.folders():
            for name in folder.lock_names():
                staging = folder.staging(name)
                if names_in(staging) and os.access(staging, os.W_OK):
                    with suppress(CacheError), folder.locked(name, 0):
                        _log.debug(f"swept {staging}")

    def entries(self, kind: Kind) -> list[Entry]:
        """List the entries of this kind, whole or not."""
        return [entry for folder in self.folders() for entry in folder.entries(kind)]

    def publish(self, tree: Path, kind: Kind, label: str | None, source: str, sha256: str) -> Entry:
        """Make a staged tree an entry with one rename. The caller holds the lock.

        A whole entry of the same name stays as it is, and a damaged one is replaced.
        """
        write_manifest(tree, label, source, sha256)
        files.flush_native_code(tree)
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
        """Read a record from the first folder that has it."""
        for folder in self.folders():
            content = folder.read(name)
            if content is not None:
                return content
        return None

    def write(self, name: str, content: bytes) -> None:
        """Write a record, unless it says this already."""
        if self.read(name) == content:
            return
        with files.writing(self.writable.root):
            self.writable.write(name, content)
        private = private_folder(self._private_path, create=False)
        if private and self.writable is self.home:
            private.drop(name)  # It is read first, and would hide the new record.

    def drop(self, name: str) -> None:
        """Delete a record from every folder that may be changed."""
        if self.scratch:
            self.writable.drop(name)
            return
        for folder in self.folders():
            folder.drop(name)


def nearest_existing(path: Path) -> Path:
    """Return the path itself if it exists, or else the nearest one above it that does."""
    for candidate in [path, *path.parents]:
        if os.path.exists(candidate):
            return candidate
    return Path(path.anchor)
