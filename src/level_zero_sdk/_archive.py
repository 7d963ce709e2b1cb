"""Reads an SDK zip without trusting it."""

from __future__ import annotations

import re
import stat
import zipfile
import zlib
from collections.abc import Generator
from contextlib import closing
from pathlib import Path

from ._errors import SourceError, reason
from ._sdk import HEADER, REQUIRED

MAX_DOWNLOAD = 64 << 20
MAX_UNPACKED = 256 << 20
MAX_ENTRIES = 10_000
_MAX_NAME = 240

_FIX = "use the asset level-zero-win-sdk-X.Y.Z.zip of a Level Zero release"
_UNSAFE_PART = re.compile(
    r'[\x00-\x1f<>:"|?*]|[. ]$|^(con|prn|aux|nul|com[0-9¹²³]|lpt[0-9¹²³]|con(in|out)\$) *(\.|$)',
    re.IGNORECASE,
)
_UNREADABLE = (
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    OSError,
    OverflowError,
    RuntimeError,  # Encryption, and features that zipfile lacks.
    ValueError,
)


class _RefusedError(Exception):
    """Carries the end of the sentence that starts with the archive's name."""


def unpack(archive: Path, name: str, tree: Path) -> None:
    """Write the SDK into `tree`. A bad archive is a SourceError, a bad disk an OSError."""
    with closing(_read(archive, name)) as files:
        for path, block in files:
            target = tree / path
            if block is None:
                target.parent.mkdir(parents=True, exist_ok=True)
            with open(target, "xb" if block is None else "ab") as file:
                file.write(block or b"")


def check(archive: Path, name: str) -> None:
    """Raise what `unpack` would, without writing."""
    for _ in _read(archive, name):
        pass


def safe_path(name: str) -> str | None:
    """The name as a relative path with forward slashes; None if it could leave the folder."""
    if len(name) > _MAX_NAME or name.startswith(("/", "\\")):
        return None
    parts = [part for part in re.split(r"[/\\]", name) if part not in ("", ".")]
    return None if any(_UNSAFE_PART.search(part) for part in parts) else "/".join(parts)


def _read(archive: Path, name: str) -> Generator[tuple[str, bytes | None], None, None]:
    """Each file's path with None, then with each block of its content."""
    try:
        _check_outline(archive)
        with zipfile.ZipFile(archive) as zipped:
            for path, member in _sdk_members(_files(zipped.infolist())).items():
                yield path, None
                # zipfile stops at the declared size, so the limit on their sum holds.
                with zipped.open(member) as content:
                    while block := content.read(1 << 20):
                        yield path, block
    except _RefusedError as refusal:
        raise SourceError(f"{name} {refusal}", _FIX) from None
    except _UNREADABLE as error:
        raise SourceError(
            f"{name} is not a readable zip ({reason(error)[:100]})", f"download it again; {_FIX}"
        ) from None


def _check_outline(archive: Path) -> None:
    """Apply the limits before zipfile builds an object for every entry."""
    if archive.stat().st_size > MAX_DOWNLOAD:
        raise _RefusedError(f"is larger than {MAX_DOWNLOAD >> 20} MB")
    entries, tail = 0, b""
    with open(archive, "rb") as file:
        if file.read(2) == b"\x1f\x8b":
            raise _RefusedError("is not a zip but a gzip file, as the source archive is")
        while block := file.read(1 << 18):
            # The declared count can lie; the signature that opens each entry cannot.
            entries += (tail + block).count(b"PK\x01\x02")
            tail = block[-3:]
    if entries > MAX_ENTRIES:
        raise _RefusedError(f"has more than {MAX_ENTRIES:,} entries")


def _files(members: list[zipfile.ZipInfo]) -> dict[str, zipfile.ZipInfo]:
    if sum(member.file_size for member in members) > MAX_UNPACKED:
        raise _RefusedError(f"unpacks to more than {MAX_UNPACKED >> 20} MB")
    files: dict[str, zipfile.ZipInfo] = {}
    seen: set[str] = set()
    for member in members:
        name = member.orig_filename
        path = safe_path(name)
        kind = stat.S_IFMT(member.external_attr >> 16)
        if path is None:
            raise _RefusedError(f"has an entry with an unsafe name, {name[:80]!r}")
        if kind not in (0, stat.S_IFREG, stat.S_IFDIR):
            raise _RefusedError(f"has an entry that is a link or a device, {name!r}")
        if not path or name.endswith(("/", "\\")) or kind == stat.S_IFDIR or _is_litter(path):
            continue
        # zipfile cannot inflate the other methods in bounded memory.
        if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise _RefusedError(f"compresses {name!r} with a method other than deflate")
        if path.lower() in seen:
            raise _RefusedError(f"has two entries named {name!r}")
        seen.add(path.lower())
        files[path] = member
    for path in seen:
        while path := path.rpartition("/")[0]:
            if path in seen:
                raise _RefusedError(f"has {path!r} both as a file and as a folder")
    return files


def _is_litter(path: str) -> bool:
    return bool(re.search(r"(^|/)(__MACOSX/|\.DS_Store$|\._[^/]*$)", path))


def _sdk_members(files: dict[str, zipfile.ZipInfo]) -> dict[str, zipfile.ZipInfo]:
    """The files of the SDK, by their path below whatever top folder a re-zipping added."""
    tops = [path.removesuffix(HEADER) for path in files if f"/{path}".endswith(f"/{HEADER}")]
    if not tops:
        if any(f"/{path}".endswith("/include/ze_api.h") for path in files):
            raise _RefusedError("is Level Zero's source archive, not the SDK")
        raise _RefusedError(f"is not a Level Zero SDK: it has no {HEADER}")
    top = min(tops, key=len)
    if not all(other.startswith(top) for other in tops):
        raise _RefusedError("holds more than one SDK")
    members = {path.removeprefix(top): file for path, file in files.items() if path.startswith(top)}
    for path in REQUIRED:
        if path not in members:
            raise _RefusedError(f"is not a Level Zero SDK: it has no {path}")
    return members
