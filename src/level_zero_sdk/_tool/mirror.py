"""Writes mirrors: adds SDKs, Python's zips and the GPU runtime to a folder and to its index."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

from .. import _log
from .._errors import MissingError, SdkError, SourceError
from .._fetch import archive, gpu_runtime, sdk_sources, sdk_zips
from .._fetch.download import Downloader
from .._fetch.mirror import INDEX, FolderMirror, index_content, lines_of, parse_line
from .._fetch.python_org import Zips, known_digests, select_headers
from .._fetch.sdk_sources import Walk, ZipSources
from .._fetch.sdk_zips import ZipOffer
from .._machine import advice
from .._sdk import marker, search
from .._settings import Environ
from .._store import LOCK_SECONDS, Store, files, sdks
from .._store.files import digest_of
from .._store.kinds import PYTHON_VERSION
from .._store.sdks import SearchStep
from .._values import Release

LOCK = ".lz-sdk-lock"
_OTHER_FOLDER = "name another folder"


def add_releases(environ: Environ, folder: Path, releases: list[Release]) -> list[Path]:
    """Add these releases of the SDK. One that fails does not stop the others."""
    steps = [SearchStep("pinned", release) for release in releases]
    return _add_each(environ, folder, steps, may_be_missing=False)


def add_usual_releases(environ: Environ, folder: Path) -> list[Path]:
    """Add the pinned release, or else all that are on offer and the loader's own."""
    pin = marker.pinned(environ)
    if pin:
        return add_releases(environ, folder, [pin])
    loader = search.loader_release(environ)
    steps = [SearchStep("pinned", release) for release in _on_offer(environ)]
    if loader:
        steps.append(SearchStep("exact", loader))
    written = _add_each(environ, folder, steps, may_be_missing=True)
    if written:
        return written
    return [add_sdk(environ, folder, sdks.steps(None, loader))]  # Its failure says why.


def _on_offer(environ: Environ) -> list[Release]:
    """List the releases that the sources know of."""
    anything = SearchStep("nearest", None)
    sources = ZipSources(Downloader(environ))
    releases: set[Release | None] = set()
    for source in [*sources.local, *sources.remote]:
        releases.update(offer.release for offer in anything.rank(source(anything)))
    return sorted(filter(None, releases))


def _add_each(
    environ: Environ, folder: Path, steps: list[SearchStep], *, may_be_missing: bool
) -> list[Path]:
    """Add one zip for each step, and then raise one error for all that failed."""
    written = []
    failures = []
    for step in dict.fromkeys(steps):
        try:
            written.append(add_sdk(environ, folder, [step]))
        except SourceError as error:
            if may_be_missing and isinstance(error, MissingError):
                _log.info(error.problem)
            else:
                failures.append(error)
    if failures:
        raise SourceError("\n".join(error.problem for error in failures), failures[-1].fix)
    return list(dict.fromkeys(written))


def add_sdk(environ: Environ, folder: Path, steps: list[SearchStep], by_hand: str = "") -> Path:
    """Add the best zip for these steps. `by_hand` says what takes a zip fetched elsewhere."""
    already_here = _listed_zips(folder)
    sources = ZipSources(Downloader(environ))
    walk = Walk(steps, [lambda step: already_here, *sources.local, *sources.remote])
    written = walk.first_usable(partial(add_zip, folder))
    if written:
        return written
    by_hand = by_hand or f"run {advice.lz_sdk('mirror', str(folder), 'FILE')}"
    raise sdk_sources.failure(steps[-1], [*sources.faults(), *walk.problems], by_hand)


def _listed_zips(folder: Path) -> list[ZipOffer]:
    """Offer the zips that an earlier run has verified and listed, to save their download."""
    index = _index_of(folder)
    if not index:
        return []
    present = sdk_sources.folder_offers(FolderMirror(folder))
    return [offer for offer in present if sdk_zips.name_of(offer.release) in index]


