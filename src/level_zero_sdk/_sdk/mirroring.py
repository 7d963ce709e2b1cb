"""Adds SDK zips to a mirror."""

from itertools import chain
from pathlib import Path

from .. import _log
from .._advice import Advice, advise
from .._download import mirror, zips
from .._download.downloader import Downloader
from .._errors import NotFoundError, SourceError
from .._release import Release
from .._settings import Environ
from . import cached, release_zip, sources, variables
from .cached import Request
from .release_zip import ReleaseZip
from .sources import Sources


def add_releases(environ: Environ, folder: Path, releases: list[Release]) -> list[Path]:
    """Add these releases. A release that fails does not stop the others."""
    requests = [Request("pinned", release) for release in releases]
    return _add_each(environ, folder, requests, may_be_missing=False)


def add_known_releases(environ: Environ, folder: Path, loader: Release | None) -> list[Path]:
    """Add the pinned release. Without a pin, add the loader's release and all that are listed."""
    pin = variables.read_pin(environ)
    if pin:
        return add_releases(environ, folder, [pin])
    listed = Sources(Downloader(environ)).list_candidates(Request("nearest", None))
    releases = {candidate.release for candidate in listed if candidate.release}
    requests = [Request("pinned", release) for release in sorted(releases)]
    if loader:
        requests.append(Request("exact", loader))
    written = _add_each(environ, folder, requests, may_be_missing=True)
    # If nothing was added, a normal search either finds an SDK or raises an error that says why.
    return written or [add_sdk(environ, folder, cached.list_requests(None, loader))]


def _add_each(
    environ: Environ, folder: Path, requests: list[Request], *, may_be_missing: bool
) -> list[Path]:
    """Add one zip for each request. At the end, raise one error for all that failed."""
    written = []
    errors = []
    for request in dict.fromkeys(requests):
        try:
            written.append(add_sdk(environ, folder, [request]))
        except SourceError as error:
            if may_be_missing and isinstance(error, NotFoundError):
                _log.info(error.problem)
            else:
                errors.append(error)
    if errors:
        raise SourceError("\n".join(error.problem for error in errors), errors[-1].advice)
    return list(dict.fromkeys(written))


def add_sdk(environ: Environ, folder: Path, requests: list[Request], by_hand: Advice = ()) -> Path:
    """Add the best zip for these requests. `by_hand` says how to use a manually downloaded zip."""
    # The zips that the mirror already has and lists come first, so they are not downloaded again.
    index = mirror.read_index(folder)
    present = sources.list_zips_in_folder(mirror.FolderMirror(folder)) if index else []
    listed = [each for each in present if release_zip.make_name(each.release) in index]

    downloader = Downloader(environ)
    available = Sources(downloader)
    for request in requests:
        for candidate in chain(request.rank(listed), available.list_candidates(request)):
            assert isinstance(candidate, ReleaseZip)  # apt is not a source here.
            try:
                return add_zip(folder, candidate, downloader)
            except SourceError as error:
                available.add_error(error)
    add_file = ["lz-sdk", "mirror", str(folder), "FILE"]
    by_hand = by_hand or advise(
        f"{sources.describe_manual_download(requests[-1])} and add it", add_file
    )
    raise sources.combine_errors(requests[-1], available.list_errors(), by_hand)


def add_zip(folder: Path, candidate: ReleaseZip, downloader: Downloader) -> Path:
    """Check that a zip is an SDK, and add it under its released name."""
    content = release_zip.read(candidate, downloader)
    zips.unpack(content, candidate.source, release_zip.select_files, None)
    return mirror.add_file(folder, release_zip.make_name(candidate.release), content)
