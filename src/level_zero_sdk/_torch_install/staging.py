"""Has the installer unpack the new wheels beside the environment, and chooses those it needs.

Each round of the installer gets a prefix of its own, and installs just what it is asked for. So a
requirement that the environment meets already is neither downloaded nor replaced.
"""

import os
import shutil
from collections import Counter, deque
from collections.abc import Collection, Iterator, Sequence
from importlib.metadata import Distribution
from pathlib import Path
from typing import NamedTuple

from packaging.requirements import Requirement

from .._advice import advise
from .._cache import files
from .._errors import SdkError
from .._progress import show_timer
from .._settings import Environ
from .._system import advice
from . import environment, installer, requirements
from .environment import PLATLIB, PURELIB, Installed, joined
from .workspace import Work

# Where a prefix has its site folder: on Windows, on Linux, and with Debian's own scheme.
_SITES = ("Lib/site-packages", "lib*/*/*-packages", "local/lib*/*/*-packages")


class NewFile(NamedTuple):
    """One file of a staged wheel, or its metadata folder."""

    staged: str
    path: str  # Where it belongs in the environment.
    digest: str  # As the RECORD has it.
    size: int
    modified: int


class Staged(NamedTuple):
    """One wheel that the installer has unpacked."""

    unpacked: Installed
    site: Path  # Where the installer put it. Its files in there may have moved on to another disk.

    @property
    def final_site(self) -> Path:
        """Return the site folder of the environment in which it belongs."""
        is_pure = "root-is-purelib: true" in (self.unpacked.wheel.read_text("WHEEL") or "").lower()
        return PURELIB if is_pure else PLATLIB

    def rows(self) -> Iterator[tuple[environment.Row, str, str]]:
        """Yield each line of its RECORD, with where that file is now and where it belongs."""
        final_site, unpacked_site = str(self.final_site), str(self.unpacked.info.parent)
        for row in environment.record_rows(self.unpacked.wheel):
            folder = self.site if row.path.startswith("..") else unpacked_site
            yield row, joined(folder, row.path), joined(final_site, row.path)


class _Clash(Exception):
    """A wheel of an earlier round does not meet a requirement that has come up since."""


