"""Fetches Intel's GPU runtime for Linux into the store, with no root. Only the tool asks for it.

`gpu_runtime.json` pins the payloads, which are Debian packages. Each part is one entry:

lib/        every shared library in them, side by side, and their links
bin/        their programs
licenses/   their notices
"""

import json
import os
import re
from collections.abc import Callable, Iterable
from pathlib import Path, PurePosixPath
from typing import NamedTuple
from urllib.parse import urlsplit

from packaging.version import Version

from .. import _gpu_libraries, _log, _settings
from .._errors import CacheError, MissingError, SdkError, SourceError, UnfitError, reason, shown
from .._machine import advice
from .._settings import Environ
from .._store import Store, files
from .._store.entry import BAD_DATA_ERRORS, Entry, Manifest
from .._store.kinds import RUNTIME
from .._store.store import nearest_existing
from . import archive, catalog, deb, github, mirror, payloads
from .download import OFFLINE, Downloader
from .mirror import FolderMirror, WebMirror
from .once import Download, fetch_once

PINS = Path(__file__).with_name("gpu_runtime.json")
# For pins that give no size. Intel's own files have not been measured.
_SIZE_OF_OTHER_BUILDS = {"loader": "1 MB", "driver": "75 MB"}
_LIBRARY = r"[^.].*\.so(\.[0-9][\w.+~-]*)?"
_NOTICE = r"(?i)copyright|licen[cs]e.*|notices?(\..*)?|third-party-programs.*"
_MAX_LINKS_IN_A_ROW = 8


class Payload(NamedTuple):
    """Pins one package."""

    url: str
    sha256: str
    size: int | None

    @property
    def name(self) -> str:
        return payloads.name_in(self.url)


class Build(NamedTuple):
    """Holds the payloads that share a part, a version and the oldest glibc that they run on."""

    part: str  # "loader" or "driver".
    version: str
    glibc: str
    payloads: tuple[Payload, ...]

    @property
    def label(self) -> str:
        return f"{self.part}-{self.version}"

    @property
    def digest(self) -> str:
        return files.fingerprint(sorted(payload.sha256 for payload in self.payloads))

    @property
    def download_bytes(self) -> int | None:
        """Add up the payloads' sizes, if the pins give them all."""
        sizes = [payload.size for payload in self.payloads if payload.size is not None]
        return sum(sizes) if len(sizes) == len(self.payloads) else None

    @property
    def size_in_words(self) -> str:
        """Say how large the download is, for a plan."""
        if self.download_bytes is None:
            return f"about {_SIZE_OF_OTHER_BUILDS[self.part]}, going by other builds"
        return f"{max(round(self.download_bytes / 1e6), 1)} MB"


def builds(pins: Path = PINS) -> list[Build]:
    """Read the pins. The newest build comes first."""
    groups: dict[tuple[str, str, str], list[Payload]] = {}
    try:
        for pin in json.loads(pins.read_bytes()):
            group = groups.setdefault((pin["part"], str(pin["version"]), str(pin["glibc"])), [])
            group.append(Payload(pin["url"], pin["sha256"].lower(), pin.get("size")))
        found = [Build(*key, tuple(group)) for key, group in groups.items()]
        return sorted(found, key=_age, reverse=True)
    except BAD_DATA_ERRORS as error:
        raise SdkError(f"cannot read {pins}: {reason(error)}", catalog.REINSTALL) from None


def _age(build: Build) -> tuple[Version, Version]:
    return Version(build.version), Version(build.glibc)


def choose(part: str, glibc: str) -> Build | None:
    """Choose the newest build of this part that runs on this glibc."""
    for build in builds():
        if build.part == part and Version(build.glibc) <= Version(glibc):
            return build
    return None


def oldest_glibc(part: str) -> str | None:
    """Return the oldest glibc for which this part has a build."""
    needs = [build.glibc for build in builds() if build.part == part]
    return min(needs, key=Version, default=None)


