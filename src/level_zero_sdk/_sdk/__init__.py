"""The main job: find, choose, download and export the Level Zero SDK.

Read the modules in this order:

search.py       finds the SDK to use; the entry point is `ensure`
cached.py       ranks releases for a loader, and finds SDKs in the cache
download.py     downloads the best candidate and adds it to the cache
sources.py      lists the candidates: in the bundle, a mirror, apt and GitHub
release_zip.py  the names, checksums and content of a release's zip
variables.py    sets the two variables that Triton reads
build_tools.py  sets the variables that compilers, CMake and pkg-config read

install.py, mirroring.py and bundle.py serve `lz-sdk install`, `lz-sdk mirror` and the wheel build.
"""

from pathlib import Path
from typing import Literal, NamedTuple

Origin = Literal["environment", "system", "cache"]


class Sdk(NamedTuple):
    """A Level Zero SDK on this machine.

    `version` is the release, or None if it is unknown. The headers only have an API version.
    """

    root: Path
    include_dir: Path
    library_dir: Path
    version: str | None
    origin: Origin
