"""Restores an environment in which a `fix` of release 0.3 or 0.4 was interrupted.

Both releases ran the installer directly on the environment. Before that, 0.3 saved its goal (the
releases to install) in the cache. 0.4 moved torch's family and Triton into `.lz-sdk-fix`, and
hard-linked the files of all other packages there.

A recovery also saves the goal, for the step that installs torch afterwards.
"""

import json
import os
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from importlib.metadata import Distribution
from pathlib import Path
from typing import NamedTuple

from _level_zero_sdk_hook import path_key

from .._cache import Cache, files
from .._cache.entry import BAD_DATA_ERRORS
from .._system import distributions, installed_torch
from . import environment, requirements, swap
from .environment import PLATLIB, TRITON, Installed, identify

_GOAL_FILE = f"fix-{path_key(sys.prefix)}"
_FOLDER = PLATLIB / ".lz-sdk-fix"
JOURNAL = _FOLDER / "record.json"
_REPLACED_PACKAGES = (*installed_torch.FAMILY, TRITON)


class OldJournal(NamedTuple):
    """The journal of release 0.4. Its paths are absolute, and the environment may have moved."""

    problem: str  # The id of the step that made the change.
    torches: list[str]  # The old version of torch and the new version.
    names: list[str]  # The top-level paths in the site folders before the change.
    kept: list[tuple[str, str]]  # A package and one of its paths. Item N is in the file named N.


class _Kept(NamedTuple):
    """One file or folder in `.lz-sdk-fix`."""

    aside: Path
    path: Path  # Where it belongs in this environment.


def read_goal() -> dict[str, str]:
    """Return the releases, by package, that an interrupted `fix` was installing as XPU builds.

    The result is empty if they are all installed now, or if the user has changed torch's release.
    """
    now = installed_torch.read_family_versions()
    with suppress(*BAD_DATA_ERRORS):
        goal: dict[str, str] = json.loads(Cache().read(_GOAL_FILE) or b"")
        is_same_torch = now.get("torch", goal["torch"]).partition("+")[0] == goal["torch"]
        is_reached = all(now.get(name) == f"{goal[name]}+xpu" for name in goal)
        if is_same_torch and not is_reached:
            return {name: goal[name] for name in installed_torch.FAMILY if name in goal}
    return {}


def save_goal(releases: Mapping[str, str]) -> None:
    """Save the releases to install, by package, in the cache."""
    Cache().write(_GOAL_FILE, json.dumps(releases).encode())


def forget_goal() -> None:
    """Delete the saved releases to install from the cache."""
    Cache().drop(_GOAL_FILE)


def read_journal() -> OldJournal:
    """Read the journal of release 0.4. If it is damaged, raise one of BAD_DATA_ERRORS."""
    return OldJournal(**json.loads(JOURNAL.read_bytes()))


def remove_leftovers() -> None:
    """Delete `.lz-sdk-fix` if it has no journal, because then no change is in progress."""
    if _FOLDER.exists() and not os.path.lexists(JOURNAL):
        files.remove(_FOLDER)


def restore(torch_imports: Callable[[], bool]) -> None:
    """Restore each package that release 0.4 left unusable. Usable packages stay as they are."""
    journal = read_journal()
    kept = _list_kept_files(journal)
    old: dict[str, Distribution] = {}  # The metadata of each package that was moved aside.
    for package, own in kept.items():
        for file in own:
            if file.path.suffix == ".dist-info" and (file.aside / "METADATA").is_file():
                old.setdefault(package, Distribution.at(file.aside))
    old_family = {name: each for name, each in old.items() if name in installed_torch.FAMILY}
    needed = {need.name for each in old_family.values() for need in requirements.read(each)}
    releases = {name: each.version.partition("+")[0] for name, each in old_family.items()}
    if "torch" in releases:
        save_goal(releases)

    unusable = _list_unusable(journal, torch_imports)
    for each in unusable:
        _uninstall(each)
    usable = {each.package for each in environment.list_installed()}
    # A package that is simply gone may have been uninstalled by the user.
    wanted_back = {*_REPLACED_PACKAGES, *needed, *(each.package for each in unusable)} - usable
    for package, own in kept.items():
        if package in wanted_back or (package in _REPLACED_PACKAGES and package not in old):
            for file in own:
                _move_back(file)
        elif package in _REPLACED_PACKAGES:
            _restore_user_files(own)


