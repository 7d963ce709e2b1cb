"""Downloads the distribution's packages with apt, without root and without installing them."""

import re
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from urllib.parse import unquote

from .. import _log, _settings
from .._advice import advise
from .._cache.files import OTHER_CACHE
from .._errors import CacheError, SdkError, SourceError, redact
from .._progress import Bar
from .._release import NUMBER, Release
from .._settings import Environ
from .._system import process
from .._system.paths import which

FIX = advise("Check your internet connection, and apt's sources and proxy")
_CONFIGURATION = str(Path(__file__).with_suffix(".conf"))
_URI_LINE = r"(?m)^'.*' ([^_ ]+)_([^_ ]+)_\S+ ([0-9]+)"  # 'URI' NAME_VERSION_ARCH.deb SIZE


class Apt:
    """Runs apt-get so that it writes only to a new folder, within one time limit."""

    def __init__(self, folder: Path, environ: Environ, seconds: float) -> None:
        for part in ("lists", "archives"):
            (folder / part / "partial").mkdir(parents=True, exist_ok=True)
        self._folder = folder
        self._environ = {**environ, "LC_ALL": "C"}
        self._deadline = time.monotonic() + seconds

    def get(self, *args: str, meanwhile: Callable[[], None] = lambda: None) -> process.Outcome:
        """Run apt-get with these arguments, and call `meanwhile` repeatedly while it runs."""
        _log.debug(f"Running apt-get {' '.join(args)}")
        command = ["apt-get", "-q", "-c", _CONFIGURATION, "-o", f"Dir::Cache={self._folder}"]
        seconds = self._deadline - time.monotonic()
        return process.run([*command, *args], self._environ, seconds, self._folder, meanwhile)

    def fetch_new_lists(self) -> list[str]:
        """Download package lists into this folder. Return the options that make apt read them."""
        options = ["-o", f"Dir::State::lists={self._folder / 'lists'}"]
        self.get(*options, "update")  # A repository that fails may not be the one that is needed.
        return options

    def lists_to_try(self) -> Iterator[list[str]]:
        """Yield the options for the system's lists (which may be stale), then for new lists."""
        yield []
        yield self.fetch_new_lists()


def find_skip_reason(environ: Environ) -> str | None:
    """Return the reason why apt cannot be used, or None if it can."""
    if not which(environ, "apt-get"):
        return "This system has no apt-get."
    if _settings.mirror(environ):
        return "apt is not used, because LZ_SDK_MIRROR is set."
    if _settings.offline(environ):
        return "Downloads are turned off by LZ_SDK_OFFLINE."
    return None


def download(
    choices: Sequence[Sequence[str]], folder: Path, environ: Environ, seconds: float
) -> list[Path]:
    """Download the first group of packages that apt has, into a new folder."""
    apt = Apt(folder, environ, seconds)
    for lists in apt.lists_to_try():
        failures = []
        for names in choices:
            outcome = apt.get(*lists, "download", *names)
            found = [sorted(folder.glob(f"{name}_*.deb")) for name in names]
            if outcome.code == 0 and all(found):
                return [versions[-1] for versions in found]
            failures.append(outcome)
    raise _make_error(choices[0][0], failures[0])


def download_with_dependencies(
    name: str, folder: Path, environ: Environ, seconds: float, bar: Bar
) -> list[Path]:
    """Download a package and all its dependencies, including those that are installed."""
    apt = Apt(folder, environ, seconds)
    on_empty_system = ["-o", "Dir::State::status=/dev/null", "--no-install-recommends"]
    for lists in apt.lists_to_try():
        outcome = apt.get(*lists, *on_empty_system, "--print-uris", "-y", "install", name)
        listed = re.findall(_URI_LINE, "\n".join(outcome.lines))
        if outcome.code != 0 or not listed:
            continue

        names = [f"{package}={unquote(version)}" for package, version, _ in listed]
        total = sum(int(size) for _, _, size in listed)
        report = partial(_update_bar, bar, folder, total)
        outcome = apt.get(*lists, "download", *names, meanwhile=report)
        if outcome.code == 0:
            return sorted(folder.glob("*.deb"))
        for package in folder.glob("*.deb"):  # Newer lists may name other versions.
            package.unlink()
    raise _make_error(name, outcome)


def _update_bar(bar: Bar, folder: Path, total: int) -> None:
    with suppress(OSError):  # apt has just renamed a file.
        bar.update(sum(package.stat().st_size for package in folder.glob("*.deb")), total)


def read_release(package: Path) -> Release | None:
    """Read the release from NAME_VERSION_ARCHITECTURE.deb. The version may start with an epoch."""
    number = re.search(f"_(?:[0-9]+%3a)?({NUMBER})", package.name)
    return Release.read(number[1]) if number else None


def _make_error(package: str, outcome: process.Outcome) -> SdkError:
    """Return the error for a failed apt-get, with the most useful line of its output."""
    problem = f"Cannot download {package} with apt"
    if re.search("No space left|quota exceeded|enough free space", "\n".join(outcome.lines)):
        fix = advise("Free some disk space") + OTHER_CACHE
        return CacheError(f"{problem}, because the disk is full.", fix)
    if outcome.code is None:
        return SourceError(f"{problem}, because apt {outcome.ending}.", FIX)
    errors = [line for line in outcome.lines if line.startswith("E: ")]
    return SourceError(f"{problem}: {redact(errors[0] if errors else outcome.lines[-1])}", FIX)
