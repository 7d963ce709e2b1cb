"""The distribution's own packages, fetched without root and not installed."""

import re
import time
from collections.abc import Sequence
from pathlib import Path

from .. import _log, _settings
from .._errors import SourceError, redact
from .._machine import process, which
from .._release import NUMBER, Release
from .._settings import Environ

FIX = "check that `apt-get update` works, or set LZ_SDK_MIRROR"
_CONFIGURATION = str(Path(__file__).with_suffix(".conf"))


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
    (folder / "lists/partial").mkdir(parents=True)
    deadline = time.monotonic() + seconds

    def apt_get(*words: str) -> process.Outcome:
        _log.debug(f"running apt-get {' '.join(words)}")
        command = ["apt-get", "-q", "-c", _CONFIGURATION, "-o", f"Dir::Cache={folder}", *words]
        return process.run(command, {**environ, "LC_ALL": "C"}, deadline - time.monotonic(), folder)

    # The system's lists may be missing or stale, as in a fresh container. Then private ones serve.
    for lists in ([], ["-o", f"Dir::State::lists={folder / 'lists'}"]):
        if lists:
            apt_get(*lists, "update")  # One bad repository need not be the one that we need.
        failures = []
        for names in choices:
            outcome = apt_get(*lists, "download", *names)
            packages = [max(folder.glob(f"{name}_*.deb"), default=None) for name in names]
            if outcome.code == 0 and all(packages):
                return list(filter(None, packages))
            failures.append(outcome)
    raise SourceError(f"apt cannot provide {choices[0][0]}: {_gist(failures[0])}", FIX)


def release_of(package: Path) -> Release | None:
    """A file is named NAME_VERSION_ARCHITECTURE.deb, and the version may start with an epoch."""
    number = re.search(f"_(?:[0-9]+%3a)?({NUMBER})", package.name)
    return Release.read(number[1]) if number else None


def extract(package: Path, tree: Path, environ: Environ) -> None:
    outcome = process.run(["dpkg-deb", "-x", str(package), str(tree)], environ, 60)
    if outcome.code != 0:
        raise SourceError(f"cannot unpack {package.name}: {_gist(outcome)}", FIX)


def _gist(outcome: process.Outcome) -> str:
    if outcome.code is None:
        return f"it {outcome.ending}"
    errors = [line for line in outcome.lines if line.startswith("E: ")]
    return redact(errors[0] if errors else outcome.lines[-1])
