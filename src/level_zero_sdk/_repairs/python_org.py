"""python.org's zips of Windows CPython, from there or from a mirror."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import urljoin

from .._errors import SdkError, SourceError
from .._fetch import archive, mirror
from .._fetch.archive import Offer
from .._fetch.download import Downloader
from .._machine.packages import numbers
from .._store.entry import BAD_DATA_ERRORS
from .._values import NUMBER

VERSION = rf"{NUMBER}(?:(?:a|b|rc)[0-9]+)?t?"  # A `t` marks a free-threaded build.
_TOP = "https://www.python.org/ftp/python/"
_MAX_PAGES = 5
_MAX_PAGE = 16 << 20


def same_abi(first: str, second: str) -> bool:
    """All patch releases of a minor version have one. A prerelease has its own."""

    def without_patch(version: str) -> str:
        return re.sub(r"\.[0-9]+(t?)$", r"\1", version)

    return without_patch(first) == without_patch(second)


def offers(
    wanted: str, platform: str, downloader: Downloader, problems: list[SdkError]
) -> Iterator[tuple[str, Offer]]:
    """The zips with this version's ABI: source by source, and in each the nearest patch first."""
    known = known_digests()

    def nearest_first(paths: list[str]) -> list[tuple[str, str]]:
        versions = {}
        for path in paths:
            match = re.fullmatch(rf"python-({VERSION})-{platform}\.zip", _name_in(path))
            if match and same_abi(match[1], wanted):
                versions[path] = match[1]
        patch = numbers(wanted)[2]
        return sorted(versions.items(), key=lambda item: abs(numbers(item[1])[2] - patch))

    for source in mirror.in_order(downloader, problems):
        for path, version in nearest_first(source.paths()):
            yield version, source.offer(path, known.get(_name_in(path)) or source.index.get(path))
    if not mirror.allows_public_source(downloader.environ):
        return
    digests = {f"{_TOP}{name.split('-')[1]}/{name}": digest for name, digest in known.items()}
    name = f"python-{wanted}-{platform}.zip"
    if name not in known:
        digests = {**_listed(downloader, name, problems), **digests}
    for link, version in nearest_first(list(digests)):
        yield version, downloader.offer(link, digests[link])


def select_headers(paths: list[str]) -> dict[str, str]:
    """The headers, the import libraries and the licence."""
    wanted = {}
    for path in paths:
        top, slash, rest = path.partition("/")
        if top.lower() in ("include", "libs", "license.txt"):
            wanted[path] = top.lower() + slash + rest
    has_library = any(re.fullmatch(r"libs/python3[0-9]+t?\.lib", path) for path in wanted.values())
    if "include/Python.h" not in wanted.values() or not has_library:
        raise archive.RefusedArchiveError("is not a full Python: it lacks include/Python.h or libs")
    return wanted


def known_digests() -> dict[str, str]:
    return dict(json.loads(Path(__file__).with_name("python_zips.json").read_bytes()))


def _name_in(path: str) -> str:
    return path.rpartition("/")[2]


def _listed(downloader: Downloader, name: str, problems: list[SdkError]) -> dict[str, str]:
    """The digests by URL in python.org's index, as far as the page that has this zip."""
    digests = {}
    url = f"{_TOP}index-windows.json"
    try:
        for _ in range(_MAX_PAGES):
            page = json.loads(downloader.read(url, _MAX_PAGE))
            for build in page["versions"]:
                link = urljoin(url, build["url"])
                if link.startswith("https:") and "sha256" in (build.get("hash") or {}):
                    digests[link] = build["hash"]["sha256"].lower()
            if not page.get("next") or any(link.endswith(f"/{name}") for link in digests):
                break
            url = urljoin(url, page["next"])
            if not url.startswith("https:"):
                break
    except SourceError as error:
        problems.append(error)
    except BAD_DATA_ERRORS:
        problems.append(SourceError(f"{url} is not the index that it was", "try again later"))
    return digests
