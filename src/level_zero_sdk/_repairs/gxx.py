"""Gives Linux without a C++ compiler the distribution's own, from the store and without root.

The entry runs from any folder:

usr/        the packages, unpacked
bin/        a script for each of the compiler's names. This folder alone goes on PATH
private/    links to the libraries that the compiler itself runs on
"""

import os
import re
import shutil
import sys
from pathlib import Path

from .. import _settings
from .._errors import SdkError, SourceError
from .._fetch import apt
from .._fetch.download import Download, Downloader, fetch_once
from .._machine import WINDOWS, advice, process, toolchain
from .._machine.interpreter import PLATFORM
from .._settings import Changes, Environ, text
from .._store import Store, files
from .._store.entry import Entry, Kind
from .repair import Activation, Build, Repair, Situation

COMPILER = Kind("compiler", bool, ("bin/g++",), r"(usr/)?bin/[^/]+|.*/(cc1|cc1plus|collect2)")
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
TRIAL = "#include <string>\nstd::string trial() { return std::to_string(1); }\n"


def is_needed(environ: Environ) -> bool:
    if WINDOWS or text(environ, "CC") or text(environ, "CXX"):
        return False
    return toolchain.in_use(environ).cxx is None


def stored(store: Store) -> Entry | None:
    for entry in store.entries(COMPILER):
        if entry.label == _label() and entry.state() == "ok":
            return entry
    return None


def obstacle(environ: Environ, store: Store) -> SdkError | None:
    """Why it cannot be had, as far as that is known without the network."""
    if _settings.compiler(environ) and not _may_run_programs(store):
        problem = f"no program may run from {store.home.root}, which is mounted with noexec"
        by_hand = advice.install_advice(["g++"], environ)
        return SdkError(problem, f"{files.OTHER_CACHE}; or {by_hand}")
    if not _settings.compiler(environ):
        why: str | None = "LZ_SDK_COMPILER=0 forbids fetching one"
    else:
        why = None if stored(store) else apt.obstacle(environ)
    return SdkError(why, advice.install_advice(["g++"], environ)) if why else None


def _may_run_programs(store: Store) -> bool:
    if sys.platform == "win32":
        return True
    nearest = next(filter(os.path.isdir, [store.home.root, *store.home.root.parents]))
    is_used = os.access(nearest, os.W_OK) or stored(store)  # Else a temporary folder serves.
    return not (is_used and os.statvfs(nearest).f_flag & os.ST_NOEXEC)


def ensure(environ: Environ, store: Store) -> Entry:
    error = obstacle(environ, store)
    if error:
        raise error
    download = Download(COMPILER, "a C++ compiler", stored, _from_apt)
    return stored(store) or fetch_once(download, environ, store)


def use_stored(environ: Environ, activation: Activation) -> Changes:
    """Inductor needs it too, in a run in which Triton finds its helpers cached."""
    is_wanted = _settings.compiler(environ) and _settings.repair(environ)
    entry = stored(activation.store) if is_wanted else None
    return dict(_on_path(entry, environ)) if entry and is_needed(environ) else {}


def _label() -> str:
    """Containers of several distributions may share one cache."""
    release = advice.os_release()
    version = release.get("VERSION_ID") or release.get("VERSION_CODENAME")
    return re.sub(r"[^\w.-]", "_", f"{release.get('ID')}_{version}-{PLATFORM}")


def _from_apt(downloader: Downloader, store: Store, stage: Path) -> Entry:
    environ = downloader.environ
    downloader.announce("the distribution's g++ through apt, about 70 MB, once")
    try:
        with downloader.progress("g++") as show:
            seconds = downloader.seconds_left()
            packages = apt.download_with_needs("g++", stage / "apt", environ, seconds, show)
        _assemble(packages, stage / "tree", environ)
        _try_out(stage / "tree", stage, environ)
    except SourceError as error:
        fix = f"{error.fix}; or {advice.install_advice(['g++'], environ)}"
        raise SourceError(error.problem, fix) from None
    digest = files.fingerprint([files.sha256(package) for package in packages])
    return store.publish(stage / "tree", COMPILER, _label(), "apt (g++)", digest)


def _on_path(entry: Entry, environ: Environ) -> dict[str, str]:
    folder = os.path.realpath(entry.root / "bin")
    if os.pathsep in folder:
        raise SdkError(f"PATH cannot hold the colon in {folder}", files.OTHER_CACHE)
    return {"PATH": os.pathsep.join(filter(None, [environ.get("PATH", os.defpath), folder]))}


def _add_compiler(situation: Situation) -> Build:
    entry = ensure(os.environ, situation.store)
    # Another thread may have been first.
    variables = _on_path(entry, os.environ) if is_needed(os.environ) else {}
    return situation.build._replace(variables=variables)


REPAIR = Repair(
    problem="no-compiler",
    applies=lambda situation: is_needed(os.environ),
    change=_add_compiler,
    notice="there is no C++ compiler; the distribution's g++ in the cache goes last on PATH",
)


def _assemble(packages: list[Path], tree: Path, environ: Environ) -> None:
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


def _try_out(tree: Path, scratch: Path, environ: Environ) -> None:
    (scratch / "trial.cpp").write_text(TRIAL)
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
