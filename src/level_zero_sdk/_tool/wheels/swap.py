"""Changes an environment's wheels whole, or not at all: set aside, install, prove, else put back.

The wheels that are to go are renamed into one folder among the site packages. The installer may
also replace any of their dependencies, so every other wheel's files get a hard link there. Neither
takes space. While that folder holds its record, the change is unfinished.
"""

import errno
import filecmp
import json
import os
import re
import shutil
import signal
import sysconfig
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from importlib.metadata import Distribution
from pathlib import Path
from typing import NamedTuple

from _level_zero_sdk_hook import path_key

from ... import _log
from ..._errors import SdkError, reason
from ..._machine import names_in, packages, wheels
from ..._store import Store, files
from .. import host

SITES = list(dict.fromkeys(Path(sysconfig.get_path(n)).resolve() for n in ("platlib", "purelib")))
_PREFIX = Path(sysconfig.get_path("data")).resolve()
_FOLDER = SITES[0] / ".lz-sdk-fix"
_RECORD = _FOLDER / "record.json"
_TRITON = "triton"
_REPLACED = (*host.FAMILY, _TRITON)  # Each of these is also the name of its folder.


class Record(NamedTuple):
    problem: str  # The id of the step that makes the change.
    torches: list[str]  # The version that was installed, and the one that is to be.
    names: list[str]  # The paths that the site folders held at their top.
    kept: list[tuple[str, str]]  # A package and one of its paths. The Nth is kept under the name N.


def unfinished() -> Record | None:
    return Record(**json.loads(_RECORD.read_bytes())) if _RECORD.exists() else None


@contextmanager
def whole_or_not_at_all(problem: str, leaving: Collection[str], torch: str) -> Iterator[Path]:
    """The block installs and proves. If it raises, the environment is put back as it was.

    `leaving` names the packages that are set aside. The block gets a folder for temporary files.
    """
    with _alone():
        if unfinished():
            raise SdkError("another `lz-sdk fix` was stopped meanwhile", "run `lz-sdk fix` again")
        before = _all_paths()
        try:
            _set_aside(problem, leaving, torch)
            (_FOLDER / "tmp").mkdir()
            yield _FOLDER / "tmp"
        except BaseException:
            with _undisturbed():
                _put_back(_all_paths() - before, spared=())
            _log.warning("the packages are back as they were")
            raise
        with _undisturbed():
            _drop_folder()


def put_back_after_a_kill() -> None:
    """Days may have passed. What the user has installed since then stays, where it is whole."""
    with _alone(), _undisturbed():
        record = unfinished()
        if record is None:
            return
        whole = {_package(info): info for info in _infos() if is_whole(Distribution.at(info))}
        has_own_torch = (
            "torch" in whole and Distribution.at(whole["torch"]).version not in record.torches
        )
        spared = [name for name in whole if has_own_torch or name not in _REPLACED]
        folders = [str(site / name) for site in SITES for name in _REPLACED if name not in spared]
        _put_back(set(folders) - set(record.names), spared)


def sweep() -> None:
    """A kill just before the record is written, or just after it is dropped, leaves the folder."""
    if _FOLDER.exists() and not unfinished():
        with _alone():
            if not unfinished():
                _drop_folder()


def is_whole(wheel: Distribution) -> bool:
    """Both installers write the RECORD early, and INSTALLER only when the files are in place."""
    return bool(wheel.read_text("INSTALLER")) and not wheels.changed_files(wheel)


def new_wheels() -> list[Distribution]:
    """Those that the installer of the unfinished change has written."""
    record = unfinished()
    return [Distribution.at(info) for info in _infos() if record and _is_new(info, record)]


def _set_aside(problem: str, leaving: Collection[str], torch: str) -> None:
    moved: dict[str, str] = {}
    linked: dict[str, str] = {}
    for info in _infos():
        package = _package(info)
        paths = [str(path) for path in _files(info) if path.suffix != ".pyc"]
        if package in leaving:
            moved[str(info)] = package
            moved.update({path: package for path in paths if not path.startswith(str(info))})
        elif not package.startswith("nvidia-"):  # They are huge, and no XPU build asks for one.
            linked.update(dict.fromkeys(paths, package))
    # A folder goes whole, with any half-written files that no RECORD lists. That is also what
    # Windows refuses while a program has one of its libraries loaded.
    for folder in [site / name for site in SITES for name in leaving]:
        inside = f"{folder}{os.sep}"
        if folder.is_dir() and not any(path.startswith(inside) for path in linked):
            others = {path: name for path, name in moved.items() if not path.startswith(inside)}
            moved = {str(folder): folder.name, **others}

    kept = [(package, path) for path, package in {**linked, **moved}.items()]
    names = [str(site / name) for site in SITES for name in names_in(site)]
    record = Record(problem, [*map(_version, _infos("torch")), torch], names, kept)
    with files.writing(SITES[0], "close the programs that use this environment"):
        files.remove(_FOLDER)
        _FOLDER.mkdir()
        files.replace(_RECORD, json.dumps(record._asdict()).encode(), _FOLDER)
    for number, (_, path) in enumerate(kept):
        try:
            if os.path.lexists(path):
                keep = _move if path in moved else _link
                keep(Path(path), _FOLDER / str(number))
        except OSError as error:
            fix = "close every program that uses this environment's torch"
            if error.errno in files.DISK_FULL:
                fix = "free some disk space"
            problem = f"cannot set {path} aside: {reason(error)}"
            raise SdkError(problem, f"{fix}, then run `lz-sdk fix` again") from None


