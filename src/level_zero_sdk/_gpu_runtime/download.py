"""Downloads Intel's GPU runtime for Linux into the cache, without root. Only commands do this.

`packages.json` pins the Debian packages (the payloads). Each part of the runtime is one entry:

lib/        all shared libraries in the packages, and their links
bin/        their programs
licenses/   their license files
"""

import json
import os
import platform
import re
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import NamedTuple
from urllib.parse import urlsplit

from packaging.version import Version

from .. import _log, _settings
from .._advice import REINSTALL, UPDATE, advise
from .._cache import Cache, files
from .._cache.entry import BAD_DATA_ERRORS, Entry, Manifest
from .._cache.staging import locked_stage
from .._download import deb, github, mirror, resume
from .._download.downloader import OFFLINE, Downloader, SourceFile, verify_on_disk
from .._errors import (
    BadFileError,
    CacheError,
    NotFoundError,
    SdkError,
    SourceError,
    describe_error,
    redact_url,
)
from .._settings import Environ
from .._system.libraries import is_noexec
from .._system.paths import find_nearest_existing
from .cached import RUNTIME

PINS = Path(__file__).with_name("packages.json")
_ADD_TO_MIRROR = advise(
    "On a machine that can reach GitHub, add it to the mirror",
    ["lz-sdk", "mirror", "FOLDER", "--gpu-runtime"],
)
_LIBRARY = r"[^.].*\.so(\.[0-9][\w.+~-]*)?"
_LICENSE_FILE = r"(?i)copyright|licen[cs]e.*|notices?(\..*)?|third-party-programs.*"
_MAX_LINKS_IN_A_ROW = 8


class Payload(NamedTuple):
    """One pinned Debian package."""

    url: str
    sha256: str
    size: int | None

    @property
    def name(self) -> str:
        return resume.read_file_name(self.url)


class Build(NamedTuple):
    """One release of the loader or the driver, and the packages that it consists of."""

    part: str  # "loader" or "driver".
    version: str
    glibc: str  # The oldest version that can run this build.
    payloads: tuple[Payload, ...]

    @property
    def label(self) -> str:
        return f"{self.part}-{self.version}"

    @property
    def sha256(self) -> str:
        """One checksum for all the payloads, which identifies this build in the cache."""
        return files.hash_values(sorted(payload.sha256 for payload in self.payloads))

    @property
    def download_bytes(self) -> int | None:
        """The total size of the payloads, or None if a pin gives no size."""
        sizes = [payload.size for payload in self.payloads if payload.size is not None]
        return sum(sizes) if len(sizes) == len(self.payloads) else None


def list_builds(pins: Path = PINS) -> list[Build]:
    """Read the pinned packages and group them into builds, newest first."""
    groups: dict[tuple[str, str, str], list[Payload]] = {}
    try:
        for pin in json.loads(pins.read_bytes()):
            group = groups.setdefault((pin["part"], str(pin["version"]), str(pin["glibc"])), [])
            group.append(Payload(pin["url"], pin["sha256"].lower(), pin.get("size")))
        builds = [Build(*key, tuple(group)) for key, group in groups.items()]
        builds.sort(key=lambda build: (Version(build.version), Version(build.glibc)), reverse=True)
        return builds
    except BAD_DATA_ERRORS as error:
        raise SdkError(f"Cannot read {pins}: {describe_error(error)}.", REINSTALL) from None


def choose_build(part: str) -> Build | None:
    """Return the newest build of "loader" or "driver" that this machine's glibc can run."""
    libc, glibc = platform.libc_ver()
    if libc != "glibc" or not glibc:
        return None
    for build in list_builds():
        if build.part == part and Version(build.glibc) <= Version(glibc):
            return build
    return None


def find_oldest_glibc(part: str) -> str | None:
    """Return the oldest glibc version that can run some build of "loader" or "driver"."""
    versions = [build.glibc for build in list_builds() if build.part == part]
    return min(versions, key=Version, default=None)


def find_cached(build: Build, cache: Cache) -> Entry | None:
    """Return this build's cache entry, if it exists and every file has the right checksum."""
    for entry in cache.home.entries(RUNTIME):
        manifest = entry.manifest()
        is_this_build = isinstance(manifest, Manifest) and manifest.sha256 == build.sha256
        if is_this_build and entry.label == build.label and entry.state(checksums=True) == "ok":
            return entry
    return None


def find_skip_reason(build: Build, environ: Environ, cache: Cache) -> SdkError | None:
    """Return the reason why this build cannot be provided, if one is known without a network."""
    nearest = find_nearest_existing(cache.home.root)
    if is_noexec(str(nearest)):
        problem = f"Libraries cannot load from {cache.home.root}, which is mounted with noexec."
        return CacheError(problem, files.OTHER_CACHE)
    if find_cached(build, cache):
        return None
    if not os.path.isdir(nearest) or not os.access(nearest, os.W_OK):
        return CacheError(f"Cannot write to {cache.home.root}.", files.OTHER_CACHE)
    mirrors = mirror.list_mirrors(Downloader(environ))
    if any(isinstance(each, mirror.WebMirror) for each in mirrors):
        return None  # Only a request would show which files that mirror has.
    try:
        for payload in build.payloads:
            next(_list_sources(payload, mirrors, environ, cache))
    except SourceError as error:
        return error
    return None


