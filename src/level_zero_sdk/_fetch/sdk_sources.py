"""Asks the bundle, a mirror, apt and GitHub what SDKs they offer, and takes the best that holds."""

import shutil
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from .. import _log
from .._errors import MissingError, SdkError, SourceError, UnfitError
from .._machine import advice
from .._settings import Environ
from .._store import LOCK_SECONDS, files
from .._store.kinds import SDK_HEADER
from .._store.sdks import SearchStep
from .._values import Release
from . import apt, catalog, github, mirror, sdk_zips
from .archive import Offer
from .download import Downloader
from .mirror import FolderMirror, WebMirror
from .sdk_zips import ZipOffer

Taken = TypeVar("Taken")
# A source lists its offers for one step of the search. Each has a `release` and a `source`.
Source = Callable[[SearchStep], Iterable[Any]]

_OTHER_RELEASE = "choose another release"
_MAX_CAUSES = 4  # In one error.
_APT_SHARE_OF_TIME = 0.6  # An apt that hangs must leave time for GitHub.
_LINK_NAME = "libze_loader.so"
# The headers and the loader: as Debian and Ubuntu name them, then as Intel's repositories do.
_PACKAGES = (
    ("libze-dev", "libze1"),
    ("level-zero-dev", "level-zero"),
    ("level-zero-devel", "level-zero"),
)


class ZipSources:
    """Lists the sources of zips that the settings allow: those on disk, and those on the network.

    `sha256` is the user's digest, which outranks every other.
    """

    def __init__(self, downloader: Downloader, sha256: str | None = None) -> None:
        self._environ = downloader.environ
        self._mirrors = mirror.in_order(downloader)
        self.local: list[Source] = []
        self.remote: list[Source] = []
        for each in self._mirrors:
            if isinstance(each, FolderMirror):
                self.local.append(partial(_folder_source, each, sha256))
            else:
                self.remote.append(partial(_web_source, each, sha256))
        if mirror.allows_public_source(self._environ):
            self.remote.append(partial(_github_source, downloader, sha256))

    def faults(self) -> list[SourceError]:
        """Say why they have offered less than they might."""
        return mirror.faults(self._mirrors, self._environ)


class Walk:
    """Goes through the steps of a search, and in each through the sources, noting what fails."""

    def __init__(self, steps: Sequence[SearchStep], sources: Sequence[Source]) -> None:
        self._steps = steps
        self._sources = sources
        self.problems: list[SdkError] = []

    def first_usable(self, take: Callable[[Any], Taken]) -> Taken | None:
        """Return what `take` makes of the first offer for which it raises no SourceError."""
        tried = set()
        for step in self._steps:
            for source in self._sources:
                for offer in self._offers(source, step):
                    if offer.source in tried:
                        continue
                    tried.add(offer.source)
                    try:
                        return take(offer)
                    except SourceError as error:
                        _log.debug(error.problem)
                        self.problems.append(error)
        return None

    def _offers(self, source: Source, step: SearchStep) -> list[Any]:
        try:
            return step.rank(source(step))
        except SourceError as error:
            self.problems.append(error)
            return []


def failure(last_step: SearchStep, problems: list[SdkError], by_hand: str) -> SourceError:
    """Make one error of all that failed in a search.

    `by_hand` says what would take a zip that the user has fetched elsewhere.
    """
    what = "a Level Zero SDK"
    if last_step.kind == "pinned":
        what = f"Level Zero SDK {last_step.target}"
    if not problems:
        add_it = f"add it with {advice.lz_sdk('mirror', 'FOLDER', 'VERSION')}"
        problems = [MissingError("the mirror does not have it", add_it)]

    # A file that is merely absent is the least of the causes.
    serious = [error for error in problems if not isinstance(error, MissingError)]
    # The last cause gives the fix, and an unfit file needs its own.
    causes = sorted(serious or problems, key=lambda error: isinstance(error, UnfitError))
    fixes = {error.problem: error.fix for error in causes}
    lines = list(fixes)[:_MAX_CAUSES]
    fix = fixes[lines[-1]]
    if not isinstance(causes[-1], UnfitError):  # That file would be refused by hand too.
        fix += f"; or fetch the zip elsewhere and {by_hand}"

    separator = "\n  " if len(lines) > 1 else " "
    problem = separator.join([f"cannot get {what}:", *lines])
    if serious:
        return SourceError(problem, fix)
    return MissingError(problem, fix)


def folder_offers(folder: FolderMirror, sha256: str | None = None) -> list[ZipOffer]:
    """Offer each SDK zip in a folder, held to the most trusted digest that there is for it."""
    known = catalog.digests()
    # A zip that was moved or renamed after the index was written is still held to it.
    listed = {sdk_zips.release_in(path): digest for path, digest in folder.index.items()}
    has_index = (folder.folder / mirror.INDEX).exists()
    offers = []
    for path in folder.paths():
        release = sdk_zips.release_in(path)
        if release:
            digest = sha256 or known.get(release) or folder.index.get(path) or listed.get(release)
        elif path == sdk_zips.UNVERSIONED:
            digest = sha256 or folder.index.get(path)
        else:
            continue
        offer = folder.offer(path, digest)
        if has_index and digest is None:
            offers.append(ZipOffer(release, offer.source, partial(_read_unlisted, offer)))
        else:
            offers.append(ZipOffer(release, offer.source, offer.read))
    return offers


