"""Downloads the distribution's g++ and its dependencies with apt, without root.

The compiler runs from any folder:

usr/        the unpacked packages
bin/        a script for each name of the compiler. Only this folder goes on PATH
private/    links to the libraries that the compiler itself needs
"""

import os
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from itertools import repeat
from pathlib import Path

from .._cache import files
from .._download import apt, deb
from .._download.downloader import Downloader
from .._errors import SourceError
from .._system import process
from . import sample_build

_MULTIARCH = getattr(sys.implementation, "_multiarch", "")
_PROGRAM_BY_NAME = {"g++": "g++", "c++": "g++", "gcc": "gcc", "cc": "gcc"}
_TEST_SECONDS = 120.0
# The machine's own headers and libraries come last: they may hold Python's, and the loader.
_SCRIPT = """\
#!/bin/sh
top=$(CDPATH= cd -P -- "${{0%/*}}/.." && pwd) || exit
export PATH="$top/usr/bin:$PATH"
export LD_LIBRARY_PATH="$top/private${{LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}}"
export LIBRARY_PATH="${{LIBRARY_PATH:+$LIBRARY_PATH:}}$top/usr/lib/{multiarch}"
LIBRARY_PATH="$LIBRARY_PATH:/usr/local/lib:/usr/lib/{multiarch}:/usr/lib"
exec "$top/usr/bin/{program}" "--sysroot=$top" "$@" \\
    -idirafter /usr/local/include -idirafter /usr/include/{multiarch} -idirafter /usr/include
"""


def download_and_test(downloader: Downloader, stage: Path) -> tuple[Path, str]:
    """Assemble the compiler under `stage` and test it. Return its folder and its checksum."""
    environ = downloader.environ
    downloader.announce("the distribution's g++, about 70 MB, only once")
    with downloader.create_bar("g++") as bar:
        seconds = downloader.seconds_left
        packages = apt.download_with_dependencies("g++", stage / "apt", environ, seconds, bar)

    tree = stage / "tree"
    c_library = [package for package in packages if package.name.startswith("libc6_")]
    for package in c_library:
        deb.extract(package, tree)
    c_library_names = {path.name for path in tree.rglob("*")}
    others = [package for package in packages if package not in c_library]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(deb.extract, others, repeat(tree)))
    _merge_into_usr(tree)
    _make_links_relative(tree)

    # The compiler uses the machine's C library, because that must match the dynamic linker.
    (tree / "private").mkdir()
    for library in (tree / "usr/lib" / _MULTIARCH).glob("*.so*"):
        if library.name not in c_library_names:
            (tree / "private" / library.name).symlink_to(".." / library.relative_to(tree))

    (tree / "bin").mkdir()
    for name, program in _PROGRAM_BY_NAME.items():
        (tree / "bin" / name).write_text(_SCRIPT.format(program=program, multiarch=_MULTIARCH))
        (tree / "bin" / name).chmod(0o755)

    command, _ = sample_build.prepare(str(tree / "bin/g++"), sample_build.Library(), stage)
    outcome = process.run(command, environ, _TEST_SECONDS)
    if outcome.code != 0:
        raise SourceError(
            f"The downloaded g++ does not run from the cache: {outcome.lines[0]}",
            "Set LZ_SDK_CACHE to a folder from which programs may run",
        )
    return tree, files.hash_values([files.hash_file(package) for package in packages])


def _merge_into_usr(tree: Path) -> None:
    """Make /lib a link to /usr/lib. Packages put a file in one and refer to it in the other."""
    for name in ("lib", "lib64", "bin", "sbin"):
        folder = tree / name
        if folder.is_symlink():
            folder.unlink()
        elif folder.is_dir():
            shutil.copytree(folder, tree / "usr" / name, symlinks=True, dirs_exist_ok=True)
            shutil.rmtree(folder)
    for name in ("lib", "lib64"):
        (tree / name).symlink_to(f"usr/{name}")


def _make_links_relative(tree: Path) -> None:
    """Point the packages' absolute links into the tree, and not at the machine's own files."""
    links = [path for path in (tree / "usr").rglob("*") if path.is_symlink()]
    for link in links:
        target = os.readlink(link)
        if os.path.isabs(target):
            link.unlink()
            link.symlink_to(os.path.relpath(f"{tree}{target}", link.parent))