def stored(build: Build, store: Store) -> Entry | None:
    """Find this build's entry, if each of its files has its digest."""
    for entry in store.home.entries(RUNTIME):
        manifest = entry.manifest()
        is_this_build = isinstance(manifest, Manifest) and manifest.sha256 == build.digest
        if is_this_build and entry.label == build.label and entry.state(digests=True) == "ok":
            return entry
    return None


def obstacle(build: Build, environ: Environ, store: Store) -> SdkError | None:
    """Say why this build cannot be had, as far as that is known without the network."""
    nearest = nearest_existing(store.home.root)
    if _gpu_libraries.is_noexec(str(nearest)):
        problem = f"no library may load from {store.home.root}, which is mounted with noexec"
        return CacheError(problem, files.OTHER_CACHE)
    if stored(build, store):
        return None
    if not os.path.isdir(nearest) or not os.access(nearest, os.W_OK):
        return _read_only(store)
    sources = _Sources(Downloader(environ), store)
    try:
        for payload in build.payloads:
            sources.require_a_source(payload)
    except SourceError as error:
        return error
    return None


def ensure(build: Build, environ: Environ, store: Store) -> Entry:
    """Return this build's entry, and fetch it if it is missing or damaged."""
    entry = stored(build, store)
    if entry:
        return entry
    if store.writable is not store.home:
        raise _read_only(store)
    download = Download(
        RUNTIME,
        what="",
        find=lambda store: stored(build, store),
        fetch=lambda downloader, store, stage: _fetch(build, downloader, store, stage),
    )
    return fetch_once(download, environ, store, asked=True)


def _read_only(store: Store) -> CacheError:
    """Refuse the temporary folder that serves other entries: the hook does not check its owner."""
    return CacheError(f"cannot write to {store.home.root}", files.OTHER_CACHE)


def hand_over(
    payload: Payload, environ: Environ, store: Store, take: Callable[[Path], Path]
) -> Path:
    """Fetch one payload, and return what `take` makes of the verified file."""

    def fetch(downloader: Downloader, store: Store, stage: Path) -> Path:
        sources = _Sources(downloader, store)
        taken = take(sources.verified(payload))
        sources.forget([payload])
        return taken

    download = Download(RUNTIME, what="", find=lambda store: None, fetch=fetch)
    return fetch_once(download, environ, store, asked=True)


def _fetch(build: Build, downloader: Downloader, store: Store, stage: Path) -> Entry:
    sources = _Sources(downloader, store)
    packages = [sources.verified(payload) for payload in build.payloads]
    unpack(packages, stage / "tree", stage)
    origin = shown(build.payloads[0].url).rpartition("/")[0]
    entry = store.publish(stage / "tree", RUNTIME, build.label, origin, build.digest)
    sources.forget(build.payloads)
    return entry


