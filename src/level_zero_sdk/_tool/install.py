"""Puts the SDK that the user names in the store, and chooses it."""

import os
from pathlib import Path

from .. import _log
from .._errors import SdkError
from .._fetch import archive, catalog, sdk, sdk_zips
from .._fetch.download import Downloader
from .._fetch.once import Download, fetch_once
from .._fetch.sdk_zips import ZipOffer
from .._sdk import marker, search
from .._settings import Environ
from .._store import LOCK_SECONDS, Store, sdks
from .._store.entry import Entry
from .._store.files import digest_of
from .._store.kinds import SDK
from .._values import Release


def install(
    environ: Environ,
    store: Store,
    what: Release | Path | None,
    *,
    sha256: str | None = None,
    force: bool = False,
) -> Entry:
    """Put a release or a zip in the store, and record it as chosen.

    With nothing named, that is the loader's best match. A pinned release is then only fetched.
    """
    pin = marker.pinned(environ)
    loader = search.loader_release(environ)
    # A bad file is refused before the store is touched.
    users_zip = offer_of_file(what, sha256) if isinstance(what, Path) else None
    release = what if isinstance(what, Release) else pin

    def obtain_and_choose(downloader: Downloader, store: Store, stage: Path) -> Entry:
        if users_zip:
            entry = sdk.publish(store, users_zip, stage)
        else:
            steps = sdks.steps(release, loader)
            entry = sdk.obtain(store, steps, downloader, stage, sha256=sha256, force=force)
        if what or not pin:
            sdks.choose(store, loader, entry)
        return entry

    # Whether a cached entry will do is for `obtain` to decide, by its digests.
    download = Download(
        SDK, what="", find=lambda store: None, fetch=obtain_and_choose, lock_seconds=LOCK_SECONDS
    )
    entry = fetch_once(download, environ, store, asked=True)
    if pin is None:
        _export_at_start(environ, store, entry, loader)
    elif pin != entry.release:
        _log.warning(f"LZ_SDK_VERSION pins release {pin}, which outranks this SDK")
    return entry


def _export_at_start(environ: Environ, store: Store, entry: Entry, loader: Release | None) -> None:
    """Have the hook export this entry, or warn that an SDK from elsewhere outranks it."""
    is_outranked = search.is_installed_for_every_process(environ, loader)
    sdks.set_start(store, None if is_outranked else entry)
    other = search.outside_cache(environ, loader)
    if other is None:
        return
    _log.warning(
        f"the {other.origin} SDK in {other.root} outranks this one; "
        f"to use this one, set LEVEL_ZERO_V1_SDK_PATH={entry.root}"
    )


def offer_of_file(path: Path, sha256: str | None = None) -> ZipOffer:
    """Check a zip that the user names. Its digest tells its release, or else its name does."""
    if os.path.isdir(path):
        fix = "set LEVEL_ZERO_V1_SDK_PATH to an unpacked SDK, or LZ_SDK_MIRROR to a folder of zips"
        raise SdkError(f"{path} is a folder, not a zip", fix)
    if not os.path.isfile(path):
        raise SdkError(f"there is no file {path}", "name an SDK zip, or a release such as 1.28.2")
    content = archive.local_offer(path, sha256).read()
    archive.unpack(content, str(path), sdk_zips.select, None)
    return ZipOffer(_release_of(path, digest_of(content)), str(path), lambda: content)


def _release_of(path: Path, digest: str) -> Release | None:
    known = catalog.digests()
    for release, known_digest in known.items():
        if known_digest == digest:
            return release
    named = sdk_zips.release_in(path.name)
    if named in known:
        _log.warning(f"{path.name} differs from the released {named}; it gets no version")
        return None
    return named
