"""The zip of an SDK release: its file names, its known checksums, and what it must contain.

Intel publishes this zip only for Windows. Linux uses it too, because the headers are the same.
"""

import json
import re
from pathlib import Path
from typing import NamedTuple

from .. import _log
from .._advice import REINSTALL, advise
from .._download import zips
from .._download.downloader import Downloader, SourceFile
from .._errors import SdkError, describe_error
from .._release import NUMBER, Release
from .cached import HEADER, OLDEST_FOR_TRITON, SDK

CATALOG = Path(__file__).with_name("catalog.json")
UNVERSIONED = "level-zero-win-sdk.zip"
# The current file name, and the names that earlier releases used.
_NAMES = (
    rf"level-zero-win-sdk-({NUMBER})",
    rf"level-zero-sdk_({NUMBER})",
    rf"level-zero_({NUMBER})_win-sdk",
)
# What a browser or a file manager adds to a second copy: " (1)", " - copy", " copy 2".
_COPY_MARK = r"(?: ?\([0-9]+\)|(?: -)? copy(?: \(?[0-9]+\)?)?)?"


class ReleaseZip(NamedTuple):
    """A candidate that is a zip, on disk or at a URL."""

    release: Release | None
    file: SourceFile
    is_missing_from_index: bool = False  # Its mirror has an index, but no checksum for this zip.

    @property
    def source(self) -> str:
        return str(self.file)


def read(candidate: ReleaseZip, downloader: Downloader) -> bytes:
    """Return the content of a zip, verified against its checksum if it has one."""
    if candidate.is_missing_from_index:
        problem = f"{candidate.source} is not in the mirror's SHA256SUMS, so it is not verified."
        add_it = ["lz-sdk", "mirror", "FOLDER", "FILE"]
        _log.warning(str(SdkError(problem, advise("If it is the released zip, add it", add_it))))
    return downloader.read(candidate.file)


def read_catalog(path: Path = CATALOG) -> dict[Release, str]:
    """Return the checksums of the releases that this package knows."""
    try:
        by_version = json.loads(path.read_bytes())
    except OSError as error:
        raise SdkError(f"Cannot read {path}: {describe_error(error)}.", REINSTALL) from None
    return {Release.parse(version): sha256 for version, sha256 in by_version.items()}


def find_newest() -> Release:
    """Return the newest release in the catalog."""
    return max(read_catalog(), default=OLDEST_FOR_TRITON)


def make_name(release: Release | None) -> str:
    """Return the file name of this release's zip."""
    return f"level-zero-win-sdk-{release}.zip" if release else UNVERSIONED


def parse_name(path: str) -> Release | None:
    """Return the release in the file name of an SDK zip, even if a browser has renamed the file."""
    name = path.rpartition("/")[2].lower()
    for pattern in _NAMES:
        match = re.fullmatch(rf"{pattern}{_COPY_MARK}\.zip", name)
        if match:
            return Release.read(match[1])
    return None


def select_files(paths: list[str]) -> dict[str, str]:
    """Map the paths in a zip to paths in the SDK, without any top folder that re-zipping added."""
    headers = [path for path in paths if f"/{path}".endswith(f"/{HEADER}")]
    if not headers and any(f"/{path}".endswith("/include/ze_api.h") for path in paths):
        raise zips.RefusedArchiveError("is Level Zero's source archive, not the SDK")
    top = min(headers, key=len, default="").removesuffix(HEADER)
    if not all(header.startswith(top) for header in headers):
        raise zips.RefusedArchiveError("holds more than one SDK")
    for required in SDK.required:
        if top + required not in paths:
            raise zips.RefusedArchiveError(f"is not a Level Zero SDK: it has no {required}")
    return {path: path.removeprefix(top) for path in paths if path.startswith(top)}
