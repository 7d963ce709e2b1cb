"""Unpacks a Debian package, on any distribution and without dpkg.

A package is an `ar` archive. Its member `data.tar`, which may be compressed, holds the files.
"""

import os
import shutil
import tarfile
from contextlib import AbstractContextManager
from pathlib import Path
from typing import IO

from .._advice import UPDATE
from .._cache import files
from .._errors import BadFileError, describe_error
from . import zstd

_SIGNATURE = b"!<arch>\n"
_HEADER_SIZE = 60
_NAME_FIELD = slice(0, 16)
_SIZE_FIELD = slice(48, 58)
_BLOCK = 1 << 20
_MAX_UNPACKED = 2 << 30


def extract(package: Path, tree: Path) -> None:
    """Unpack a package's folders, files and links into `tree`, and never write outside it.

    A bad package raises BadFileError, and a failed write raises OSError.
    """
    tree.mkdir(parents=True, exist_ok=True)
    try:
        with files.scratch(tree.parent) as data, _open_data(package, data) as stream:
            _extract_tar(stream, Path(os.path.realpath(tree)))
    except (tarfile.TarError, ValueError, EOFError) as error:
        problem = f"Cannot unpack {package.name}: {describe_error(error)[:200]}."
        raise BadFileError(problem, UPDATE) from None


def _open_data(package: Path, copy: Path) -> AbstractContextManager[IO[bytes]]:
    """Copy the package's `data.tar` to the path `copy`, and open it for tarfile."""
    with open(package, "rb") as archive, open(copy, "wb") as target:
        if archive.read(len(_SIGNATURE)) != _SIGNATURE:
            raise ValueError("it is not an ar archive")
        while True:
            header = archive.read(_HEADER_SIZE)
            if not header:
                raise ValueError("it has no data.tar")
            name = header[_NAME_FIELD].decode("latin-1").rstrip("/ ")
            size = int(header[_SIZE_FIELD])
            if size < 0:
                raise ValueError("it has a member with a negative size")
            if name.startswith("data.tar"):
                break
            archive.seek(size + size % 2, os.SEEK_CUR)  # Each member starts at an even offset.
        while block := archive.read(min(size, _BLOCK)):
            target.write(block)
            size -= len(block)
    # tarfile decompresses gzip, xz and bzip2 itself, but zstd only from Python 3.14.
    return zstd.open_stream(copy, _MAX_UNPACKED) if name.endswith(".zst") else open(copy, "rb")


def _extract_tar(stream: IO[bytes], tree: Path) -> None:
    """Unpack a tar stream. tarfile's own safety filter is missing from Debian 12's Python."""
    total_size = 0
    with tarfile.open(fileobj=stream, mode="r|*", bufsize=1 << 16) as tar:
        for member in tar:
            total_size += member.size
            if total_size > _MAX_UNPACKED:
                raise ValueError(f"it unpacks to more than {_MAX_UNPACKED >> 20} MB")
            if member.isdir():
                _resolve_inside(tree, member.name).mkdir(parents=True, exist_ok=True)
                continue
            folder, _, name = member.name.rpartition("/")
            target = _resolve_inside(tree, folder) / name
            if os.path.isdir(target) and not os.path.islink(target):
                continue  # Like dpkg, never replace a folder.
            target.parent.mkdir(parents=True, exist_ok=True)
            target.unlink(missing_ok=True)  # An existing link must not be followed.
            if member.issym():
                target.symlink_to(member.linkname)
            elif member.islnk():
                shutil.copy(_resolve_inside(tree, member.linkname), target)
            elif member.isfile() and (content := tar.extractfile(member)):
                mode = 0o777 if member.mode & 0o100 else 0o666  # The umask still applies.
                with open(
                    os.open(target, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb"
                ) as file:
                    shutil.copyfileobj(content, file, _BLOCK)


def _resolve_inside(tree: Path, name: str) -> Path:
    """Return the real path of a name in the package. Raise ValueError if it is outside `tree`."""
    path = Path(os.path.realpath(f"{tree}/{name}"))
    if not path.is_relative_to(tree):
        raise ValueError(f"its path {name[:80]!r} leads outside the package")
    return path
