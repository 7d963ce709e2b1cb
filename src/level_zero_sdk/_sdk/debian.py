"""apt as a source. The packages are small, so one download also learns their version."""

import shutil
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from .._errors import SourceError
from .._machine.linux import LINK_NAME
from .._release import Release
from .._settings import Environ
from .._store import apt, files
from .cached import HEADER

# The headers and the loader: as Debian and Ubuntu name them, then as Intel's repositories do.
_PACKAGES = (
    ("libze-dev", "libze1"),
    ("level-zero-dev", "level-zero"),
    ("level-zero-devel", "level-zero"),
)


class AptOffer(NamedTuple):
    release: Release | None
    source: str
    unpack: Callable[[Path], str]


def download(folder: Path, environ: Environ, seconds: float) -> AptOffer:
    packages = apt.download(_PACKAGES, folder, environ, seconds)
    source = f"apt ({packages[0].name})"

    def unpack(tree: Path) -> str:
        root = folder / "unpacked"
        for package in packages:
            apt.extract(package, root, environ)
        libraries = root.glob(f"usr/lib*/**/{LINK_NAME}.*")
        loaders = [library for library in libraries if not library.is_symlink()]
        if not (root / "usr" / HEADER).is_file() or not loaders:
            raise SourceError(f"{source} lacks the headers or the loader", apt.FIX)
        (tree / "lib").mkdir(parents=True)
        (root / "usr/include").rename(tree / "include")
        # Under the linker's name alone, this copy can never be loaded in place of the driver's.
        loaders[0].rename(tree / "lib" / LINK_NAME)
        for notice in filter(Path.is_file, root.glob("usr/share/doc/*-dev*/copyright")):
            shutil.copyfile(notice, tree / "LICENSE")
        return files.sha256(packages[0])

    return AptOffer(apt.release_of(packages[0]), source, unpack)
