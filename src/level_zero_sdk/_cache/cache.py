"""Finds the cache folder, and reads and writes the entries and state files in it."""

import errno
import os
import stat
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path

from _level_zero_sdk_hook import cache_folder, path_key

from .. import _log, _settings
from .._advice import advise
from .._errors import CacheError, describe_error
from .._settings import as_path, text
from .._system import WINDOWS
from .._system.paths import find_nearest_existing, list_folder
from . import files
from .entry import CHECKSUM_LENGTH, NO_LABEL, Entry, Kind, write_manifest

LOCK_SECONDS = 300.0  # How long a command waits for another process.
# doctor sets this variable for its child processes, which must not write to the cache.
SCRATCH_VARIABLE = "LZ_SDK_SCRATCH"
_MAX_STATE_BYTES = 1 << 20

# On Windows, the temporary folder already belongs to the user. A folder created there with mode
# 0o700 by an elevated process would lock the same user out later.
if sys.platform == "win32":
    _USER, _PRIVATE_MODE = 0, 0o777
else:
    _USER, _PRIVATE_MODE = os.geteuid(), 0o700


class Folder:
    """One folder of entries: the cache itself, or a temporary folder that stands in for it.

    Each kind of entry has a lock and a staging folder, both named after the kind's prefix.
    """

    def __init__(self, root: Path) -> None:
        self.root = root
        # All files other than entries go here, because LZ_SDK_CACHE may be a shared folder.
        self.state = root / ".lz-sdk"

    def lock_file(self, name: str) -> Path:
        return self.state / f"lock{_suffix(name)}"

    def staging(self, name: str) -> Path:
        return self.state / f"staging{_suffix(name)}"

    def payloads(self, kind: Kind) -> Path:
        """Return the folder that keeps this kind's large downloads until the entry is complete."""
        return self.state / f"{kind.prefix}-payloads"

    def lock_names(self) -> set[str]:
        """List the names of the locks that have a lock file or a staging folder."""
        names = set()
        for file in list_folder(self.state):
            start, _, name = file.partition("-")
            if start in ("lock", "staging"):
                names.add(name or "sdk")
        return names

    def prepare(self) -> None:
        """Create the folder, or raise the OSError that says why it cannot be written to."""
        self.state.mkdir(parents=True, exist_ok=True)
        # Ask whether it exists first. Another process may create it between the two questions.
        for folder in (self.root, self.state, self.staging("sdk")):
            if os.path.exists(folder) and not os.access(folder, os.W_OK):
                raise PermissionError(errno.EACCES, "Permission denied", str(folder))
        if not WINDOWS and os.path.isfile(self.lock_file("sdk")):
            with suppress(FileNotFoundError):  # Its holder has just deleted it.
                open(self.lock_file("sdk"), "r+b").close()
        # On Windows, os.access ignores permissions, so try to write a file. A `clean --all` in
        # another process can delete the folder at any moment.
        with files.scratch(self.state) as probe, suppress(FileNotFoundError):
            probe.touch()

    def entries(self, kind: Kind) -> list[Entry]:
        """List the entries of this kind, including damaged ones."""
        named = [kind.entry_at(self.root / name) for name in list_folder(self.root)]
        return [entry for entry in named if entry]

    def discard(self, entry: Entry) -> None:
        """Delete an entry atomically. The caller holds the lock."""
        if os.path.lexists(entry.root):
            with files.scratch(self.staging(entry.kind.prefix)) as out_of_sight:
                files.rename(entry.root, out_of_sight)

    def read(self, name: str) -> bytes | None:
        """Read a state file. Return None if it does not exist."""
        try:
            with open(self.state / name, "rb") as file:
                return file.read(_MAX_STATE_BYTES)
        except OSError:
            return None

    def write(self, name: str, content: bytes) -> None:
        """Write a state file atomically."""
        self.state.mkdir(exist_ok=True)
        if os.path.isdir(self.state / name):
            self.drop(name)
        with suppress(FileNotFoundError):  # `clean --all` has just deleted the folder.
            files.replace(self.state / name, content, self.state)

    def drop(self, name: str) -> None:
        """Delete a state file."""
        files.remove(self.state / name)

    @contextmanager
    def locked(self, name: str, seconds: float, *, remove: bool = False) -> Iterator[Path]:
        """Take a lock and yield its staging folder, emptied of what a killed process left.

        With `remove`, delete the lock file and the staging folder afterwards.
        """
        staging = self.staging(name)
        with files.locked(self.lock_file(name), seconds, remove=remove), files.writing(self.root):
            staging.mkdir(exist_ok=True)
            for leftover in list_folder(staging):
                files.remove(staging / leftover)
            yield staging
            if remove:
                files.remove_if_empty(staging)


