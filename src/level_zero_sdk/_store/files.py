"""File operations that hold up under crashes, other processes and virus scanners."""

import errno
import hashlib
import os
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from .._errors import CacheError
from .._machine import WINDOWS

OTHER_CACHE = "set LZ_SDK_CACHE to another folder"
DRAFT = ".draft-"
DISK_FULL = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
# A scanner that has a file open makes Windows refuse a rename for a while.
_RENAME_SECONDS = 10.0 if WINDOWS else 0.0


def rename(source: Path, target: Path) -> None:
    deadline = time.monotonic() + _RENAME_SECONDS
    while True:
        try:
            return os.replace(source, target)
        except PermissionError:
            if time.monotonic() >= deadline:
                raise
            time.sleep(0.1)


def replace(target: Path, content: bytes, drafts: Path) -> None:
    """Write a file so that nobody sees a part of it."""
    with scratch(drafts) as draft:
        draft.write_bytes(content)
        rename(draft, target)


def remove(path: Path) -> None:
    """Delete a file or a tree as far as possible, without following links."""
    if os.path.isdir(path) and not os.path.islink(path):
        shutil.rmtree(path, ignore_errors=True)
    elif os.path.lexists(path):
        with suppress(OSError):
            os.unlink(path)


def digest_of(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def fingerprint(value: object) -> str:
    """A digest of plain values, such as a list of strings, that is the same in every process."""
    return digest_of(ascii(value).encode())


def sha256(path: Path) -> str:
    digest = hashlib.sha256()
    with open(path, "rb") as file:
        while block := file.read(1 << 20):
            digest.update(block)
    return digest.hexdigest()


@contextmanager
def locked(file: Path, seconds: float, instead: str = OTHER_CACHE) -> Iterator[None]:
    """Hold a lock. Its file is never deleted: that would let a second holder in."""
    import filelock  # No warm path takes a lock.

    lock = filelock.FileLock(file)
    with writing(file.parent, instead):
        if os.path.isdir(file):  # On Windows filelock would take that for a lock that is held.
            raise IsADirectoryError(errno.EISDIR, "it is a folder", str(file))
        try:
            lock.acquire(timeout=max(seconds, 0))
        except filelock.Timeout:
            raise CacheError(
                f"another process is still working in {file.parent}",
                "wait for it or end it, then try again",
            ) from None
        except NotImplementedError:
            raise CacheError(
                f"the file system of {file.parent} has no file locks", f"{instead} on a local disk"
            ) from None
    try:
        yield
    finally:
        lock.release()


@contextmanager
def scratch(folder: Path) -> Iterator[Path]:
    """An unused name in the folder. Whatever is left under that name is removed at the end."""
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
