"""Fetches prebuilt helpers from the wheel's bundle and from the user's mirror.

A helper is native code, so a mirror at a URL must be `https`. One from a mirror is kept in the
cache, for when the mirror is out of reach.
"""

import os
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

from .. import _settings
from .._errors import CacheError, MissingError, SdkError, SourceError, shown
from .._machine import advice
from .._settings import Environ
from .._store import Store, helpers
from .._store.files import digest_of
from .._store.helpers import SUFFIX, Copy
from .._store.kinds import HELPER
from . import mirror
from .download import Downloader
from .once import Download, fetch_once, mirror_fault

FOLDER = "helpers"  # In a mirror.
_WHAT = "Triton's prebuilt helpers"
_SECONDS = 10.0  # Longer, and a compiler would have been quicker.
Index = dict[str, str]  # Digests by path.
_indexes_by_url: dict[str, Index] = {}  # A process asks each mirror once.


def path_in_mirror(label: str) -> str:
    return f"{FOLDER}/{label}{SUFFIX}"


def offered(environ: Environ, store: Store) -> Iterator[Copy]:
    """Offer the bundle's helpers, then the mirror's. That is not asked until it is reached.

    Raises a SourceError if the mirror is a folder that cannot be read.
    """
    if os.path.isdir(mirror.BUNDLE):
        bundle = mirror.FolderMirror(mirror.BUNDLE)
        for label, digest in _listed(bundle.index):
            yield Copy(label, bundle.offer(path_in_mirror(label), digest).read)

    for label, digest in _listed(_mirrors_index(environ, store)):
        yield Copy(label, partial(_fetch, label, digest, environ, store))


def why_none(environ: Environ, store: Store) -> SdkError | None:
    """Say why the user's mirror gives no helper, if there is a mirror and that is known."""
    setting = _settings.mirror(environ)
    if isinstance(setting, str) and not _is_secure(setting):
        return SdkError(
            f"the mirror {shown(setting)} is plain http, which serves no prebuilt helpers: "
            "anyone on the way could change that native code",
            "set LZ_SDK_MIRROR to an https:// URL, or to the mirror's folder",
        )
    fault = mirror_fault(environ, store)
    if fault:
        return fault
    has_been_read = isinstance(setting, Path) or setting in _indexes_by_url
    if not has_been_read:
        return None
    prebuild = advice.lz_sdk("prebuild", "--into", "FOLDER")
    fix = f"run {prebuild} with the same torch and Python, where there is a compiler"
    return MissingError(
        "the mirror has no helpers for this Triton, Python and SYCL runtime",
        advice.unless_frozen(fix),
    )


def _is_secure(url: str) -> bool:
    return url.lower().startswith("https:")


def _listed(index: Index) -> Iterator[tuple[str, str]]:
    """Yield the label and the digest of each helper for this system."""
    for path, digest in index.items():
        label = path.removeprefix(f"{FOLDER}/").removesuffix(SUFFIX)
        if path == path_in_mirror(label) and HELPER.is_label(label):
            yield label, digest


def _mirrors_index(environ: Environ, store: Store) -> Index:
    """Read the index of the user's mirror. It is empty if there is none that may be asked."""
    setting = _settings.mirror(environ)
    if isinstance(setting, Path):
        return mirror.FolderMirror(setting).index
    if not setting or _settings.offline(environ) or not _is_secure(setting):
        return {}
    if setting not in _indexes_by_url:
        _indexes_by_url[setting] = _download_index(setting, environ, store)
    return _indexes_by_url[setting]


def _download_index(url: str, environ: Environ, store: Store) -> Index:
    """Download a mirror's index, or return an empty one. A failure is remembered for `why_none`."""

    def read(downloader: Downloader) -> Index:
        web_mirror = mirror.WebMirror(url, downloader)
        index = web_mirror.index
        # A mirror need not have an index.
        if web_mirror.fault and not isinstance(web_mirror.fault, MissingError):
            raise web_mirror.fault
        return index

    download = Download(
        HELPER,
        _WHAT,
        find=lambda store: None,  # An index is never kept.
        fetch=lambda downloader, store, stage: read(downloader),
        seconds=_SECONDS,
    )
    try:
        with suppress(CacheError):
            return fetch_once(download, environ, store)
        return read(Downloader(environ, _SECONDS, _WHAT))  # Without the cache's lock.
    except SourceError:
        return {}


def _fetch(label: str, digest: str, environ: Environ, store: Store) -> bytes:
    """Read a helper from the user's mirror, and keep it in the cache if that takes it."""

    def read_and_keep(downloader: Downloader, store: Store, stage: Path) -> bytes:
        offer = _users_mirror(downloader).offer(path_in_mirror(label), digest)
        library = offer.read()
        helpers.publish(store, stage, label, library, offer.source)
        return library

    find = partial(_kept_copy, label, digest)
    download = Download(HELPER, _WHAT, find, read_and_keep, subject=label, seconds=_SECONDS)
    with suppress(CacheError):
        return fetch_once(download, environ, store)
    downloader = Downloader(environ, _SECONDS, _WHAT)
    return _users_mirror(downloader).offer(path_in_mirror(label), digest).read()


def _users_mirror(downloader: Downloader) -> mirror.Mirror:
    setting = _settings.mirror(downloader.environ)
    if isinstance(setting, Path):
        return mirror.FolderMirror(setting)
    return mirror.WebMirror(str(setting), downloader)


def _kept_copy(label: str, digest: str, store: Store) -> bytes | None:
    """Return the cache's copy of this very library, if it has a whole one."""
    for copy in helpers.stored(store):
        if copy.label != label:
            continue
        with suppress(SourceError):
            library = copy.read()
            if digest_of(library) == digest:
                return library
    return None
