"""Swaps an environment's files by renames alone, and undoes only those renames.

The journal lists every rename before the first is made. The work folder shows which of them have
been made: an old file is there once it has gone out, and a new file until it has come in.

A .dist-info folder is renamed as one, so pip and uv see it complete or not at all. Journals of
release 0.5 have one rename for each file in that folder.
"""

import base64
import errno
import json
import os
import re
import shutil
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

from .._advice import advise
from .._cache import files
from .._errors import SdkError, describe_error
from .._system import WINDOWS, advice
from .._system.paths import list_folder
from . import environment
from .environment import PLATLIB, PURELIB, ROOT, Installed, identify
from .staging import NewFile
from .workspace import JOURNAL, Work

OLD_FILES = "old"  # In a work folder.
_METADATA = re.compile(
    r"(.*-packages[\\/][^\\/]+\.(?:dist|egg)-info)(?:[\\/](?:METADATA|PKG-INFO))?"
)
_ROOT = os.path.join(ROOT, "")


class Rename(NamedTuple):
    """One file or metadata folder that goes out or comes in. Paths are relative to the prefix."""

    package: str
    path: str
    aside: str  # Its place in a work folder.
    # These tell a new file from one that the user has put in its place.
    digest: str = ""
    size: int = 0
    modified: int = 0

    @property
    def info(self) -> Path | None:
        """Return the metadata folder, if this rename decides whether its package is installed."""
        match = self.path.endswith(("-info", "METADATA", "PKG-INFO")) and _METADATA.fullmatch(
            self.path
        )
        return ROOT / match[1] if match else None

    @property
    def is_aside(self) -> bool:
        """Say whether the file is in the work folder now."""
        return os.path.lexists(_absolute(self.aside))


class Journal(NamedTuple):
    """All that one swap does."""

    problem: str  # The id of the step that makes it.
    modules: list[str]  # They must import afterwards.
    outgoing: list[Rename]
    incoming: list[Rename]
    new_folders: list[str]


