"""What a source offers, and how a zip is verified."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple, Protocol

from .. import _archive, _files
from .._errors import SourceError, reason
from .._release import UNVERSIONED_ZIP, Release, Want


class Offer(Protocol):
    @property
    def release(self) -> Release | None: ...

    @property
    def source(self) -> str:
        """Where it comes from, without secrets."""

    def unpack(self, tree: Path) -> str:
        """Write the verified SDK into `tree`, and return its archive's digest."""


class ZipOffer(NamedTuple):
    release: Release | None
    source: str
    # Writes the zip to a path, and raises a SourceError unless it has the expected digest.
    save: Callable[[Path], None]

    @property
    def name(self) -> str:
        return self.release.asset if self.release else UNVERSIONED_ZIP

    def unpack(self, tree: Path) -> str:
        with _files.scratch(tree.parent) as archive:
            self.save(archive)
            _archive.unpack(archive, self.source, tree)
            return _files.sha256(archive)


ZipSource = Callable[[Want], list[ZipOffer]]


def mismatch(archive: Path, expected: str | None) -> str | None:
    """Why this is not the expected file, or None if it is."""
    if expected is None or (actual := _files.sha256(archive)) == expected:
        return None
    return f"its SHA-256 is {actual}, expected {expected}"


def local_offer(path: Path, release: Release | None, sha256: str | None) -> ZipOffer:
    def save(target: Path) -> None:
        # Verify the copy: the original may be on a share where it can change.
        with open(target, "wb") as copy:
            for block in _blocks(path):
                copy.write(block)
        if problem := mismatch(target, sha256):
            raise SourceError(
                f"{path} fails verification: {problem}", "replace it with the released file"
            )

    return ZipOffer(release, str(path), save)


def _blocks(path: Path) -> Iterator[bytes]:
    try:
        if os.path.getsize(path) > _archive.MAX_DOWNLOAD:
            raise OSError(f"it is larger than {_archive.MAX_DOWNLOAD >> 20} MB")
        with open(path, "rb") as file:
            while block := file.read(1 << 18):
                yield block
    except OSError as error:
        raise SourceError(f"cannot read {path}: {reason(error)}", "check that file") from None
