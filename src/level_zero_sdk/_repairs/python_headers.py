"""Gives a build the headers and the import library of a Python that came without them.

They are python.org's on Windows, and apt's on Linux.
"""

import os
import re
import shutil
import sys
from functools import partial
from pathlib import Path

from .. import _settings
from .._errors import SdkError, SourceError
from .._fetch import apt, archive
from .._fetch.download import OFFLINE, Download, Downloader, fetch_once
from .._machine import WINDOWS, advice, interpreter, toolchain
from .._machine.interpreter import HEADER, IMPORT_LIBRARY, MINOR, PLATFORM, THREADS, VERSION
from .._settings import Environ
from .._store import Store, files
from .._store.entry import Entry, Kind
from . import python_org
from .repair import Build, Repair, Situation

PYTHON = Kind("python", partial(re.fullmatch, rf"{python_org.VERSION}-[\w-]+"))
_WHAT = f"the headers of Python {MINOR}"
_BY_HAND = "copy `include` and `libs` from a full Python of the same version beside this one"
# The free-threaded build's package has its pyconfig.h, and links to the other's headers.
_PACKAGES = [f"libpython{MINOR}-dev", *([f"libpython{MINOR}-nogil"] if THREADS else [])]
# It goes in the source: Triton puts further flags after /link, where MSVC ignores a define.
_DEFINITION = b"#ifndef Py_GIL_DISABLED\n#define Py_GIL_DISABLED 1\n#endif\n"


def stored(store: Store) -> Entry | None:
    for entry in store.entries(PYTHON):
        version, _, platform = str(entry.label).partition("-")
        if platform == PLATFORM and _suits(version) and entry.state() == "ok":
            return entry
    return None


def _suits(version: str) -> bool:
    if WINDOWS:
        return python_org.same_abi(version, VERSION)
    return version.startswith(f"{MINOR}.") and version.endswith("t") == bool(THREADS)


def ensure(environ: Environ, store: Store) -> Entry:
    entry = stored(store)
    if entry:
        return entry
    error = obstacle(environ)
    if error:
        raise error
    fetch = _from_zip if WINDOWS else _from_apt
    return fetch_once(Download(PYTHON, _WHAT, stored, fetch), environ, store)


def obstacle(environ: Environ) -> SdkError | None:
    """Why they cannot be had, as far as that is known without the network."""
    if not WINDOWS:
        is_own = sys.base_prefix == "/usr"
        why = apt.obstacle(environ) if is_own else "this is not the distribution's own Python"
        return SdkError(why, by_hand(environ)) if why else None
    offline = Downloader({**environ, "LZ_SDK_OFFLINE": "1"})
    try:
        if any(python_org.offers(VERSION, PLATFORM, offline, [])):
            return None
    except SourceError as error:
        return error
    fix = f"add them to a mirror with `lz-sdk mirror FOLDER --python {VERSION}`, or {_BY_HAND}"
    if isinstance(_settings.mirror(environ), Path):
        return SdkError(f"the mirror has no zip of Python {MINOR}", fix)
    if _settings.offline(environ):
        return SdkError(OFFLINE.problem, fix)
    if MINOR == "3.10" and not _settings.mirror(environ):
        return SdkError(f"python.org has no zip of Python {MINOR} with a digest", _BY_HAND)
    return None


def by_hand(environ: Environ) -> str:
    if WINDOWS:
        return _BY_HAND
    if sys.base_prefix != "/usr":
        return "install this Python anew"
    return advice.install_advice([f"python{MINOR}-dev"], environ)


