"""apt as a source: the distribution's own packages, fetched without root and not installed."""

from __future__ import annotations

import re
import shutil
import time
from pathlib import Path
from typing import NamedTuple

from .. import _files, _process, _release
from .._errors import SourceError, redact
from .._release import Release, Want
from .._sdk import LINK_NAME, is_sdk
from .network import Network

_PACKAGES = ("libze-dev", "libze1")
_FIX = "check that `apt-get update` works, or set LZ_SDK_MIRROR"
# An apt that hangs must leave time for GitHub.
_SHARE_OF_TIME = 0.6
# The system's hooks act on the system's own files, whichever lists are updated.
_CONFIGURATION = """
#clear APT::Update::Pre-Invoke;
#clear APT::Update::Post-Invoke;
#clear APT::Update::Post-Invoke-Success;
APT::Get::AllowUnauthenticated "false";
Acquire::AllowInsecureRepositories "false";
Acquire::Languages "none";
Acquire::Retries "1";
Acquire::IndexTargets::deb::DEP-11::DefaultEnabled "false";
Acquire::IndexTargets::deb::CNF::DefaultEnabled "false";
Dir::Cache::pkgcache "";
Dir::Cache::srcpkgcache "";
"""


class AptOffer(NamedTuple):
    release: Release | None
    source: str
    packages: list[Path]
    network: Network

    def unpack(self, tree: Path) -> str:
        with _files.scratch(tree.parent) as root:
            for package in self.packages:
                command = ["dpkg-deb", "-x", str(package), str(root)]
                outcome = _process.run(command, self.network.environ, 60)
                if outcome.code != 0:
                    raise SourceError(f"cannot unpack {package.name}: {_gist(outcome)}", _FIX)
            loaders = [p for p in root.glob(f"usr/lib/**/{LINK_NAME}.*") if not p.is_symlink()]
            if not is_sdk(root / "usr") or not loaders:
                raise SourceError(f"{self.source} lacks the headers or the loader", _FIX)
            (tree / "lib").mkdir(parents=True)
            (root / "usr/include").rename(tree / "include")
            # Under the linker's name alone, this copy can never be loaded in place of the driver's.
            loaders[0].rename(tree / "lib" / LINK_NAME)
            for notice in root.glob("usr/share/doc/libze-dev/copyright"):
                shutil.copyfile(notice, tree / "LICENSE")
        return _files.sha256(self.packages[0])


class Apt:
    """The packages are small, so one download both learns their version and fetches them."""

    def __init__(self, network: Network, stage: Path) -> None:
        self._network = network
        self._folder = stage / "apt"
        self._offers: list[AptOffer] | None = None

    def __call__(self, want: Want) -> list[AptOffer]:
        if self._offers is None:
            self._offers = []
            if shutil.which("apt-get", path=self._network.environ.get("PATH")):
                self._offers = [self._download()]
        return self._offers

    def _download(self) -> AptOffer:
        folder = self._folder
        (folder / "lists/partial").mkdir(parents=True)
        (folder / "apt.conf").write_text(_CONFIGURATION, "ascii")
        deadline = time.monotonic() + self._network.seconds_left() * _SHARE_OF_TIME

        def apt_get(*words: str) -> _process.Outcome:
            self._network.report.detail(f"running apt-get {' '.join(words)}")
            command = ["apt-get", "-q", "-c", "apt.conf", *words]
            environ = {**self._network.environ, "LC_ALL": "C"}
            return _process.run(command, environ, deadline - time.monotonic(), folder)

        outcome = apt_get("download", *_PACKAGES)
        if outcome.code:
            # The system's lists are missing or stale, as in a fresh container.
            private = ("-o", f"Dir::State::lists={folder / 'lists'}")
            update = apt_get(*private, "update")  # One bad repository need not be the one we need.
            outcome = update if update.code is None else apt_get(*private, "download", *_PACKAGES)
        packages = [
            path for name in _PACKAGES for path in sorted(folder.glob(f"{name}_*.deb"))[-1:]
        ]
        if outcome.code != 0 or len(packages) != len(_PACKAGES):
            raise SourceError(f"apt cannot provide libze-dev: {_gist(outcome)}", _FIX)
        number = re.search(r"_(?:[0-9]+%3a)?([0-9]+\.[0-9]+\.[0-9]+)", packages[0].name)
        release = _release.read(number[1]) if number else None
        return AptOffer(release, f"apt ({packages[0].name})", packages, self._network)


def _gist(outcome: _process.Outcome) -> str:
    if outcome.code is None:
        return "it did not finish in time"
    lines = outcome.text.splitlines() or ["no output"]
    return redact(next((line for line in lines if line.startswith("E: ")), lines[-1]))
