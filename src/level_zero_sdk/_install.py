"""Installing an SDK that the user names."""

from __future__ import annotations

import os
from pathlib import Path

from . import _archive, _fetch, _files, _release, _resolve, _sources
from ._entry import Entry
from ._errors import SdkError
from ._release import Release
from ._report import Report
from ._search import Search
from ._sources import catalog
from ._sources.network import Network
from ._sources.offer import ZipOffer, local_offer


def install(search: Search, what: Release | Path | None, sha256: str | None, force: bool) -> Entry:
    """Put it in the cache and record it as chosen. With nothing named, a pin is only fetched."""
    # A bad file is refused before the cache is touched.
    offer = file_offer(what, sha256, search.report) if isinstance(what, Path) else None
    wants = _release.wants(what, None) if isinstance(what, Release) else search.wants
    with search.cache.locked(_sources.EXPLICIT_SECONDS) as stage:
        if offer:
            entry = _fetch.publish(search, offer, stage)
        else:
            network = Network(search.environ, search.report, _sources.EXPLICIT_SECONDS)
            entry = _fetch.obtain(search, wants, network, stage, sha256, force)
        if what or not search.pin:
            search.choose(entry)

    if search.pin and search.pin != entry.release:
        search.report.warning(f"LZ_SDK_VERSION pins release {search.pin}, which outranks this SDK")
    elif not search.pin:
        other = _resolve.outside_cache(search)
        search.cache.set_start(None if other else entry)
        if other:
            search.report.warning(
                f"the {other.origin} SDK in {other.root} outranks this one; "
                f"to use this one, set LEVEL_ZERO_V1_SDK_PATH={entry.root}"
            )
    return entry


def file_offer(path: Path, sha256: str | None, report: Report) -> ZipOffer:
    """A zip that the user chose. Its digest names its release, or else its name does."""
    if os.path.isdir(path):
        raise SdkError(
            f"{path} is a folder, not a zip",
            "set LEVEL_ZERO_V1_SDK_PATH to an unpacked SDK, or LZ_SDK_MIRROR to a folder of zips",
        )
    if not os.path.isfile(path):
        raise SdkError(f"there is no file {path}", "name an SDK zip, or a release such as 1.28.2")
    _archive.check(path, str(path))
    digest = _files.sha256(path)
    if sha256 not in (None, digest):
        raise SdkError(
            f"{path} fails verification: its SHA-256 is {digest}, expected {sha256}",
            "download the file again, or check the value of --sha256",
        )
    known = catalog.load()
    release = next((release for release in known if known[release] == digest), None)
    named = _release.from_file_name(path.name)
    if release is None and named in known:
        report.warning(f"{path.name} differs from the released {named}; it gets no version")
        named = None
    return local_offer(path, release or named, digest)
