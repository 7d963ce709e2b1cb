"""A file that a source offers. It is small enough to be verified in memory."""

import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from .._errors import SourceError, UnfitError, reason
from .files import digest_of

MAX_DOWNLOAD = 64 << 20
TOO_LARGE = "replace it at its source: the released file is far smaller"
_MAX_NAME = 240
_UNSAFE_PART = (
    r'(?i)[\x00-\x1f<>:"|?*]|[. ]$'
    r"|^(con|prn|aux|nul|com[0-9¹²³]|lpt[0-9¹²³]|con(in|out)\$) *(\.|$)"
)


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
