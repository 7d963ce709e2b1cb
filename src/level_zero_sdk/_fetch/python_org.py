"""Offers python.org's zips of Windows CPython, from there or from a mirror."""

import json
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any
from urllib.parse import urljoin

from packaging.version import Version

from .._errors import SourceError
from .._machine.python_files import same_abi
from .._store.entry import BAD_DATA_ERRORS
from .._store.kinds import PYTHON_VERSION
from . import archive, mirror
from .archive import Offer
from .download import Downloader

_TOP = "https://www.python.org/ftp/python/"
_MAX_PAGES = 5
_MAX_PAGE_BYTES = 16 << 20


class Zips:
    """Searches the sources for the zips that have one version's ABI."""

    def __init__(self, wanted: str, platform: str, downloader: Downloader) -> None:
        self._wanted = wanted
        self._platform = platform
        self._downloader = downloader
        self._mirrors = mirror.in_order(downloader)
        self._index_faults: list[SourceError] = []

    def offers(self) -> Iterator[tuple[str, Offer]]:
        """Yield each zip with its version: source by source, the nearest patch release first."""
        known = known_digests()
        for source in self._mirrors:
            for path, version in _nearest_first(source.paths(), self._wanted, self._platform):
                digest = known.get(_name_in(path)) or source.index.get(path)
                yield version, source.offer(path, digest)
        if mirror.allows_public_source(self._downloader.environ):
            digests = self._public_digests()
            for url, version in _nearest_first(digests, self._wanted, self._platform):
                yield version, self._downloader.offer(url, digests[url])

    def faults(self) -> list[SourceError]:
        """Say why the sources that were asked so far have offered less than they might."""
        return [*mirror.faults(self._mirrors, self._downloader.environ), *self._index_faults]

    def _public_digests(self) -> dict[str, str]:
        """Collect digests by URL. python.org's index is read only for a zip that is not known."""
        known = known_digests()
        digests = {}
        exact_name = f"python-{self._wanted}-{self._platform}.zip"
        if exact_name not in known:
            try:
                for listed in _index_pages(self._downloader, until=exact_name):
                    digests.update(listed)
            except SourceError as error:
                self._index_faults.append(error)
        for name, digest in known.items():
            digests[_url_of(name)] = digest
        return digests


def select_headers(paths: list[str]) -> dict[str, str]:
    """Choose the headers, the import libraries and the licence among a zip's files."""
    targets = {}
    for path in paths:
        top, slash, rest = path.partition("/")
        if top.lower() in ("include", "libs", "license.txt"):
            targets[path] = top.lower() + slash + rest

    has_header = "include/Python.h" in targets.values()
    has_library = any(re.fullmatch(r"libs/python3[0-9]+t?\.lib", path) for path in targets.values())
    if not has_header or not has_library:
        raise archive.RefusedArchiveError("is not a full Python: it lacks include/Python.h or libs")
    return targets


def known_digests() -> dict[str, str]:
    """Return the digests that come with this package, by the zip's name."""
    return dict(json.loads(Path(__file__).with_name("python_zips.json").read_bytes()))


def _nearest_first(paths: Iterable[str], wanted: str, platform: str) -> list[tuple[str, str]]:
    """List the paths or URLs that name a suitable zip, each with its version."""
    suitable = []
    for path in paths:
        match = re.fullmatch(rf"python-({PYTHON_VERSION})-{platform}\.zip", _name_in(path))
        if match and same_abi(match[1], wanted):
            suitable.append((path, match[1]))
    return sorted(suitable, key=lambda found: abs(_patch_of(found[1]) - _patch_of(wanted)))


def _patch_of(version: str) -> int:
    return Version(version.removesuffix("t")).micro


def _name_in(path: str) -> str:
    return path.rpartition("/")[2]


def _url_of(name: str) -> str:
    _, version, _ = name.split("-", 2)
    return f"{_TOP}{version}/{name}"


def _index_pages(downloader: Downloader, until: str) -> Iterator[dict[str, str]]:
    """Yield each page of python.org's index as digests by URL, up to the one with this zip."""
    url = f"{_TOP}index-windows.json"
    try:
        for _ in range(_MAX_PAGES):
            page = json.loads(downloader.read(url, _MAX_PAGE_BYTES))
            digests = _digests_on(page, url)
            yield digests
            if until in map(_name_in, digests) or not page.get("next"):
                return
            url = urljoin(url, page["next"])
            if not url.startswith("https:"):
                return
    except BAD_DATA_ERRORS:
        raise SourceError(f"{url} is not the index that it was", "try again later") from None


def _digests_on(page: Any, page_url: str) -> dict[str, str]:
    digests = {}
    for build in page["versions"]:
        url = urljoin(page_url, build["url"])
        hashes = build.get("hash") or {}
        if url.startswith("https:") and "sha256" in hashes:
            digests[url] = hashes["sha256"].lower()
    return digests
