"""Putting an SDK where the user asks: in the store, or in a mirror."""

import os
from functools import partial
from pathlib import Path

from .. import _log
from .._errors import MissingError, SdkError, SourceError
from .._machine import interpreter
from .._release import Release
from .._settings import Environ
from .._store import Store, archive, mirror
from .._store.entry import Entry
from .._store.web.downloader import Downloader
from . import cached, fetch, marker, matching, search, sources, zips
from .matching import SearchStep
from .zips import ZipOffer


def install(
    environ: Environ, store: Store, what: Release | Path | None, sha256: str | None, force: bool
) -> Entry:
    """Put it in the store and record it as chosen. With nothing named, a pin is only fetched."""
    pin = marker.pinned(environ)
    loader = search.loader_release(environ)
    # A bad file is refused before the store is touched.
    offer = zips.chosen_by_user(what, sha256) if isinstance(what, Path) else None
    steps = matching.steps(what if isinstance(what, Release) else pin, loader)
    with store.locked(cached.SDK) as stage:
        if offer:
            entry = fetch.publish(store, offer, stage)
        else:
            downloader = Downloader(environ)
            entry = fetch.obtain(store, steps, downloader, stage, sha256=sha256, force=force)
        if what or not pin:
            cached.choose(store, loader, entry)

    if pin:
        if pin != entry.release:
            _log.warning(f"LZ_SDK_VERSION pins release {pin}, which outranks this SDK")
        return entry
    other = search.outside_cache(environ, loader)
    cached.set_start(store, None if other else entry)
    if other:
        _log.warning(
            f"the {other.origin} SDK in {other.root} outranks this one; "
            f"to use this one, set LEVEL_ZERO_V1_SDK_PATH={entry.root}"
        )
    return entry


def fill_mirror(environ: Environ, folder: Path, releases: list[Release]) -> list[Path]:
    """Add these releases. With none: the pinned one, or all on offer and the loader's own."""
    pin = marker.pinned(environ)
    if pin and not releases:
        releases = [pin]
    usual = matching.steps(pin, search.loader_release(environ))
    steps = [SearchStep("pinned", release) for release in releases or _on_offer(environ)]
    if not releases:
        steps += [step for step in usual if step.kind == "exact"]
    written = []
    failures = []
    for step in dict.fromkeys(steps):
        try:
            written.append(add_to_mirror(environ, folder, [step]))
        except SourceError as error:
            if not releases and isinstance(error, MissingError):
                _log.info(error.problem)
            else:
                failures.append(error)
    if failures:
        raise SourceError("\n".join(error.problem for error in failures), failures[-1].fix)
    return list(dict.fromkeys(written)) or [add_to_mirror(environ, folder, usual)]


def add_to_mirror(
    environ: Environ, folder: Path, steps: list[SearchStep], by_hand: str = ""
) -> Path:
    by_hand = by_hand or f"run `{interpreter.quoted(['lz-sdk', 'mirror', str(folder), 'FILE'])}`"
    problems: list[SdkError] = []
    target = mirror.FolderMirror(folder)
    index = target.index if os.path.isdir(folder) else {}
    candidates = _zip_sources(environ, problems)
    if index:  # What an earlier run verified and listed is not downloaded again.
        present = sources.folder_offers(target)
        candidates.insert(0, lambda step: [o for o in present if zips.name_of(o.release) in index])
    return sources.first_usable(steps, candidates, partial(add_zip, folder), problems, by_hand)


def add_zip(folder: Path, offer: ZipOffer) -> Path:
    content = offer.read()
    archive.unpack(content, offer.source, zips.select, None)
    return mirror.add(folder, zips.name_of(offer.release), content)


def _zip_sources(environ: Environ, problems: list[SdkError]) -> list[sources.Source]:
    local, remote = sources.zip_sources(Downloader(environ), problems)
    return [*local, *remote]


def _on_offer(environ: Environ) -> list[Release]:
    anything = SearchStep("nearest", None)
    offers = [offer for source in _zip_sources(environ, []) for offer in source(anything)]
    return sorted({offer.release for offer in anything.rank(offers) if offer.release})
