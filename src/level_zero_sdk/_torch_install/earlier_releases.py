"""Reads what a stopped `fix` of release 0.3 or 0.4 has left, and brings that environment back.

Both let the installer loose in the environment. 0.3 first noted its goal in the cache. 0.4 first
renamed torch, its companions and Triton into `.lz-sdk-fix`, and linked all other wheels' files
there. The note also carries the goal from such a recovery to the step that follows it.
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
from .._system import host, wheels
from . import environment, requirements, swap
from .environment import PLATLIB, TRITON, Installed, identify

_NOTE = f"fix-{path_key(sys.prefix)}"
_FOLDER = PLATLIB / ".lz-sdk-fix"
RECORD = _FOLDER / "record.json"
_SET_ASIDE = (*host.FAMILY, TRITON)


class Record(NamedTuple):
    """0.4's record. Its paths are absolute, and the environment may have moved since."""

    problem: str  # The id of the step that made the change.
    torches: list[str]  # The version that was installed, and the one that was to be.
    names: list[str]  # The paths that the site folders held at their top.
    kept: list[tuple[str, str]]  # A package and one of its paths. The Nth is kept under the name N.


class _Kept(NamedTuple):
    """One file or folder that 0.4 kept."""

    aside: Path
    path: Path  # Where it belongs in this environment.


def goal() -> dict[str, str]:
    """Return the releases whose XPU builds a stopped `fix` was after, while one is missing."""
    now = host.family()
    with suppress(*BAD_DATA_ERRORS):
        noted: dict[str, str] = json.loads(Cache().read(_NOTE) or b"")
        is_same_torch = now.get("torch", noted["torch"]).partition("+")[0] == noted["torch"]
        is_reached = all(now.get(name) == f"{noted[name]}+xpu" for name in noted)
        if is_same_torch and not is_reached:
            return {name: noted[name] for name in host.FAMILY if name in noted}
    return {}


def note_goal(releases: Mapping[str, str]) -> None:
    Cache().write(_NOTE, json.dumps(releases).encode())


def forget_goal() -> None:
    Cache().drop(_NOTE)


def read() -> Record:
    """Read 0.4's record. If it is damaged, raise one of BAD_DATA_ERRORS."""
    return Record(**json.loads(RECORD.read_bytes()))


def sweep() -> None:
    """Delete 0.4's folder if it has no record: that change had not begun, or had ended."""
    if _FOLDER.exists() and not os.path.lexists(RECORD):
        files.remove(_FOLDER)


def put_back(torch_imports: Callable[[], bool]) -> None:
    """Restore each package that 0.4's change left unusable. What is usable now stays as it is."""
    record = read()
    kept = _kept_by_package(record)
    old = {package: _old_wheel(own) for package, own in kept.items()}
    old_family = {name: wheel for name, wheel in old.items() if wheel and name in host.FAMILY}
    needed = {need.name for wheel in old_family.values() for need in requirements.of(wheel)}
    releases = {name: wheel.version.partition("+")[0] for name, wheel in old_family.items()}
    if "torch" in releases:
        note_goal(releases)

    unusable = _unusable(record, torch_imports)
    for each in unusable:
        _uninstall(each)
    usable = {each.package for each in environment.installed()}
    # A package that is simply gone may have been uninstalled by the user.
    wanted_back = {*_SET_ASIDE, *needed, *(each.package for each in unusable)} - usable
    for package, own in kept.items():
        if package in wanted_back or (package in _SET_ASIDE and old[package] is None):
            for file in own:
                _restore(file)
        elif package in _SET_ASIDE:
            _restore_users_files(own)


def _kept_by_package(record: Record) -> dict[str, list[_Kept]]:
    """List what the folder still holds, with paths in this environment and no other."""
    kept: dict[str, list[_Kept]] = {}
    old_site = os.path.dirname(record.names[0]) if record.names else str(PLATLIB)
    for number, (package, old_path) in enumerate(record.kept):
        aside = _FOLDER / str(number)
        path = environment.joined(PLATLIB, os.path.relpath(old_path, old_site))
        if os.path.lexists(aside) and environment.is_inside(path):
            kept.setdefault(package, []).append(_Kept(aside, Path(path)))
    return kept


def _old_wheel(own: Sequence[_Kept]) -> Distribution | None:
    """Find the metadata of a package that was renamed aside."""
    for file in own:
        if file.path.suffix == ".dist-info" and (file.aside / "METADATA").is_file():
            return Distribution.at(file.aside)
    return None


def _unusable(record: Record, torch_imports: Callable[[], bool]) -> list[Installed]:
    """List the wheels that the stopped installer left half-written, or without what they need."""
    there_before = {os.path.basename(path) for path in record.names}
    unusable = []
    for each in environment.installed():
        is_new = each.info.name not in there_before or each.package in _SET_ASIDE
        is_finished = each.info.suffix == ".egg-info" or _is_finished(each.wheel)
        if is_new and not is_finished:
            unusable.append(each)

    whole = [each for each in environment.installed() if each not in unusable]
    new_torches = [each for each in whole if each.info.name not in there_before]
    is_our_torch = any(
        each.name == "torch" and each.version in record.torches for each in new_torches
    )
    if is_our_torch and not torch_imports():
        unusable += [each for each in new_torches if each.package in _SET_ASIDE]
    return unusable


def _is_finished(wheel: Distribution) -> bool:
    """Say whether its installer got to the end. The user may have edited its files since."""
    return bool(wheel.read_text("INSTALLER")) and not wheels.changed_files(wheel, sizes=False)


def _uninstall(unusable: Installed) -> None:
    """Delete the files that a wheel's RECORD lists, and the folders that this leaves empty."""
    for path in map(Path, unusable.files()):
        if not path.is_dir():
            files.remove(path)
            with suppress(OSError):  # It stops at the first folder that is not empty.
                os.removedirs(path.parent)
    files.remove(unusable.info)


def _restore(kept: _Kept) -> None:
    """Put a file back, or a folder's files one by one, so that what else is in there stays."""
    if kept.aside.is_dir() and not kept.aside.is_symlink() and kept.path.is_dir():
        for inner in list(kept.aside.iterdir()):
            _restore(_Kept(inner, kept.path / inner.name))
        return
    try:
        kept.path.parent.mkdir(parents=True, exist_ok=True)
        swap.move_even_between_disks(kept.aside, kept.path)
    except OSError as error:
        raise swap.cannot_move(str(kept.path), error) from None


def _restore_users_files(own: Sequence[_Kept]) -> None:
    """Put back the files in a replaced package's folder that were not the package's."""
    recorded: set[str] = set()
    for file in own:
        if file.path.suffix == ".dist-info":
            rows = environment.record_rows(Distribution.at(file.aside))
            recorded.update(identify(environment.joined(PLATLIB, row.path)) for row in rows)
    for folder in [file for file in own if file.path.suffix != ".dist-info"]:
        for inner in list(folder.aside.rglob("*")):
            path = folder.path / inner.relative_to(folder.aside)
            is_recorded = identify(str(path)) in recorded
            is_users = not is_recorded and inner.suffix != ".pyc" and not inner.is_dir()
            if is_users and not os.path.lexists(path):
                _restore(_Kept(inner, path))
