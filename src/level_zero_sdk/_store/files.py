"""Changes files in ways that hold up under crashes, other processes and virus scanners."""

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

from .._errors import BusyError, CacheError
from .._machine import WINDOWS

if TYPE_CHECKING:
    from filelock import BaseFileLock

OTHER_CACHE = "set LZ_SDK_CACHE to another folder"
DRAFT = ".draft-"
DISK_FULL = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_NATIVE_SIGNATURES = (b"\x7fELF", b"MZ")
# A scanner that has a file open makes Windows refuse a rename for a while.
_RENAME_SECONDS = 10.0 if WINDOWS else 0.0


def rename(source: Path, target: Path) -> None:
    """Rename a file or a folder, in place of any file that has the target's name."""
    deadline = time.monotonic() + _RENAME_SECONDS
    while True:
        try:
            return os.replace(source, target)
        except PermissionError:
            if time.monotonic() >= deadline:
                raise
            time.sleep(0.1)


def replace(target: Path, content: bytes, drafts: Path) -> None:
    """Write a file so that nobody sees a part of it. `drafts` is a folder on the same disk."""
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
    """Delete a folder unless it holds something."""
    with suppress(OSError):
        os.rmdir(folder)


def digest_of(content: bytes) -> str:
    """Compute the SHA-256 of these bytes."""
    return hashlib.sha256(content).hexdigest()


def fingerprint(value: object) -> str:
    """Digest plain values, such as a list of strings, with the same result in every process."""
    return digest_of(ascii(value).encode())


def sha256(path: Path) -> str:
    """Compute the SHA-256 of a file of any size."""
    digest = hashlib.sha256()
    with open(path, "rb") as file:
        while block := file.read(1 << 20):
            digest.update(block)
    return digest.hexdigest()


@contextmanager
def scratch(folder: Path) -> Iterator[Path]:
    """Give an unused name in the folder, and remove whatever has that name at the end."""
    path = folder / f"{DRAFT}{os.urandom(6).hex()}"
    try:
        yield path
    finally:
        remove(path)


@contextmanager
def writing(folder: Path, instead: str = OTHER_CACHE) -> Iterator[None]:
    """Turn a failure of the disk into an error that names the folder."""
    try:
        yield
    except OSError as error:
        fix = "free some disk space" if error.errno in DISK_FULL else "mend or move that path"
        raise CacheError(f"cannot write to {folder}: {error}", f"{fix}, or {instead}") from error


@contextmanager
def locked(
    file: Path, seconds: float, instead: str = OTHER_CACHE, *, remove: bool = False
) -> Iterator[None]:
    """Hold the lock in this file, after waiting for it for at most `seconds`.

    With `remove`, delete the file at the end. Nothing else may: that would let a second holder in.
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


def _acquire(file: Path, seconds: float, instead: str) -> "BaseFileLock":
    """Take the lock, and take it anew if its last holder has deleted the file."""
    import filelock  # No warm path takes a lock.

    if os.path.isdir(file):  # On Windows filelock would take that for a lock that is held.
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
            f"another process is still working in {file.parent}",
            "wait for it or end it, then try again",
        ) from None
    except NotImplementedError:
        raise CacheError(
            f"the file system of {file.parent} has no file locks", f"{instead} on a local disk"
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
        """Take the lock, unless its file is deleted meanwhile: a lock on that excludes nobody.

        If the name means the same file before and after, that is the file that was locked.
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
        remove(file)  # After the release, it might be another holder's.
        lock.release()
