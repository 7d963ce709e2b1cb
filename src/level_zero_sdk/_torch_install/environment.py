"""Describes where this environment keeps its packages, and which files belong to each package."""

import csv
import importlib
import os
import sysconfig
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from importlib.metadata import Distribution, MetadataPathFinder
from pathlib import Path
from typing import NamedTuple

from packaging.utils import canonicalize_name

from .._system import distributions, installed_torch, installed_triton, sycl
from .._system.paths import list_folder

# Links are not resolved, so `..` in a RECORD leads from a site folder back into the environment.
ROOT = Path(sysconfig.get_path("data"))
PURELIB = Path(sysconfig.get_path("purelib"))
PLATLIB = Path(sysconfig.get_path("platlib"))
ROOT_PREFIX = os.path.join(ROOT, "")  # Every path inside the environment starts with this text.
# The real paths of the site folders, for comparison with other real paths.
SITES = list(dict.fromkeys([PLATLIB.resolve(), PURELIB.resolve()]))
TRITON = "triton"
METADATA_FILES = ("METADATA", "PKG-INFO")


class Installed(NamedTuple):
    """One distribution in a site folder, even if its installer did not finish."""

    info: Path  # Its .dist-info or .egg-info.

    @property
    def name(self) -> str:
        return canonicalize_name(self.info.stem.partition("-")[0])

    @property
    def version(self) -> str:
        """The version in the metadata folder's name, which is there even if the folder is empty."""
        return self.info.stem.partition("-")[2]

    @property
    def distribution(self) -> Distribution:
        return Distribution.at(self.info)

    @property
    def has_metadata(self) -> bool:
        """Whether the metadata file exists, which makes pip and uv list this distribution."""
        return self.info.is_file() or any((self.info / name).is_file() for name in METADATA_FILES)

    @property
    def package(self) -> str:
        """The distribution's name, except that all Tritons count as one: they share their files."""
        if self.name not in (*installed_triton.INTEL_NAMES, *installed_triton.NON_INTEL_NAMES):
            return self.name
        if installed_triton.is_stub(self.distribution):
            return "empty-triton"  # Journals store this name.
        return TRITON

    def list_paths(self) -> list[str]:
        """List the metadata folder, and this distribution's other files inside the environment."""
        in_metadata = os.path.join(self.info, "")
        paths = [path for path in map(self.locate, self.read_names()) if is_inside(path)]
        return [str(self.info), *(path for path in paths if not path.startswith(in_metadata))]

    def read_names(self) -> list[str]:
        """Return the file names that the installer recorded, relative to the site folder."""
        if self.info.suffix == ".egg-info":
            lines = (self.distribution.read_text("installed-files.txt") or "").splitlines()
            return [join(self.info.name, line).replace(os.sep, "/") for line in lines]
        return distributions.list_files(self.distribution)

    def locate(self, name: str) -> str:
        """Return the absolute path of a file name in this distribution's RECORD."""
        # Until an installer rewrites RECORD, a data file has the name that it had in the wheel.
        _, is_data_file, in_root = name.partition(".data/data/")
        if is_data_file:
            return join(ROOT, in_root)
        return join(os.path.dirname(self.info), name)


def list_installed() -> list[Installed]:
    """List the distributions in this environment's own site folders, without opening any file."""
    sites = {site.resolve(): site for site in (PLATLIB, PURELIB)}
    return [
        Installed(site / name)
        for site in sites.values()
        for name in list_folder(site)
        if name.endswith((".dist-info", ".egg-info"))
    ]


def join(folder: Path | str, relative: str) -> str:
    """Join two paths, and resolve `..` without following links."""
    return os.path.normpath(os.path.join(folder, relative))


def is_inside(path: str) -> bool:
    """Return whether an absolute path is inside this environment. Links are not followed."""
    return path.startswith(ROOT_PREFIX)


def identify(path: str) -> str:
    """Return the same string for all spellings of a path.

    `lib64` may be a link to `lib`, and Windows ignores case. A link in the last part of the path
    is not followed, because a rename moves the link and not its target.
    """
    folder, _, name = path.rpartition(os.sep)
    return _identify_folder(folder) + os.path.normcase(name)


@cache
def _identify_folder(folder: str) -> str:
    """Return a folder's real path with a final separator, in lower case on Windows."""
    return os.path.join(os.path.normcase(os.path.realpath(folder + os.sep)), "")


def find_recorded(packages: Iterable[Installed], paths: Iterable[str]) -> set[str]:
    """Return `identify(path)` for each of the paths that belongs to one of these packages."""
    paths = list(paths)
    # An environment can have a million files, so compare only those in the same top folders.
    tops = {".."}
    for site in {os.path.join(PURELIB, ""), os.path.join(PLATLIB, "")}:
        tops |= {path.removeprefix(site).partition(os.sep)[0].lower() for path in paths}
    recorded = set()
    for each in packages:
        with suppress(OSError, ValueError, csv.Error):  # That package is damaged.
            names = [name for name in each.read_names() if name.partition("/")[0].lower() in tops]
            recorded |= {identify(each.locate(name)) for name in names}
    return recorded.intersection(map(identify, paths)) if recorded else recorded


def clear_caches() -> None:
    """Make this process forget what it has read about the installed packages."""
    importlib.invalidate_caches()
    MetadataPathFinder().invalidate_caches()
    sycl.find_pip_runtime.cache_clear()


def describe_builds() -> str:
    """Return a sentence that names the installed versions of torch, its family and Triton."""
    clear_caches()
    versions = installed_torch.read_family_versions()
    versions |= {each.name: each.version for each in installed_triton.list_distributions()}
    names = ", ".join(f"{name} {version}" for name, version in versions.items())
    return f"This environment has {names or 'no torch and no Triton'}."
