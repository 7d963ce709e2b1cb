"""Finding a prebuilt helper: in the store, the bundle, or a mirror. None comes without a digest."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache, partial
from pathlib import Path

from .. import _settings
from .._errors import CacheError, MissingError, SdkError, SourceError, shown
from .._settings import Environ
from .._store import Store, mirror
from .._store.files import digest_of
from .._store.offer import Offer
from .._store.web.downloader import Downloader
from . import key, stored
from .stored import HELPER, MIRROR_FOLDER, SUFFIX

_SECONDS = 10.0  # Longer, and a compiler would have been quicker.
_web_indexes: dict[str, dict[str, str]] = {}  # A process asks each mirror once.


class DamagedError(SdkError):
    """There is a helper with the right label, but it is not the file that was stored."""


def find(label_start: Callable[[], str], environ: Environ, store: Store) -> bytes | None:
    """The first whole library whose label starts so. Most machines have none, and need no label."""
    label_start = cache(label_start)
    damage = None
    for label, offer in _offers(environ, store):
        if label.startswith(label_start()):
            try:
                return offer.read()
            except SourceError as error:
                damage = DamagedError(error.problem, error.fix)
    if damage:
        raise damage
    return None


def cover_triton(environ: Environ, store: Store) -> bool:
    """Whether every fixed helper of the installed Triton is at hand."""
    try:
        sources = key.sources() if _settings.repair(environ) else {}
        for name, file in sources.items():
            if find(partial(key.label_start, name, file.read_bytes()), environ, store) is None:
                return False
    except (SdkError, OSError):
        return False
    return bool(sources)


def why_none(environ: Environ, store: Store) -> SdkError | None:
    """Why the user's mirror gives no helper, if there is a mirror and that is known."""
    setting = _settings.mirror(environ)
    if isinstance(setting, str) and not _is_secure(setting):
        return SdkError(
            f"the mirror {shown(setting)} is plain http, which serves no prebuilt helpers: "
            "anyone on the way could change that native code",
            "set LZ_SDK_MIRROR to an https:// URL, or to the mirror's folder",
        )
    fault = mirror.fault(environ, store)
    if fault or not (isinstance(setting, Path) or setting in _web_indexes):
        return fault
    return MissingError(
        "the mirror has no helpers for this Triton, Python and SYCL runtime",
        "run `lz-sdk prebuild --into FOLDER` "
        "with the same torch and Python, where there is a compiler",
    )


def _offers(environ: Environ, store: Store) -> Iterator[tuple[str, Offer]]:
    """Each helper with its label. A source is asked only when those before it have failed."""
    for entry in store.entries(HELPER):
        if entry.manifest() != "newer":
            yield str(entry.label), stored.offer(entry)
    problems: list[SdkError] = []
    downloader = Downloader(environ, _SECONDS, announce="Triton's prebuilt helpers")
    for source in mirror.in_order(downloader, problems):
        is_bundle = isinstance(source, mirror.FolderMirror) and source.folder == mirror.BUNDLE
        for label, path, digest in _listed(_index(source, environ, store, problems)):
            offer = source.offer(path, digest)
            yield label, offer if is_bundle else _kept(offer, label, digest, store)


def _index(
    source: mirror.Mirror, environ: Environ, store: Store, problems: list[SdkError]
) -> dict[str, str]:
    if isinstance(source, mirror.FolderMirror):
        return source.index
    if source.url not in _web_indexes and _is_secure(source.url):
        backoff = mirror.recent_failure(environ, store)
        _web_indexes[source.url] = {} if backoff.recall() else source.index
        for problem in problems:
            if not isinstance(problem, MissingError):
                backoff.remember(problem)
    return _web_indexes.get(source.url, {})


def _listed(index: dict[str, str]) -> Iterator[tuple[str, str, str]]:
    """The label, path and digest of each helper for this system."""
    for path, digest in index.items():
        label = path.removeprefix(f"{MIRROR_FOLDER}/").removesuffix(SUFFIX)
        if path == f"{MIRROR_FOLDER}/{label}{SUFFIX}" and HELPER.is_label(label):
            yield label, path, digest


def _is_secure(url: str) -> bool:
    return url.lower().startswith("https:")


def _kept(offer: Offer, label: str, digest: str, store: Store) -> Offer:
    """Reading it also puts it in the store, for when the mirror is out of reach."""
    return offer._replace(read=partial(_read_and_keep, offer, label, digest, store))


def _read_and_keep(offer: Offer, label: str, digest: str, store: Store) -> bytes:
    with suppress(CacheError), store.locked(HELPER, _SECONDS) as stage:
        for entry in store.entries(HELPER):
            if entry.label == label and entry.state(digests=True) == "ok":
                library = stored.offer(entry).read()
                if digest_of(library) == digest:  # Whoever held the lock before has fetched it.
                    return library
        library = offer.read()
        stored.publish(store, stage, label, library, offer.source)
        return library
    return offer.read()
