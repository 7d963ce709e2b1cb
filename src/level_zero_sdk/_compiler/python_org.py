"""Finds python.org's zips of Python for Windows, on python.org or in a mirror."""

import json
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from urllib.parse import urljoin

from packaging.version import Version

from .._advice import advise
from .._cache.entry import BAD_DATA_ERRORS
from .._download import mirror, zips
from .._download.downloader import Downloader, SourceFile
from .._errors import SdkError, SourceError
from .._settings import Environ
from .python_files import PYTHON_VERSION, has_same_abi

_TOP = "https://www.python.org/ftp/python/"
_MAX_PAGES = 5
_MAX_PAGE_BYTES = 16 << 20


class Sources:
    """Searches the mirrors and python.org for zips that are compatible with one Python version."""

    def __init__(self, wanted: str, platform: str, downloader: Downloader) -> None:
        self._wanted = wanted
        self._platform = platform
        self._downloader = downloader
        self._mirrors = mirror.list_mirrors(downloader)
        self._index_errors: list[SourceError] = []

    def list_candidates(self) -> Iterator[tuple[str, SourceFile]]:
        """Yield each zip with its version, source by source, nearest patch release first."""
        known = _read_known_checksums()
        for source in self._mirrors:
            for path, version in self._sort_compatible(source.list_paths()):
                sha256 = known.get(path.rpartition("/")[2]) or source.index.get(path)
                yield version, source.locate(path, sha256)
        if not mirror.allows_public_source(self._downloader.environ):
            return

        by_url: dict[str, str] = {}
        exact_name = f"python-{self._wanted}-{self._platform}.zip"
        if exact_name not in known:
            try:
                for page in _read_index_pages(self._downloader, until=exact_name):
                    by_url.update(page)
            except SourceError as error:
                self._index_errors.append(error)
        by_url.update({f"{_TOP}{name.split('-')[1]}/{name}": known[name] for name in known})
        for url, version in self._sort_compatible(by_url):
            yield version, SourceFile(url, by_url[url])

    def list_errors(self) -> list[SourceError]:
        """List the reasons why the search so far has found less than it could have."""
        return [*mirror.list_errors(self._mirrors, self._downloader.environ), *self._index_errors]

    def _sort_compatible(self, paths: Iterable[str]) -> list[tuple[str, str]]:
        """Return the paths or URLs of compatible zips with their versions, nearest first."""
        pattern = rf"python-({PYTHON_VERSION})-{self._platform}\.zip"
        compatible = []
        for path in paths:
            match = re.fullmatch(pattern, path.rpartition("/")[2])
            if match and has_same_abi(match[1], self._wanted):
                compatible.append((path, match[1]))
        wanted_patch = _read_patch(self._wanted)
        return sorted(compatible, key=lambda found: abs(_read_patch(found[1]) - wanted_patch))


def select_headers(paths: list[str]) -> dict[str, str]:
    """Choose the headers, the import libraries and the license from the files in a Python zip."""
    targets = {}
    for path in paths:
        top, slash, rest = path.partition("/")
        if top.lower() in ("include", "libs", "license.txt"):
            targets[path] = top.lower() + slash + rest

    has_header = "include/Python.h" in targets.values()
    has_library = any(re.fullmatch(r"libs/python3[0-9]+t?\.lib", path) for path in targets.values())
    if not has_header or not has_library:
        raise zips.RefusedArchiveError("is not a full Python: it has no include/Python.h or libs")
    return targets


def add_to_mirror(environ: Environ, folder: Path, version: str) -> Path:
    """Add python.org's Windows zip of exactly this Python version to a mirror."""
    version = version.strip().lower().removeprefix("v")
    if not re.fullmatch(PYTHON_VERSION, version):
        fix = "Use three numbers, such as 3.12.10, 3.14.4t or 3.15.0rc1"
        raise SdkError(f"{version!r} is not a Python version.", fix)
    name = f"python-{version}-amd64.zip"
    if mirror.has_file(folder, name, _read_known_checksums().get(name)):
        return folder / name

    downloader = Downloader(environ)
    sources = Sources(version, "amd64", downloader)
    failures = []
    other_versions = []
    for found, file in sources.list_candidates():
        if found != version:
            other_versions.append(found)
            continue
        try:
            content = downloader.read(file)
            zips.unpack(content, str(file), select_headers, None)
            return mirror.add_file(folder, name, content)
        except SourceError as error:
            failures.append(error)

    errors = [*sources.list_errors(), *failures]
    if errors:
        by_hand = advise(f"Download that zip on another machine, and copy it to {folder}")
        raise SourceError(f"Cannot get {name}. {errors[0].problem}", errors[0].advice + by_hand)
    if other_versions:
        fix = f"Try {other_versions[0]}. The headers of any patch release work"
    elif Version(version.removesuffix("t")) < Version("3.11"):
        fix = "Use Python 3.11 or newer. python.org has no checksums for older zips"
    else:
        fix = "Check that python.org has released that version"
    raise SourceError(f"There is no {name} with a checksum to verify it.", fix)


def _read_known_checksums() -> dict[str, str]:
    """Return the checksums that come with this package, by the zip's name."""
    return dict(json.loads(Path(__file__).with_name("python_zips.json").read_bytes()))


def _read_patch(version: str) -> int:
    """Return the third number of a Python version, such as 4 for `3.14.4t`."""
    return Version(version.removesuffix("t")).micro


def _read_index_pages(downloader: Downloader, until: str) -> Iterator[dict[str, str]]:
    """Yield each page of python.org's index as checksums by URL, until the zip `until` is found."""
    url = f"{_TOP}index-windows.json"
    try:
        for _ in range(_MAX_PAGES):
            page = json.loads(downloader.read(SourceFile(url, max_bytes=_MAX_PAGE_BYTES)))
            by_url = {}
            for build in page["versions"]:
                zip_url, hashes = urljoin(url, build["url"]), build.get("hash") or {}
                if zip_url.startswith("https:") and "sha256" in hashes:
                    by_url[zip_url] = hashes["sha256"].lower()
            yield by_url
            if any(each.endswith(f"/{until}") for each in by_url) or not page.get("next"):
                return
            url = urljoin(url, page["next"])
            if not url.startswith("https:"):
                return
    except BAD_DATA_ERRORS:
        raise SourceError(f"{url} has an unexpected format.", "Try again later") from None
