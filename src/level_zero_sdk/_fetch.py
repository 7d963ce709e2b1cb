"""Steps 4 and 5 of the search: bringing a release into the cache."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

from . import _files, _release, _sources
from ._backoff import Backoff
from ._entry import Entry, Manifest
from ._errors import CacheError, MissingError, SourceError
from ._release import Want
from ._search import Search
from ._settings import TOKEN_VARIABLES
from ._sources.network import Network
from ._sources.offer import Offer

# A little under the promised 30 s and 5 s, which leaves time to unpack.
_IMPLICIT_SECONDS = 28.0
_IMPLICIT_SECONDS_WITH_NEAR_MATCH = 4.5
_NETWORK_VARIABLES = (
    *("LZ_SDK_VERSION", "LZ_SDK_MIRROR", "LZ_SDK_OFFLINE", "LZ_SDK_CACHE", "LZ_SDK_COMPILER"),
    *("HTTPS_PROXY", "HTTP_PROXY", "ALL_PROXY", "NO_PROXY"),
    *("SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"),
    *TOKEN_VARIABLES,
)


def fetch(search: Search) -> Entry:
    """The best entry that the sources give, recorded as chosen unless a version is pinned."""
    cache, wants = search.cache, search.wants
    # A damaged choice is rebuilt as the release that it was: the user may have installed it.
    recorded = None if search.pin else cache.chosen(search.loader_release)
    if recorded and recorded.release:
        wants = [Want("pinned", recorded.release), *wants]
    near = cache.best(*wants)
    network = Network(search.environ, search.report, _seconds(search, near))
    # Without a cached fallback, outwait a holder who has a near match only in the bundle.
    patience = network.seconds_left() if near or not search.implicit else _IMPLICIT_SECONDS + 1
    try:
        with cache.locked(patience) as stage:
            entry = search.chosen() or obtain(search, wants, network, stage)
            if not search.pin:
                with suppress(CacheError):  # The record only saves the next search.
                    search.choose(entry)
            return entry
    except CacheError as error:
        entry_on_disk = cache.best(*wants)
        if entry_on_disk is None:
            raise
        search.report.notice(f"{error.problem}; using {entry_on_disk.root}")
        return entry_on_disk


def obtain(
    search: Search,
    wants: list[Want],
    network: Network,
    stage: Path,
    sha256: str | None = None,
    force: bool = False,
) -> Entry:
    """Walk the sources in order. The caller holds the lock."""
    settings = search.settings

    def in_cache(want: Want) -> list[Entry]:
        entries = [] if force else want.rank(search.cache.entries())
        return [entry for entry in entries if _is_reusable(entry, sha256)]

    remote: list[Callable[[Want], Iterable[Offer]]] = [
        *_sources.remote_sources(settings, network, sha256)
    ]
    if remote and sys.platform == "linux" and not settings.mirror and not sha256:
        from ._sources.apt import Apt

        remote.insert(0, Apt(network, stage))

    circumstances = [
        item for item in search.environ.items() if item[0].upper() in _NETWORK_VARIABLES
    ]
    backoff = Backoff(search.cache, "network", (search.pin, sorted(circumstances)))
    earlier = backoff.recall() if search.implicit and remote else None
    if earlier:
        remote = []

    def take(offer: Entry | Offer) -> Entry:
        return offer if isinstance(offer, Entry) else publish(search, offer, stage)

    sources: list[Callable[[Want], Iterable[Entry | Offer]]]
    sources = [in_cache, *_sources.local_sources(settings, sha256), *remote]
    try:
        entry = _sources.first_usable(wants, sources, take, network)
    except SourceError as error:
        if earlier:
            raise SourceError(
                f"{earlier.problem}\n  (a moment ago; `lz-sdk install` tries again now)",
                earlier.fix,
            ) from None
        if search.implicit and remote:
            backoff.remember(error)
        raise
    if not earlier:
        backoff.forget()
    _remark(search, entry, wants[0], network.problems)
    return entry


def publish(search: Search, offer: Offer, stage: Path) -> Entry:
    with _files.scratch(stage) as tree:
        sha256 = offer.unpack(tree)
        entry = search.cache.publish(tree, offer.release, offer.source, sha256)
    release = offer.release or "(no version)"
    search.report.notice(f"installed Level Zero SDK {release} from {offer.source}")
    return entry


def _is_reusable(entry: Entry, sha256: str | None) -> bool:
    manifest = entry.manifest()
    if not isinstance(manifest, Manifest) or sha256 not in (None, manifest.sha256):
        return False
    return entry.state(digests=True) == "ok"


def _seconds(search: Search, near: Entry | None) -> float:
    if not search.implicit:
        return _sources.EXPLICIT_SECONDS
    on_disk, want = near is not None, search.wants[-1]
    for source in _sources.local_sources(search.settings):
        with suppress(SourceError):
            on_disk = on_disk or bool(want.rank(source(want)))
    return _IMPLICIT_SECONDS_WITH_NEAR_MATCH if on_disk else _IMPLICIT_SECONDS


def _remark(search: Search, entry: Entry, first: Want, problems: list[SourceError]) -> None:
    """Say why the result is not the first choice."""
    if first.accepts(entry.release) and not (first.kind == "nearest" and problems):
        return
    for problem in dict.fromkeys(p.problem for p in problems if not isinstance(p, MissingError)):
        search.report.notice(problem)
    if first.target and not _release.matches(entry.release, search.loader_release):
        search.report.notice(
            f"release {first.target} is not available; using the nearest, "
            f"{entry.release or 'an unversioned SDK'}, which builds Triton as well"
        )
