"""Steps 4 and 5 of the search, and `install`: bringing a release into the store."""

import math
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from .. import _log
from .._errors import CacheError, MissingError, SdkError, SourceError
from .._fetch import apt
from .._fetch.download import Downloader
from .._fetch.mirror import BUNDLE, FolderMirror
from .._settings import Environ
from .._store import LOCK_SECONDS, Store, files
from .._store.entry import Entry, Manifest
from .._store.store import Backoff
from .._values import Release
from . import cached, sources
from .cached import SDK, SearchStep
from .zips import ZipOffer

# A little under the promised 30 s and 5 s, which leaves time to unpack.
_IMPLICIT_SECONDS = 28.0
_IMPLICIT_SECONDS_WITH_NEAR_MATCH = 4.5
_APT_SHARE_OF_TIME = 0.6  # An apt that hangs must leave time for GitHub.


def fetch(
    environ: Environ, store: Store, pin: Release | None, loader: Release | None, implicit: bool
) -> Entry:
    """The best entry that the sources give, recorded as chosen unless a version is pinned."""
    steps = cached.steps(pin, loader)
    # A damaged choice is rebuilt as the release that it was: the user may have installed it.
    damaged = cached.recorded(store, loader)
    if pin is None and damaged and damaged.label:
        steps.insert(0, SearchStep("pinned", damaged.release))

    seconds, lock_seconds = math.inf, LOCK_SECONDS
    if implicit:
        # Without a cached fallback, outwait a holder who has a near match only in the bundle.
        seconds, lock_seconds = _IMPLICIT_SECONDS, _IMPLICIT_SECONDS + 1
        if cached.best(store, steps):
            seconds = lock_seconds = _IMPLICIT_SECONDS_WITH_NEAR_MATCH
        elif os.path.isdir(BUNDLE) and steps[-1].rank(sources.folder_offers(FolderMirror(BUNDLE))):
            seconds = _IMPLICIT_SECONDS_WITH_NEAR_MATCH
    downloader = Downloader(environ, seconds, announce="the Level Zero SDK" if implicit else "")
    try:
        with store.locked(SDK, lock_seconds) as stage:
            if pin:
                return obtain(store, steps, downloader, stage, implicit=implicit)
            entry = cached.chosen(store, loader)  # The holder before us may have fetched it.
            entry = entry or obtain(store, steps, downloader, stage, implicit=implicit)
            with suppress(CacheError):  # The record only saves the next search.
                cached.choose(store, loader, entry)
            return entry
    except CacheError as error:
        on_disk = cached.best(store, steps)
        if on_disk is None:
            raise
        _log.info(f"{error.problem}; using {on_disk.root}")
        return on_disk


def obtain(
    store: Store,
    steps: list[SearchStep],
    downloader: Downloader,
    stage: Path,
    *,
    implicit: bool = False,
    sha256: str | None = None,
    force: bool = False,
) -> Entry:
    """Walk the sources in order. The caller holds the lock."""
    environ = downloader.environ
    problems: list[SdkError] = []
    local, remote = sources.zip_sources(downloader, problems, sha256)
    if not force:
        local.insert(0, lambda step: _reusable(store, sha256, step))
    if not sha256 and not apt.obstacle(environ):
        remote.insert(0, _apt_source(downloader, stage))
    problems += filter(None, [store.unreadable(SDK)])

    pins = [step.target for step in steps if step.kind == "pinned"]
    backoff = Backoff(store, "network", (pins, downloader.circumstances))
    earlier = backoff.recall() if implicit and remote else None
    if earlier:
        remote = []

    def take(offer: Entry | ZipOffer | sources.AptOffer) -> Entry:
        return offer if isinstance(offer, Entry) else publish(store, offer, stage)

    try:
        entry = sources.first_usable(
            steps, [*local, *remote], take, problems, "run `lz-sdk install FILE`"
        )
    except SourceError as error:
        if earlier:
            fix = f"{earlier.fix}; `lz-sdk install` tries again now"
            raise SourceError(earlier.problem, fix) from None
        if implicit and remote:
            backoff.remember(error)
        raise
    if not earlier:
        backoff.forget()
    _remark(entry.release, steps, problems)
    return entry


def publish(store: Store, offer: ZipOffer | sources.AptOffer, stage: Path) -> Entry:
    label = str(offer.release) if offer.release else None
    with files.scratch(stage) as tree:
        sha256 = offer.unpack(tree)
        entry = store.publish(tree, SDK, label, offer.source, sha256)
    _log.info(f"installed Level Zero SDK {label or '(no version)'} from {offer.source}")
    return entry


def _reusable(store: Store, sha256: str | None, step: SearchStep) -> Iterator[Entry]:
    for entry in step.rank(store.entries(SDK)):
        manifest = entry.manifest()
        is_asked_for = isinstance(manifest, Manifest) and sha256 in (None, manifest.sha256)
        if is_asked_for and entry.state(digests=True) == "ok":
            yield entry


def _apt_source(downloader: Downloader, stage: Path) -> sources.Source:
    folder = stage / "apt"
    offers = []

    def source(step: SearchStep) -> list[sources.AptOffer]:
        if not folder.exists():  # apt is asked once, however that ends.
            downloader.announce("its headers, through apt")
            seconds = min(downloader.seconds_left(), LOCK_SECONDS) * _APT_SHARE_OF_TIME
            offers.append(sources.apt_offer(folder, downloader.environ, seconds))
        return offers

    return source


def _remark(release: Release | None, steps: list[SearchStep], problems: list[SdkError]) -> None:
    """Say why the result is not the first choice."""
    first = steps[0]
    if first.accepts(release) and not (first.kind == "nearest" and problems):
        return
    serious = [error.problem for error in problems if not isinstance(error, MissingError)]
    for problem in dict.fromkeys(serious):
        _log.info(problem)
    if first.target and not cached.matches(release, steps[-1].target):
        _log.info(
            f"release {first.target} is not available; using the nearest, "
            f"{release or 'an unversioned SDK'}, which builds Triton as well"
        )
