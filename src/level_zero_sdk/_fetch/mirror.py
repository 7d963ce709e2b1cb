"""Reads mirrors, in a folder or at a URL, and their SHA256SUMS as tools and people write it."""

import os
import re
from functools import cached_property
from pathlib import Path
from urllib.parse import quote, urlsplit

from .. import _settings, _text
from .._errors import SourceError, shown
from .._machine import names_in
from .archive import Offer, local_offer, safe_path
from .download import OFFLINE, Downloader

BUNDLE = Path(__file__).parents[1] / "_bundle"
INDEX = "SHA256SUMS"
_MAX_INDEX = 1 << 20
_INDEX_FIX = "write one `DIGEST  PATH` line per zip, as `sha256sum *.zip` does"
_DIGEST = "[0-9a-fA-F]{64}"
# A path that names one zip, or a file beside one such as X.zip.sig; not two lines run together.
_ONE_ZIP = r"((?!\.zip).)*(\.zip(\.\w+)*)?"
_LINE_FORMS = (
    rf"\\?(?P<digest>{_DIGEST})\s+\*?(?P<path>.+)",  # sha256sum
    rf"SHA2?-?256 ?\((?P<path>.+)\) ?= ?(?P<digest>{_DIGEST})",  # sha256sum --tag, and openssl
)
_RELEASE_FOLDER = "[vV]?[0-9.]+"


class FolderMirror:
    """Reads a mirror in a folder, or the bundle."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    @cached_property
    def index(self) -> dict[str, str]:
        return self.read_index()

    def read_index(self) -> dict[str, str]:
        """Read the digests in the folder's SHA256SUMS, by path. It need not have one."""
        if not os.path.isdir(self.folder):
            raise SourceError(
                f"the mirror {self.folder} is not a folder that can be reached",
                "mount or connect that share, or set LZ_SDK_MIRROR to a folder or an https:// URL",
            )
        return parse_index(index_content(self.folder), str(self.folder / INDEX))

    def paths(self) -> list[str]:
        """List its files: those at the top, in a folder such as v1.28.2, and in the index."""
        at_top = names_in(self.folder)
        paths = list(at_top)
        for name in at_top:
            if re.fullmatch(_RELEASE_FOLDER, name):
                paths += [f"{name}/{file}" for file in names_in(self.folder / name)]
        paths += filter(safe_path, self.index)
        return [path for path in dict.fromkeys(paths) if os.path.isfile(self.folder / path)]

    def offer(self, path: str, sha256: str | None) -> Offer:
        """Offer one file, held to this digest if there is one."""
        return local_offer(self.folder / path, sha256)


class WebMirror:
    """Reads a mirror at a URL."""

    def __init__(self, url: str, downloader: Downloader) -> None:
        self.url = url
        self.fault: SourceError | None = None  # Why its index could not be read.
        self._downloader = downloader

    @cached_property
    def index(self) -> dict[str, str]:
        """Download the digests, by path. A failure gives none, as files may be served without."""
        url = self.url_of(INDEX)
        try:
            return parse_index(self._downloader.read(url, _MAX_INDEX, netrc=True), shown(url))
        except SourceError as error:
            self.fault = error
            return {}

    def paths(self) -> list[str]:
        """List the files in its index."""
        return list(self.index)

    def offer(self, path: str, sha256: str | None) -> Offer:
        """Offer one file, held to this digest or else to the index's."""
        return self._downloader.offer(self.url_of(path), sha256 or self.index[path], netrc=True)

    def url_of(self, path: str) -> str:
        """Make the URL of one file. It stays inside the mirror, and keeps the mirror's query."""
        # `sha256sum /full/path/*.zip` lists paths that only mean something on that machine.
        relative = safe_path(path) or path.rpartition("/")[2]
        base = urlsplit(self.url)
        folder = base.path.rstrip("/\\").removesuffix(f"/{INDEX}")
        return base._replace(path=f"{folder}/{quote(relative)}", fragment="").geturl()


Mirror = FolderMirror | WebMirror


def in_order(downloader: Downloader) -> list[Mirror]:
    """List the bundle, then the user's mirror. Offline, a URL is left out."""
    mirrors: list[Mirror] = []
    if os.path.isdir(BUNDLE):
        mirrors.append(FolderMirror(BUNDLE))
    setting = _settings.mirror(downloader.environ)
    if isinstance(setting, Path):
        mirrors.append(FolderMirror(setting))
    elif setting and not _settings.offline(downloader.environ):
        mirrors.append(WebMirror(setting, downloader))
    return mirrors


def faults(mirrors: list[Mirror], environ: _settings.Environ) -> list[SourceError]:
    """Say why these mirrors have offered less than they might: being offline, or a bad index."""
    has_folder_mirror = isinstance(_settings.mirror(environ), Path)
    if _settings.offline(environ) and not has_folder_mirror:
        return [OFFLINE]
    return [each.fault for each in mirrors if isinstance(each, WebMirror) and each.fault]


def allows_public_source(environ: _settings.Environ) -> bool:
    """Tell whether GitHub and python.org may be asked. A mirror takes their place."""
    return not _settings.mirror(environ) and not _settings.offline(environ)


def index_content(folder: Path) -> bytes:
    """Read a folder's SHA256SUMS as it is. A missing one is empty."""
    if not os.path.lexists(folder / INDEX):
        return b""
    return local_offer(folder / INDEX, None, _MAX_INDEX).read()


def lines_of(content: bytes) -> list[str]:
    """Decode an index, and drop the invisible characters that editors add."""
    if re.search(_DIGEST.encode(), content):
        # A digest in single bytes: any UTF-16 here is what PowerShell's `>>` added, or began.
        content = re.sub(b"\0|\xff\xfe|\xfe\xff", b"", content)
    text = _text.decode(content)
    return re.sub("[\ufeff\u200b\x1a]", "", text).splitlines()


def parse_line(line: str) -> tuple[str, str] | None:
    """Read a line's path, with forward slashes, and its digest."""
    without_comment = re.sub(r"\s+#.*", "", line)
    bare = without_comment.replace('"', "").strip()
    for form in _LINE_FORMS:
        match = re.fullmatch(form, bare)
        if match:
            path = re.sub(r"\\+", "/", match["path"])
            return re.sub(r"^(\./)+", "", path), match["digest"].lower()
    return None


def parse_index(content: bytes, origin: str) -> dict[str, str]:
    """Read the digests, by path. A line that was meant to list a zip must be readable."""
    digests: dict[str, str] = {}
    other_lines = []
    for number, line in enumerate(map(str.strip, lines_of(content)), 1):
        if not line or line.startswith("#"):
            continue
        parsed = parse_line(line)
        # Passing over such a line would let a folder's zip in unverified.
        if ".zip" in line.lower() and not _names_one_zip(parsed):
            raise SourceError(f"line {number} of {origin} is malformed: {line[:120]!r}", _INDEX_FIX)
        if parsed is None or not parsed[0]:
            other_lines.append(line)
            continue
        path, digest = parsed
        if digests.get(path, digest) != digest:
            raise SourceError(f"{origin} gives two digests for {path!r}", "keep the right one")
        digests[path] = digest
    if other_lines and not digests:
        problem = f"{origin} holds no checksum: it starts {other_lines[0][:60]!r}"
        raise SourceError(problem, _INDEX_FIX)
    return digests


def _names_one_zip(parsed: tuple[str, str] | None) -> bool:
    if parsed is None:
        return False
    path, _ = parsed
    return bool(re.fullmatch(_ONE_ZIP, path.lower()))