def _suffix(name: str) -> str:
    """Return the suffix of a lock's file names. In cache format 1, the SDK's lock has none."""
    return "" if name == "sdk" else f"-{name}"


def find_cache_root() -> Path:
    """Return the path of the cache.

    On Windows this asks the system for the default. The hook can only read environment variables.
    """
    if WINDOWS and not text(os.environ, "LZ_SDK_CACHE"):
        import platformdirs

        return platformdirs.user_cache_path("level-zero-sdk", appauthor=False)
    if not cache_folder():  # This user has no home.
        return as_path(f"{os.devnull}/level-zero-sdk")
    return as_path(cache_folder())


def make_private_path(cache: Path) -> Path:
    """Return the path of the temporary folder that is used when this cache is read-only."""
    return _find_temporary_folder() / f"level-zero-sdk-{_USER}-{path_key(str(cache))}"


def find_private_folder(usual: Path, *, create: bool) -> Folder | None:
    """Return the temporary folder at this path, if it exists and only this user can access it."""
    if create:
        with suppress(FileExistsError):
            os.mkdir(usual, _PRIVATE_MODE)
    if not os.path.lexists(usual):
        return None
    if _is_private(usual):
        return Folder(usual)

    # Another user has taken the name, so use a name that cannot be guessed.
    for name in list_folder(usual.parent):
        if name.startswith(usual.name) and _is_private(usual.parent / name):
            return Folder(usual.parent / name)
    if not create:
        return None
    unguessable = usual.with_name(f"{usual.name}-{os.urandom(8).hex()}")
    os.mkdir(unguessable, _PRIVATE_MODE)
    return Folder(unguessable)


def _find_temporary_folder() -> Path:
    """Return the system's temporary folder. tempfile.gettempdir() would write a test file."""
    named = [text(os.environ, name) for name in ("TMPDIR", "TEMP", "TMP")]
    for place in [*named, "/tmp", "/var/tmp"]:
        if os.path.isabs(place) and os.path.isdir(place) and os.access(place, os.W_OK):
            return Path(place)
    return Path("/tmp")


def _is_private(path: Path) -> bool:
    """Return whether this is a real folder (not a link) that only this user can access."""
    try:
        status = os.lstat(path)
    except OSError:
        return False
    is_open_to_others = stat.S_IMODE(status.st_mode) & 0o077 & ~_PRIVATE_MODE
    return stat.S_ISDIR(status.st_mode) and status.st_uid == _USER and not is_open_to_others


