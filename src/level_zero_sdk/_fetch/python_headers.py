"""Makes an entry of this Python's headers: python.org's on Windows, and apt's on Linux."""

import os
import shutil
from pathlib import Path

from .. import _settings
from .._errors import SdkError, SourceError
from .._machine import WINDOWS, advice, python_files
from .._machine.interpreter import HEADER, MINOR, PLATFORM, THREADS, VERSION
from .._settings import Environ
from .._store import Store, files
from .._store.entry import Entry
from .._store.kinds import PYTHON
from . import apt, archive, python_org
from .archive import Offer
from .download import OFFLINE, Downloader

WHAT = f"the headers of Python {MINOR}"
_MAX_FAILURES = 3  # Each further try would be another large download.


def obstacle(environ: Environ) -> SdkError | None:
    """Say why they cannot be fetched, as far as that is known without the network."""
    if WINDOWS:
        return _why_no_zip(environ)
    by_hand = python_files.by_hand(environ)
    if not python_files.is_from_the_distribution():
        return SdkError("this is not the distribution's own Python", by_hand)
    why_not_apt = apt.obstacle(environ)
    if why_not_apt:
        return SdkError(why_not_apt, by_hand)
    return None


def fetch(downloader: Downloader, store: Store, stage: Path) -> Entry:
    """Download the headers, and publish them."""
    if WINDOWS:
        return _from_a_zip(downloader, store, stage)
    return _from_apt(downloader, store, stage)


def _why_no_zip(environ: Environ) -> SdkError | None:
    offline = Downloader({**environ, "LZ_SDK_OFFLINE": "1"})
    try:
        is_on_disk = any(python_org.Zips(VERSION, PLATFORM, offline).offers())
    except SourceError as error:
        return error
    if is_on_disk:
        return None

    mirror = _settings.mirror(environ)
    by_hand = python_files.by_hand(environ)
    fix = advice.either(_advise_a_mirror(), by_hand)
    if isinstance(mirror, Path):
        return SdkError(f"the mirror has no zip of Python {MINOR}", fix)
    if _settings.offline(environ):
        return SdkError(OFFLINE.problem, advice.either("unset LZ_SDK_OFFLINE", fix))
    if MINOR == "3.10" and not mirror:
        return SdkError(f"python.org has no zip of Python {MINOR} with a digest", by_hand)
    return None


def _advise_a_mirror() -> str:
    command = advice.lz_sdk("mirror", "FOLDER", "--python", VERSION)
    return advice.unless_frozen(f"add them to a mirror with {command} where there is a network", "")


def _from_a_zip(downloader: Downloader, store: Store, stage: Path) -> Entry:
    """Publish the headers of the first zip that can be read and verified."""
    zips = python_org.Zips(VERSION, PLATFORM, downloader)
    failures: list[SourceError] = []
    for version, offer in zips.offers():
        if len(failures) >= _MAX_FAILURES:
            break
        try:
            return _publish_zip(version, offer, store, stage)
        except SourceError as error:
            failures.append(error)

    problems = [*zips.faults(), *failures]
    why = problems[0].problem if problems else "no source has a zip of it"
    by_hand = python_files.by_hand(downloader.environ)
    fix = advice.either("check the connection", _advise_a_mirror(), by_hand)
    raise SourceError(f"cannot get {WHAT}: {why}", fix)


def _publish_zip(version: str, offer: Offer, store: Store, stage: Path) -> Entry:
    content = offer.read()
    with files.scratch(stage) as tree:
        archive.unpack(content, offer.source, python_org.select_headers, tree)
        label = f"{version}-{PLATFORM}"
        return store.publish(tree, PYTHON, label, offer.source, files.digest_of(content))


def _from_apt(downloader: Downloader, store: Store, stage: Path) -> Entry:
    """Publish the headers in the distribution's package for this Python."""
    environ = downloader.environ
    names = [f"libpython{MINOR}-dev"]
    if THREADS:  # This package has only its own pyconfig.h, and links to the other's headers.
        names.append(f"libpython{MINOR}-nogil")
    downloader.announce(f"{' and '.join(names)} through apt")
    packages = apt.download([names], stage / "apt", environ, downloader.seconds_left())
    for package in packages:
        apt.extract(package, stage / "root", environ)

    include = stage / "root/usr/include"
    if not (include / f"python{MINOR}{THREADS}" / HEADER).is_file():
        raise SourceError(f"{packages[-1].name} has no {HEADER}", apt.FIX)
    # Links become copies: through a link, Python.h would find the other build's pyconfig.h.
    shutil.copytree(include, stage / "tree/include", ignore=_dangling_links)

    main_package = packages[0]
    release = apt.release_of(main_package) or f"{MINOR}.0"
    label = f"{release}{THREADS}-{PLATFORM}"
    source = f"apt ({main_package.name})"
    return store.publish(stage / "tree", PYTHON, label, source, files.sha256(main_package))


def _dangling_links(folder: str, names: list[str]) -> list[str]:
    return [name for name in names if not os.path.exists(os.path.join(folder, name))]
