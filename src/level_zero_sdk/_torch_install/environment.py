"""Tells where this environment keeps its packages, and which files each of them has."""

import csv
import json
import os
import sys
import sysconfig
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from importlib.metadata import Distribution
from pathlib import Path
from typing import NamedTuple

from packaging.utils import canonicalize_name

from .._errors import SdkError, describe_error
from .._system import wheels
from .._system.paths import list_folder

# These follow no links, so `..` in a RECORD leads from a site folder back into the environment.
ROOT = Path(sysconfig.get_path("data"))
PURELIB = Path(sysconfig.get_path("purelib"))
PLATLIB = Path(sysconfig.get_path("platlib"))
# The site folders as they really are, to compare others with.
SITES = list(dict.fromkeys([PLATLIB.resolve(), PURELIB.resolve()]))
TRITON = "triton"
METADATA_FILES = ("METADATA", "PKG-INFO")
_CONDA_RECORDS = Path(sys.prefix, "conda-meta")


class Installed(NamedTuple):
    """One distribution in a site folder, whether or not its installer finished."""

    info: Path  # Its .dist-info or .egg-info.

    @property
    def name(self) -> str:
        return canonicalize_name(self.info.stem.partition("-")[0])

    @property
    def version(self) -> str:
        """Return the version in the folder's name, which a half-written one has too."""
        return self.info.stem.partition("-")[2]

    @property
    def wheel(self) -> Distribution:
        return Distribution.at(self.info)

    @property
    def has_metadata(self) -> bool:
        """Say whether pip and uv take it for installed."""
        return self.info.is_file() or any((self.info / name).is_file() for name in METADATA_FILES)

    @property
    def package(self) -> str:
        """Name what it provides. All Tritons count as one package, since they share their files."""
        if self.name not in (*wheels.INTEL_TRITONS, *wheels.OTHER_TRITONS):
            return self.name
        if wheels.is_placeholder(self.wheel):
            return "empty-triton"
        return TRITON

    def files(self) -> list[str]:
        """List its metadata folder, and the other paths in this environment that it recorded."""
        own = os.path.join(self.info, "")
        paths = (self.locate(name) for name in self.read_names())
        return [str(self.info), *(p for p in paths if is_inside(p) and not p.startswith(own))]

    def read_names(self) -> list[str]:
        """Read the paths that its installer recorded, relative to the site folder."""
        if self.info.suffix == ".egg-info":
            lines = (self.wheel.read_text("installed-files.txt") or "").splitlines()
            return [joined(self.info.name, line).replace(os.sep, "/") for line in lines]
        rows = csv.reader((self.wheel.read_text("RECORD") or "").splitlines())
        return [row[0].replace("\\", "/") for row in rows if len(row) >= 3]

    def locate(self, name: str) -> str:
        """Turn a recorded name into a path."""
        # Until an installer rewrites the RECORD, a file for the prefix has the wheel's name.
        _, is_for_the_prefix, in_prefix = name.partition(".data/data/")
        if is_for_the_prefix:
            return joined(ROOT, in_prefix)
        return joined(os.path.dirname(self.info), name)


class Row(NamedTuple):
    """One line of a RECORD. An installer may leave the last two empty."""

    path: str
    digest: str
    size: str


def record_rows(wheel: Distribution) -> list[Row]:
    """Read a wheel's RECORD."""
    rows = csv.reader((wheel.read_text("RECORD") or "").splitlines())
    return [Row(*row[:3]) for row in rows if len(row) >= 3]


def installed() -> list[Installed]:
    """List the distributions in this environment's own site folders. No file is opened."""
    sites = {site.resolve(): site for site in (PLATLIB, PURELIB)}
    found = []
    for site in sites.values():
        for name in sorted(list_folder(site)):
            if name.endswith((".dist-info", ".egg-info")):
                found.append(Installed(site / name))
    return found


def joined(folder: Path | str, relative: str) -> str:
    """Join two paths and resolve `..` by their text alone."""
    return os.path.normpath(os.path.join(folder, relative))


def identify(path: str) -> str:
    """Return the same string for all spellings of a path.

    `lib64` may be a link to `lib`, and Windows ignores case. The last part is not followed, since
    a rename moves a link and not its target.
    """
    folder, _, name = path.rpartition(os.sep)
    return _identify_folder(folder) + os.path.normcase(name)


@cache
def _identify_folder(folder: str) -> str:
    return os.path.join(os.path.normcase(os.path.realpath(folder + os.sep)), "")


def find_recorded(packages: Iterable[Installed], paths: Iterable[str]) -> set[str]:
    """Identify those of the paths that one of these packages has recorded."""
    paths = list(paths)
    # An environment can have a million files. Only those that begin like one of the paths count.
    tops = {".."}
    for site in {os.path.join(PURELIB, ""), os.path.join(PLATLIB, "")}:
        tops |= {path.removeprefix(site).partition(os.sep)[0].lower() for path in paths}
    recorded = set()
    for each in packages:
        with suppress(OSError, ValueError, csv.Error):  # That package is damaged.
            names = [name for name in each.read_names() if name.partition("/")[0].lower() in tops]
            recorded |= {identify(each.locate(name)) for name in names}
    return recorded.intersection(map(identify, paths)) if recorded else recorded


def is_inside(path: str) -> bool:
    """Say whether a path, by its text, lies in this environment."""
    return path.startswith(_INSIDE)


_INSIDE = os.path.join(ROOT, "")


def is_whole(wheel: Distribution) -> bool:
    """Say whether a wheel's installer finished, and its files are as it left them.

    pip and uv write the RECORD early, and INSTALLER only when the files are in place.
    """
    return bool(wheel.read_text("INSTALLER")) and not wheels.changed_files(wheel)


def conda_packages() -> set[str]:
    """Name the packages that conda has installed here."""
    records = [name for name in list_folder(_CONDA_RECORDS) if name.endswith(".json")]
    return {name.rsplit("-", 2)[0] for name in records}


def conda_owners(paths: Iterable[str]) -> list[str]:
    """Name conda's packages that have one of these paths, which are relative to the environment."""
    records = sorted(_CONDA_RECORDS.glob("*.json"))
    if not records:
        return []
    wanted = set(map(os.path.normcase, paths))
    owners = []
    for record in records:
        own = [os.path.normcase(path) for path in _conda_files(record)]
        if not wanted.isdisjoint([*own, *map(os.path.dirname, own)]):  # Or a metadata folder.
            owners.append(record.name.rsplit("-", 2)[0])
    return owners


def _conda_files(record: Path) -> list[str]:
    try:
        return list(json.loads(record.read_bytes()).get("files", []))
    except (OSError, ValueError) as error:
        problem = f"Cannot read conda's file list {record}: {describe_error(error)}."
        raise SdkError(problem, "reinstall that package with conda") from None