class _Sources:
    """Gets payloads from the bundle, the user's mirror or their own URLs, always by their pins."""

    def __init__(self, downloader: Downloader, store: Store) -> None:
        self._downloader = downloader
        self._store = store
        mirrors = mirror.in_order(downloader)
        self._folders = [each for each in mirrors if isinstance(each, FolderMirror)]
        self._web_mirrors = [each for each in mirrors if isinstance(each, WebMirror)]

    def require_a_source(self, payload: Payload) -> None:
        """Raise an error if there is nowhere to look for the payload."""
        if self._on_disk(payload) or self._web_mirrors or self._may_use_own_url(payload):
            return
        if isinstance(_settings.mirror(self._downloader.environ), Path):
            raise MissingError(f"the mirror does not have {payload.name}", _add_to_mirror())
        raise OFFLINE

    def verified(self, payload: Payload) -> Path:
        """Return the payload's file from the first source whose copy has the pinned digest."""
        self.require_a_source(payload)
        failures = []
        for file in self._on_disk(payload):
            try:
                return _verified_on_disk(file, payload)
            except SourceError as error:
                failures.append(error)
        for web_mirror in self._web_mirrors:
            try:
                return self._from_web_mirror(web_mirror, payload)
            except SourceError as error:
                failures.append(error)
        if self._may_use_own_url(payload):
            return self._from_own_url(payload)
        raise failures[-1]

    def forget(self, fetched: Iterable[Payload]) -> None:
        """Delete what the cache has kept of these payloads."""
        folder = self._store.writable.payloads(RUNTIME)
        payloads.forget(folder / payload.name for payload in fetched)

    def _on_disk(self, payload: Payload) -> list[Path]:
        """List the files of this name that an earlier run has kept, or that a folder holds."""
        found = list(filter(Path.is_file, [self._store.home.payloads(RUNTIME) / payload.name]))
        for folder in self._folders:
            found += [folder.folder / path for path in _named(payload, folder.paths())]
        return found

    def _may_use_own_url(self, payload: Payload) -> bool:
        """Tell whether the pinned URL may be asked. A mirror takes the place of GitHub."""
        environ = self._downloader.environ
        if urlsplit(payload.url).hostname == github.HOST:
            return mirror.allows_public_source(environ)
        return not _settings.offline(environ)

    def _from_web_mirror(self, web_mirror: WebMirror, payload: Payload) -> Path:
        paths = _named(payload, web_mirror.paths()) or [payload.name]
        url = web_mirror.url_of(paths[0])
        try:
            return payloads.fetch(
                self._downloader, self._store, RUNTIME, url, payload.sha256, netrc=True
            )
        except MissingError as error:
            raise MissingError(error.problem, _add_to_mirror()) from None

    def _from_own_url(self, payload: Payload) -> Path:
        try:
            return payloads.fetch(
                self._downloader, self._store, RUNTIME, payload.url, payload.sha256
            )
        except MissingError as error:
            raise MissingError(error.problem, "update level-zero-sdk") from None


def _add_to_mirror() -> str:
    command = advice.lz_sdk("mirror", "FOLDER", "--gpu-runtime")
    return f"add it where GitHub can be reached, with {command}"


def _named(payload: Payload, paths: list[str]) -> list[str]:
    return [path for path in paths if path.rpartition("/")[2] == payload.name]


def _verified_on_disk(file: Path, payload: Payload) -> Path:
    try:
        digest = files.sha256(file)
    except OSError as error:
        raise archive.unreadable(file, error) from None
    archive.verify(file, digest, payload.sha256)
    return file


def unpack(packages: list[Path], tree: Path, scratch: Path) -> None:
    """Lay the packages' libraries, programs and notices out in `tree`.

    Only the last part of each path is used, so nothing in a package can reach outside the tree.
    """
    links: dict[str, str] = {}
    for package in packages:
        _log.debug(f"unpacking {package.name}")
        for member in deb.members(package, scratch):
            place = _place_of(PurePosixPath(member.path), package)
            if place is None:
                continue
            if not member.link:
                _write(tree / place, member.blocks)
            elif place.parent.name == "lib":
                links[place.name] = PurePosixPath(member.link).name
    if not (tree / "lib").is_dir():
        raise UnfitError(f"{packages[0].name} holds no library", "update level-zero-sdk")
    _make_links(tree / "lib", links)


def _place_of(path: PurePosixPath, package: Path) -> PurePosixPath | None:
    """Return where a package's file goes in the entry, if it is wanted."""
    if re.fullmatch(_NOTICE, path.name):
        return PurePosixPath("licenses", f"{package.name.partition('_')[0]}-{path.name}")
    if "share" in path.parts:
        return None
    if path.parent.name == "bin" and not path.name.startswith("."):
        return PurePosixPath("bin", path.name)
    if re.fullmatch(_LIBRARY, path.name):
        return PurePosixPath("lib", path.name)
    return None


def _write(file: Path, blocks: Iterable[bytes]) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    mode = 0o777 if file.parent.name == "bin" else 0o666  # Less the umask.
    with open(file, "wb", opener=lambda path, flags: os.open(path, flags, mode)) as target:
        target.writelines(blocks)


def _make_links(folder: Path, links: dict[str, str]) -> None:
    """Point each link straight at the library that it leads to, if it leads to one."""
    libraries = set(os.listdir(folder))
    for name, target in links.items():
        for _ in range(_MAX_LINKS_IN_A_ROW):
            if target not in libraries:
                target = links.get(target, target)
        if target in libraries and name not in libraries:
            (folder / name).symlink_to(target)
