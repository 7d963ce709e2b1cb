"""Where an SDK's zip can come from, and the walk through the sources."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any, TypeVar

from .. import _log
from .._errors import MissingError, SdkError, SourceError, UnfitError
from .._store import mirror, sums
from .._store.mirror import FolderMirror, WebMirror
from .._store.offer import Offer
from .._store.web.downloader import Downloader
from . import github, zips
from .matching import SearchStep
from .zips import ZipOffer

Taken = TypeVar("Taken")
# What a source offers has a `release` and a `source`.
Source = Callable[[SearchStep], Iterable[Any]]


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
        remote.append(partial(github.offers, downloader, sha256))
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
            if not (sha256 or digest) and (folder.folder / sums.NAME).exists():
                offer = offer._replace(read=partial(_read_unlisted, offer))
            offers.append(ZipOffer(release, *offer))
    return offers


def _read_unlisted(offer: Offer) -> bytes:
    _log.warning(
        f"the mirror's {sums.NAME} does not list {offer.source}, so it is taken unchecked\n"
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