def _folder_source(folder: FolderMirror, sha256: str | None, step: SearchStep) -> list[ZipOffer]:
    return folder_offers(folder, sha256)


def _read_unlisted(offer: Offer) -> bytes:
    add_it = advice.lz_sdk("mirror", "FOLDER", "FILE")
    _log.warning(
        f"the mirror's {mirror.INDEX} does not list {offer.source}, so it is taken unchecked\n"
        f"fix: if it is the released zip, add it with {add_it}"
    )
    return offer.read()


def _web_source(web: WebMirror, sha256: str | None, step: SearchStep) -> list[ZipOffer]:
    """Offer the zips that a mirror's index lists, or else guess the paths of the known ones."""
    known = catalog.digests()
    offers = []
    for path, listed_digest in web.index.items():
        release = sdk_zips.release_in(path)
        if release and step.accepts(release):
            digest = sha256 or known.get(release) or listed_digest
            offers.append(ZipOffer(release, *web.offer(path, digest)))
    if offers:
        return offers

    # A plain proxy of GitHub's download path has no index, but serves what we can verify.
    if step.target and sha256:
        known[step.target] = sha256
    for release, digest in known.items():
        name = sdk_zips.name_of(release)
        for path in (f"v{release}/{name}", name):
            offers.append(ZipOffer(release, *web.offer(path, sha256 or digest)))
    return offers


def _github_source(downloader: Downloader, sha256: str | None, step: SearchStep) -> list[ZipOffer]:
    """Offer the catalog's releases, and the very one that the step asks for."""
    digests = catalog.digests()
    if step.kind != "nearest" and step.target and step.target not in digests:
        digests[step.target] = sha256 or _ask_digest(downloader, step.target)
    return [
        github_offer(downloader, release, sha256 or digest) for release, digest in digests.items()
    ]


def github_offer(downloader: Downloader, release: Release, sha256: str) -> ZipOffer:
    """Offer a release's zip from GitHub."""
    folder = f"https://{github.HOST}/{github.LEVEL_ZERO}/releases/download/v{release}"
    return ZipOffer(release, *downloader.offer(f"{folder}/{sdk_zips.name_of(release)}", sha256))


def _ask_digest(downloader: Downloader, release: Release) -> str:
    try:
        reply = github.ask(downloader, f"{github.releases_url(github.LEVEL_ZERO)}/tags/v{release}")
    except MissingError:
        raise MissingError(f"GitHub has no Level Zero release {release}", _OTHER_RELEASE) from None
    return asset_digest(reply, release)


def asset_digest(reply: object, release: Release) -> str:
    """Find the SDK's digest in the API's description of a release."""
    name = sdk_zips.name_of(release)
    asset = github.assets(reply).get(name)
    if asset is None:
        raise MissingError(f"GitHub's release {release} has no {name}", _OTHER_RELEASE)
    digest = github.sha256_of(asset)
    if digest is None:
        install = advice.lz_sdk("install", str(release), "--sha256", "HEX")
        raise SourceError(
            f"GitHub gives no digest for {name}, so it cannot be verified",
            f"run {install} with a digest that you trust",
        )
    return digest


class AptOffer(NamedTuple):
    """Offers the SDK in two downloaded packages: the headers', and the loader's."""

    packages: list[Path]
    environ: Environ

    @property
    def release(self) -> Release | None:
        return apt.release_of(self.packages[0])

    @property
    def source(self) -> str:
        return f"apt ({self.packages[0].name})"

    def unpack(self, tree: Path) -> str:
        """Write the SDK into `tree`, and return the digest of the headers' package."""
        root = self.packages[0].parent / "unpacked"
        for package in self.packages:
            apt.extract(package, root, self.environ)
        libraries = root.glob(f"usr/lib*/**/{_LINK_NAME}.*")
        loaders = [library for library in libraries if not library.is_symlink()]
        if not (root / "usr" / SDK_HEADER).is_file() or not loaders:
            raise SourceError(f"{self.source} lacks the headers or the loader", apt.FIX)

        (tree / "lib").mkdir(parents=True)
        (root / "usr/include").rename(tree / "include")
        # Under the linker's name alone, this copy can never be loaded in place of the driver's.
        loaders[0].rename(tree / "lib" / _LINK_NAME)
        for notice in filter(Path.is_file, root.glob("usr/share/doc/*-dev*/copyright")):
            shutil.copyfile(notice, tree / "LICENSE")
        return files.sha256(self.packages[0])


class AptSource:
    """Offers the distribution's SDK. Its packages are small, so it downloads them to see which."""

    def __init__(self, downloader: Downloader, folder: Path) -> None:
        self._downloader = downloader
        self._folder = folder
        self._offers: list[AptOffer] | None = None

    def __call__(self, step: SearchStep) -> list[AptOffer]:
        if self._offers is None:
            self._offers = []  # apt is asked once, even if that fails.
            self._offers = [self._download()]
        return self._offers

    def _download(self) -> AptOffer:
        environ = self._downloader.environ
        self._downloader.announce("its headers, through apt")
        seconds = min(self._downloader.seconds_left(), LOCK_SECONDS) * _APT_SHARE_OF_TIME
        return AptOffer(apt.download(_PACKAGES, self._folder, environ, seconds), environ)
