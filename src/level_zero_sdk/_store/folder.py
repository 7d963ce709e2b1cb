"""One folder of the store: where it is, its entries, its small records and its staging area."""

import errno
import os
import stat
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from _level_zero_sdk_hook import cache_folder, path_key

from .._machine import WINDOWS, names_in
from .._settings import as_path, text
from . import files
from .entry import Entry, Kind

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
