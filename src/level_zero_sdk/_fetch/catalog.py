"""Reads the catalog: the SDK's releases whose digests ship with this package."""

import json
from pathlib import Path

from .._errors import SdkError, reason
from .._store.sdks import OLDEST_FOR_TRITON
from .._values import Release

_CATALOG = Path(__file__).parents[1] / "_sdk" / "catalog.json"
REINSTALL = "reinstall level-zero-sdk; in a frozen application, include the package's data files"


def digests(path: Path = _CATALOG) -> dict[Release, str]:
    """Read the digest of each release's zip."""
    try:
        by_version = json.loads(path.read_bytes())
    except OSError as error:
        raise SdkError(f"cannot read {path}: {reason(error)}", REINSTALL) from None
    return {Release.parse(version): digest for version, digest in by_version.items()}


def newest() -> Release:
    """Return the newest release that can be verified without GitHub's API."""
    return max(digests(), default=OLDEST_FOR_TRITON)
