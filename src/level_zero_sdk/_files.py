"""File operations that hold up under crashes and virus scanners."""

from __future__ import annotations

import errno
import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ._errors import CacheError, reason

# A scanner that has a file open makes Windows refuse a rename for a while.
_PATIENCE_SECONDS = 10.0 if sys.platform == "win32" else 0.0


def rename(source: Path, target: Path) -> None:
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while True:
        try:
            os.replace(source, target)
        except PermissionError:
            if time.monotonic() >= deadline:
                raise
            time.sleep(0.1)
        else:
            return


def remove(path: Path) -> None:
    """Delete a file or a tree as far as possible, without following links."""
    if os.path.isdir(path) and not os.path.islink(path):
        import shutil

        shutil.rmtree(path, ignore_errors=True)
    else:
        with suppress(OSError):
            os.unlink(path)


@contextmanager
def scratch(folder: Path, prefix: str = "") -> Iterator[Path]:
    """An unused name in the folder. Whatever is left under that name is removed at the end."""
    path = folder / (prefix + os.urandom(6).hex())
    try:
        yield path
    finally:
        remove(path)


def names(folder: str | Path) -> list[str]:
    """The folder's content, or nothing if it cannot be listed."""
    try:
        return sorted(os.listdir(folder))
    except (OSError, ValueError):
        return []


def sha256(path: Path) -> str:
    import hashlib

    digest = hashlib.sha256()
    with open(path, "rb") as file:
        while block := file.read(1 << 18):
            digest.update(block)
    return digest.hexdigest()


@contextmanager
def writing(folder: Path, instead: str = "set LZ_SDK_CACHE to another folder") -> Iterator[None]:
    """Turn a failure of the disk into an error that names the folder."""
    try:
        yield
    except OSError as error:
        full = error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
        raise CacheError(
            f"cannot write to {folder}: {reason(error)}",
            f"{'free some disk space' if full else 'make it a writable folder'}, or {instead}",
        ) from error