def _list_kept_files(journal: OldJournal) -> dict[str, list[_Kept]]:
    """List the files still in `.lz-sdk-fix` by package, each with its path in this environment."""
    kept: dict[str, list[_Kept]] = {}
    old_site = os.path.dirname(journal.names[0]) if journal.names else str(PLATLIB)
    for number, (package, old_path) in enumerate(journal.kept):
        aside = _FOLDER / str(number)
        path = environment.join(PLATLIB, os.path.relpath(old_path, old_site))
        if os.path.lexists(aside) and environment.is_inside(path):
            kept.setdefault(package, []).append(_Kept(aside, Path(path)))
    return kept


def _list_unusable(journal: OldJournal, torch_imports: Callable[[], bool]) -> list[Installed]:
    """List the packages to remove after release 0.4 was killed while it replaced torch.

    These are the half-written new packages. If the new torch is complete but does not import, the
    new torch, torchvision, torchaudio and Triton are listed too.
    """
    there_before = {os.path.basename(path) for path in journal.names}
    unusable = []
    for each in environment.list_installed():
        # Release 0.4 moved the old torch packages away first, so any that is here now is new.
        is_new = each.info.name not in there_before or each.package in _REPLACED_PACKAGES
        # An .egg-info has no list of files to check. Sizes are not compared, because the user may
        # have edited the files since.
        is_finished = each.info.suffix == ".egg-info" or distributions.is_intact(
            each.distribution, sizes=False
        )
        if is_new and not is_finished:
            unusable.append(each)

    finished = [each for each in environment.list_installed() if each not in unusable]
    new_packages = [each for each in finished if each.info.name not in there_before]
    is_our_torch = any(
        each.name == "torch" and each.version in journal.torches for each in new_packages
    )
    if is_our_torch and not torch_imports():
        unusable += [each for each in new_packages if each.package in _REPLACED_PACKAGES]
    return unusable


def _uninstall(unusable: Installed) -> None:
    """Delete a distribution's files and metadata, and the folders that this leaves empty."""
    for path in map(Path, unusable.list_paths()):
        if not path.is_dir():
            files.remove(path)
            with suppress(OSError):  # It stops at the first folder that is not empty.
                os.removedirs(path.parent)
    files.remove(unusable.info)


def _move_back(kept: _Kept) -> None:
    """Move a kept file back. A folder is merged file by file, so that its other files stay."""
    if kept.aside.is_dir() and not kept.aside.is_symlink() and kept.path.is_dir():
        for inner in list(kept.aside.iterdir()):
            _move_back(_Kept(inner, kept.path / inner.name))
        return
    try:
        kept.path.parent.mkdir(parents=True, exist_ok=True)
        swap.move_between_disks(kept.aside, kept.path)
    except OSError as error:
        raise swap.explain_failed_move(str(kept.path), error) from None


def _restore_user_files(own: Sequence[_Kept]) -> None:
    """Move back the files in a replaced package's folders that its RECORD does not list."""
    recorded: set[str] = set()
    for file in own:
        if file.path.suffix == ".dist-info":
            rows = distributions.read_record(Distribution.at(file.aside))
            recorded.update(identify(environment.join(PLATLIB, name)) for name, _, _ in rows)
    for folder in [file for file in own if file.path.suffix != ".dist-info"]:
        for inner in list(folder.aside.rglob("*")):
            path = folder.path / inner.relative_to(folder.aside)
            is_recorded = identify(str(path)) in recorded
            is_users = not is_recorded and inner.suffix != ".pyc" and not inner.is_dir()
            if is_users and not os.path.lexists(path):
                _move_back(_Kept(inner, path))
