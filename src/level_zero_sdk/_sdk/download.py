"""Downloads the best SDK into the cache. These are steps 4 and 5 of the search."""

import math
import os
import shutil
from contextlib import suppress
from pathlib import Path

from .. import _log
from .._advice import advise
from .._cache import LOCK_SECONDS, Cache, files
from .._cache.entry import Entry, Manifest
from .._cache.staging import RecentFailureError, locked_stage
from .._download import BUNDLE, apt, deb, zips
from .._download.downloader import Downloader
from .._download.mirror import FolderMirror
from .._errors import CacheError, NotFoundError, SdkError, SourceError
from .._release import Release
from .._settings import Environ
from . import cached, release_zip, sources
from .cached import HEADER, SDK, Request
from .release_zip import ReleaseZip
from .sources import AptPackages, Sources

# The docs promise 30 s and 5 s. These limits are a little shorter, to leave time for unpacking.
_IMPORT_SECONDS = 28.0
_IMPORT_SECONDS_WITH_FALLBACK = 4.5


def download_and_choose(
    environ: Environ,
    cache: Cache,
    pin: Release | None,
    loader: Release | None,
    *,
    during_import: bool,
) -> Entry:
    """Download the best SDK for this pin or loader release, and remember it as the choice."""
    requests = cached.list_requests(pin, loader)
    # If an earlier choice exists at this point, its entry is damaged or deleted. Ask for exactly
    # that release first, because the user may have chosen it with `lz-sdk install`.
    earlier_choice = cached.read_choice(cache, loader)
    if pin is None and earlier_choice and earlier_choice.release:
        requests.insert(0, Request("pinned", earlier_choice.release))

    # An import must not wait long, especially if another usable release is already on disk.
    if not during_import:
        seconds, lock_seconds = math.inf, LOCK_SECONDS
    elif cached.find_best(cache, requests):
        seconds = lock_seconds = _IMPORT_SECONDS_WITH_FALLBACK
    else:
        bundled = sources.list_zips_in_folder(FolderMirror(BUNDLE)) if os.path.isdir(BUNDLE) else []
        seconds = _IMPORT_SECONDS_WITH_FALLBACK if requests[-1].rank(bundled) else _IMPORT_SECONDS
        lock_seconds = _IMPORT_SECONDS + 1  # Longer than another import can hold the lock.

    # `seconds` counts from here, so it includes the wait for the lock. Only an import gets a retry
    # key, which makes it skip a download that failed in the last ten minutes.
    downloader = Downloader(environ, seconds, "the Level Zero SDK" if during_import else "")
    retry_key = downloader.make_retry_key([each for each in requests if each.kind == "pinned"])
    try:
        with locked_stage(cache, SDK.prefix, seconds=lock_seconds, retry_key=retry_key) as stage:
            entry = cached.find_chosen(cache, pin, loader)  # Another process may have been first.
            if entry is None:
                entry = add_best_candidate(requests, downloader, cache, stage)
                if pin is None:
                    with suppress(CacheError):  # Without this file, the next run searches again.
                        cached.write_choice(cache, loader, entry)
            return entry
    except (CacheError, RecentFailureError) as error:
        # The lock timed out, the disk failed, or the download was skipped. The cache may still have
        # another usable release.
        fallback = cached.find_best(cache, requests)
        if fallback:
            _log.info(f"{error.problem} Using {fallback.root} instead.")
            return fallback
        if isinstance(error, RecentFailureError):
            error.advice += advise("Try again now", ["lz-sdk", "install"])
        raise