def add_zip(folder: Path, offer: ZipOffer) -> Path:
    """Add an SDK's zip under its released name, if it unpacks as one."""
    content = offer.read()
    archive.unpack(content, offer.source, sdk_zips.select, None)
    return add_file(folder, sdk_zips.name_of(offer.release), content)


def add_python(environ: Environ, folder: Path, version: str) -> Path:
    """Add python.org's zip of this very version of Python for Windows."""
    version = version.strip().lower().removeprefix("v")
    if not re.fullmatch(PYTHON_VERSION, version):
        fix = "give three numbers, such as 3.12.10, 3.14.4t or 3.15.0rc1"
        raise SdkError(f"{version!r} is not a Python version", fix)
    name = f"python-{version}-amd64.zip"
    if _holds(folder, name, known_digests().get(name)):
        return folder / name

    failures = []
    others = []
    zips = Zips(version, "amd64", Downloader(environ))
    for found, offer in zips.offers():
        if found != version:
            others.append(found)
            continue
        try:
            content = offer.read()
            archive.unpack(content, offer.source, select_headers, None)
            return add_file(folder, name, content)
        except SourceError as error:
            failures.append(error)
    problems = [*zips.faults(), *failures]
    if problems:
        fix = f"{problems[0].fix}; or fetch that zip elsewhere, and copy it to {folder}"
        raise SourceError(f"cannot get {name}: {problems[0].problem}", fix)
    fix = f"any patch release serves: try {others[0]}" if others else "3.10 and older have none"
    raise SourceError(f"there is no {name} with a digest to verify it by", fix)


def add_gpu_runtime(environ: Environ, store: Store, folder: Path) -> Iterator[Path]:
    """Add every pinned payload, since the mirror's users may have any glibc. Yield each file."""

    def add(verified: Path) -> Path:
        return add_file(folder, verified.name, verified.read_bytes())

    for build in gpu_runtime.builds():
        for payload in build.payloads:
            if not _holds(folder, payload.name, payload.sha256):
                gpu_runtime.hand_over(payload, environ, store, add)
            yield folder / payload.name


def _holds(folder: Path, name: str, sha256: str | None) -> bool:
    """Tell whether the mirror lists this file and has it whole, with this digest if given."""
    listed = _index_of(folder).get(name)
    if listed is None or sha256 not in (None, listed):
        return False
    try:
        return files.sha256(folder / name) == listed
    except OSError:
        return False


def _index_of(folder: Path) -> dict[str, str]:
    return FolderMirror(folder).index if os.path.isdir(folder) else {}


def add_file(folder: Path, name: str, content: bytes) -> Path:
    """Write a file, then its line in the index: a reader never sees a line without its file."""
    target = folder / name
    digest = digest_of(content)
    with files.writing(folder, _OTHER_FOLDER):
        target.parent.mkdir(parents=True, exist_ok=True)
        with files.locked(folder / LOCK, LOCK_SECONDS, _OTHER_FOLDER):
            with suppress(OSError):  # Other builders may be other users.
                os.chmod(folder / LOCK, 0o666)
            listed = _index_of(folder).get(name)  # A bad index is refused before any change.
            if not target.is_file() or files.sha256(target) != digest:
                files.replace(target, content, folder)
            if listed != digest:
                index = _with_line(index_content(folder), name, digest)
                files.replace(folder / INDEX, index, folder)
    return target


def _with_line(index: bytes, path: str, digest: str) -> bytes:
    """Give the index this line for the path. A person's other lines keep their bytes."""
    lines = index.splitlines()
    if b"\0" in index:  # UTF-16 cannot take a line of ours, so it becomes UTF-8.
        lines = [line.encode() for line in lines_of(index)]
    kept = []
    for line in lines:
        listed_path, _ = parse_line(line.decode("utf-8-sig", "replace")) or ("", "")
        if listed_path != path:
            kept.append(line)
    return b"\n".join([*kept, f"{digest}  {path}".encode(), b""])
