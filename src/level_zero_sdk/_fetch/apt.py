"""Fetches the distribution's own packages, without root and without installing them."""

import re
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from urllib.parse import unquote

from .. import _log, _settings
from .._errors import CacheError, SdkError, SourceError, redact
from .._machine import process, which
from .._settings import Environ
from .._store.files import OTHER_CACHE
from .._values import NUMBER, Release

FIX = "check the connection, and apt's sources and proxy"
_CONFIGURATION = str(Path(__file__).with_suffix(".conf"))
_UNPACK_SECONDS = 300.0
_URI_LINE = r"(?m)^'.*' ([^_ ]+)_([^_ ]+)_\S+ ([0-9]+)"  # 'URI' NAME_VERSION_ARCH.deb SIZE


class Apt:
    """Runs apt-get so that it writes only to a new folder, within one time limit."""

    def __init__(self, folder: Path, environ: Environ, seconds: float) -> None:
        for part in ("lists", "archives"):
            (folder / part / "partial").mkdir(parents=True, exist_ok=True)
        self._folder = folder
        self._environ = {**environ, "LC_ALL": "C"}
        self._deadline = time.monotonic() + seconds

    def get(self, *words: str, meanwhile: Callable[[], None] = lambda: None) -> process.Outcome:
        """Run apt-get with these words. `meanwhile` is called again and again while it runs."""
        _log.debug(f"running apt-get {' '.join(words)}")
        command = ["apt-get", "-q", "-c", _CONFIGURATION, "-o", f"Dir::Cache={self._folder}"]
        seconds = self._deadline - time.monotonic()
        return process.run([*command, *words], self._environ, seconds, self._folder, meanwhile)

    def fetch_new_lists(self) -> list[str]:
        """Fetch package lists into this folder, and return the options that make apt read them."""
        options = ["-o", f"Dir::State::lists={self._folder / 'lists'}"]
        self.get(*options, "update")  # One bad repository need not be the one that we need.
        return options

    def lists_to_try(self) -> Iterator[list[str]]:
        """Yield the options for the system's lists, which may be missing or stale, then for new."""
        yield []
        yield self.fetch_new_lists()


def obstacle(environ: Environ) -> str | None:
    """Say why apt is not asked, if there is a reason."""
    if not which(environ, "apt-get"):
        return "there is no apt-get on PATH"
    if _settings.mirror(environ):
        return "LZ_SDK_MIRROR takes the place of apt"
    if _settings.offline(environ):
        return "LZ_SDK_OFFLINE forbids a download"
    return None


def download(
    choices: Sequence[Sequence[str]], folder: Path, environ: Environ, seconds: float
) -> list[Path]:
    """Download the first group of packages that apt can give. `folder` is made for them."""
    apt = Apt(folder, environ, seconds)
    for lists in apt.lists_to_try():
        failures = []
        for names in choices:
            outcome = apt.get(*lists, "download", *names)
            found = [sorted(folder.glob(f"{name}_*.deb")) for name in names]
            if outcome.code == 0 and all(found):
                return [versions[-1] for versions in found]
            failures.append(outcome)
    raise _failure(f"apt cannot provide {choices[0][0]}", failures[0])


def download_with_needs(
    name: str, folder: Path, environ: Environ, seconds: float, show: Callable[[int, int], None]
) -> list[Path]:
    """Download a package and all that it needs on a system that has nothing.

    `show` is told the bytes so far, and the total.
    """
    apt = Apt(folder, environ, seconds)
    on_empty_system = ["-o", "Dir::State::status=/dev/null", "--no-install-recommends"]
    for lists in apt.lists_to_try():
        outcome = apt.get(*lists, *on_empty_system, "--print-uris", "-y", "install", name)
        listed = re.findall(_URI_LINE, "\n".join(outcome.lines))
        if outcome.code != 0 or not listed:
            continue

        names = [f"{package}={unquote(version)}" for package, version, _ in listed]
        total = sum(int(size) for _, _, size in listed)
        report = partial(_report, folder, total, show)
        outcome = apt.get(*lists, "download", *names, meanwhile=report)
        if outcome.code == 0:
            return sorted(folder.glob("*.deb"))
        for package in folder.glob("*.deb"):  # Newer lists may name other versions.
            package.unlink()
    raise _failure(f"apt cannot provide {name}", outcome)


def _report(folder: Path, total: int, show: Callable[[int, int], None]) -> None:
    """Tell `show` how much has arrived in the folder."""
    with suppress(OSError):  # apt has just renamed a file.
        show(sum(package.stat().st_size for package in folder.glob("*.deb")), total)


def release_of(package: Path) -> Release | None:
    """Read the release from NAME_VERSION_ARCHITECTURE.deb. The version may start with an epoch."""
    number = re.search(f"_(?:[0-9]+%3a)?({NUMBER})", package.name)
    return Release.read(number[1]) if number else None


def extract(package: Path, tree: Path, environ: Environ) -> None:
    """Unpack all of a package's files into `tree`, with the system's dpkg-deb."""
    command = ["dpkg-deb", "-x", str(package), str(tree)]
    outcome = process.run(command, {**environ, "LC_ALL": "C"}, _UNPACK_SECONDS)
    if outcome.code != 0:
        raise _failure(f"cannot unpack {package.name}", outcome)


def _failure(what: str, outcome: process.Outcome) -> SdkError:
    """Make the error for a failed run of apt or dpkg-deb, from its most telling line."""
    if re.search("No space left|quota exceeded|enough free space", "\n".join(outcome.lines)):
        return CacheError(f"{what}: the disk is full", f"free some disk space, or {OTHER_CACHE}")
    if outcome.code is None:
        return SourceError(f"{what}: it {outcome.ending}", FIX)
    errors = [line for line in outcome.lines if line.startswith("E: ")]
    line = errors[0] if errors else outcome.lines[-1]
    return SourceError(f"{what}: {redact(line)}", FIX)