class Staging:
    """The wheels that are unpacked for one change.

    `unfit` names installed packages that meet no requirement, whatever their version.
    `unwanted` names those that must not come in as a requirement of another.
    """

    def __init__(
        self,
        work: Work,
        links: Sequence[str],
        environ: Environ,
        *,
        unfit: Collection[str],
        unwanted: Collection[str],
    ) -> None:
        self._work = work
        self.links = list(links)
        self._environ = environ
        self._unfit = unfit
        self._unwanted = unwanted
        self._rounds = 0
        self.staged: dict[str, Staged] = {}

    def add(self, wanted: Sequence[Requirement], *, with_dependencies: bool = False) -> None:
        """Run one round of the installer, and see that it has delivered."""
        self._rounds += 1
        prefix = self._work.in_root / str(self._rounds)
        words = list(dict.fromkeys(map(str, wanted)))
        installer.install_under(
            prefix, words, self.links, self._environ, with_dependencies=with_dependencies
        )
        self.staged.update(self._found_under(prefix))
        for requirement in wanted:
            staged = self.staged.get(requirement.name)
            if not staged or not requirements.is_met(requirement, staged.unpacked.wheel.version):
                raise self._not_delivered(requirement)

    def complete(self, wanted: Sequence[Requirement]) -> list[Staged]:
        """Stage all that these need and the environment lacks. Return what is to go in."""
        try:
            while missing := self._missing(wanted):
                self.add(missing)
        except (_Clash, installer.Unresolved):
            # Only the installer's resolver can go back on a choice.
            self.add(wanted, with_dependencies=True)
        return [self.staged[name] for name in self._needs(wanted) if name in self.staged]

    def _missing(self, wanted: Sequence[Requirement]) -> list[Requirement]:
        """List the requirements for the next round."""
        missing = []
        for name, needs in self._needs(wanted).items():
            if name not in self.staged:
                missing += needs
                continue
            version = self.staged[name].unpacked.wheel.version
            if not all(requirements.is_met(need, version) for need in needs):
                raise _Clash
        return missing

    def _needs(self, wanted: Sequence[Requirement]) -> dict[str, list[Requirement]]:
        """Find the packages that must be new, each with all that is asked of it.

        One is decided at a time, since what its old version required then no longer counts.
        """
        new: list[str] = []
        while True:
            asked = list(self._walk(wanted, new))
            unmet = [need for need in asked if need.name not in new and not self._is_met(need)]
            if not unmet:
                break
            new.append(unmet[0].name)
        needs: dict[str, list[Requirement]] = {}
        for need in asked:
            if need.name in new:
                needs.setdefault(need.name, []).append(need)
        return needs

    def _walk(self, wanted: Sequence[Requirement], new: Collection[str]) -> Iterator[Requirement]:
        """Yield these requirements, and those of the wheels that are to meet them, and so on."""
        waiting = deque(wanted)
        seen = set()
        while waiting:
            need = waiting.popleft()
            if str(need) in seen:
                continue
            seen.add(str(need))
            yield need
            wheel = self._provider(need.name, new)
            if wheel:
                further = requirements.of(wheel, need.extras)
                waiting.extend(each for each in further if each.name not in self._unwanted)

    def _provider(self, name: str, new: Collection[str]) -> Distribution | None:
        if name not in new:
            return requirements.provider(name)
        if name in self.staged:
            return self.staged[name].unpacked.wheel
        return None

    def _is_met(self, need: Requirement) -> bool:
        return need.name not in self._unfit and requirements.is_installed(need)

    def _found_under(self, prefix: Path) -> Iterator[tuple[str, Staged]]:
        """Yield the wheels of one round by name."""
        sites = {site.resolve(): site for pattern in _SITES for site in prefix.glob(pattern)}
        for site in sites.values():
            for info in self._on_the_sites_disk(site).glob("*.dist-info"):
                unpacked = Installed(info)
                yield unpacked.name, Staged(unpacked, site)

    def _on_the_sites_disk(self, site: Path) -> Path:
        """Move a staged site folder to the disk of the real one, so that renames will do."""
        if site.stat().st_dev == self._work.in_site.stat().st_dev:
            return site
        target = self._work.in_site / str(len(os.listdir(self._work.in_site)))
        with files.writing(PURELIB, advise("Use another disk")), show_timer("copying"):
            shutil.move(site, target)
        return target

    def _not_delivered(self, requirement: Requirement) -> SdkError:
        problem = f"the installer reported success, but did not install {requirement} where asked"
        suspects = installer.suspects(self._environ) or "the installer's configuration"
        fix = f"look for the cause in {suspects}, then run {advice.lz_sdk('fix')} again"
        return SdkError(problem, fix)


def new_files(chosen: Sequence[Staged]) -> dict[str, list[NewFile]]:
    """Check that these wheels are complete. List their files and metadata folders by package."""
    rows = [(each, list(each.rows())) for each in chosen]
    # Where two wheels hold the same path, the file has the size of only one.
    holders = Counter(os.path.normcase(staged) for _, own in rows for _, staged, _ in own)
    found: dict[str, list[NewFile]] = {}
    for each, own in rows:
        package, info = each.unpacked.package, each.unpacked.info
        found[package] = [NewFile(str(info), str(each.final_site / info.name), "", 0, 0)]
        in_metadata = os.path.join(info, "")
        for row, staged, path in own:
            try:
                status = os.stat(staged)
            except OSError:
                if path.endswith(".pyc"):
                    continue
                raise _not_whole(package, row.path) from None
            if holders[os.path.normcase(staged)] == 1 and row.size not in ("", str(status.st_size)):
                raise _not_whole(package, row.path)
            if environment.is_inside(path) and not staged.startswith(in_metadata):
                new = NewFile(staged, path, row.digest, status.st_size, status.st_mtime_ns)
                found[package].append(new)
    return found


def _not_whole(package: str, name: str) -> SdkError:
    problem = f"the installer reported success, but {package}'s {name} is not whole"
    return SdkError(problem, f"clear the installer's cache, then run {advice.lz_sdk('fix')} again")
