"""Downloads this Python's headers: from python.org on Windows, and with apt on Linux."""

import os
import shutil
from itertools import islice
from pathlib import Path

from .. import _settings
from .._advice import advise
from .._cache import files
from .._download import apt, deb, zips
from .._download.downloader import OFFLINE, Downloader
from .._errors import SdkError, SourceError
from .._settings import Environ
from .._system import WINDOWS
from .._system.interpreter import HEADER, MINOR, PLATFORM, THREADS, VERSION
from . import python_files, python_org

PURPOSE = f"the headers of Python {MINOR}"
_MAX_ATTEMPTS = 3  # Each attempt is another large download.
_USE_A_MIRROR = advise(
    "On a machine with a network, add the headers to a mirror",
    ["lz-sdk", "mirror", "FOLDER", "--python", VERSION],
)


def find_skip_reason(environ: Environ) -> SdkError | None:
    """Return the reason why the headers cannot be downloaded, if one is known without a network."""
    by_hand = python_files.advise_manual_install()
    if not WINDOWS:
        if not python_files.is_from_the_distribution():
            problem = "Headers can be downloaded only for the distribution's own Python."
            return SdkError(problem, by_hand)
        reason = apt.find_skip_reason(environ)
        return SdkError(reason, by_hand) if reason else None

    offline = Downloader({**environ, "LZ_SDK_OFFLINE": "1"})
    try:
        if any(python_org.Sources(VERSION, PLATFORM, offline).list_candidates()):
            return None
    except SourceError as error:
        return error
    mirror = _settings.mirror(environ)
    if isinstance(mirror, Path):
        return SdkError(f"The mirror has no zip of Python {MINOR}.", _USE_A_MIRROR + by_hand)
    if _settings.offline(environ):
        return SdkError(
            OFFLINE.problem,
            advise("Remove the environment variable LZ_SDK_OFFLINE") + _USE_A_MIRROR + by_hand,
        )
    if MINOR == "3.10" and not mirror:
        return SdkError(f"python.org has no zip of Python {MINOR} with a checksum.", by_hand)
    return None


def unpack_from_zip(downloader: Downloader, tree: Path) -> tuple[str, str, str]:
    """Unpack the first usable Python zip into `tree`. Return its version, source and checksum."""
    sources = python_org.Sources(VERSION, PLATFORM, downloader)
    failures = []
    for version, file in islice(sources.list_candidates(), _MAX_ATTEMPTS):
        try:
            content = downloader.read(file)
            zips.unpack(content, str(file), python_org.select_headers, tree)
            return version, str(file), files.hash_bytes(content)
        except SourceError as error:
            failures.append(error)
            files.remove(tree)

    errors = [*sources.list_errors(), *failures]
    reason = errors[0].problem if errors else "No source has a zip of that version."
    fix = advise("Check your internet connection") + _USE_A_MIRROR
    raise SourceError(f"Cannot get {PURPOSE}. {reason}", fix + python_files.advise_manual_install())


def unpack_from_apt(downloader: Downloader, tree: Path) -> tuple[str, str, str]:
    """Unpack the distribution's headers into `tree`. Return their version, source and checksum."""
    names = [f"libpython{MINOR}-dev"]
    if THREADS:  # This package has only its own pyconfig.h, and links to the other's headers.
        names.append(f"libpython{MINOR}-nogil")
    downloader.announce(f"{' and '.join(names)}, with apt")
    folder = tree.with_name("apt")
    packages = apt.download([names], folder, downloader.environ, downloader.seconds_left)
    for package in packages:
        deb.extract(package, folder / "root")

    include = folder / "root/usr/include"
    if not (include / f"python{MINOR}{THREADS}" / HEADER).is_file():
        raise SourceError(f"{packages[-1].name} has no {HEADER}.", apt.FIX)
    # Links become copies. Through a link, Python.h would find the other build's pyconfig.h.
    shutil.copytree(include, tree / "include", ignore=_list_broken_links)

    release = apt.read_release(packages[0]) or f"{MINOR}.0"
    return f"{release}{THREADS}", f"apt ({packages[0].name})", files.hash_file(packages[0])


def _list_broken_links(folder: str, names: list[str]) -> list[str]:
    """List the names in a folder that are links to nothing, for `shutil.copytree` to skip."""
    return [name for name in names if not os.path.exists(os.path.join(folder, name))]
