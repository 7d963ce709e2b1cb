"""Unpacks a zip without trusting its paths or sizes."""

import io
import re
import stat
import zipfile
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path, PurePosixPath

from .._cache.entry import BAD_DATA_ERRORS
from .._errors import BadFileError, SourceError, describe_error

MAX_UNPACKED = 256 << 20
MAX_ENTRIES = 10_000
_FIX = (
    "Download the zip again. The SDK is the file level-zero-win-sdk-VERSION.zip (also for Linux) "
    "at https://github.com/oneapi-src/level-zero/releases"
)
_MAX_NAME = 240
# A path component that Windows forbids, trims (this covers `..`), or treats as a device.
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

# Takes the paths in a zip, and returns the target of each wanted file. It may refuse the zip.
Select = Callable[[list[str]], dict[str, str]]


class RefusedArchiveError(Exception):
    """A zip is not acceptable. The message continues a sentence that starts with the zip's name."""


def to_safe_path(name: str) -> str | None:
    """Convert a name to a relative path with forward slashes. Return None if it is unsafe."""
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
    """Write the files that `select` chooses into `tree`. If `tree` is None, only test the zip.

    Files outside the zip's folder `within` are ignored. A bad zip raises SourceError, and a failed
    write raises OSError.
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
    """Yield (target path, block, whether it is the file's first block) for each wanted file.

    This is a generator so that read errors stay separate from the caller's write errors.
    """
    try:
        with _open(content) as zipped:
            members = _list_files(zipped.infolist(), within, limit)
            for path, target in select(list(members)).items():
                # zipfile stops at the declared size, so the limit on their sum holds.
                with zipped.open(members[path]) as member:
                    yield target, member.read(_BLOCK), True
                    while block := member.read(_BLOCK):
                        yield target, block, False
    except RefusedArchiveError as error:
        raise BadFileError(f"{name} {error}.", _FIX) from None
    except (zipfile.BadZipFile, zlib.error, EOFError, *BAD_DATA_ERRORS) as error:
        problem = f"{name} is not a readable zip ({describe_error(error)[:100]})."
        raise SourceError(problem, _FIX) from None


def _open(content: bytes | Path) -> zipfile.ZipFile:
    """Open a zip. A zip that is passed as a Path has a pinned checksum, and needs no checks."""
    if isinstance(content, Path):
        return zipfile.ZipFile(content)
    if content.startswith(_GZIP_SIGNATURE):
        raise RefusedArchiveError("is not a zip but a gzip file, as a source archive is")
    # Count the entries' signatures, because the declared number can be false.
    if content.count(_ENTRY_SIGNATURE) > MAX_ENTRIES:
        raise RefusedArchiveError(f"has more than {MAX_ENTRIES:,} entries")
    return zipfile.ZipFile(io.BytesIO(content))


def _list_files(
    members: list[zipfile.ZipInfo], within: str, limit: int
) -> dict[str, zipfile.ZipInfo]:
    """List the files below `within` by their paths, and refuse a zip that is unsafe to unpack."""
    members = [each for each in members if each.filename.lower().startswith(within.lower())]
    if sum(member.file_size for member in members) > limit:
        raise RefusedArchiveError(f"unpacks to more than {limit >> 20} MB")

    files = {}
    lower_case_paths: set[str] = set()  # On Windows, names that differ only in case are one file.
    for member in members:
        path = _check_member(member)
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


def _check_member(member: zipfile.ZipInfo) -> str | None:
    """Check one zip entry and return its path. Return None for folders and macOS metadata."""
    name = member.orig_filename
    path = to_safe_path(name)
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
