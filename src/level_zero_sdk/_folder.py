"""One cache folder's bookkeeping: its lock, its small records and its staging area."""

from __future__ import annotations

import os
import stat
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from . import _files
from ._errors import CacheError
from ._settings import text


class Folder:
    def __init__(self, root: Path) -> None:
        self.root = root
        # LZ_SDK_CACHE may name a folder with other content: all that is not an entry goes here.
        self.state = root / ".lz-sdk"
        self.staging = self.state / "staging"

    def prepare(self) -> None:
        """Create the folder, or raise the OSError that says why it cannot be written to."""
        self.staging.mkdir(parents=True, exist_ok=True)
        for path in (self.root, self.state, self.staging, self.state / "lock"):
            if os.path.exists(path) and not os.access(path, os.W_OK):
                raise PermissionError(f"{path} is read-only")
        # On Windows os.access ignores permissions: only trying tells.
        with _files.scratch(self.staging) as probe:
            probe.touch()

    def read(self, name: str) -> bytes | None:
        try:
            with open(self.state / name, "rb") as record:
                return record.read(1 << 20)
        except OSError:
            return None

    def write(self, name: str, content: bytes) -> None:
        with _files.scratch(self.staging) as draft:
            draft.write_bytes(content)
            if os.path.isdir(self.state / name):
                self.drop(name)
            _files.rename(draft, self.state / name)

    def drop(self, name: str) -> None:
        if os.path.lexists(self.state / name):
            _files.remove(self.state / name)

    @contextmanager
    def locked(self, seconds: float, name: str = "lock") -> Iterator[None]:
        """Hold a lock. Its file is never deleted: that would let a second holder in."""
        from filelock import FileLock, Timeout

        lock = FileLock(self.state / name)
        try:
            with _files.writing(self.root):
                try:
                    lock.acquire(timeout=max(seconds, 0))
                except Timeout:
                    raise CacheError(
                        f"another process is still working in {self.root}",
                        "wait for it or end it, then try again",
                    ) from None
        except NotImplementedError:
            raise CacheError(
                f"the file system of {self.root} has no file locks",
                "set LZ_SDK_CACHE to a folder on a local disk",
            ) from None
        try:
            yield
        finally:
            lock.release()

    def sweep(self) -> None:
        """Remove what a killed process left. The caller holds the lock."""
        for name in _files.names(self.staging):
            _files.remove(self.staging / name)

    def sweep_if_idle(self) -> None:
        if _files.names(self.staging) and os.access(self.staging, os.W_OK):
            with suppress(CacheError), self.locked(0):
                self.sweep()


def key(path: str | Path) -> str:
    """A file name that stands for a path. The start-up hook repeats it, and cannot use hashlib."""
    return f"{int.from_bytes(os.fsencode(path), 'big') % 0xFFFFFFFFFFFFFFC5:016x}"


def private_folder(environ: Mapping[str, str], cache: Path, *, create: bool) -> Folder | None:
    """The temporary folder that serves in place of a cache that cannot be written to."""
    # tempfile.gettempdir() would write a file to find out.
    places = [*(text(environ, name) for name in ("TMPDIR", "TEMP", "TMP")), "/tmp", "/var/tmp"]
    usable = (place for place in places if os.path.isdir(place) and os.access(place, os.W_OK))
    temp = Path(os.path.abspath(next(usable, "/tmp")))
    name = f"level-zero-sdk-{_USER}-{key(cache)}"
    if create:
        with suppress(FileExistsError):
            os.mkdir(temp / name, _PRIVATE_MODE)
    if _is_private(temp / name):
        return Folder(temp / name)
    if not os.path.lexists(temp / name):
        return None
    # Someone took the name: use one that cannot be guessed.
    for other in _files.names(temp):
        if other.startswith(name) and _is_private(temp / other):
            return Folder(temp / other)
    if not create:
        return None
    root = temp / f"{name}-{os.urandom(8).hex()}"
    os.mkdir(root, _PRIVATE_MODE)
    return Folder(root)


# On Windows the temporary folder is the user's own, and a 0o700 folder made while elevated would
# lock the same user out later.
if sys.platform == "win32":
    _USER, _PRIVATE_MODE = 0, 0o777
else:
    _USER, _PRIVATE_MODE = os.geteuid(), 0o700


def _is_private(path: Path) -> bool:
    try:
        status = os.lstat(path)
    except OSError:
        return False
    shared = stat.S_IMODE(status.st_mode) & 0o077 & ~_PRIVATE_MODE
    return stat.S_ISDIR(status.st_mode) and status.st_uid == _USER and not shared
