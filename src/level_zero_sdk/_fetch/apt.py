"""The distribution's own packages, fetched without root and not installed."""

import re
import time
from collections.abc import Callable, Sequence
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
_URI_LINE = r"(?m)^'.*' ([^_ ]+)_([^_ ]+)_\S+ ([0-9]+)"  # 'URI' NAME_VERSION_ARCH.deb SIZE


class Apt:
    """apt-get, writing only to a new folder."""

    def __init__(self, folder: Path, environ: Environ, seconds: float) -> None:
        for part in ("lists", "archives"):
            (folder / part / "partial").mkdir(parents=True, exist_ok=True)
        self._folder = folder
        self._environ = {**environ, "LC_ALL": "C"}
        self._deadline = time.monotonic() + seconds

    def get(self, *words: str, meanwhile: Callable[[], None] = lambda: None) -> process.Outcome:
        _log.debug(f"running apt-get {' '.join(words)}")
        command = ["apt-get", "-q", "-c", _CONFIGURATION, "-o", f"Dir::Cache={self._folder}"]
        seconds = self._deadline - time.monotonic()
        return process.run([*command, *words], self._environ, seconds, self._folder, meanwhile)

    def fetch_new_lists(self) -> list[str]:
        """Into this folder. It gives the options that make apt read them."""
        options = ["-o", f"Dir::State::lists={self._folder / 'lists'}"]
        self.get(*options, "update")  # One bad repository need not be the one that we need.
        return options


def obstacle(environ: Environ) -> str | None:
    """Why apt is not asked."""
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
    """The files of the first group of packages that apt can give. `folder` is made for them."""
    apt = Apt(folder, environ, seconds)
    for is_second_try in (False, True):  # The system's lists may be missing or stale.
        lists = apt.fetch_new_lists() if is_second_try else []
        failures = []
        for names in choices:
            outcome = apt.get(*lists, "download", *names)
            packages = [max(folder.glob(f"{name}_*.deb"), default=None) for name in names]
            if outcome.code == 0 and all(packages):
                return list(filter(None, packages))
            failures.append(outcome)
    raise _failure(f"apt cannot provide {choices[0][0]}", failures[0])


def download_with_needs(
    name: str, folder: Path, environ: Environ, seconds: float, show: Callable[[int, int], None]
) -> list[Path]:
    """The package and all that it needs on a system that has nothing. `show` is told the bytes."""
    apt = Apt(folder, environ, seconds)
    question = ["-o", "Dir::State::status=/dev/null", "--no-install-recommends", "--print-uris"]
    for is_second_try in (False, True):  # The system's lists may be missing or stale.
        lists = apt.fetch_new_lists() if is_second_try else []
        outcome = apt.get(*lists, *question, "-y", "install", name)
        listed = re.findall(_URI_LINE, "\n".join(outcome.lines))
        if outcome.code == 0 and listed:
            names = [f"{package}={unquote(version)}" for package, version, _ in listed]
            total = sum(int(size) for _, _, size in listed)
            outcome = apt.get(
                *lists, "download", *names, meanwhile=partial(_report, folder, total, show)
            )
            if outcome.code == 0:
                return sorted(folder.glob("*.deb"))
            for package in folder.glob("*.deb"):  # Newer lists may name other versions.
                package.unlink()
    raise _failure(f"apt cannot provide {name}", outcome)


def _report(folder: Path, total: int, show: Callable[[int, int], None]) -> None:
    with suppress(OSError):  # apt has just renamed a file.
        show(sum(package.stat().st_size for package in folder.glob("*.deb")), total)


def release_of(package: Path) -> Release | None:
    """A file is named NAME_VERSION_ARCHITECTURE.deb, and the version may start with an epoch."""
    number = re.search(f"_(?:[0-9]+%3a)?({NUMBER})", package.name)
    return Release.read(number[1]) if number else None


def extract(package: Path, tree: Path, environ: Environ) -> None:
    outcome = process.run(
        ["dpkg-deb", "-x", str(package), str(tree)], {**environ, "LC_ALL": "C"}, 300
    )
    if outcome.code != 0:
        raise _failure(f"cannot unpack {package.name}", outcome)


def _failure(what: str, outcome: process.Outcome) -> SdkError:
    if re.search("No space left|quota exceeded|enough free space", "\n".join(outcome.lines)):
        return CacheError(f"{what}: the disk is full", f"free some disk space, or {OTHER_CACHE}")
    if outcome.code is None:
        return SourceError(f"{what}: it {outcome.ending}", FIX)
    errors = [line for line in outcome.lines if line.startswith("E: ")]
    return SourceError(f"{what}: {redact(errors[0] if errors else outcome.lines[-1])}", FIX)
