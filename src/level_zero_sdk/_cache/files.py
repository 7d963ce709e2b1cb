"""File operations that are safe against crashes, other processes and virus scanners."""

import errno
import hashlib
import os
import shutil
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from .._advice import Advice, advise
from .._errors import BusyError, CacheError
from .._system import WINDOWS

if TYPE_CHECKING:
    from filelock import BaseFileLock

OTHER_CACHE = advise("Set LZ_SDK_CACHE to another folder")
DRAFT = ".draft-"
DISK_FULL = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_NATIVE_SIGNATURES = (b"\x7fELF", b"MZ")
# Windows refuses a rename while a virus scanner has a file open.
_RENAME_SECONDS = 10.0 if WINDOWS else 0.0


def rename(source: Path, target: Path) -> None:
    """Rename a file or folder, replacing any file at `target`. On Windows, retry for a while."""
    deadline = time.monotonic() + _RENAME_SECONDS
    while True:
        try:
            return os.replace(source, target)
        except PermissionError:
            if time.monotonic() >= deadline:
                raise
            time.sleep(0.1)


def replace(target: Path, content: bytes, drafts: Path) -> None:
    """Write a file atomically. `drafts` is a folder on the same disk for the temporary copy."""
    with scratch(drafts) as draft:
        draft.write_bytes(content)
        rename(draft, target)


def flush_native_code(tree: Path) -> None:
    """Write the libraries and programs in a tree through to the disk.

    After a power cut, a file that was not flushed can have the right size and the wrong content.
    Loading such a library crashes the process.
    """
    for path in tree.rglob("*"):
        if path.is_symlink() or not path.is_file():
            continue
        with open(path, "rb") as file:
            is_native = file.read(4).startswith(_NATIVE_SIGNATURES)
        if is_native:
            with open(path, "r+b" if WINDOWS else "rb") as file:  # Windows needs write access.
                os.fsync(file.fileno())


def remove(path: Path) -> None:
    """Delete a file or a tree as far as possible, without following links."""
    if os.path.isdir(path) and not os.path.islink(path):
        shutil.rmtree(path, ignore_errors=True)
        return
    with suppress(OSError):
        os.unlink(path)


def remove_if_empty(folder: Path) -> None:
    """Delete a folder if it is empty."""
    with suppress(OSError):
        os.rmdir(folder)


def hash_bytes(content: bytes) -> str:
    """Compute the SHA-256 of these bytes."""
    return hashlib.sha256(content).hexdigest()


def hash_values(value: object) -> str:
    """Compute a SHA-256 of plain values, such as a list of strings. It is the same everywhere."""
    return hash_bytes(ascii(value).encode())


def hash_file(path: Path) -> str:
    """Compute the SHA-256 of a file of any size."""
    digest = hashlib.sha256()
    with open(path, "rb") as file:
        while block := file.read(1 << 20):
            digest.update(block)
    return digest.hexdigest()


@contextmanager
def scratch(folder: Path) -> Iterator[Path]:
    """Yield an unused path in the folder, and delete whatever is at that path afterwards."""
    path = folder / f"{DRAFT}{os.urandom(6).hex()}"
    try:
        yield path
    finally:
        remove(path)


@contextmanager
def writing(folder: Path, instead: Advice = OTHER_CACHE) -> Iterator[None]:
    """Turn an OSError in the block into a CacheError. `instead` says how to use another folder."""
    try:
        yield
    except OSError as error:
        fix = "Make that path writable"
        if error.errno in DISK_FULL:
            fix = "Free some disk space"
        elif error.errno in (errno.EEXIST, errno.ENOTDIR, errno.EISDIR):
            fix = "Move away the file or folder that is in the way"
        raise CacheError(f"Cannot write to {folder}: {error}.", advise(fix) + instead) from error


@contextmanager
def locked(
    file: Path, seconds: float, instead: Advice = OTHER_CACHE, *, remove: bool = False
) -> Iterator[None]:
    """Hold a file lock, after waiting at most `seconds` for it.

    With `remove`, delete the lock file afterwards. No other code may delete a lock file, because a
    second process could then take the lock.
    """
    with writing(file.parent, instead):
        lock = _acquire(file, seconds, instead)
    try:
        yield
    finally:
        if remove:
            _release_and_delete(lock, file)
        else:
            lock.release()


def _acquire(file: Path, seconds: float, instead: Advice) -> "BaseFileLock":
    """Take the lock. Start again if the previous holder deletes the lock file."""
    import filelock  # Slow to import, and not needed when everything is cached.

    if os.path.isdir(file):  # On Windows, filelock would treat a folder as a held lock.
        raise IsADirectoryError(errno.EISDIR, "it is a folder", str(file))
    lock = filelock.FileLock(file)
    deadline = time.monotonic() + seconds
    try:
        while True:
            file.parent.mkdir(parents=True, exist_ok=True)
            with suppress(FileNotFoundError):  # The holder has deleted the folder too.
                if _take(lock, file, max(deadline - time.monotonic(), 0)):
                    return lock
            if time.monotonic() > deadline + 1:
                raise filelock.Timeout(str(file))
    except filelock.Timeout:
        raise BusyError(
            f"Another process is still working in {file.parent}.",
            "Wait for that process to finish, then try again",
        ) from None
    except NotImplementedError:
        raise CacheError(
            f"The file system of {file.parent} does not support file locks. Use a local disk.",
            instead,
        ) from None


if sys.platform == "win32":
    # Windows does not delete a file that is open, and a holder has it open.

    def _take(lock: "BaseFileLock", file: Path, seconds: float) -> bool:
        lock.acquire(timeout=seconds)
        return True

    def _release_and_delete(lock: "BaseFileLock", file: Path) -> None:
        lock.release()
        remove(file)

else:

    def _take(lock: "BaseFileLock", file: Path, seconds: float) -> bool:
        """Take the lock. Return False if the lock file was deleted while this process waited.

        A lock on a deleted file excludes nobody. The lock is valid if the path leads to the same
        file before and after the wait.
        """
        before = os.open(file, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o666)
        try:
            lock.acquire(timeout=seconds)
            with suppress(FileNotFoundError):
                if os.path.samestat(os.fstat(before), os.stat(file)):
                    return True
            lock.release()
            return False
        finally:
            os.close(before)

    def _release_and_delete(lock: "BaseFileLock", file: Path) -> None:
        remove(file)  # Before the release, because afterwards another process may hold it.
        lock.release()