def plan(
    problem: str, leaving: Sequence[Installed], new: Mapping[str, Sequence[NewFile]], work: Work
) -> Journal:
    """List the renames that replace these packages with the new files, which are given by package.

    A package's metadata goes out first and comes in last, so that no installer takes a partly
    moved package for an installed one.
    """
    # By identity, since two wheels can hold the same file, and under different spellings.
    arriving = {}
    for package, own in new.items():
        for file in own:
            path, aside = _relative(file.path), _relative(file.staged)
            rename = Rename(package, path, aside, file.digest, file.size, file.modified)
            arriving[identify(file.path)] = rename
    incoming = sorted(arriving.values(), key=lambda rename: rename.info is not None)

    outgoing = []
    sites = (str(PURELIB), str(PLATLIB))
    for number, (path, package) in enumerate(_list_old_files(leaving, arriving)):
        folder = work.in_site if path.startswith(sites) else work.in_root
        # Some file systems are slow with thousands of names in one folder.
        aside = os.path.join(folder, OLD_FILES, str(number // 100), str(number))
        outgoing.append(Rename(package, _relative(path), _relative(aside)))
    outgoing.sort(key=lambda rename: rename.info is None)

    # On Windows, a folder whose name changes only in case is new too.
    list_once = cache(list_folder)
    folders = sorted(list_folders(incoming))
    new_folders = [
        each for each in folders if Path(each).name not in list_once((ROOT / each).parent)
    ]
    return Journal(problem, [], outgoing, incoming, new_folders)


def _list_old_files(
    leaving: Sequence[Installed], arriving: Mapping[str, Rename]
) -> list[tuple[str, str]]:
    """List each path that must go out, once, with its package."""
    old = {}
    for each in leaving:
        package = each.package
        old.update({identify(path): (path, package) for path in each.files()})
    staying = [each for each in environment.installed() if each not in leaving]
    for shared in environment.find_recorded(staying, [path for path, _ in old.values()]):
        old.pop(shared, None)
    for identity, rename in arriving.items():  # Whatever is in the way.
        old.setdefault(identity, (_absolute(rename.path), rename.package))

    present = dict(entry for entry in old.values() if _is_movable(entry[0]))
    present.update(dict(_list_bytecode(present)))
    return list({identify(path): (path, package) for path, package in present.items()}.values())


def _list_bytecode(sources: Mapping[str, str]) -> Iterator[tuple[str, str]]:
    """Yield the cached bytecode of these files with its package. No RECORD need list it."""
    for folder in {os.path.dirname(path) for path in sources if path.endswith(".py")}:
        bytecode = os.path.join(folder, "__pycache__")
        for name in list_folder(Path(bytecode)):
            source = os.path.join(folder, f"{name.partition('.')[0]}.py")
            if source in sources and name.endswith(".pyc"):
                yield os.path.join(bytecode, name), sources[source]


def write(journal: Journal, work: Work) -> None:
    """Write the journal atomically. This must come before the first rename."""
    draft = work.in_site / JOURNAL.name
    with files.writing(PURELIB, advise("Use another disk")):
        with open(draft, "w", encoding="utf-8") as file:
            file.write(json.dumps(journal._asdict()))
            file.flush()
            os.fsync(file.fileno())
        files.rename(draft, JOURNAL)


def read() -> Journal:
    """Read the journal. If it is damaged, raise one of BAD_DATA_ERRORS."""
    journal = Journal(**json.loads(JOURNAL.read_bytes()))
    return journal._replace(
        outgoing=[Rename(*each) for each in journal.outgoing],
        incoming=[Rename(*each) for each in journal.incoming],
    )


def drop_journal(path: Path = JOURNAL) -> None:
    """End the swap. The files that are aside will be deleted with the work folders."""
    with files.writing(path.parent, advise("Run this as the folder's owner")):
        path.unlink(missing_ok=True)


def apply(journal: Journal) -> None:
    """Rename the old files out, and the new files in."""
    for rename in journal.outgoing:
        _move(rename.path, rename.aside, subject=rename.path)
    _remove_empty(list_folders(journal.outgoing) - list_folders(journal.incoming), journal)
    for rename in journal.incoming:
        _move(rename.aside, rename.path, subject=rename.path)


def reverse(journal: Journal, kept: Sequence[Installed] = ()) -> None:
    """Undo the renames that were made, but leave the `kept` packages as they are.

    A file that someone else has put at one of the paths stays. This can be stopped and run again.
    """
    staying = {identify(path) for each in kept for path in each.files()}
    # An old file that is already back can have the same content as the new file.
    staying |= {identify(_absolute(each.path)) for each in journal.outgoing if not each.is_aside}
    kept_folders = tuple(os.path.join(identify(str(each.info)), "") for each in kept)
    arrived = []
    for rename in journal.incoming:
        identity = identify(_absolute(rename.path))
        stays = identity in staying or identity.startswith(kept_folders)
        if not stays and not rename.is_aside and _holds_the_new_file(rename):
            arrived.append(rename)
    for rename in reversed(arrived):
        _move(rename.path, rename.aside, subject=rename.path)
    for rename in arrived:  # A reinstall can have added files that a 0.5 journal does not list.
        if rename.info:
            _remove_if_incomplete(rename.info)
    # Python writes bytecode when it imports. The old sources must not get that of the new ones.
    for path, _ in _list_bytecode({_absolute(each.path): each.package for each in arrived}):
        files.remove(Path(path))
    _remove_empty(journal.new_folders, journal)

    kept_packages = {each.package for each in kept}
    for rename in reversed(journal.outgoing):
        if rename.is_aside and rename.package not in kept_packages:
            if rename.info == ROOT / rename.path:
                _remove_if_incomplete(ROOT / rename.path)
            if not os.path.lexists(_absolute(rename.path)):
                _move(rename.aside, rename.path, subject=rename.path)
    for rename in journal.outgoing + journal.incoming:
        if rename.info and rename.package in kept_packages:
            _remove_if_incomplete(rename.info)


def _remove_if_incomplete(info: Path) -> None:
    """Delete what a kill has left of a metadata folder that was moved file by file."""
    if not Installed(info).has_metadata:
        files.remove(info)


def is_complete(journal: Journal) -> bool:
    """Say whether all the renames were made, and none was undone."""
    return not any(each.is_aside for each in journal.incoming if not is_bytecode(each.path))


def _holds_the_new_file(incoming: Rename) -> bool:
    """Recognize the file by its size and time, or in a copied environment by its checksum."""
    path = _absolute(incoming.path)
    if incoming.info and os.path.isdir(path):  # Its name has the version.
        return True
    try:
        status = os.stat(path)
        if status.st_size != incoming.size:
            return False
        if status.st_mtime_ns == incoming.modified or not incoming.digest.startswith("sha256="):
            return True
        digest = base64.urlsafe_b64encode(bytes.fromhex(files.hash_file(Path(path))))
    except OSError:
        return False
    return incoming.digest == f"sha256={digest.decode().rstrip('=')}"


def _move(source: str, target: str, subject: str) -> None:
    """Rename one path. Bytecode may stay where it is: after one `sudo python`, root owns some."""
    source, target = _absolute(source), _absolute(target)
    with suppress(OSError):  # This nearly always works, and there are tens of thousands of files.
        os.replace(source, target)
        return
    try:
        os.makedirs(os.path.dirname(target), exist_ok=True)
        if is_bytecode(subject):
            os.replace(source, target)
        else:
            move_even_between_disks(Path(source), Path(target))
    except OSError as error:
        if not is_bytecode(subject):
            raise cannot_move(_absolute(subject), error) from None


def move_even_between_disks(source: Path, target: Path) -> None:
    """Rename a file or a folder. Where that is impossible, copy it atomically and delete it.

    A folder in a lower layer of a container's image cannot be renamed either.
    """
    try:
        files.rename(source, target)
    except OSError as error:
        if error.errno != errno.EXDEV:
            raise
        is_folder = source.is_dir() and not source.is_symlink()
        with files.scratch(target.parent) as draft:
            if is_folder:
                shutil.copytree(source, draft, symlinks=True)
            else:
                shutil.copy2(source, draft, follow_symlinks=False)
            files.rename(draft, target)
        if is_folder:  # These go first, so that a remnant is never taken for an installed package.
            for name in environment.METADATA_FILES:
                (source / name).unlink(missing_ok=True)
        files.remove(source)


def cannot_move(path: str, error: OSError) -> SdkError:
    """Explain a rename that failed."""
    if error.errno in files.DISK_FULL:
        fix = "free some disk space"
    elif not isinstance(error, PermissionError):
        fix = "repair or remove that path"
    elif WINDOWS:
        fix = "close every program that uses this environment, and check that you may change it"
    else:
        fix = f"switch to the user who owns {os.path.dirname(path)} or who last ran `fix` here"
    problem = f"cannot move {path}: {describe_error(error)}"
    return SdkError(problem, f"{fix}, then run {advice.lz_sdk('fix')} again")


def _remove_empty(folders: Iterable[str], journal: Journal) -> None:
    """Delete those folders that hold nothing, the deepest first. Python would import them.

    One that holds only bytecode which we may not delete is renamed into a work folder.
    """
    for folder in sorted(folders, reverse=True):
        path = Path(_absolute(folder))
        is_the_environments_own = os.sep not in folder or PURELIB.is_relative_to(path)
        if is_the_environments_own and folder not in journal.new_folders:
            continue
        files.remove_if_empty(path / "__pycache__")
        files.remove_if_empty(path)
        if list(list_folder(path)) == ["__pycache__"] and not os.access(
            path / "__pycache__", os.W_OK
        ):
            first = (journal.outgoing or journal.incoming)[0]
            in_work_folder = Path(_absolute(first.aside)).parent
            with suppress(OSError):
                os.rename(path, in_work_folder / os.urandom(4).hex())


def list_folders(renames: Iterable[Rename]) -> set[str]:
    """Collect every folder that one of the paths lies in, at any depth."""
    folders: set[str] = set()
    for rename in renames:
        folder = os.path.dirname(rename.path)
        while folder and folder not in folders:
            folders.add(folder)
            folder = os.path.dirname(folder)
    return folders


def _is_movable(path: str) -> bool:
    """Say whether this is a file, a link or a metadata folder. Other folders may be shared."""
    if not os.path.isdir(path):
        return os.path.lexists(path)
    return os.path.islink(path) or _METADATA.fullmatch(path) is not None


def is_bytecode(path: str) -> bool:
    """Say whether Python can write this file again."""
    return path.endswith(".pyc") and "__pycache__" in path


def _absolute(relative: str) -> str:
    return _ROOT + relative


def _relative(path: str) -> str:
    return path.removeprefix(_ROOT)
