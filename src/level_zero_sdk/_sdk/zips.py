"""A release's zip: its names, its known digests and what it must hold."""

import json
import re
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from .._errors import SdkError, reason
from .._fetch import archive
from .._store.files import digest_of
from .._values import NUMBER, Release
from .cached import HEADER, OLDEST_FOR_TRITON, SDK

CATALOG = Path(__file__).with_name("catalog.json")
UNVERSIONED = "level-zero-win-sdk.zip"
_NAMES = rf"level-zero(?:-win-sdk-({NUMBER})|-sdk_({NUMBER})|_({NUMBER})_win-sdk)"
_COPY_MARK = r"(?: ?\([0-9]+\)|(?: -)? copy(?: \(?[0-9]+\)?)?)?"


class ZipOffer(NamedTuple):
    release: Release | None
    source: str
    read: Callable[[], bytes]

    def unpack(self, tree: Path) -> str:
        """Write the verified SDK into `tree`, and return its zip's digest."""
        content = self.read()
        archive.unpack(content, self.source, select, tree)
        return digest_of(content)


def catalog(path: Path = CATALOG) -> dict[Release, str]:
    """The releases whose digests ship with this package."""
    try:
        digests = json.loads(path.read_bytes())
    except OSError as error:
        fix = "reinstall level-zero-sdk; in a frozen application, include the package's data files"
        raise SdkError(f"cannot read {path}: {reason(error)}", fix) from None
    return {Release.parse(version): digest for version, digest in digests.items()}


def newest() -> Release:
    return max(catalog(), default=OLDEST_FOR_TRITON)


def name_of(release: Release | None) -> str:
    return f"level-zero-win-sdk-{release}.zip" if release else UNVERSIONED


def release_in(path: str) -> Release | None:
    """The release of an SDK zip, under its present or an older name, or as a browser saved it."""
    name = path.rpartition("/")[2].lower()
    match = re.fullmatch(rf"{_NAMES}{_COPY_MARK}\.zip", name)
    return Release.read(match[1] or match[2] or match[3]) if match else None


def select(paths: list[str]) -> dict[str, str]:
    """The files of the SDK, without whatever top folder a re-zipping added."""
    tops = [path.removesuffix(HEADER) for path in paths if f"/{path}".endswith(f"/{HEADER}")]
    if not tops and any(f"/{path}".endswith("/include/ze_api.h") for path in paths):
        raise archive.RefusedArchiveError("is Level Zero's source archive, not the SDK")
    top = min(tops, key=len, default="")
    if not all(other.startswith(top) for other in tops):
        raise archive.RefusedArchiveError("holds more than one SDK")
    for required in SDK.required:
        if top + required not in paths:
            raise archive.RefusedArchiveError(f"is not a Level Zero SDK: it has no {required}")
    return {path: path.removeprefix(top) for path in paths if path.startswith(top)}
