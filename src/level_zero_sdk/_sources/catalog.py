"""The releases whose digests ship with this package."""

from __future__ import annotations

import json
from pathlib import Path

from .. import _release
from .._release import Release

PATH = Path(__file__).with_name("catalog.json")


def load(path: Path = PATH) -> dict[Release, str]:
    return {_release.parse(key): digest for key, digest in json.loads(path.read_bytes()).items()}