def add_best_candidate(
    requests: list[Request],
    downloader: Downloader,
    cache: Cache,
    stage: Path,
    *,
    sha256: str | None = None,
    force: bool = False,
) -> Entry:
    """Try the candidates for each request in order, and return the first that is usable.

    The caller holds the lock. If `sha256` is given, the zip must have that checksum. With `force`,
    entries that are already in the cache are not candidates.
    """
    available = Sources(downloader, sha256, apt_folder=stage / "apt")
    for request in requests:
        entry = None if force else _find_verified_entry(cache, request, sha256)
        if entry is None:
            for candidate in available.list_candidates(request):
                try:
                    entry = publish(candidate, downloader, cache, stage)
                    break
                except SourceError as error:
                    available.add_error(error)
        if entry:
            _log_if_not_first_choice(entry.release, requests, available.list_errors())
            return entry

    errors = [*available.list_errors(), *filter(None, [cache.find_read_error(SDK)])]
    get_zip = sources.describe_manual_download(requests[-1])
    by_hand = advise(f"{get_zip} and install that file", ["lz-sdk", "install", "FILE"])
    by_hand += advise(f"{get_zip} and set LZ_SDK_MIRROR to its folder", audience="application")
    raise sources.combine_errors(requests[-1], errors, by_hand)


def publish(
    candidate: ReleaseZip | AptPackages, downloader: Downloader, cache: Cache, stage: Path
) -> Entry:
    """Download, verify and unpack one candidate into a cache entry. The caller holds the lock."""
    label = str(candidate.release) if candidate.release else None
    with files.scratch(stage) as tree:
        if isinstance(candidate, AptPackages):
            _unpack_apt_packages(candidate, tree)
            sha256 = files.hash_file(candidate.headers)
        else:
            content = release_zip.read(candidate, downloader)
            zips.unpack(content, candidate.source, release_zip.select_files, tree)
            sha256 = files.hash_bytes(content)
        entry = cache.publish(tree, SDK, label, candidate.source, sha256)
    origin = "" if "://" in candidate.source else f" from {candidate.source}"  # A URL was shown.
    _log.info(f"Installed Level Zero SDK {label or '(no version)'}{origin}.")
    return entry


def _find_verified_entry(cache: Cache, request: Request, sha256: str | None) -> Entry | None:
    """Return the best cached SDK for a request whose files all have the right checksums."""
    for entry in request.rank(cache.entries(SDK)):
        manifest = entry.manifest()
        is_from_that_zip = isinstance(manifest, Manifest) and sha256 in (None, manifest.sha256)
        if is_from_that_zip and entry.state(checksums=True) == "ok":
            return entry
    return None


def _unpack_apt_packages(packages: AptPackages, tree: Path) -> None:
    """Lay out the distribution's headers and loader in `tree` like a released SDK."""
    root = packages.headers.parent / "unpacked"
    deb.extract(packages.headers, root)
    deb.extract(packages.loader, root)
    loaders = [each for each in root.glob("usr/lib*/**/libze_loader.so.*") if not each.is_symlink()]
    if not (root / "usr" / HEADER).is_file() or not loaders:
        raise SourceError(f"{packages.source} has no Level Zero headers or loader.", apt.FIX)

    (tree / "lib").mkdir(parents=True)
    (root / "usr/include").rename(tree / "include")
    # Keep only the name that the linker uses, so this copy never replaces the driver's loader.
    loaders[0].rename(tree / "lib/libze_loader.so")
    for license_file in filter(Path.is_file, root.glob("usr/share/doc/*-dev*/copyright")):
        shutil.copyfile(license_file, tree / "LICENSE")


def _log_if_not_first_choice(
    release: Release | None, requests: list[Request], errors: list[SdkError]
) -> None:
    """If the SDK that was found is not the best one, log why."""
    first = requests[0]
    # A "nearest" request accepts any release, so only an error shows that a better one was missed.
    if first.accepts(release) and not (first.kind == "nearest" and errors):
        return
    serious = [error.problem for error in errors if not isinstance(error, NotFoundError)]
    for problem in dict.fromkeys(serious):
        _log.info(problem)
    if first.target and not cached.matches(release, requests[-1].target):
        _log.info(
            f"Release {first.target} is not available. Using the nearest release, "
            f"{release or 'an SDK with no version'}, which also works with Triton."
        )
