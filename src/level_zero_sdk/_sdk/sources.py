"""Where an SDK can come from: mirrors, GitHub and apt; and the walk through them."""

import json
import re
import shutil
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from .. import _log
from .._errors import MissingError, SdkError, SourceError, UnfitError
from .._fetch import apt, mirror
from .._fetch.archive import Offer
from .._fetch.download import Downloader
from .._fetch.mirror import FolderMirror, WebMirror
from .._machine.linux import LINK_NAME
from .._settings import TOKEN_VARIABLES, Environ, text
from .._store import files
from .._values import Release
from . import zips
from .cached import HEADER, SearchStep
from .zips import ZipOffer

Taken = TypeVar("Taken")
# What a source offers has a `release` and a `source`.
Source = Callable[[SearchStep], Iterable[Any]]
_REPOSITORY = "oneapi-src/level-zero"
API = f"https://api.github.com/repos/{_REPOSITORY}/releases"
_MAX_REPLY = 16 << 20
_ELSEWHERE = "choose another release"
# The headers and the loader: as Debian and Ubuntu name them, then as Intel's repositories do.
_PACKAGES = (
    ("libze-dev", "libze1"),
    ("level-zero-dev", "level-zero"),
    ("level-zero-devel", "level-zero"),
)


def zip_sources(
    downloader: Downloader, problems: list[SdkError], sha256: str | None = None
) -> tuple[list[Source], list[Source]]:
    """Those on disk, and those on the network. What goes wrong in one may join `problems`."""
    local: list[Source] = []
    remote: list[Source] = []
    for source in mirror.in_order(downloader, problems):
        if isinstance(source, FolderMirror):
            local.append(partial(folder_offers, source, sha256))
        else:
            remote.append(partial(_web_offers, source, sha256))
    if mirror.allows_public_source(downloader.environ):
        remote.append(partial(_github_offers, downloader, sha256))
    return local, remote


def folder_offers(
    folder: FolderMirror, sha256: str | None = None, step: SearchStep | None = None
) -> list[ZipOffer]:
    known = zips.catalog()
    # A zip that was moved or renamed after the index was written is still held to it.
    by_release = {zips.release_in(path): digest for path, digest in folder.index.items()}
    offers = []
    for path in folder.paths():
        release = zips.release_in(path)
        digest = folder.index.get(path)
        if release:
            digest = known.get(release) or digest or by_release.get(release)
        if release or path == zips.UNVERSIONED:
            offer = folder.offer(path, sha256 or digest)
            if not (sha256 or digest) and (folder.folder / mirror.INDEX).exists():
                offer = offer._replace(read=partial(_read_unlisted, offer))
            offers.append(ZipOffer(release, *offer))
    return offers


def _read_unlisted(offer: Offer) -> bytes:
    _log.warning(
        f"the mirror's {mirror.INDEX} does not list {offer.source}, so it is taken unchecked\n"
        "fix: if it is the released zip, add it with `lz-sdk mirror FOLDER FILE`"
    )
    return offer.read()


def _web_offers(web: WebMirror, sha256: str | None, step: SearchStep) -> list[ZipOffer]:
    known = zips.catalog()
    offers = []
    for path, digest in web.index.items():
        release = zips.release_in(path)
        if release and step.accepts(release):
            offers.append(ZipOffer(release, *web.offer(path, sha256 or known.get(release, digest))))
    if offers:
        return offers
    # A plain proxy of GitHub's download path has no index, but serves what we can verify.
    if step.target and sha256:
        known[step.target] = sha256
    for release, digest in known.items():
        for path in (f"v{release}/{zips.name_of(release)}", zips.name_of(release)):
            offers.append(ZipOffer(release, *web.offer(path, sha256 or digest)))
    return offers


def first_usable(
    steps: Sequence[SearchStep],
    sources: Sequence[Source],
    take: Callable[[Any], Taken],
    problems: list[SdkError],
    by_hand: str,
) -> Taken:
    """Take the best offer of the first source that has one, step by step, until one holds.

    `by_hand` says what would take a zip that the user has fetched.
    """
    tried = set()
    for step in steps:
        for source in sources:
            try:
                offers = step.rank(source(step))
            except SourceError as error:
                problems.append(error)
                continue
            for offer in offers:
                if offer.source in tried:
                    continue
                tried.add(offer.source)
                try:
                    return take(offer)
                except SourceError as error:
                    _log.debug(error.problem)
                    problems.append(error)
    last = steps[-1]
    what = f"Level Zero SDK {last.target}" if last.kind == "pinned" else "a Level Zero SDK"
    failure = _failure(what, problems)
    if any(isinstance(problem, UnfitError) for problem in problems):
        raise failure
    raise type(failure)(failure.problem, f"{failure.fix}; or fetch the zip elsewhere and {by_hand}")


