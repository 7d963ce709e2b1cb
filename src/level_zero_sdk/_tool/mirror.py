"""Puts artifacts where the user asks: in the store, in a mirror, or in a wheel's bundle."""

import os
import re
import zipfile
from contextlib import suppress
from functools import partial
from pathlib import Path

from .. import _log, _settings
from .._errors import MissingError, SdkError, SourceError
from .._fetch import archive, mirror
from .._fetch.archive import local_offer, safe_path
from .._fetch.download import Downloader
from .._fetch.mirror import FolderMirror, index_content, lines_of, parse_line
from .._machine import interpreter
from .._repairs.python_org import VERSION, known_digests, offers, select_headers
from .._sdk import cached, fetch, marker, search, sources, zips
from .._sdk.cached import SearchStep
from .._sdk.zips import ZipOffer, catalog, release_in, select
from .._settings import Environ, as_path
from .._store import Store, files
from .._store.entry import Entry
from .._store.files import digest_of
from .._store.store import LOCK_SECONDS
from .._values import Release

LOCK = ".lz-sdk-lock"
_INSTEAD = "name another folder"


def install(
    environ: Environ, store: Store, what: Release | Path | None, sha256: str | None, force: bool
) -> Entry:
    """Put it in the store and record it as chosen. With nothing named, a pin is only fetched."""
    pin = marker.pinned(environ)
    loader = search.loader_release(environ)
    # A bad file is refused before the store is touched.
    offer = chosen_by_user(what, sha256) if isinstance(what, Path) else None
    steps = cached.steps(what if isinstance(what, Release) else pin, loader)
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
    usual = cached.steps(pin, search.loader_release(environ))
    steps = [SearchStep("pinned", release) for release in releases or _on_offer(environ)]
    if not releases:
        steps += [step for step in usual if step.kind == "exact"]
    written = []
    failures = []
    for step in dict.fromkeys(steps):
        try:
            written.append(_add_sdk(environ, folder, [step]))
        except SourceError as error:
            if not releases and isinstance(error, MissingError):
                _log.info(error.problem)
            else:
                failures.append(error)
    if failures:
        raise SourceError("\n".join(error.problem for error in failures), failures[-1].fix)
    return list(dict.fromkeys(written)) or [_add_sdk(environ, folder, usual)]


def _add_sdk(environ: Environ, folder: Path, steps: list[SearchStep], by_hand: str = "") -> Path:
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
    return add_file(folder, zips.name_of(offer.release), content)


def _zip_sources(environ: Environ, problems: list[SdkError]) -> list[sources.Source]:
    local, remote = sources.zip_sources(Downloader(environ), problems)
    return [*local, *remote]


def _on_offer(environ: Environ) -> list[Release]:
    anything = SearchStep("nearest", None)
    offers = [offer for source in _zip_sources(environ, []) for offer in source(anything)]
    return sorted({offer.release for offer in anything.rank(offers) if offer.release})


def write_bundle(what: str, folder: Path, mit_terms: str) -> None:
    """`what` is a version, `auto`, a zip, or a mirror's folder."""
    release = Release.read(what)
    if release or what.lower() == "auto":
        pin = release or marker.pinned(os.environ)
        steps = cached.steps(pin, search.loader_release(os.environ))
        _add_sdk(os.environ, folder, steps, "set LZ_SDK_BUNDLE to its path")
    elif os.path.isdir(as_path(what)):
        _copy_mirror(as_path(what), folder)
    else:
        add_zip(folder, chosen_by_user(as_path(what), None))
    (folder / LOCK).unlink(missing_ok=True)
    # The zip may hold no licence file. Level Zero is under the MIT licence, as this project is.
    notices = [_notice(archive) for archive in sorted(folder.glob("level-zero-*.zip"))]
    if notices:
        (folder / "LICENSE").write_text("\n\n".join([*notices, mit_terms]), "ascii")


def _copy_mirror(source: Path, folder: Path) -> None:
    """Its SDKs, and whatever else its index lists. Each file is verified."""
    original = mirror.FolderMirror(source)
    for offer in sources.folder_offers(original):
        add_zip(folder, offer)
    for path, digest in original.index.items():
        if safe_path(path) == path and not zips.release_in(path):
            add_file(folder, path, original.offer(path, digest).read())
    if not folder.exists():
        fix = "fill it with `lz-sdk mirror FOLDER` or `lz-sdk prebuild --into FOLDER`"
        raise SdkError(f"{source} is not a mirror: it has no SDK zip and no SHA256SUMS", fix)


