"""Makes a compiler that runs from any folder out of the distribution's packages.

usr/        the packages, unpacked
bin/        a script for each of the compiler's names. This folder alone goes on PATH
private/    links to the libraries that the compiler itself runs on
"""

import os
import shutil
import sys
from pathlib import Path

from .._errors import SourceError
from .._machine import process
from .._settings import Environ
from .._store import apt

_MULTIARCH = getattr(sys.implementation, "_multiarch", "")
_NAMES = {"g++": "g++", "c++": "g++", "gcc": "gcc", "cc": "gcc"}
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
_TRIAL = "#include <string>\nstd::string trial() { return std::to_string(1); }\n"


def assemble(packages: list[Path], tree: Path, environ: Environ) -> None:
    c_library = [package for package in packages if package.name.startswith("libc6_")]
    for package in c_library:
        apt.extract(package, tree, environ)
    # It must match the machine's dynamic linker, so the compiler runs on the machine's own.
    c_library_files = {path.name for path in tree.rglob("*")}
    for package in packages:
        if package not in c_library:
            apt.extract(package, tree, environ)
    _merge_into_usr(tree)
    _make_links_relative(tree)

    (tree / "private").mkdir()
    for library in (tree / "usr/lib" / _MULTIARCH).glob("*.so*"):
        if library.name not in c_library_files:
            (tree / "private" / library.name).symlink_to(".." / library.relative_to(tree))
    (tree / "bin").mkdir()
    for name, program in _NAMES.items():
        (tree / "bin" / name).write_text(_SCRIPT.format(program=program, multiarch=_MULTIARCH))
        (tree / "bin" / name).chmod(0o755)


def try_out(tree: Path, scratch: Path, environ: Environ) -> None:
    (scratch / "trial.cpp").write_text(_TRIAL)
    command = [str(tree / "bin/g++"), "-shared", "-fPIC", "trial.cpp", "-o", "trial.so"]
    outcome = process.run(command, environ, 120, scratch)
    if outcome.code != 0:
        problem = f"the distribution's g++ does not run from the cache: {outcome.lines[0]}"
        raise SourceError(problem, "set LZ_SDK_CACHE to a folder from which programs may run")


def _merge_into_usr(tree: Path) -> None:
    """Packages put a library in /lib and name it in /usr/lib, or the other way round."""
    for name in ("lib", "lib64", "bin", "sbin"):
        if (tree / name).is_symlink():
            (tree / name).unlink()
        elif (tree / name).is_dir():
            shutil.copytree(tree / name, tree / "usr" / name, symlinks=True, dirs_exist_ok=True)
            shutil.rmtree(tree / name)
    for name in ("lib", "lib64"):
        (tree / name).symlink_to(f"usr/{name}")


def _make_links_relative(tree: Path) -> None:
    for link in filter(Path.is_symlink, list((tree / "usr").rglob("*"))):
        target = os.readlink(link)
        if os.path.isabs(target):
            link.unlink()
            link.symlink_to(os.path.relpath(f"{tree}{target}", link.parent))
