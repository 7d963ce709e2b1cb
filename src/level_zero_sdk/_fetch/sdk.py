"""Brings a release of the SDK into the store: steps 4 and 5 of the search."""

import math
import os
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

from .. import _log
from .._errors import CacheError, MissingError, SdkError, SourceError
from .._machine import advice
from .._settings import Environ
from .._store import LOCK_SECONDS, Store, files, sdks
from .._store.entry import Entry, Manifest
from .._store.kinds import SDK
from .._store.sdks import SearchStep
from .._values import Release
from . import apt, sdk_sources
from .download import Downloader
from .mirror import BUNDLE, FolderMirror
from .once import Download, RememberedError, fetch_once
from .sdk_sources import AptOffer, AptSource, Source, Walk, ZipSources
from .sdk_zips import ZipOffer

# A little under the promised 30 s and 5 s, which leaves time to unpack.
_IMPORT_SECONDS = 28.0
_IMPORT_SECONDS_WITH_NEAR_MATCH = 4.5


def fetch(
    environ: Environ, store: Store, pin: Release | None, loader: Release | None, *, implicit: bool
) -> Entry:
    """Fetch the best SDK that the sources give, and record it as chosen unless one is pinned.

    `implicit` is a search inside someone's import. Where the sources cannot be tried, a near match
    in the cache serves.
    """
    steps = _steps(store, pin, loader)

    def obtain_and_choose(downloader: Downloader, store: Store, stage: Path) -> Entry:
        entry = obtain(store, steps, downloader, stage)
        if pin is None:
            with suppress(CacheError):  # The record only saves the next search.
                sdks.choose(store, loader, entry)
        return entry

    seconds, lock_seconds = _time_limits(store, steps, implicit)
    download = Download(
        SDK,
        what="the Level Zero SDK" if implicit else "",
        find=lambda store: sdks.settled(store, pin, loader),
        fetch=obtain_and_choose,
        subject=[step.target for step in steps if step.kind == "pinned"],
        seconds=seconds,
        lock_seconds=lock_seconds,
    )
    try:
        return fetch_once(download, environ, store, asked=not implicit)
    except (CacheError, RememberedError) as error:
        return _make_do(store, steps, error)


def _steps(store: Store, pin: Release | None, loader: Release | None) -> list[SearchStep]:
    """List what to ask for. A damaged choice comes first: the user may have installed it."""
    steps = sdks.steps(pin, loader)
    damaged = sdks.recorded(store, loader)
    if pin is None and damaged and damaged.release:
        return [SearchStep("pinned", damaged.release), *steps]
    return steps


def _time_limits(store: Store, steps: list[SearchStep], implicit: bool) -> tuple[float, float]:
    """Return the seconds allowed for the download, and for the wait for the lock."""
    if not implicit:
        return math.inf, LOCK_SECONDS
    if sdks.best(store, steps):
        return _IMPORT_SECONDS_WITH_NEAR_MATCH, _IMPORT_SECONDS_WITH_NEAR_MATCH
    # With nothing cached to fall back on, outwait any other import that holds the lock.
    lock_seconds = _IMPORT_SECONDS + 1
    if os.path.isdir(BUNDLE) and steps[-1].rank(sdk_sources.folder_offers(FolderMirror(BUNDLE))):
        return _IMPORT_SECONDS_WITH_NEAR_MATCH, lock_seconds
    return _IMPORT_SECONDS, lock_seconds


def _make_do(store: Store, steps: list[SearchStep], error: SdkError) -> Entry:
    """Return a near match from the cache, or else raise the error that kept us from the sources."""
    near_match = sdks.best(store, steps)
    if near_match:
        _log.info(f"{error.problem}; using {near_match.root}")
        return near_match
    if isinstance(error, RememberedError):
        retry = advice.unless_frozen(f"; {advice.lz_sdk('install')} tries again now", instead="")
        raise SourceError(error.problem, error.fix + retry) from None
    raise error


def obtain(
    store: Store,
    steps: list[SearchStep],
    downloader: Downloader,
    stage: Path,
    *,
    sha256: str | None = None,
    force: bool = False,
) -> Entry:
    """Walk the sources, and publish the first offer that holds. The caller holds the lock.

    The zip must have `sha256` if that is given. With `force`, the cache is not a source.
    """
    zip_sources = ZipSources(downloader, sha256)
    sources: list[Source] = []
    if not force:
        sources.append(partial(_cache_source, store, sha256))
    sources += zip_sources.local
    if not sha256 and not apt.obstacle(downloader.environ):
        sources.append(AptSource(downloader, stage / "apt"))
    sources += zip_sources.remote

    walk = Walk(steps, sources)
    entry = walk.first_usable(lambda offer: publish(store, offer, stage))
    unreadable = filter(None, [store.unreadable(SDK)])
    problems = [*zip_sources.faults(), *unreadable, *walk.problems]
    if entry is None:
        raise sdk_sources.failure(steps[-1], problems, _by_hand())
    _remark_on_second_choice(entry.release, steps, problems)
    return entry


def _by_hand() -> str:
    """Say what takes a zip that the user has fetched."""
    install = f"run {advice.lz_sdk('install', 'FILE')}"
    return advice.unless_frozen(install, instead="set LZ_SDK_MIRROR to its folder")


def publish(store: Store, offer: Entry | ZipOffer | AptOffer, stage: Path) -> Entry:
    """Make an offer an entry, unless it is one. The caller holds the lock."""
    if isinstance(offer, Entry):
        return offer
    label = str(offer.release) if offer.release else None
    with files.scratch(stage) as tree:
        sha256 = offer.unpack(tree)
        entry = store.publish(tree, SDK, label, offer.source, sha256)
    _log.info(f"installed Level Zero SDK {label or '(no version)'} from {offer.source}")
    return entry


def _cache_source(store: Store, sha256: str | None, step: SearchStep) -> Iterator[Entry]:
    """Offer the cached entries whose files have their digests."""
    for entry in step.rank(store.entries(SDK)):
        manifest = entry.manifest()
        is_asked_for = isinstance(manifest, Manifest) and sha256 in (None, manifest.sha256)
        if is_asked_for and entry.state(digests=True) == "ok":
            yield entry


def _remark_on_second_choice(
    release: Release | None, steps: list[SearchStep], problems: list[SdkError]
) -> None:
    """Say why the result is not the first choice, if it is not."""
    first = steps[0]
    # "The nearest" accepts any release, so there only a failure shows that a nearer one was missed.
    missed_a_nearer_one = first.kind == "nearest" and problems
    if first.accepts(release) and not missed_a_nearer_one:
        return
    serious = [error.problem for error in problems if not isinstance(error, MissingError)]
    for problem in dict.fromkeys(serious):
        _log.info(problem)
    if first.target and not sdks.matches(release, steps[-1].target):
        _log.info(
            f"release {first.target} is not available; using the nearest, "
            f"{release or 'an unversioned SDK'}, which builds Triton as well"
        )