def _put_back(added: set[str], spared: Collection[str]) -> None:
    """It can be stopped at any point and run again."""
    record = unfinished()
    if record:
        for info in _infos():
            if _package(info) not in spared and _is_new(info, record):
                _uninstall(info)
        for path in added:
            files.remove(Path(path))
        for number, (package, path) in enumerate(record.kept):
            if package not in spared:
                _restore(_FOLDER / str(number), Path(path))
    _drop_folder()


def _is_new(info: Path, record: Record) -> bool:
    """One that was set aside may have been installed again under the same name."""
    numbers = [number for number, (_, path) in enumerate(record.kept) if path == str(info)]
    return str(info) not in record.names or any((_FOLDER / str(n)).exists() for n in numbers)


def _uninstall(info: Path) -> None:
    for path in _files(info):
        if not path.is_relative_to(info):
            files.remove(path)
            with suppress(OSError):  # It stops at the first folder that is not empty.
                os.removedirs(path.parent)
    files.remove(info)


def _restore(kept: Path, path: Path) -> None:
    if not os.path.lexists(kept) or (path.is_file() and filecmp.cmp(kept, path)):
        return
    try:
        files.remove(path)
        path.parent.mkdir(parents=True, exist_ok=True)
        _move(kept, path)
    except OSError as error:
        fix = "close every program that uses this environment, then run `lz-sdk fix` again"
        raise SdkError(f"cannot put {path} back: {reason(error)}", fix) from None


def _drop_folder() -> None:
    _RECORD.unlink(missing_ok=True)
    files.remove(_FOLDER)
    host.forget()


def _move(source: Path, target: Path) -> None:
    try:
        files.rename(source, target)
    except OSError as error:
        if error.errno != errno.EXDEV:  # Docker gives this for a folder from an earlier layer.
            raise
        _copy(source, target)
        files.remove(source)


def _link(source: Path, target: Path) -> None:
    try:
        os.link(source, target)
    except OSError:  # exFAT, as on a portable drive, has no hard links.
        _copy(source, target)


def _copy(source: Path, target: Path) -> None:
    with files.scratch(target.parent) as draft:
        copy = shutil.copytree if source.is_dir() else shutil.copy2
        copy(source, draft)
        files.rename(draft, target)


def _infos(package: str = "*") -> list[Path]:
    """The .dist-info folders, half-written ones too."""
    return [info for site in SITES for info in sorted(site.glob(f"{package}-*.dist-info"))]


def _package(info: Path) -> str:
    """Every Triton counts as the same package, since they share their files."""
    name = re.sub(r"[_.]+", "-", info.name.partition("-")[0]).lower()
    is_triton = name in (*wheels.INTEL_TRITONS, *wheels.OTHER_TRITONS)
    if is_triton and wheels.is_placeholder(Distribution.at(info)):
        return "triton-placeholder"
    return _TRITON if is_triton else name


def _version(info: Path) -> str:
    return info.stem.partition("-")[2]


def _files(info: Path) -> Iterator[Path]:
    """Those inside this environment that the RECORD lists."""
    for name in packages.recorded_files(Distribution.at(info)):
        # Until the installer rewrites the RECORD, a file for the prefix has its name in the wheel.
        _, is_data, in_prefix = name.partition(".data/data/")
        path = Path(os.path.normpath(_PREFIX / in_prefix if is_data else info.parent / name))
        if (path.is_relative_to(info.parent) or path.is_relative_to(_PREFIX)) and not path.is_dir():
            yield path


def _all_paths() -> set[str]:
    paths: set[str] = set()
    for site in SITES:
        for folder, folders, names in os.walk(site):
            folders[:] = [name for name in folders if name not in ("__pycache__", _FOLDER.name)]
            paths.update(os.path.join(folder, name) for name in [*folders, *names])
    return paths


@contextmanager
def _alone() -> Iterator[None]:
    """A second `fix` would take this one's change for a stopped one, and undo it."""
    with files.locked(Store().writable.state / f"lock-fix-{path_key(str(_FOLDER))}", 0):
        yield


@contextmanager
def _undisturbed() -> Iterator[None]:
    handler = signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)
