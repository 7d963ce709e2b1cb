"""Knows a release's zip: its names, and what it must hold."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from .._store.files import digest_of
from .._store.kinds import SDK, SDK_HEADER
from .._values import NUMBER, Release
from . import archive

UNVERSIONED = "level-zero-win-sdk.zip"
# Today's name, and those of earlier releases.
_NAMES = (
    rf"level-zero-win-sdk-({NUMBER})",
    rf"level-zero-sdk_({NUMBER})",
    rf"level-zero_({NUMBER})_win-sdk",
)
# What a browser or a file manager adds to a second copy: " (1)", " - copy", " copy 2".
_COPY_MARK = r"(?: ?\([0-9]+\)|(?: -)? copy(?: \(?[0-9]+\)?)?)?"


class ZipOffer(NamedTuple):
    """Offers one release's zip. `read` gives its verified content."""

    release: Release | None
    source: str
    read: Callable[[], bytes]

    def unpack(self, tree: Path) -> str:
        """Write the verified SDK into `tree`, and return its zip's digest."""
        content = self.read()
        archive.unpack(content, self.source, select, tree)
        return digest_of(content)


def name_of(release: Release | None) -> str:
    """Return the file name of this release's zip."""
    return f"level-zero-win-sdk-{release}.zip" if release else UNVERSIONED


def release_in(path: str) -> Release | None:
    """Read the release from the name of an SDK zip, also as a browser saved it."""
    name = path.rpartition("/")[2].lower()
    for pattern in _NAMES:
        match = re.fullmatch(rf"{pattern}{_COPY_MARK}\.zip", name)
        if match:
            return Release.read(match[1])
    return None


def select(paths: list[str]) -> dict[str, str]:
    """Choose the SDK's files in a zip, without whatever top folder a re-zipping added."""
    headers = _ending_in(SDK_HEADER, paths)
    if not headers and _ending_in("include/ze_api.h", paths):
        raise archive.RefusedArchiveError("is Level Zero's source archive, not the SDK")
    top = min(headers, key=len, default="").removesuffix(SDK_HEADER)
    if not all(header.startswith(top) for header in headers):
        raise archive.RefusedArchiveError("holds more than one SDK")
    for required in SDK.required:
        if top + required not in paths:
            raise archive.RefusedArchiveError(f"is not a Level Zero SDK: it has no {required}")
    return {path: path.removeprefix(top) for path in paths if path.startswith(top)}


def _ending_in(end: str, paths: list[str]) -> list[str]:
    return [path for path in paths if path == end or path.endswith(f"/{end}")]
