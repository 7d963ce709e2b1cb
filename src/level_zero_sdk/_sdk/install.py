"""Adds the SDK that the user names to the cache, and makes it the chosen one."""

import os
from pathlib import Path

from .. import _log
from .._cache import LOCK_SECONDS, Cache, files
from .._cache.entry import Entry
from .._cache.staging import locked_stage
from .._download import zips
from .._download.downloader import Downloader, SourceFile, read_from_disk
from .._errors import SdkError
from .._release import Release
from .._settings import Environ
from .._system.loader import Loader
from . import cached, download, release_zip, search, variables
from .release_zip import ReleaseZip


def install(
    environ: Environ,
    cache: Cache,
    loader: Loader | None,
    what: Release | Path | None,
    *,
    sha256: str | None = None,
    force: bool = False,
) -> Entry:
    """Add a release or a zip to the cache, and choose it for this loader.

    If `what` is None, add the best release for the loader. If a release is pinned, add that one
    instead, without choosing it.
    """
    pin = variables.read_pin(environ)
    loader_release = loader.release if loader else None
    # Refuse a bad file before anything is written to the cache.
    users_zip = check_users_zip(what, sha256) if isinstance(what, Path) else None

    downloader = Downloader(environ)
    with locked_stage(cache, cached.SDK.prefix, seconds=LOCK_SECONDS) as stage:
        if users_zip:
            entry = download.publish(users_zip, downloader, cache, stage)
        else:
            wanted = what if isinstance(what, Release) else pin
            requests = cached.list_requests(wanted, loader_release)
            entry = download.add_best_candidate(
                requests, downloader, cache, stage, sha256=sha256, force=force
            )
        if what or not pin:
            cached.write_choice(cache, loader_release, entry)

    if pin:
        if pin != entry.release:
            _log.warning(f"This SDK is not used, because LZ_SDK_VERSION pins release {pin}.")
        return entry
    has_system_sdk = search.is_installed_for_every_process(environ, loader)
    cached.set_start_up_sdk(cache, None if has_system_sdk else entry)
    other = search.find_outside_cache(environ, loader)
    if other:
        problem = f"This SDK is not used, because the SDK in {other.root} takes priority."
        _log.warning(str(SdkError(problem, f"Set LEVEL_ZERO_V1_SDK_PATH to {entry.root}")))
    return entry


def check_users_zip(path: Path, sha256: str | None = None) -> ReleaseZip:
    """Check a zip that the user names. Identify its release by its checksum, or else its name."""
    if os.path.isdir(path):
        fix = "Set LEVEL_ZERO_V1_SDK_PATH to an unpacked SDK, or LZ_SDK_MIRROR to a folder of zips"
        raise SdkError(f"{path} is a folder, not a zip.", fix)
    if not os.path.isfile(path):
        raise SdkError(f"{path} does not exist.", "Name an SDK zip, or a release such as 1.28.2")
    content = read_from_disk(SourceFile(path, sha256))
    zips.unpack(content, str(path), release_zip.select_files, None)

    file = SourceFile(path, files.hash_bytes(content))  # The file must not change after this check.
    catalog = release_zip.read_catalog()
    for release, known in catalog.items():
        if known == file.sha256:
            return ReleaseZip(release, file)
    named = release_zip.parse_name(path.name)
    if named in catalog:
        _log.warning(f"{path.name} differs from the released {named}, so it gets no version.")
        return ReleaseZip(None, file)
    return ReleaseZip(named, file)
