"""Reads PyTorch's index of XPU builds, or a folder that stands for it."""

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
    place: str | Path
    has_metadata: bool = False  # The index serves the wheel's METADATA beside it.


class _Links(HTMLParser):
    """Collects the attributes of each link on a page, except those of yanked files."""

    def __init__(self) -> None:
        super().__init__()
        self.found: list[dict[str, str | None]] = []

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        attributes = dict(attrs)
        if tag == "a" and attributes.get("href") and "data-yanked" not in attributes:
            self.found.append(attributes)


class TorchIndex:
    """The index of the releases, or the one of the nightly builds in `nightly/xpu` beside it."""

    def __init__(self, environ: _settings.Environ, *, nightly: bool = False) -> None:
        self.top = _settings.torch_index(environ)
        if nightly and isinstance(self.top, str):
            parts = urlsplit(self.top)
            path = re.sub("(?<!/nightly)/xpu/?$", "/nightly/xpu", parts.path)
            self.top = parts._replace(path=path).geturl()
        self._downloader = Downloader(environ)
        self._wheels: dict[str, dict[Version, _File]] = {}

    def link(self, project: str) -> str:
        """Return the project's own page. The whole index would also serve other packages."""
        if isinstance(self.top, str):
            parts = urlsplit(self.top)
            return parts._replace(path=f"{parts.path.rstrip('/')}/{project}/").geturl()
        for place in (self.top / project / "index.html", self.top / project):
            if place.exists():
                return str(place)
        return str(self.top)

    def xpu_releases(self, project: str) -> list[str]:
        """List those with an XPU build for this Python, oldest first. It may raise SourceError."""
        versions = sorted(self._wheels_of(project))
        return [version.public for version in versions if version.local == "xpu"]

    def requirements(self, project: str, release: str) -> list[Requirement] | None:
        """List what an XPU build requires, or return None if only its download would tell."""
        with suppress(SourceError, OSError, ValueError, KeyError, zipfile.BadZipFile):
            wheel = self._wheels_of(project)[Version(f"{release}+xpu")]
            metadata = self._metadata(wheel)
            if metadata:
                lines = email.message_from_bytes(metadata).get_all("Requires-Dist", [])
                return list(requirements.parsed(lines))
        return None

    def _metadata(self, wheel: _File) -> bytes:
        if isinstance(wheel.place, Path):
            name, version = wheel.name.split("-")[:2]
            with zipfile.ZipFile(wheel.place) as archive:
                return archive.read(f"{name}-{version}.dist-info/METADATA")
        if not wheel.has_metadata:
            return b""
        parts = urlsplit(wheel.place)
        url = parts._replace(path=f"{parts.path}.metadata", fragment="").geturl()
        return self._downloader.read(SourceFile(url, netrc=True, max_bytes=_MAX_PAGE))

    def _wheels_of(self, project: str) -> dict[Version, _File]:
        """Find the project's wheels that suit this Python."""
        if project not in self._wheels:
            usable = set(tags.sys_tags())
            found = {}
            for file in self._listing(project):
                with suppress(ValueError):  # It is no wheel.
                    name, version, _, its_tags = parse_wheel_filename(file.name)
                    if name == project and usable & its_tags:
                        found[version] = file
            self._wheels[project] = found
        return self._wheels[project]

    def _listing(self, project: str) -> list[_File]:
        page = self.link(project)
        if isinstance(self.top, str):
            return list(_files_on(self._download(project), page))
        place = Path(page)
        if place.is_file():
            return list(_files_on(place.read_bytes(), place))
        return [_File(name, place / name) for name in list_folder(place)]

    def _download(self, project: str) -> bytes:
        try:
            return self._downloader.read(
                SourceFile(self.link(project), netrc=True, max_bytes=_MAX_PAGE)
            )
        except NotFoundError:
            return b""
        except LoginError:
            if project == "torch":
                raise
            return b""  # PyTorch's index answers 403 to a name that it does not know.


def _files_on(content: bytes, page: str | Path) -> Iterator[_File]:
    """Yield the files that a page links to."""
    links = _Links()
    links.feed(content.decode(errors="replace"))
    for attributes in links.found:
        target = str(attributes["href"])
        with suppress(ValueError):  # It is no URL.
            path = unquote(urlsplit(target).path)
            name = path.rpartition("/")[2]
            if isinstance(page, Path):
                yield _File(name, page.parent / path)
            else:
                marks = {"data-core-metadata", "data-dist-info-metadata"} & attributes.keys()
                yield _File(name, urljoin(page, target), has_metadata=bool(marks))