def _notice(archive: Path) -> str:
    with zipfile.ZipFile(archive) as zipped:
        names = [name for name in zipped.namelist() if name.endswith(".h")]
        headers = b"".join(map(zipped.read, names)).decode("latin-1")
    holders = sorted(set(re.findall(r"Copyright \([Cc]\) [ -~]*\w", headers)))
    title = f"{archive.name} is the oneAPI Level Zero SDK, under the MIT License.\n"
    return "\n".join([title, *(holders or ["Copyright (C) Intel Corporation"])])


def add_python(environ: _settings.Environ, folder: Path, version: str) -> Path:
    version = version.strip().lower().removeprefix("v")
    if not re.fullmatch(VERSION, version):
        fix = "give three numbers, such as 3.12.10, 3.14.4t or 3.15.0rc1"
        raise SdkError(f"{version!r} is not a Python version", fix)
    name = f"python-{version}-amd64.zip"
    target = mirror.FolderMirror(folder)
    listed = target.index.get(name) if os.path.isdir(folder) else None
    if listed and listed == known_digests().get(name, listed):
        with suppress(SourceError):  # A damaged one is fetched again.
            target.offer(name, listed).read()
            return folder / name
    problems: list[SdkError] = []
    others = []
    downloader = Downloader(environ)
    for found, offer in offers(version, "amd64", downloader, problems):
        if found != version:
            others.append(found)
            continue
        try:
            content = offer.read()
            archive.unpack(content, offer.source, select_headers, None)
            return add_file(folder, name, content)
        except SourceError as error:
            problems.append(error)
    if problems:
        fix = f"{problems[0].fix}; or fetch that zip elsewhere, and copy it to {folder}"
        raise SourceError(f"cannot get {name}: {problems[0].problem}", fix)
    fix = f"any patch release serves: try {others[0]}" if others else "3.10 and older have none"
    raise SourceError(f"there is no {name} with a digest to verify it by", fix)


def add_file(folder: Path, name: str, content: bytes) -> Path:
    """The file first, then its line: a reader never sees a line without its whole file."""
    target = folder / name
    with files.writing(folder, _INSTEAD):
        target.parent.mkdir(parents=True, exist_ok=True)
        with files.locked(folder / LOCK, LOCK_SECONDS, _INSTEAD):
            with suppress(OSError):  # Other builders may be other users.
                os.chmod(folder / LOCK, 0o666)
            is_listed = FolderMirror(folder).index.get(name) == digest_of(content)
            if not (target.is_file() and target.read_bytes() == content):
                files.replace(target, content, folder)
            if not is_listed:
                index = with_line(index_content(folder), name, digest_of(content))
                files.replace(folder / mirror.INDEX, index, folder)
    return target


def with_line(content: bytes, path: str, digest: str) -> bytes:
    """The index with this line for the path. A person's other lines keep their bytes."""
    is_wide = b"\0" in content
    lines = [line.encode() for line in lines_of(content)] if is_wide else content.splitlines()
    kept = []
    for line in lines:
        listed, _ = parse_line(line.decode("utf-8-sig", "replace")) or ("", "")
        if listed != path:
            kept.append(line)
    return b"\n".join([*kept, f"{digest}  {path}".encode(), b""])


def chosen_by_user(path: Path, sha256: str | None) -> ZipOffer:
    """Its digest names its release, or else its name does."""
    if os.path.isdir(path):
        fix = "set LEVEL_ZERO_V1_SDK_PATH to an unpacked SDK, or LZ_SDK_MIRROR to a folder of zips"
        raise SdkError(f"{path} is a folder, not a zip", fix)
    if not os.path.isfile(path):
        raise SdkError(f"there is no file {path}", "name an SDK zip, or a release such as 1.28.2")
    content = local_offer(path, sha256).read()
    archive.unpack(content, str(path), select, None)
    digest = digest_of(content)
    known = catalog()
    by_digest = {known_digest: release for release, known_digest in known.items()}
    release = by_digest.get(digest) or release_in(path.name)
    if release in known and known[release] != digest:
        _log.warning(f"{path.name} differs from the released {release}; it gets no version")
        release = None
    return ZipOffer(release, str(path), lambda: content)