def _failure(what: str, problems: list[SdkError]) -> SourceError:
    """One error for the whole search. A file that is merely absent is the least of its causes."""
    if not problems:
        return MissingError(
            f"cannot get {what}: the mirror does not have it",
            "add it with `lz-sdk mirror FOLDER VERSION`",
        )
    problems = sorted(problems, key=lambda problem: isinstance(problem, UnfitError))
    serious = [problem for problem in problems if not isinstance(problem, MissingError)]
    fixes = {problem.problem: problem.fix for problem in serious or problems}
    lines = list(fixes)[:4]
    joint = "\n  " if len(lines) > 1 else " "
    kind = SourceError if serious else MissingError
    return kind(joint.join([f"cannot get {what}:", *lines]), fixes[lines[-1]])


def _github_offers(downloader: Downloader, sha256: str | None, step: SearchStep) -> list[ZipOffer]:
    digests = zips.catalog()
    if step.kind != "nearest" and step.target and step.target not in digests:
        digests[step.target] = sha256 or _ask_digest(downloader, step.target)
    return [
        github_offer(downloader, release, sha256 or digest) for release, digest in digests.items()
    ]


def github_offer(downloader: Downloader, release: Release, sha256: str) -> ZipOffer:
    url = f"https://github.com/{_REPOSITORY}/releases/download/v{release}/{zips.name_of(release)}"
    return ZipOffer(release, *downloader.offer(url, sha256))


def ask_api(downloader: Downloader, url: str) -> object:
    tokens = [text(downloader.environ, name) for name in TOKEN_VARIABLES]
    usable = [token for token in tokens if re.fullmatch("[!-~]+", token)]
    content = downloader.read(url, _MAX_REPLY, token=usable[0] if usable else "")
    try:
        return json.loads(content)
    except (ValueError, RecursionError):
        raise SourceError(f"the reply from {url} is not JSON", "try again later") from None


def asset_digest(reply: object, release: Release) -> str:
    """The SDK's digest in the API's description of a release."""
    name = zips.name_of(release)
    assets = []
    if isinstance(reply, dict) and isinstance(reply.get("assets"), list):
        assets = reply["assets"]
    for asset in assets:
        if isinstance(asset, dict) and asset.get("name") == name:
            match = re.fullmatch("sha256:([0-9a-f]{64})", str(asset.get("digest")).lower())
            if match:
                return match[1]
            raise SourceError(
                f"GitHub gives no digest for {name}, so it cannot be verified",
                f"run `lz-sdk install {release} --sha256 HEX` with a digest that you trust",
            )
    raise MissingError(f"GitHub's release {release} has no {name}", _ELSEWHERE)


def _ask_digest(downloader: Downloader, release: Release) -> str:
    try:
        reply = ask_api(downloader, f"{API}/tags/v{release}")
    except MissingError:
        raise MissingError(f"GitHub has no Level Zero release {release}", _ELSEWHERE) from None
    return asset_digest(reply, release)


# apt as a source. The packages are small, so one download also learns their version.
class AptOffer(NamedTuple):
    release: Release | None
    source: str
    unpack: Callable[[Path], str]


def apt_offer(folder: Path, environ: Environ, seconds: float) -> AptOffer:
    packages = apt.download(_PACKAGES, folder, environ, seconds)
    source = f"apt ({packages[0].name})"

    def unpack(tree: Path) -> str:
        root = folder / "unpacked"
        for package in packages:
            apt.extract(package, root, environ)
        libraries = root.glob(f"usr/lib*/**/{LINK_NAME}.*")
        loaders = [library for library in libraries if not library.is_symlink()]
        if not (root / "usr" / HEADER).is_file() or not loaders:
            raise SourceError(f"{source} lacks the headers or the loader", apt.FIX)
        (tree / "lib").mkdir(parents=True)
        (root / "usr/include").rename(tree / "include")
        # Under the linker's name alone, this copy can never be loaded in place of the driver's.
        loaders[0].rename(tree / "lib" / LINK_NAME)
        for notice in filter(Path.is_file, root.glob("usr/share/doc/*-dev*/copyright")):
            shutil.copyfile(notice, tree / "LICENSE")
        return files.sha256(packages[0])

    return AptOffer(apt.release_of(packages[0]), source, unpack)
