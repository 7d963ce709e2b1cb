"""Replaces an environment's files using only renames, and undoes only those renames.

The journal lists every rename before the first is made. The work folder shows which renames have
been made: an old file is there after its rename, and a new file is there until its rename.

A .dist-info folder moves in one rename, so pip and uv see it complete or not at all. Journals of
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
from .._system import WINDOWS
from .._system.paths import list_folder
from . import THEN_RETRY, environment
from .environment import PLATLIB, PURELIB, ROOT, ROOT_PREFIX, Installed, identify
from .staging import NewFile
from .workspace import JOURNAL, WorkFolders

OLD_FILES = "old"  # The subfolder of a work folder that holds the old files.
_METADATA = re.compile(
    r"(.*-packages[\\/][^\\/]+\.(?:dist|egg)-info)(?:[\\/](?:METADATA|PKG-INFO))?"
)


class Rename(NamedTuple):
    """One file or metadata folder that moves out of the environment or into it.

    Paths are relative to the environment. A journal stores the fields in this order.
    """

    package: str
    path: str
    aside: str  # Its path in a work folder.
    # These distinguish a new file from a file that the user has put at the same path.
    checksum: str = ""
    size: int = 0
    modified: int = 0

    @property
    def info(self) -> Path | None:
        """The metadata folder, if this rename decides whether the package counts as installed."""
        if not self.path.endswith(("-info", "METADATA", "PKG-INFO")):  # Quicker than the pattern.
            return None
        match = _METADATA.fullmatch(self.path)
        return ROOT / match[1] if match else None

    @property
    def is_aside(self) -> bool:
        """Whether the file is in the work folder now."""
        return os.path.lexists(ROOT_PREFIX + self.aside)


class Journal(NamedTuple):
    """Everything that one swap does. The field names are the keys in the journal file."""

    problem: str  # The id of the step that makes the swap.
    modules: list[str]  # These must import after the swap.
    outgoing: list[Rename]
    incoming: list[Rename]
    new_folders: list[str]


def plan(
    problem: str,
    leaving: Sequence[Installed],
    new: Mapping[str, Sequence[NewFile]],
    work: WorkFolders,
) -> Journal:
    """Return the journal that replaces the `leaving` packages with the new files (by package).

    A package's metadata moves out first and moves in last, so that no installer treats a partly
    moved package as installed.
    """
    # Keyed by identity, because two packages can have the same file under different spellings.
    arriving = {}
    for package, own in new.items():
        for file in own:
            path, aside = file.path.removeprefix(ROOT_PREFIX), file.staged.removeprefix(ROOT_PREFIX)
            rename = Rename(package, path, aside, file.checksum, file.size, file.modified)
            arriving[identify(file.path)] = rename
    incoming = sorted(arriving.values(), key=lambda rename: rename.info is not None)

    outgoing = []
    sites = (str(PURELIB), str(PLATLIB))
    for number, (path, package) in enumerate(_list_old_files(leaving, arriving)):
        folder = work.in_site if path.startswith(sites) else work.in_root
        # Some file systems are slow with thousands of names in one folder.
        aside = os.path.join(folder, OLD_FILES, str(number // 100), str(number))
        path, aside = path.removeprefix(ROOT_PREFIX), aside.removeprefix(ROOT_PREFIX)
        outgoing.append(Rename(package, path, aside))
    outgoing.sort(key=lambda rename: rename.info is None)

    # On Windows, a folder whose name changes only in case is new too.
    list_once = cache(list_folder)
    folders = sorted(_list_parents(incoming))
    new_folders = [
        each for each in folders if Path(each).name not in list_once((ROOT / each).parent)
    ]
    return Journal(problem, [], outgoing, incoming, new_folders)


def _list_old_files(
    leaving: Sequence[Installed], arriving: Mapping[str, Rename]
) -> list[tuple[str, str]]:
    """List each path that must move out of the environment, with the name of its package.

    These are the leaving packages' files (except those shared with a package that stays), any file
    at the path of an arriving file, and their bytecode.
    """
    old = {}
    for each in leaving:
        package = each.package
        old.update({identify(path): (path, package) for path in each.list_paths()})
    staying = [each for each in environment.list_installed() if each not in leaving]
    for shared in environment.find_recorded(staying, [path for path, _ in old.values()]):
        old.pop(shared, None)
    for identity, rename in arriving.items():  # Any other file at a new path moves too.
        old.setdefault(identity, (ROOT_PREFIX + rename.path, rename.package))

    present = dict(entry for entry in old.values() if _is_movable(entry[0]))
    present.update(dict(_list_bytecode(present)))
    return list({identify(path): (path, package) for path, package in present.items()}.values())


def _list_bytecode(sources: Mapping[str, str]) -> Iterator[tuple[str, str]]:
    """Given a map from .py file to package, yield each cached .pyc file with that package."""
    for folder in {os.path.dirname(path) for path in sources if path.endswith(".py")}:
        bytecode = os.path.join(folder, "__pycache__")
        for name in list_folder(Path(bytecode)):
            source = os.path.join(folder, f"{name.partition('.')[0]}.py")
            if source in sources and name.endswith(".pyc"):
                yield os.path.join(bytecode, name), sources[source]


def write_journal(journal: Journal, work: WorkFolders) -> None:
    """Write the journal file atomically. This must happen before the first rename."""
    draft = work.in_site / JOURNAL.name
    with files.writing(PURELIB, advise("Use another disk")):
        with open(draft, "w", encoding="utf-8") as file:
            file.write(json.dumps(journal._asdict()))
            file.flush()
            os.fsync(file.fileno())
        files.rename(draft, JOURNAL)


def read_journal() -> Journal:
    """Read the journal file. If it is damaged, raise one of BAD_DATA_ERRORS."""
    journal = Journal(**json.loads(JOURNAL.read_bytes()))
    return journal._replace(
        outgoing=[Rename(*each) for each in journal.outgoing],
        incoming=[Rename(*each) for each in journal.incoming],
    )


def delete_journal(path: Path = JOURNAL) -> None:
    """Delete the journal, which ends the swap and allows the work folders to be deleted."""
    with files.writing(path.parent, advise("Run this as the folder's owner")):
        path.unlink(missing_ok=True)


def apply(journal: Journal) -> None:
    """Move the old files into the work folders, and the new files into the environment."""
    for rename in journal.outgoing:
        _move(rename, rename.path, rename.aside)
    _remove_empty_folders(
        _list_parents(journal.outgoing) - _list_parents(journal.incoming), journal
    )
    for rename in journal.incoming:
        _move(rename, rename.aside, rename.path)


def reverse(journal: Journal, kept: Sequence[Installed] = ()) -> None:
    """Undo the journal's renames that were made, but leave the `kept` packages as they are.

    A file that someone else has put at one of the paths stays. It is safe to interrupt this
    function and call it again.
    """
    staying = {identify(path) for each in kept for path in each.list_paths()}
    # An old file that is already back can have the same content as the new file.
    staying |= {identify(ROOT_PREFIX + each.path) for each in journal.outgoing if not each.is_aside}
    kept_folders = tuple(os.path.join(identify(str(each.info)), "") for each in kept)
    arrived = []
    for rename in journal.incoming:
        identity = identify(ROOT_PREFIX + rename.path)
        stays = identity in staying or identity.startswith(kept_folders)
        if not stays and not rename.is_aside and _is_new_file_in_place(rename):
            arrived.append(rename)
    for rename in reversed(arrived):
        _move(rename, rename.path, rename.aside)
    for rename in arrived:  # A reinstall can have added files that a 0.5 journal does not list.
        if rename.info:
            _remove_if_incomplete(rename.info)
    # Python writes bytecode when it imports. The old sources must not use the new bytecode.
    for path, _ in _list_bytecode({ROOT_PREFIX + each.path: each.package for each in arrived}):
        files.remove(Path(path))
    _remove_empty_folders(journal.new_folders, journal)

    kept_packages = {each.package for each in kept}
    for rename in reversed(journal.outgoing):
        if rename.is_aside and rename.package not in kept_packages:
            if rename.info == ROOT / rename.path:
                _remove_if_incomplete(ROOT / rename.path)
            if not os.path.lexists(ROOT_PREFIX + rename.path):
                _move(rename, rename.aside, rename.path)
    for rename in journal.outgoing + journal.incoming:
        if rename.info and rename.package in kept_packages:
            _remove_if_incomplete(rename.info)


def _remove_if_incomplete(info: Path) -> None:
    """Delete a metadata folder that has no metadata file, as a kill of release 0.5 can leave."""
    if not Installed(info).has_metadata:
        files.remove(info)


def is_complete(journal: Journal) -> bool:
    """Return whether every new file, apart from bytecode, has left the work folder."""
    return not any(each.is_aside for each in journal.incoming if not is_bytecode(each.path))


def _is_new_file_in_place(incoming: Rename) -> bool:
    """Return whether the file at a rename's path is the one that the swap put there.

    This compares the size and modification time or, in a copied environment, the checksum.
    """
    path = ROOT_PREFIX + incoming.path
    if incoming.info and os.path.isdir(path):  # The folder's name includes the version.
        return True
    try:
        status = os.stat(path)
        if status.st_size != incoming.size:
            return False
        if status.st_mtime_ns == incoming.modified or not incoming.checksum.startswith("sha256="):
            return True
        encoded = base64.urlsafe_b64encode(bytes.fromhex(files.hash_file(Path(path))))
    except OSError:
        return False
    return incoming.checksum == f"sha256={encoded.decode().rstrip('=')}"


def _move(rename: Rename, source: str, target: str) -> None:
    """Move a rename's file from `source` to `target`, which are relative to the environment.

    Failing to move bytecode is not an error, because root owns some after one `sudo python`.
    """
    source, target = ROOT_PREFIX + source, ROOT_PREFIX + target
    with suppress(OSError):  # This nearly always works, and there are tens of thousands of files.
        os.replace(source, target)
        return
    try:
        os.makedirs(os.path.dirname(target), exist_ok=True)
        if is_bytecode(rename.path):
            os.replace(source, target)
        else:
            move_between_disks(Path(source), Path(target))
    except OSError as error:
        if not is_bytecode(rename.path):
            raise explain_failed_move(ROOT_PREFIX + rename.path, error) from None


def move_between_disks(source: Path, target: Path) -> None:
    """Rename a file or folder. Between disks, copy it atomically and then delete the source.

    A lower layer of a container image counts as another disk.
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
        if is_folder:  # Delete these first, so a partly deleted folder never looks installed.
            for name in environment.METADATA_FILES:
                (source / name).unlink(missing_ok=True)
        files.remove(source)


