"""Has the installer unpack the new packages in a work folder, and chooses the ones to install.

The installer runs in rounds. Each round has its own prefix and installs no dependencies, so a
requirement that the environment already meets is neither downloaded nor replaced.
"""

import os
import shutil
from collections import Counter, deque
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from packaging.requirements import Requirement

from .._advice import advise
from .._cache import files
from .._errors import SdkError
from .._progress import show_timer
from .._settings import Environ
from .._system import distributions, installed_triton
from . import THEN_RETRY, environment, installer, requirements
from .environment import PLATLIB, PURELIB, Installed, join
from .workspace import WorkFolders

# Where a prefix has its site folder: on Windows, on Linux, and with Debian's own scheme.
_SITES = ("Lib/site-packages", "lib*/*/*-packages", "local/lib*/*/*-packages")


class NewFile(NamedTuple):
    """One file of a staged package, or its metadata folder."""

    staged: str  # Where it is now.
    path: str  # Where it belongs in the environment.
    checksum: str = ""  # As written in RECORD.
    size: int = 0
    modified: int = 0


class Staged(NamedTuple):
    """One package that the installer has unpacked in a work folder."""

    unpacked: Installed
    site: Path  # Where the installer put it. This folder may have moved to another disk since.

    def list_files(self) -> list[tuple[str, str, str, str]]:
        """Return each file's current path, followed by its name, checksum and size in RECORD."""
        folder = str(self.unpacked.info.parent)
        return [
            (join(self.site if name.startswith("..") else folder, name), name, checksum, size)
            for name, checksum, size in distributions.read_record(self.unpacked.distribution)
        ]


class Staging:
    """Collects the unpacked packages for one change.

    The packages named in `must_replace` are staged even if their installed version would do.
    """

    def __init__(
        self,
        work: WorkFolders,
        links: Sequence[str],
        environ: Environ,
        must_replace: Collection[str],
    ) -> None:
        self._work = work
        self.links = list(links)
        self._environ = environ
        self._must_replace = must_replace
        self._rounds = 0
        self.staged: dict[str, Staged] = {}

    def add(self, wanted: Sequence[Requirement], *, with_dependencies: bool = False) -> None:
        """Run the installer once to stage these packages. Raise SdkError if one is then missing."""
        self._rounds += 1
        prefix = self._work.in_root / str(self._rounds)
        args = list(dict.fromkeys(map(str, wanted)))
        installer.install_under(
            prefix, args, self.links, self._environ, with_dependencies=with_dependencies
        )

        sites = {site.resolve(): site for pattern in _SITES for site in prefix.glob(pattern)}
        for site in sites.values():
            folder = site
            # The swap only renames, so the files must be on the same disk as site-packages.
            if site.stat().st_dev != self._work.in_site.stat().st_dev:
                folder = self._work.in_site / str(len(os.listdir(self._work.in_site)))
                with files.writing(PURELIB, advise("Use another disk")), show_timer("Copying"):
                    shutil.move(site, folder)
            for unpacked in map(Installed, folder.glob("*.dist-info")):
                self.staged[unpacked.name] = Staged(unpacked, site)

        for requirement in wanted:
            if not self._is_staged(requirement):
                settings = installer.find_blocking_settings(self._environ)
                check = f"Look for the cause in {settings or 'the configuration of pip or uv'}"
                raise SdkError(
                    f"The installer reported success, but did not install {requirement} "
                    "in the requested folder.",
                    advise(check) + THEN_RETRY,
                )

    def complete(self, wanted: Sequence[Requirement]) -> list[Staged]:
        """Stage these packages and their missing dependencies. Return the packages to install."""
        with suppress(installer.Unresolved):
            while True:
                needs = self._list_needs(wanted)
                unmet = [need for need in needs if not self._is_staged(need)]
                if not unmet:
                    return [self.staged[name] for name in dict.fromkeys(n.name for n in needs)]
                if any(need.name in self.staged for need in unmet):
                    break
                self.add(unmet)
        # An earlier round chose a version that conflicts with a later requirement. Only the
        # installer's own resolver can revise that choice.
        self.add(wanted, with_dependencies=True)
        names = dict.fromkeys(need.name for need in self._list_needs(wanted))
        return [self.staged[name] for name in names if name in self.staged]

    def _is_staged(self, requirement: Requirement) -> bool:
        """Return whether a staged package meets the requirement."""
        staged = self.staged.get(requirement.name)
        if staged is None:
            return False
        return requirements.is_met(requirement, staged.unpacked.distribution.version)

    def _list_needs(self, wanted: Sequence[Requirement]) -> list[Requirement]:
        """List every requirement, direct or indirect, on a package that must be newly installed.

        Packages are marked as new one at a time, because the requirements of a package's old
        version stop counting once that package is marked.
        """
        new: list[str] = []
        while True:
            needs = list(self._walk_requirements(wanted, new))
            unmet = [
                need.name
                for need in needs
                if need.name not in new
                and (need.name in self._must_replace or not requirements.is_installed(need))
            ]
            if not unmet:
                return [need for need in needs if need.name in new]
            new.append(unmet[0])

    def _walk_requirements(
        self, wanted: Sequence[Requirement], new: Collection[str]
    ) -> Iterator[Requirement]:
        """Yield these requirements and all indirect ones, except those on other vendors' Tritons.

        A package named in `new` is read from its staged copy, and any other from the environment.
        """
        waiting = deque(wanted)
        seen = set()
        while waiting:
            need = waiting.popleft()
            if str(need) in seen:
                continue
            seen.add(str(need))
            yield need
            provider = None
            if need.name not in new:
                provider = distributions.find(need.name, egg_info=True)
            elif need.name in self.staged:
                provider = self.staged[need.name].unpacked.distribution
            for further in requirements.read(provider, need.extras) if provider else ():
                if further.name not in installed_triton.NON_INTEL_NAMES:
                    waiting.append(further)


def list_new_files(chosen: Sequence[Staged]) -> dict[str, list[NewFile]]:
    """List each staged package's metadata folder and files. Raise SdkError if a file is damaged."""
    records = [(each, each.list_files()) for each in chosen]
    # If two packages have the same file, its size matches only one of their RECORDs.
    owners = Counter(os.path.normcase(row[0]) for each, rows in records for row in rows)
    found: dict[str, list[NewFile]] = {}
    for each, rows in records:
        package, info = each.unpacked.package, each.unpacked.info
        wheel_file = each.unpacked.distribution.read_text("WHEEL") or ""
        final_site = str(PURELIB if "root-is-purelib: true" in wheel_file.lower() else PLATLIB)
        found[package] = [NewFile(str(info), os.path.join(final_site, info.name))]
        in_metadata = os.path.join(info, "")
        for staged, name, checksum, size in rows:
            path = join(final_site, name)
            try:
                status = os.stat(staged)
            except OSError:
                if path.endswith(".pyc"):
                    continue
                raise _explain_damaged_file(package, name) from None
            if owners[os.path.normcase(staged)] == 1 and size not in ("", str(status.st_size)):
                raise _explain_damaged_file(package, name)
            if environment.is_inside(path) and not staged.startswith(in_metadata):
                new = NewFile(staged, path, checksum, status.st_size, status.st_mtime_ns)
                found[package].append(new)
    return found


def _explain_damaged_file(package: str, name: str) -> SdkError:
    problem = f"The installer reported success, but {package}'s file {name} is missing or damaged."
    return SdkError(problem, advise("Clear the installer's cache") + THEN_RETRY)
