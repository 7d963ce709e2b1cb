"""What an SDK is."""

from pathlib import Path
from typing import Literal, NamedTuple

Origin = Literal["environment", "system", "cache"]


class Sdk(NamedTuple):
    """A Level Zero SDK on this machine.

    `version` is the release where it is known: a header names only its API version.
    """

    root: Path
    include_dir: Path
    library_dir: Path
    version: str | None
    origin: Origin