def _from_zip(downloader: Downloader, store: Store, stage: Path) -> Entry:
    problems: list[SdkError] = []
    for version, offer in python_org.offers(VERSION, PLATFORM, downloader, problems):
        if len(problems) > 2:  # Each further try would be another large download.
            break
        try:
            content = offer.read()
            with files.scratch(stage) as tree:
                archive.unpack(content, offer.source, python_org.select_headers, tree)
                label = f"{version}-{PLATFORM}"
                return store.publish(tree, PYTHON, label, offer.source, files.digest_of(content))
        except SourceError as error:
            problems.append(error)
    why = problems[0].problem if problems else "no source has a zip of it"
    fix = f"check the connection, run `lz-sdk mirror FOLDER --python {VERSION}` elsewhere, or "
    raise SourceError(f"cannot get {_WHAT}: {why}", fix + _BY_HAND)


def _from_apt(downloader: Downloader, store: Store, stage: Path) -> Entry:
    downloader.announce(f"{' and '.join(_PACKAGES)} through apt")
    environ = downloader.environ
    packages = apt.download([_PACKAGES], stage / "apt", environ, downloader.seconds_left())
    for package in packages:
        apt.extract(package, stage / "root", environ)
    include = stage / "root/usr/include"
    if not (include / f"python{MINOR}{THREADS}" / HEADER).is_file():
        raise SourceError(f"{packages[-1].name} has no {HEADER}", apt.FIX)
    # Links become copies: through a link, Python.h would find the other build's pyconfig.h.
    shutil.copytree(include, stage / "tree/include", ignore=_dangling_links)
    label = f"{apt.release_of(packages[0]) or f'{MINOR}.0'}{THREADS}-{PLATFORM}"
    source = f"apt ({packages[0].name})"
    return store.publish(stage / "tree", PYTHON, label, source, files.sha256(packages[0]))


def _dangling_links(folder: str, names: list[str]) -> list[str]:
    return [name for name in names if not os.path.exists(os.path.join(folder, name))]


def _missing(build: Build) -> list[str]:
    paths = interpreter.lacking(os.environ, build.include_dirs, build.library_dirs)
    return [path.name for path in paths]


def _applies(situation: Situation) -> bool:
    has_compiler = toolchain.in_use(os.environ).cxx is not None
    build = situation.build
    return has_compiler and HEADER.encode() in build.source and bool(_missing(build))


def _add_folders(situation: Situation) -> Build:
    build = situation.build
    missing = _missing(build)
    root = Path(os.path.realpath(ensure(os.environ, situation.store).root))
    if HEADER in missing:
        # Debian's pyconfig.h includes <TRIPLET/python3.X/pyconfig.h>, so it needs both folders.
        folders = ["include"] if WINDOWS else [f"include/python{MINOR}{THREADS}", "include"]
        include_dirs = [*build.include_dirs, *(str(root / folder) for folder in folders)]
        build = build._replace(include_dirs=include_dirs)
    if IMPORT_LIBRARY in missing:
        build = build._replace(library_dirs=[*build.library_dirs, str(root / "libs")])
    return build


REPAIR = Repair(
    problem="python-dev-files",
    applies=_applies,
    change=_add_folders,
    notice="this Python lacks its headers or import library; Triton gets them from the cache",
)


# Tells the headers of a free-threaded Python on Windows what they are.
#
# From 3.14 on both builds share one pyconfig.h, and whoever compiles must define Py_GIL_DISABLED.
# Triton does not, so the linker is asked for the other build's import library.
def _lacks_definition(situation: Situation) -> bool:
    if not (WINDOWS and interpreter.THREADS):
        return False
    include, _ = interpreter.own_folders()
    for folder in [*map(Path, situation.build.include_dirs), include]:
        if (folder / "pyconfig.h").is_file():
            settings = (folder / "pyconfig.h").read_bytes()
            return not re.search(rb"(?m)^\s*#\s*define\s+Py_GIL_DISABLED", settings)
    return False


def _define(situation: Situation) -> Build:
    return situation.build._replace(source=_DEFINITION + situation.build.source)


FREE_THREADING = Repair(
    problem="python-dev-files",
    applies=_lacks_definition,
    change=_define,
    notice="this Python is free-threaded; Triton's helpers are compiled with Py_GIL_DISABLED",
)