def ensure(build: Build, environ: Environ, cache: Cache) -> Entry:
    """Return this build's entry, and download it first if it is missing or damaged."""
    entry = find_cached(build, cache)
    if entry:
        return entry
    # Other entries can go to a temporary folder, but the hook does not check that folder's owner.
    if cache.writable is not cache.home:
        raise CacheError(f"Cannot write to {cache.home.root}.", files.OTHER_CACHE)

    downloader = Downloader(environ)
    mirrors = mirror.list_mirrors(downloader)
    with locked_stage(cache, RUNTIME.prefix) as stage:
        entry = find_cached(build, cache)  # Another process may have been first.
        if entry:
            return entry
        packages = [_get_payload(each, mirrors, downloader, cache) for each in build.payloads]
        unpack(packages, stage / "tree")
        origin = redact_url(build.payloads[0].url).rpartition("/")[0]
        entry = cache.publish(stage / "tree", RUNTIME, build.label, origin, build.sha256)
        resume.delete(cache.writable.payloads(RUNTIME) / each.name for each in build.payloads)
        return entry


def add_to_mirror(environ: Environ, cache: Cache, folder: Path) -> Iterator[Path]:
    """Add the packages of every build to a mirror, whose users may have any glibc. Yield each."""
    downloader = Downloader(environ)
    mirrors = mirror.list_mirrors(downloader)
    for payload in [each for build in list_builds() for each in build.payloads]:
        if not mirror.has_file(folder, payload.name, payload.sha256):
            with locked_stage(cache, RUNTIME.prefix):
                file = _get_payload(payload, mirrors, downloader, cache)
                mirror.add_file(folder, payload.name, file.read_bytes())
                resume.delete([cache.writable.payloads(RUNTIME) / payload.name])
        yield folder / payload.name


def _get_payload(
    payload: Payload, mirrors: list[mirror.Mirror], downloader: Downloader, cache: Cache
) -> Path:
    """Return the package's file from the first source whose copy has the pinned checksum."""
    errors: list[SourceError] = []
    for source in _list_sources(payload, mirrors, downloader.environ, cache):
        try:
            if isinstance(source.location, Path):
                return verify_on_disk(source)
            return resume.download(downloader, source, cache.writable.payloads(RUNTIME))
        except NotFoundError as error:
            fix = UPDATE if source.location == payload.url else _ADD_TO_MIRROR
            errors.append(NotFoundError(error.problem, fix))
        except SourceError as error:
            errors.append(error)
    raise errors[-1]


def _list_sources(
    payload: Payload, mirrors: list[mirror.Mirror], environ: Environ, cache: Cache
) -> Iterator[SourceFile]:
    """Yield the places to get a package from, in order. Raise SourceError if there is none.

    A web mirror is contacted only after the files on disk have been tried.
    """
    kept = cache.home.payloads(RUNTIME) / payload.name  # From an earlier run that was interrupted.
    has_source = kept.is_file()
    if has_source:
        yield SourceFile(kept, payload.sha256)
    for each in mirrors:
        paths = [path for path in each.list_paths() if path.rpartition("/")[2] == payload.name]
        if isinstance(each, mirror.WebMirror):  # A plain proxy has no index, but may have the file.
            paths = paths[:1] or [payload.name]
        for path in paths:
            has_source = True
            yield each.locate(path, payload.sha256)

    # A mirror replaces GitHub, but no other host.
    is_on_github = urlsplit(payload.url).hostname == github.HOST
    if mirror.allows_public_source(environ) if is_on_github else not _settings.offline(environ):
        yield SourceFile(payload.url, payload.sha256)
    elif not has_source:
        if isinstance(_settings.mirror(environ), Path):
            raise NotFoundError(f"The mirror does not have {payload.name}.", _ADD_TO_MIRROR)
        raise OFFLINE


def unpack(packages: list[Path], tree: Path) -> None:
    """Put the libraries, programs and license files of these packages into a new folder `tree`."""
    links: dict[str, str] = {}  # The name of each library link, and the name that it points to.
    for package in packages:
        _log.debug(f"Unpacking {package.name}")
        with files.scratch(tree.parent) as root:
            deb.extract(package, root)
            for file in sorted(root.rglob("*")):
                place = _choose_place(PurePosixPath(file.relative_to(root)), package)
                if place and file.is_symlink():
                    if place.startswith("lib/"):
                        links[file.name] = file.readlink().name
                elif place and file.is_file():
                    (tree / place).parent.mkdir(parents=True, exist_ok=True)
                    if place.startswith("bin/"):
                        file.chmod(file.stat().st_mode | 0o111)
                    file.replace(tree / place)
    if not (tree / "lib").is_dir():
        raise BadFileError(f"{packages[0].name} has no libraries.", UPDATE)

    # Point each link directly at the library that it leads to, and drop the other links.
    libraries = set(os.listdir(tree / "lib"))
    for name, target in links.items():
        for _ in range(_MAX_LINKS_IN_A_ROW):
            if target not in libraries:
                target = links.get(target, target)
        if target in libraries and name not in libraries:
            (tree / "lib" / name).symlink_to(target)


def _choose_place(path: PurePosixPath, package: Path) -> str | None:
    """Return where a package's file goes in the cache entry, or None if it is not needed."""
    if re.fullmatch(_LICENSE_FILE, path.name):
        return f"licenses/{package.name.partition('_')[0]}-{path.name}"
    if "share" in path.parts:
        return None
    if path.parent.name == "bin" and not path.name.startswith("."):
        return f"bin/{path.name}"
    if re.fullmatch(_LIBRARY, path.name):
        return f"lib/{path.name}"
    return None
