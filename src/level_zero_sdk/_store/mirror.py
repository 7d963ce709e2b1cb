"""Mirrors, in a folder or at a URL: reading them, and adding to one in a folder."""

import os
import re
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from urllib.parse import quote, urlsplit

from .. import _settings
from .._errors import SdkError, SourceError, shown
from .._machine import names_in
from . import files, sums
from .backoff import Backoff
from .files import digest_of
from .offer import Offer, local_offer, safe_path
from .store import LOCK_SECONDS, Store
from .web.downloader import OFFLINE, Downloader

BUNDLE = Path(__file__).parents[1] / "_bundle"
LOCK = ".lz-sdk-lock"
_INSTEAD = "name another folder"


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
        return sums.parse(_index_content(self.folder), str(self.folder / sums.NAME))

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
        url = self._url(sums.NAME)
        try:
            return sums.parse(self._downloader.read(url, sums.MAX_BYTES, netrc=True), shown(url))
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
        folder = re.sub(r"[/\\]+$", "", base.path).removesuffix(f"/{sums.NAME}")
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


def add(folder: Path, name: str, content: bytes) -> Path:
    """The file first, then its line: a reader never sees a line without its whole file."""
    target = folder / name
    with files.writing(folder, _INSTEAD):
        target.parent.mkdir(parents=True, exist_ok=True)
        with files.locked(folder / LOCK, LOCK_SECONDS, _INSTEAD):
            with suppress(OSError):  # Other builders may be other users.
                os.chmod(folder / LOCK, 0o666)
            is_listed = FolderMirror(folder).index.get(name) == digest_of(content)
            if not (target.is_file() and target.read_bytes() == content):
                files.replace(target, content, folder)
            if not is_listed:
                index = sums.with_line(_index_content(folder), name, digest_of(content))
                files.replace(folder / sums.NAME, index, folder)
    return target


def _index_content(folder: Path) -> bytes:
    if not os.path.lexists(folder / sums.NAME):
        return b""
    return local_offer(folder / sums.NAME, None, sums.MAX_BYTES).read()
