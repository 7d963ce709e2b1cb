"""Reads and writes mirrors. A mirror is a folder or URL with files and a SHA256SUMS index."""

import os
import re
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from urllib.parse import quote, urlsplit

from .. import _settings
from .._advice import advise
from .._cache import LOCK_SECONDS, files
from .._errors import SourceError
from .._settings import Environ
from .._system.paths import list_folder
from . import BUNDLE, checksums
from .downloader import OFFLINE, Downloader, SourceFile, read_from_disk
from .zips import to_safe_path

INDEX = "SHA256SUMS"
LOCK = ".lz-sdk-lock"
_MAX_INDEX = 1 << 20
_RELEASE_FOLDER = "[vV]?[0-9.]+"
_OTHER_FOLDER = advise("Choose another folder")


class FolderMirror:
    """A mirror in a folder. The bundle inside the wheel is one too."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    @cached_property
    def index(self) -> dict[str, str]:
        """The checksums by path. A folder does not need an index."""
        if not os.path.isdir(self.folder):
            raise SourceError(
                f"The mirror {self.folder} is not a folder that can be reached.",
                "Mount or connect that drive, or set LZ_SDK_MIRROR to a folder or an https:// URL",
            )
        return checksums.parse(_read_index_file(self.folder), str(self.folder / INDEX))

    def list_paths(self) -> list[str]:
        """List the files at the top, in folders such as v1.28.2, and in the index."""
        at_top = list_folder(self.folder)
        paths = list(at_top)
        for name in at_top:
            if re.fullmatch(_RELEASE_FOLDER, name):
                paths += [f"{name}/{file}" for file in list_folder(self.folder / name)]
        paths += filter(to_safe_path, self.index)
        return [path for path in dict.fromkeys(paths) if os.path.isfile(self.folder / path)]

    def locate(self, path: str, sha256: str | None) -> SourceFile:
        """Return the mirror's file at this relative path."""
        return SourceFile(self.folder / path, sha256)


class WebMirror:
    """A mirror at a URL."""

    def __init__(self, url: str, downloader: Downloader) -> None:
        self.url = url
        self.index_error: SourceError | None = None
        self._downloader = downloader

    @cached_property
    def index(self) -> dict[str, str]:
        """The checksums by path. Empty after a failure, because the files may still be there."""
        file = self.locate(INDEX, None)._replace(max_bytes=_MAX_INDEX)
        try:
            return checksums.parse(self._downloader.read(file), str(file))
        except SourceError as error:
            self.index_error = error
            return {}

    def list_paths(self) -> list[str]:
        """List the files in the index."""
        return list(self.index)

    def locate(self, path: str, sha256: str | None) -> SourceFile:
        """Return the mirror's file at this relative path. Its URL keeps the mirror's query."""
        # `sha256sum /full/path/*.zip` writes absolute paths, of which only the name is useful.
        relative = to_safe_path(path) or path.rpartition("/")[2]
        base = urlsplit(self.url)
        folder = base.path.rstrip("/\\").removesuffix(f"/{INDEX}")
        url = base._replace(path=f"{folder}/{quote(relative)}", fragment="").geturl()
        return SourceFile(url, sha256, netrc=True)


Mirror = FolderMirror | WebMirror


def list_mirrors(downloader: Downloader) -> list[Mirror]:
    """List the bundle and then the user's mirror. In offline mode, a URL is left out."""
    mirrors: list[Mirror] = []
    if os.path.isdir(BUNDLE):
        mirrors.append(FolderMirror(BUNDLE))
    setting = _settings.mirror(downloader.environ)
    if isinstance(setting, Path):
        mirrors.append(FolderMirror(setting))
    elif setting and not _settings.offline(downloader.environ):
        mirrors.append(WebMirror(setting, downloader))
    return mirrors


def list_errors(mirrors: list[Mirror], environ: Environ) -> list[SourceError]:
    """List the reasons why a search missed files: offline mode, or an unreadable index."""
    if _settings.offline(environ) and not isinstance(_settings.mirror(environ), Path):
        return [OFFLINE]
    return [
        each.index_error for each in mirrors if isinstance(each, WebMirror) and each.index_error
    ]


def allows_public_source(environ: Environ) -> bool:
    """Return whether GitHub and python.org may be contacted. A mirror replaces both."""
    return not _settings.mirror(environ) and not _settings.offline(environ)


def read_index(folder: Path) -> dict[str, str]:
    """Return the checksums of a mirror that is being written. The folder may not exist yet."""
    return FolderMirror(folder).index if os.path.isdir(folder) else {}


def has_file(folder: Path, name: str, sha256: str | None) -> bool:
    """Return whether a mirror lists this file and has it intact, with this checksum if given."""
    listed = read_index(folder).get(name)
    if listed is None or sha256 not in (None, listed):
        return False
    try:
        return files.hash_file(folder / name) == listed
    except OSError:
        return False


def add_file(folder: Path, name: str, content: bytes) -> Path:
    """Add a file to a mirror, and then its line to the index, so no line is without its file."""
    target = folder / name
    sha256 = files.hash_bytes(content)
    with files.writing(folder, _OTHER_FOLDER):
        target.parent.mkdir(parents=True, exist_ok=True)
        with files.locked(folder / LOCK, LOCK_SECONDS, _OTHER_FOLDER):
            with suppress(OSError):  # Other users may add to the same mirror.
                os.chmod(folder / LOCK, 0o666)
            listed = read_index(folder).get(name)  # This refuses a bad index before any change.
            if not target.is_file() or files.hash_file(target) != sha256:
                files.replace(target, content, folder)
            if listed != sha256:
                index = checksums.replace_line(_read_index_file(folder), name, sha256)
                files.replace(folder / INDEX, index, folder)
    return target


def _read_index_file(folder: Path) -> bytes:
    if not os.path.lexists(folder / INDEX):
        return b""
    return read_from_disk(SourceFile(folder / INDEX, max_bytes=_MAX_INDEX))
