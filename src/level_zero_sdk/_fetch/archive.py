"""A file that a source offers, and reading it as a zip without trusting it."""

import io
import os
import re
import stat
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, NamedTuple

from .._errors import SourceError, UnfitError, reason
from .._store.entry import BAD_DATA_ERRORS
from .._store.files import digest_of

if TYPE_CHECKING:
    from zipfile import ZipInfo

MAX_DOWNLOAD = 64 << 20
TOO_LARGE = "replace it at its source: the released file is far smaller"
_MAX_NAME = 240
_UNSAFE_PART = (
    r'(?i)[\x00-\x1f<>:"|?*]|[. ]$'
    r"|^(con|prn|aux|nul|com[0-9¹²³]|lpt[0-9¹²³]|con(in|out)\$) *(\.|$)"
)
# From the paths in a zip: where each wanted file goes. It may raise RefusedArchiveError.
Select = Callable[[list[str]], dict[str, str]]
MAX_UNPACKED = 256 << 20
MAX_ENTRIES = 10_000
_LITTER = r"(^|/)(__MACOSX/|\.DS_Store$|\._[^/]*$)"
_FIX = "get the released zip again; the SDK's is level-zero-win-sdk-X.Y.Z.zip"
_BLOCK = 1 << 20
_STORED_OR_DEFLATED = (0, 8)  # zipfile cannot inflate the other methods in bounded memory.


class Offer(NamedTuple):
    source: str  # Where it comes from, without secrets.
    read: Callable[[], bytes]  # Raises a SourceError unless the file has the expected digest.


def local_offer(path: Path, sha256: str | None, limit: int = MAX_DOWNLOAD) -> Offer:
    def read() -> bytes:
        try:
            if os.path.getsize(path) > limit:
                raise UnfitError(f"{path} is larger than {limit >> 20} MB", TOO_LARGE)
            content = path.read_bytes()
        except OSError as error:
            raise SourceError(f"cannot read {path}: {reason(error)}", "check that file") from None
        if sha256 not in (None, digest_of(content)):
            problem = f"its SHA-256 is {digest_of(content)}, expected {sha256}"
            raise SourceError(f"{path} fails verification: {problem}", "get that file again")
        return content

    return Offer(str(path), read)


def safe_path(name: str) -> str | None:
    """The name as a relative path with forward slashes; None if it could leave the folder."""
    if len(name) > _MAX_NAME or name.startswith(("/", "\\")):
        return None
    parts = [part for part in re.split(r"[/\\]", name) if part not in ("", ".")]
    if any(re.search(_UNSAFE_PART, part) for part in parts):
        return None
    return "/".join(parts)


class RefusedArchiveError(Exception):
    """Carries the end of the sentence that starts with the archive's name."""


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
        if tree:
            (tree / path).parent.mkdir(parents=True, exist_ok=True)
            with open(tree / path, "wb" if is_first else "ab") as file:
                file.write(block)


def _read(
    content: bytes | Path, name: str, select: Select, within: str, limit: int
) -> Iterator[tuple[str, bytes, bool]]:
    """Each file's path with each block of its content: one at least."""
    import zipfile  # No warm path imports it.

    try:
        if isinstance(content, bytes) and content.startswith(b"\x1f\x8b"):
            raise RefusedArchiveError("is not a zip but a gzip file, as a source archive is")
        # The declared count can lie; the signature that opens each entry cannot.
        if isinstance(content, bytes) and content.count(b"PK\x01\x02") > MAX_ENTRIES:
            raise RefusedArchiveError(f"has more than {MAX_ENTRIES:,} entries")
        with zipfile.ZipFile(
            io.BytesIO(content) if isinstance(content, bytes) else content
        ) as zipped:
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


def _files(members: list["ZipInfo"], within: str, limit: int) -> dict[str, "ZipInfo"]:
    members = [each for each in members if each.filename.lower().startswith(within.lower())]
    if sum(member.file_size for member in members) > limit:
        raise RefusedArchiveError(f"unpacks to more than {limit >> 20} MB")
    files = {}
    seen: set[str] = set()
    for member in members:
        name = member.orig_filename
        path = safe_path(name)
        kind = stat.S_IFMT(member.external_attr >> 16)
        if path is None:
            raise RefusedArchiveError(f"has an entry with an unsafe name, {name[:80]!r}")
        if kind not in (0, stat.S_IFREG, stat.S_IFDIR):
            raise RefusedArchiveError(f"has an entry that is a link or a device, {name!r}")
        is_folder = not path or name.endswith(("/", "\\")) or kind == stat.S_IFDIR
        if is_folder or re.search(_LITTER, path):
            continue
        if member.compress_type not in _STORED_OR_DEFLATED:
            raise RefusedArchiveError(f"compresses {name!r} with a method other than deflate")
        if path.lower() in seen:
            raise RefusedArchiveError(f"has two entries named {name!r}")
        seen.add(path.lower())
        files[path] = member
    for path in seen:
        for folder in map(str, PurePosixPath(path).parents):
            if folder in seen:
                raise RefusedArchiveError(f"has {folder!r} both as a file and as a folder")
    return files