class Cache:
    """The cache folder, plus a private temporary folder that is used if the cache is read-only.

    Reading never writes a file or takes a lock. With `scratch`, all writes go to that folder, and
    the real cache is not changed.
    """

    def __init__(self, scratch: Path | None = None) -> None:
        named = os.environ.get(SCRATCH_VARIABLE)
        self.scratch = scratch or (Path(named) if named else None)

    @cached_property
    def home(self) -> Folder:
        """The cache folder itself."""
        root = find_cache_root()
        nearest = find_nearest_existing(root)
        # A file above the default folder is not an error: HOME=/dev/null means "no home".
        must_be_folder = nearest == root or text(os.environ, "LZ_SDK_CACHE")
        if must_be_folder and not os.path.isdir(nearest):
            raise CacheError(
                f"The cache cannot be in {root}, because {nearest} is a file, not a folder.",
                "Set LZ_SDK_CACHE to a folder, or move that file away",
            )
        return Folder(root)

    @cached_property
    def _private_path(self) -> Path:
        return make_private_path(self.home.root)

    def folders(self) -> list[Folder]:
        """List the folders to read entries from, in order."""
        folders = []
        if self.scratch:
            folders.append(Folder(self.scratch))
        private = find_private_folder(self._private_path, create=False)
        if private:
            folders.append(private)
        return [*folders, self.home]

    @cached_property
    def writable(self) -> Folder:
        """The folder that new entries are written to. It is created if necessary."""
        folder = Folder(self.scratch) if self.scratch else self.home
        with files.writing(folder.root):
            try:
                folder.prepare()
            except OSError as error:
                if error.errno in files.DISK_FULL:
                    raise
                private = find_private_folder(make_private_path(folder.root), create=True)
                if private is None:
                    raise
                private.prepare()
                _log.info(f"Cannot write to {folder.root} ({error}). Using {private.root} instead.")
                return private
        return folder

    def create_private_folder(self) -> Folder:
        """Return the private temporary folder, for a file that would not work in the cache."""
        with files.writing(self._private_path, advise("Set TMPDIR to another folder")):
            folder = find_private_folder(self._private_path, create=True)
            if folder is None:
                raise FileNotFoundError(errno.ENOENT, "it was deleted", str(self._private_path))
            folder.prepare()
        return folder

    def find_read_error(self, kind: Kind) -> CacheError | None:
        """Return an error if part of the cache is unreadable, as when another user created it."""
        entries = [entry.root for entry in self.home.entries(kind)]
        for path in [self.home.root, self.home.state, *entries]:
            try:
                os.listdir(path)
            except PermissionError as error:
                return CacheError(
                    f"Cannot read {path}: {describe_error(error)}.",
                    advise("Ask the owner of the cache to make it readable") + files.OTHER_CACHE,
                )
            except OSError:
                continue
        return None

    def remove_leftovers(self) -> None:
        """Empty the staging folders that a killed process left."""
        if self.scratch:
            return
        for folder in self.folders():
            for name in folder.lock_names():
                staging = folder.staging(name)
                if list_folder(staging) and os.access(staging, os.W_OK):
                    with suppress(CacheError), folder.locked(name, 0):
                        _log.debug(f"Deleted the leftovers in {staging}")

    def entries(self, kind: Kind) -> list[Entry]:
        """List the entries of this kind, including damaged ones."""
        return [entry for folder in self.folders() for entry in folder.entries(kind)]

    def publish(self, tree: Path, kind: Kind, label: str | None, source: str, sha256: str) -> Entry:
        """Turn a staged folder into an entry with one rename. The caller holds the lock.

        An intact entry with the same name is kept, and a damaged one is replaced.
        """
        write_manifest(tree, label, source, sha256)
        files.flush_native_code(tree)
        name = f"{kind.prefix}-{label or NO_LABEL}-{sha256[:CHECKSUM_LENGTH]}"
        entry = Entry(self.writable.root / name, kind, label)
        number = 1
        while entry.manifest() == "newer":
            number += 1
            entry = Entry(self.writable.root / f"{name}-{number}", kind, label)
        if entry.state(checksums=True) != "ok":
            self.writable.discard(entry)
            files.rename(tree, entry.root)
        return entry

    def read(self, name: str) -> bytes | None:
        """Read a state file from the first folder that has it."""
        for folder in self.folders():
            content = folder.read(name)
            if content is not None:
                return content
        return None

    def write(self, name: str, content: bytes) -> None:
        """Write a state file, unless it already has this content."""
        if self.read(name) == content:
            return
        with files.writing(self.writable.root):
            self.writable.write(name, content)
        private = find_private_folder(self._private_path, create=False)
        if private and self.writable is self.home:
            private.drop(name)  # That folder is read first, so its copy would hide the new file.

    def drop(self, name: str) -> None:
        """Delete a state file from every folder that this process may change."""
        if self.scratch:
            self.writable.drop(name)
            return
        for folder in self.folders():
            folder.drop(name)


def open_cache() -> Cache:
    """Open the cache for a command or an API call. Raise an error for any invalid setting.

    The hook creates its `Cache` directly, so that an invalid setting stops only what depends on it.
    """
    _settings.require_supported_platform()
    errors = _settings.list_errors(os.environ)
    if errors:
        raise errors[0]
    return Cache()
