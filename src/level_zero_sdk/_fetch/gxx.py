"""Makes an entry of the distribution's g++ and all that it needs, through apt and without root.

The entry runs from any folder:

usr/        the packages, unpacked
bin/        a script for each of the compiler's names. This folder alone goes on PATH
private/    links to the libraries that the compiler itself runs on
"""

import os
import shutil
import sys
from pathlib import Path

from .._errors import SourceError
from .._machine import advice, process, trial
from .._settings import Environ
from .._store import Store, files
from .._store.entry import Entry
from .._store.kinds import COMPILER
from . import apt
from .download import Downloader

_MULTIARCH = getattr(sys.implementation, "_multiarch", "")
_PROGRAM_BY_NAME = {"g++": "g++", "c++": "g++", "gcc": "gcc", "cc": "gcc"}
_TRIAL_SECONDS = 120.0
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


def fetch(label: str, downloader: Downloader, store: Store, stage: Path) -> Entry:
    """Download the packages, and publish them under this label once they have built something."""
    environ = downloader.environ
    tree = stage / "tree"
    downloader.announce("the distribution's g++ through apt, about 70 MB, once")
    try:
        with downloader.progress("g++") as show:
            seconds = downloader.seconds_left()
            packages = apt.download_with_needs("g++", stage / "apt", environ, seconds, show)
        _assemble(packages, tree, environ)
        _try_out(tree, stage, environ)
    except SourceError as error:
        by_hand = advice.install_advice(["g++"], environ)
        raise SourceError(error.problem, advice.either(error.fix, by_hand)) from None
    digest = files.fingerprint([files.sha256(package) for package in packages])
    return store.publish(tree, COMPILER, label, "apt (g++)", digest)


def _assemble(packages: list[Path], tree: Path, environ: Environ) -> None:
    """Lay the packages out as an entry."""
    c_library = [package for package in packages if package.name.startswith("libc6_")]
    others = [package for package in packages if package not in c_library]
    for package in c_library:
        apt.extract(package, tree, environ)
    c_library_names = {path.name for path in tree.rglob("*")}
    for package in others:
        apt.extract(package, tree, environ)

    _merge_into_usr(tree)
    _make_links_relative(tree)
    # The C library must match the machine's dynamic linker, so the compiler uses the machine's.
    _link_private_libraries(tree, leave_out=c_library_names)
    _write_scripts(tree)


def _merge_into_usr(tree: Path) -> None:
    """Make /lib and /usr/lib one folder, since packages put a file in one and name the other."""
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


def _link_private_libraries(tree: Path, leave_out: set[str]) -> None:
    (tree / "private").mkdir()
    for library in (tree / "usr/lib" / _MULTIARCH).glob("*.so*"):
        if library.name not in leave_out:
            (tree / "private" / library.name).symlink_to(".." / library.relative_to(tree))


def _write_scripts(tree: Path) -> None:
    (tree / "bin").mkdir()
    for name, program in _PROGRAM_BY_NAME.items():
        script = tree / "bin" / name
        script.write_text(_SCRIPT.format(program=program, multiarch=_MULTIARCH))
        script.chmod(0o755)


def _try_out(tree: Path, scratch: Path, environ: Environ) -> None:
    """Raise a SourceError unless the compiler builds a library from where it lies."""

    def run(command: list[str]) -> None:
        outcome = process.run(command, environ, _TRIAL_SECONDS)
        if outcome.code != 0:
            raise SourceError(
                f"the distribution's g++ does not run from the cache: {outcome.lines[0]}",
                "set LZ_SDK_CACHE to a folder from which programs may run",
            )

    trial.build(str(tree / "bin/g++"), trial.Trial(), scratch, run)