def explain_failed_move(path: str, error: OSError) -> SdkError:
    """Create the error for a file that could not be moved, with advice that fits the cause."""
    if error.errno in files.DISK_FULL:
        fix = "Free some disk space"
    elif not isinstance(error, PermissionError):
        fix = "Repair or remove that path"
    elif WINDOWS:
        fix = "Close every program that uses this environment, and check that you may change it"
    else:
        fix = f"Switch to the user who owns {os.path.dirname(path)} or who last ran `fix` here"
    return SdkError(f"Cannot move {path}: {describe_error(error)}.", advise(fix) + THEN_RETRY)


def _remove_empty_folders(folders: Iterable[str], journal: Journal) -> None:
    """Delete the folders that are empty, deepest first, because Python would still import them.

    A folder that holds only read-only bytecode is moved into a work folder instead.
    """
    for folder in sorted(folders, reverse=True):
        path = Path(ROOT_PREFIX + folder)
        is_standard_folder = os.sep not in folder or PURELIB.is_relative_to(path)
        if is_standard_folder and folder not in journal.new_folders:
            continue
        files.remove_if_empty(path / "__pycache__")
        files.remove_if_empty(path)
        has_only_bytecode = list_folder(path) == ["__pycache__"]
        if has_only_bytecode and not os.access(path / "__pycache__", os.W_OK):
            first = (journal.outgoing or journal.incoming)[0]
            in_work_folder = Path(ROOT_PREFIX + first.aside).parent
            with suppress(OSError):
                os.rename(path, in_work_folder / os.urandom(4).hex())


def _list_parents(renames: Iterable[Rename]) -> set[str]:
    """Return every folder that contains one of the renames' paths, at any depth."""
    folders: set[str] = set()
    for rename in renames:
        folder = os.path.dirname(rename.path)
        while folder and folder not in folders:
            folders.add(folder)
            folder = os.path.dirname(folder)
    return folders


def _is_movable(path: str) -> bool:
    """Return whether a path is a file, a link or a metadata folder. Other folders may be shared."""
    if not os.path.isdir(path):
        return os.path.lexists(path)
    return os.path.islink(path) or _METADATA.fullmatch(path) is not None


def is_bytecode(path: str) -> bool:
    """Return whether a path is cached bytecode, which Python can write again."""
    return path.endswith(".pyc") and "__pycache__" in path
