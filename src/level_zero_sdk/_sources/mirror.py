"""A mirror as a source: a folder (the bundle is one) or a URL."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from functools import cached_property, partial
from pathlib import Path
from urllib.parse import quote, urlsplit

from .. import _archive, _files, _release
from .._errors import MissingError, SourceError, reason
from .._release import UNVERSIONED_ZIP, Release, Want
from . import sums
from .network import Network, shown
from .offer import ZipOffer, local_offer

BUNDLE = Path(__file__).parent.parent / "_bundle"


def _release_of(path: str) -> Release | None:
    return _release.from_file_name(path.rpartition("/")[2])


def read_index(folder: Path) -> bytes:
    """A folder's SHA256SUMS; empty if it has none."""
    try:
        with open(folder / sums.NAME, "rb") as file:
            return file.read(sums.MAX_BYTES)
    except FileNotFoundError:
        return b""
    except OSError as error:
        raise SourceError(
            f"cannot read {folder / sums.NAME}: {reason(error)}", "check that file"
        ) from None


class FolderMirror:
    def __init__(self, folder: Path, known: Mapping[Release, str], sha256: str | None) -> None:
        self._folder = folder
        self._known = known
        self._sha256 = sha256

    def __call__(self, want: Want) -> list[ZipOffer]:
        folder = self._folder
        if not os.path.isdir(folder):
            raise SourceError(
                f"the mirror {folder} is not a folder",
                "set LZ_SDK_MIRROR to a folder or an https:// URL; "
                "for one zip, run `lz-sdk install FILE`",
            )
        index = sums.parse(read_index(folder), str(folder / sums.NAME))
        # A zip that was moved or renamed after the index was written is still held to it.
        by_release = {_release_of(path): digest for path, digest in index.items()}
        offers = []
        for path in dict.fromkeys([*self._listing(), *filter(_archive.safe_path, index)]):
            release = _release_of(path)
            if (release or path == UNVERSIONED_ZIP) and os.path.isfile(folder / path):
                digest = index.get(path)
                if release:
                    digest = self._known.get(release) or digest or by_release.get(release)
                digest = self._sha256 or digest
                offers.append(local_offer(folder / path, release, digest))
        return offers

    def _listing(self) -> list[str]:
        top = _files.names(self._folder)
        tags = [name for name in top if _release.read(name)]
        return top + [f"{tag}/{name}" for tag in tags for name in _files.names(self._folder / tag)]


class UrlMirror:
    def __init__(
        self, url: str, network: Network, known: Mapping[Release, str], sha256: str | None
    ) -> None:
        self._base = urlsplit(url)
        self._network = network
        self._known = known
        self._sha256 = sha256

    def __call__(self, want: Want) -> list[ZipOffer]:
        listed = [
            (release, [self._relative(path)], self._known.get(release, digest))
            for path, digest in self._index.items()
            if (release := _release_of(path)) and want.accepts(release)
        ]
        return [
            ZipOffer(
                release,
                shown(self._url(paths[0])),
                partial(self._download, paths, self._sha256 or digest),
            )
            for release, paths, digest in listed or self._guesses(want)
        ]

    def _guesses(self, want: Want) -> list[tuple[Release, list[str], str]]:
        """A plain proxy of GitHub's download path has no index, but serves what we can verify."""
        known = dict(self._known)
        if want.target and self._sha256:
            known[want.target] = self._sha256
        return [(r, [f"v{r}/{r.asset}", r.asset], digest) for r, digest in known.items()]

    @cached_property
    def _index(self) -> dict[str, str]:
        url = self._url(sums.NAME)
        try:
            return sums.parse(self._network.read(url, sums.MAX_BYTES), shown(url))
        except SourceError as error:
            self._network.note(error)
            return {}

    def _download(self, paths: list[str], sha256: str, target: Path) -> None:
        for path in paths[:-1]:
            try:
                return self._network.download(self._url(path), target, sha256)
            except MissingError:
                continue
        return self._network.download(self._url(paths[-1]), target, sha256)

    @staticmethod
    def _relative(path: str) -> str:
        """`sha256sum /full/path/*.zip` lists paths that only mean something on that machine."""
        return _archive.safe_path(path) or path.rpartition("/")[2]

    def _url(self, path: str) -> str:
        folder = re.sub(r"[/\\]+$", "", self._base.path).removesuffix(f"/{sums.NAME}")
        return self._base._replace(path=f"{folder}/{quote(path)}", fragment="").geturl()
