"""Reads the files in a Debian package, on any distribution and without dpkg.

A package is an `ar` archive. Its member `data.tar`, compressed or not, holds the files.
"""

import os
import tarfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, NamedTuple

from .._errors import UnfitError, reason
from .._store import files
from . import zstd

_SIGNATURE = b"!<arch>\n"
_HEADER_SIZE = 60
_NAME_FIELD = slice(0, 16)
_SIZE_FIELD = slice(48, 58)
_BLOCK = 1 << 20
_MAX_UNPACKED = 2 << 30
_FIX = "update level-zero-sdk"


class Member(NamedTuple):
    """Describes a file or a link in a package. Its names are not to be trusted as paths."""

    path: str
    link: str  # What it links to. Empty for a file.
    blocks: Iterator[bytes]  # A file's content, until the next member is asked for.


def members(package: Path, scratch: Path) -> Iterator[Member]:
    """Yield the package's files and links. `scratch` is a folder for a copy of its data.

    A bad package is an UnfitError, a bad disk an OSError.
    """
    with files.scratch(scratch) as data:
        data_name = _copy_data(package, data)
        with _blaming(package), _decompressed(data, data_name) as stream:
            yield from _tar_members(stream, package)


def _tar_members(stream: IO[bytes], package: Path) -> Iterator[Member]:
    total_size = 0
    with tarfile.open(fileobj=stream, mode="r|*") as tar:  # It undoes gzip, xz and bzip2 itself.
        for member in tar:
            total_size += member.size
            if total_size > _MAX_UNPACKED:
                raise ValueError(f"it unpacks to more than {_MAX_UNPACKED >> 20} MB")
            if member.issym() or member.islnk():
                yield Member(member.name, member.linkname, iter(()))
            elif member.isfile():
                yield Member(member.name, "", _blocks(tar.extractfile(member), package))


def _blocks(content: IO[bytes] | None, package: Path) -> Iterator[bytes]:
    assert content is not None
    with _blaming(package):
        while block := content.read(_BLOCK):
            yield block


def _copy_data(package: Path, target: Path) -> str:
    """Copy the package's `data.tar` as it is, and return its name, which tells its compression."""
    with open(package, "rb") as archive, open(target, "wb") as copy:
        with _blaming(package):
            name, size = _seek_data(archive)
        while block := archive.read(min(size, _BLOCK)):
            copy.write(block)
            size -= len(block)
    return name


def _seek_data(archive: IO[bytes]) -> tuple[str, int]:
    """Move to the start of `data.tar`, and return its name and size."""
    if archive.read(len(_SIGNATURE)) != _SIGNATURE:
        raise ValueError("it is no ar archive")
    while header := archive.read(_HEADER_SIZE):
        name = header[_NAME_FIELD].decode("latin-1").rstrip("/ ")
        size = int(header[_SIZE_FIELD])
        if size < 0:
            raise ValueError("a size in it is negative")
        if name.startswith("data.tar"):
            return name, size
        archive.seek(size + size % 2, os.SEEK_CUR)  # Each member starts at an even place.
    raise ValueError("it has no data.tar")


@contextmanager
def _decompressed(data: Path, name: str) -> Iterator[IO[bytes]]:
    """Open the data, and undo the one compression that tarfile does not know everywhere."""
    if name.endswith(".zst"):
        with zstd.opened(data, _MAX_UNPACKED) as stream:
            yield stream
    else:
        with open(data, "rb") as stream:
            yield stream


@contextmanager
def _blaming(package: Path) -> Iterator[None]:
    """Turn a failure to read into an error that names the package."""
    try:
        yield
    except (tarfile.TarError, ValueError, EOFError) as error:
        problem = f"cannot unpack {package.name}: {reason(error)[:200]}"
        raise UnfitError(problem, _FIX) from None
