"""Reads mirrors, in a folder or at a URL, and their SHA256SUMS as tools and people write it."""

import os
import re
from functools import cached_property
from pathlib import Path
from urllib.parse import quote, urlsplit

from .. import _settings, _text
from .._errors import SdkError, SourceError, shown
from .._machine import names_in
from .._store.store import Backoff, Store
from .archive import Offer, local_offer, safe_path
from .download import OFFLINE, Downloader

BUNDLE = Path(__file__).parents[1] / "_bundle"
INDEX = "SHA256SUMS"
_MAX_INDEX = 1 << 20
_INDEX_FIX = "write one `DIGEST  PATH` line per zip, as `sha256sum *.zip` does"
_DIGEST = "[0-9a-fA-F]{64}"
_ONE_ZIP = r"((?!\.zip).)*(\.zip(\.\w+)*)?"
_LINE_FORMS = (
    rf"\\?(?P<digest>{_DIGEST})\s+\*?(?P<path>.+)",
    rf"SHA2?-?256 ?\((?P<path>.+)\) ?= ?(?P<digest>{_DIGEST})",
)


class FolderMirror:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    @cached_property
    def index(self) -> dict[str, str]:
        """The digests in the folder's SHA256SUMS, by path. It need not have one."""
        if not os.path.isdir(self.folder):
            raise SourceError(
                f"the mirror {self.folder} is not a folder that can be reached",
                "mount or connect that share, or set LZ_SDK_MIRROR to a folder or an https:// URL",
            )
        return parse_index(index_content(self.folder), str(self.folder / INDEX))

    def paths(self) -> list[str]:
        """Its files: those at the top, those in a folder such as v1.28.2, and the listed ones."""
        paths = names_in(self.folder)
        for tag in [name for name in paths if re.fullmatch("[vV]?[0-9.]+", name)]:
            paths += [f"{tag}/{name}" for name in names_in(self.folder / tag)]
        paths += filter(safe_path, self.index)
        return [path for path in dict.fromkeys(paths) if os.path.isfile(self.folder / path)]

    def offer(self, path: str, sha256: str | None) -> Offer:
        return local_offer(self.folder / path, sha256)


class WebMirror:
    """What goes wrong with its index joins `problems`, since it may serve files without one."""

    def __init__(self, url: str, downloader: Downloader, problems: list[SdkError]) -> None:
        self.url = url
        self._downloader = downloader
        self._problems = problems

    @cached_property
    def index(self) -> dict[str, str]:
        url = self._url(INDEX)
        try:
            return parse_index(self._downloader.read(url, _MAX_INDEX, netrc=True), shown(url))
        except SourceError as error:
            self._problems.append(error)
            return {}

    def paths(self) -> list[str]:
        return list(self.index)

    def offer(self, path: str, sha256: str | None) -> Offer:
        # `sha256sum /full/path/*.zip` lists paths that only mean something on that machine.
        relative = safe_path(path) or path.rpartition("/")[2]
        return self._downloader.offer(self._url(relative), sha256 or self.index[path], netrc=True)

    def _url(self, path: str) -> str:
        base = urlsplit(self.url)
        folder = re.sub(r"[/\\]+$", "", base.path).removesuffix(f"/{INDEX}")
        return base._replace(path=f"{folder}/{quote(path)}", fragment="").geturl()


Mirror = FolderMirror | WebMirror


def in_order(downloader: Downloader, problems: list[SdkError]) -> list[Mirror]:
    """The bundle, then the user's mirror. Offline, a URL is left out and `problems` says so."""
    mirrors: list[Mirror] = [FolderMirror(BUNDLE)] if os.path.isdir(BUNDLE) else []
    setting = _settings.mirror(downloader.environ)
    if isinstance(setting, Path):
        mirrors.append(FolderMirror(setting))
    elif _settings.offline(downloader.environ):
        problems.append(OFFLINE)
    elif setting:
        mirrors.append(WebMirror(setting, downloader, problems))
    return mirrors


def allows_public_source(environ: _settings.Environ) -> bool:
    """A mirror takes the place of GitHub and python.org."""
    return not _settings.mirror(environ) and not _settings.offline(environ)


def fault(environ: _settings.Environ, store: Store) -> SdkError | None:
    """Why the user's mirror cannot be read, as far as that is known without the network."""
    setting = _settings.mirror(environ)
    if isinstance(setting, Path):
        try:
            FolderMirror(setting).index  # noqa: B018
        except SourceError as error:
            return error
    return recent_failure(environ, store).recall() if isinstance(setting, str) else None


def recent_failure(environ: _settings.Environ, store: Store) -> Backoff:
    """Of a request for helpers to the mirror's URL."""
    return Backoff(store, "helpers", Downloader(environ).circumstances)


def index_content(folder: Path) -> bytes:
    if not os.path.lexists(folder / INDEX):
        return b""
    return local_offer(folder / INDEX, None, _MAX_INDEX).read()


def lines_of(content: bytes) -> list[str]:
    if re.search(_DIGEST.encode(), content):
        # A digest in single bytes: any UTF-16 here is what PowerShell's `>>` added, or began.
        content = re.sub(b"\0|\xff\xfe|\xfe\xff", b"", content)
    text = _text.decode(content)
    return re.sub("[\ufeff\u200b\x1a]", "", text).splitlines()


def parse_line(line: str) -> tuple[str, str] | None:
    """The path, with forward slashes, and the digest."""
    bare = re.sub(r'"|\s+#.*', "", line).strip()
    for form in _LINE_FORMS:
        match = re.fullmatch(form, bare)
        if match:
            path = re.sub(r"\\+", "/", match["path"])
            return re.sub(r"^(\./)+", "", path), match["digest"].lower()
    return None


def parse_index(content: bytes, origin: str) -> dict[str, str]:
    """Digests by path. A line that was meant to list a zip is an error if it cannot be read."""
    digests: dict[str, str] = {}
    others = []
    for number, line in enumerate(map(str.strip, lines_of(content)), 1):
        if not line or line.startswith("#"):
            continue
        path, digest = parse_line(line) or ("", "")
        # Passing over such a line would let a folder's zip in unverified.
        if ".zip" in line.lower() and not (path and re.fullmatch(_ONE_ZIP, path.lower())):
            raise SourceError(f"line {number} of {origin} is malformed: {line[:120]!r}", _INDEX_FIX)
        if not path:
            others.append(line)
        elif digests.setdefault(path, digest) != digest:
            raise SourceError(f"{origin} gives two digests for {path!r}", "keep the right one")
    if others and not digests:
        raise SourceError(f"{origin} holds no checksum: it starts {others[0][:60]!r}", _INDEX_FIX)
    return digests
