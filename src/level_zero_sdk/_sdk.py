"""What an SDK is."""

from __future__ import annotations

import os
import sys
from pathlib import Path
from typing import Literal, NamedTuple

Origin = Literal["environment", "system", "cache"]

HEADER = "include/level_zero/ze_api.h"
LINK_NAME = "libze_loader.so"
REQUIRED = (HEADER, "lib/ze_loader.lib") if sys.platform == "win32" else (HEADER,)


class Sdk(NamedTuple):  # Importing dataclasses would add a fifth to `lz-sdk path`.
    """A Level Zero SDK on this machine.

    `version` is the release where it is known: a header names only its API version.
    """

    root: Path
    include_dir: Path
    library_dir: Path
    version: str | None
    origin: Origin


def is_sdk(folder: str | Path) -> bool:
    return bool(folder) and all(os.path.isfile(os.path.join(folder, name)) for name in REQUIRED)
