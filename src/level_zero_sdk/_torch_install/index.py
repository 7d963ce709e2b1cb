"""Reads PyTorch's index of XPU builds, or a local folder that replaces it."""

import email
import re
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from html.parser import HTMLParser
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote, urljoin, urlsplit

from packaging import tags
from packaging.requirements import Requirement
from packaging.utils import parse_wheel_filename
from packaging.version import Version

from .. import _settings
from .._download.downloader import Downloader, SourceFile
from .._errors import LoginError, NotFoundError, SourceError
from .._system.paths import list_folder
from . import requirements

_MAX_PAGE = 32 << 20


class _File(NamedTuple):
    """One file that the index lists."""

    name: str
    location: str | Path  # A URL or a local path.
    has_metadata: bool = False  # The index has the wheel's METADATA as a separate file.


class _LinkParser(HTMLParser):
    """Collects the attributes of each link on a page, except for links to yanked files."""

    def __init__(self) -> None:
        super().__init__()
        self.links: list[dict[str, str | None]] = []

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        attributes = dict(attrs)
        if tag == "a" and attributes.get("href") and "data-yanked" not in attributes:
            self.links.append(attributes)


class TorchIndex:
    """The index of XPU releases or, with `nightly`, the index in `nightly/xpu` next to it."""

    def __init__(self, environ: _settings.Environ, *, nightly: bool = False) -> None:
        self.location = _settings.torch_index(environ)  # A URL or a local folder.
        if nightly and isinstance(self.location, str):
            parts = urlsplit(self.location)
            path = re.sub("(?<!/nightly)/xpu/?$", "/nightly/xpu", parts.path)
            self.location = parts._replace(path=path).geturl()
        self._downloader = Downloader(environ)
        self._wheels: dict[str, dict[Version, _File]] = {}

    def locate_page(self, package: str) -> str:
        """Return the URL or path that lists one package's files, for use with `--find-links`.

        Given the complete index, an installer would also take other packages from it.
        """
        if isinstance(self.location, str):
            parts = urlsplit(self.location)
            return parts._replace(path=f"{parts.path.rstrip('/')}/{package}/").geturl()
        for path in (self.location / package / "index.html", self.location / package):
            if path.exists():
                return str(path)
        return str(self.location)

    def list_releases(self, package: str) -> list[str]:
        """List the releases that have an XPU build for this Python, oldest first.

        Raise SourceError if the index cannot be read.
        """
        versions = sorted(self._find_wheels(package))
        return [version.public for version in versions if version.local == "xpu"]

    def find_newest_torch(self) -> str:
        """Return the newest stable torch release with an XPU build for this Python, or ""."""
        stable = [each for each in self.list_releases("torch") if not Version(each).is_prerelease]
        return stable[-1] if stable else ""

    def read_requirements(self, package: str, release: str) -> list[Requirement] | None:
        """Return what an XPU build requires, or None if that cannot be read without its wheel."""
        with suppress(SourceError, OSError, ValueError, KeyError, zipfile.BadZipFile):
            wheel = self._find_wheels(package)[Version(f"{release}+xpu")]
            metadata = b""
            if isinstance(wheel.location, Path):
                name, version = wheel.name.split("-")[:2]
                with zipfile.ZipFile(wheel.location) as archive:
                    metadata = archive.read(f"{name}-{version}.dist-info/METADATA")
            elif wheel.has_metadata:
                parts = urlsplit(wheel.location)
                url = parts._replace(path=f"{parts.path}.metadata", fragment="").geturl()
                metadata = self._downloader.read(SourceFile(url, netrc=True, max_bytes=_MAX_PAGE))
            if metadata:
                lines = email.message_from_bytes(metadata).get_all("Requires-Dist", [])
                return list(requirements.parse(lines))
        return None

    def _find_wheels(self, package: str) -> dict[Version, _File]:
        """Return a package's wheels that are compatible with this Python, by version."""
        if package not in self._wheels:
            compatible = set(tags.sys_tags())
            found = {}
            for file in self._list_files(package):
                with suppress(ValueError):  # The file is not a wheel.
                    name, version, _, wheel_tags = parse_wheel_filename(file.name)
                    if name == package and compatible & wheel_tags:
                        found[version] = file
            self._wheels[package] = found
        return self._wheels[package]

    def _list_files(self, package: str) -> list[_File]:
        """List the files on a package's page or in its folder. An unknown package has none."""
        page = self.locate_page(package)
        if isinstance(self.location, Path):
            path = Path(page)
            if path.is_file():
                return list(_parse_page(path.read_bytes(), path))
            return [_File(name, path / name) for name in list_folder(path)]
        try:
            content = self._downloader.read(SourceFile(page, netrc=True, max_bytes=_MAX_PAGE))
        except NotFoundError:
            return []
        except LoginError:
            if package == "torch":
                raise
            return []  # PyTorch's index answers 403 for a name that it does not know.
        return list(_parse_page(content, page))


def _parse_page(content: bytes, page: str | Path) -> Iterator[_File]:
    """Yield the files that an HTML page links to. `page` is the page's own URL or path."""
    parser = _LinkParser()
    parser.feed(content.decode(errors="replace"))
    for attributes in parser.links:
        target = str(attributes["href"])
        with suppress(ValueError):  # The link is not a valid URL.
            path = unquote(urlsplit(target).path)
            name = path.rpartition("/")[2]
            if isinstance(page, Path):
                yield _File(name, page.parent / path)
            else:
                marks = {"data-core-metadata", "data-dist-info-metadata"} & attributes.keys()
                yield _File(name, urljoin(page, target), has_metadata=bool(marks))
