"""Reads a file that a source offers, and unpacks it as a zip without trusting it."""

import io
import os
import re
import stat
import zipfile
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from .._errors import SourceError, UnfitError, reason
from .._store.entry import BAD_DATA_ERRORS
from .._store.files import digest_of

MAX_DOWNLOAD = 64 << 20
MAX_UNPACKED = 256 << 20
MAX_ENTRIES = 10_000
TOO_LARGE = "replace it at its source: the released file is far smaller"
_FIX = "get the released zip again; the SDK's is level-zero-win-sdk-X.Y.Z.zip"
_MAX_NAME = 240
# A part of a path that Windows forbids, trims (which covers `..`), or takes for a device.
_UNSAFE_PART = (
    r'(?i)[\x00-\x1f<>:"|?*]|[. ]$'
    r"|^(con|prn|aux|nul|com[0-9¹²³]|lpt[0-9¹²³]|con(in|out)\$) *(\.|$)"
)
_MACOS_LITTER = r"(^|/)(__MACOSX/|\.DS_Store$|\._[^/]*$)"
_BLOCK = 1 << 20
_GZIP_SIGNATURE = b"\x1f\x8b"
_ENTRY_SIGNATURE = b"PK\x01\x02"
# zipfile cannot inflate the other methods in bounded memory.
_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)

# Maps the wanted paths in a zip to where they go. It may raise RefusedArchiveError.
Select = Callable[[list[str]], dict[str, str]]


class Offer(NamedTuple):
    """Offers a file, which is read only if it is taken."""

    source: str  # Where it comes from, without secrets.
    read: Callable[[], bytes]  # Raises a SourceError unless the file has the expected digest.


class RefusedArchiveError(Exception):
    """Carries the end of the sentence that starts with the archive's name."""


def local_offer(path: Path, sha256: str | None, limit: int = MAX_DOWNLOAD) -> Offer:
    """Offer a file on disk, held to this digest if there is one."""

    def read() -> bytes:
        try:
            if os.path.getsize(path) > limit:
                raise UnfitError(f"{path} is larger than {limit >> 20} MB", TOO_LARGE)
            content = path.read_bytes()
        except OSError as error:
            raise unreadable(path, error) from None
        verify(path, digest_of(content), sha256)
        return content

    return Offer(str(path), read)


def unreadable(path: Path, error: OSError) -> SourceError:
    """Make the error for a source's file that cannot be read."""
    return SourceError(f"cannot read {path}: {reason(error)}", "check that file")


def verify(path: Path, digest: str, expected: str | None) -> None:
    """Raise an error if a file on disk has another digest than is expected of it."""
    if expected not in (None, digest):
        problem = f"{path} fails verification: its SHA-256 is {digest}, expected {expected}"
        raise SourceError(problem, "get that file again")


def safe_path(name: str) -> str | None:
    """Spell the name as a relative path with forward slashes. None if it could leave its folder."""
    if len(name) > _MAX_NAME or name.startswith(("/", "\\")):
        return None
    parts = [part for part in re.split(r"[/\\]", name) if part not in ("", ".")]
    if any(re.search(_UNSAFE_PART, part) for part in parts):
        return None
    return "/".join(parts)


def unpack(
    content: bytes | Path,
    name: str,
    select: Select,
    tree: Path | None,
    *,
    within: str = "",
    limit: int = MAX_UNPACKED,
) -> None:
    """Write the wanted files into `tree`; with None, only read them.

    What lies outside the folder `within` is ignored. A bad archive is a SourceError, a bad disk an
    OSError.
    """
    for path, block, is_first in _read(content, name, select, within, limit):
        if tree is None:
            continue
        (tree / path).parent.mkdir(parents=True, exist_ok=True)
        with open(tree / path, "wb" if is_first else "ab") as file:
            file.write(block)


def _read(
    content: bytes | Path, name: str, select: Select, within: str, limit: int
) -> Iterator[tuple[str, bytes, bool]]:
    """Yield each block of each wanted file, with the file's path and whether it is its first.

    As a generator, it keeps the errors of reading apart from the caller's errors of writing.
    """
    try:
        with _open(content) as zipped:
            members = _files(zipped.infolist(), within, limit)
            for path, target in select(list(members)).items():
                # zipfile stops at the declared size, so the limit on their sum holds.
                with zipped.open(members[path]) as member:
                    yield target, member.read(_BLOCK), True
                    while block := member.read(_BLOCK):
                        yield target, block, False
    except RefusedArchiveError as refusal:
        raise UnfitError(f"{name} {refusal}", _FIX) from None
    except (zipfile.BadZipFile, zlib.error, EOFError, *BAD_DATA_ERRORS) as error:
        problem = f"{name} is not a readable zip ({reason(error)[:100]})"
        raise SourceError(problem, _FIX) from None


def _open(content: bytes | Path) -> zipfile.ZipFile:
    """Open a zip. One in a file is a payload with a pinned digest, and needs no first look."""
    if isinstance(content, Path):
        return zipfile.ZipFile(content)
    if content.startswith(_GZIP_SIGNATURE):
        raise RefusedArchiveError("is not a zip but a gzip file, as a source archive is")
    # The declared count can lie; the signature that opens each entry cannot.
    if content.count(_ENTRY_SIGNATURE) > MAX_ENTRIES:
        raise RefusedArchiveError(f"has more than {MAX_ENTRIES:,} entries")
    return zipfile.ZipFile(io.BytesIO(content))


def _files(members: list[zipfile.ZipInfo], within: str, limit: int) -> dict[str, zipfile.ZipInfo]:
    """List the files below `within` by their paths, and refuse a zip that is unsafe to unpack."""
    members = [each for each in members if each.filename.lower().startswith(within.lower())]
    if sum(member.file_size for member in members) > limit:
        raise RefusedArchiveError(f"unpacks to more than {limit >> 20} MB")

    files = {}
    lower_case_paths: set[str] = set()  # Windows takes names that differ in case for one.
    for member in members:
        path = _path_of_file(member)
        if path is None:
            continue
        if path.lower() in lower_case_paths:
            raise RefusedArchiveError(f"has two entries named {member.orig_filename!r}")
        lower_case_paths.add(path.lower())
        files[path] = member

    for path in lower_case_paths:
        for folder in map(str, PurePosixPath(path).parents):
            if folder in lower_case_paths:
                raise RefusedArchiveError(f"has {folder!r} both as a file and as a folder")
    return files


def _path_of_file(member: zipfile.ZipInfo) -> str | None:
    """Check one entry, and return its path. A folder, and what macOS adds, have none."""
    name = member.orig_filename
    path = safe_path(name)
    if path is None:
        raise RefusedArchiveError(f"has an entry with an unsafe name, {name[:80]!r}")
    file_type = stat.S_IFMT(member.external_attr >> 16)
    if file_type not in (0, stat.S_IFREG, stat.S_IFDIR):
        raise RefusedArchiveError(f"has an entry that is a link or a device, {name!r}")
    is_folder = not path or name.endswith(("/", "\\")) or file_type == stat.S_IFDIR
    if is_folder or re.search(_MACOS_LITTER, path):
        return None
    if member.compress_type not in _METHODS:
        raise RefusedArchiveError(f"compresses {name!r} with a method other than deflate")
    return path
