"""Swaps an environment's files by renames alone, and undoes just those renames.

The record lists every rename before the first is made. Which of them have been made is read from
the work folder: an old file is there once it has gone out, and a new one until it has come in.
"""

import base64
import errno
import json
import os
import shutil
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from ..._errors import SdkError, reason
from ..._machine import WINDOWS, advice, names_in
from ..._store import files
from .environment import PLATLIB, PURELIB, ROOT
from .staging import NewFile
from .workspace import RECORD, Work

OLD_FILES = "old"  # In a work folder.
_METADATA = ("METADATA", "PKG-INFO", ".egg-info")
_ROOT = os.path.join(ROOT, "")


class Rename(NamedTuple):
    """One file that goes out or comes in. Both paths are relative to the environment."""

    package: str
    path: str
    aside: str  # Its place in a work folder.
    # By these a new file is known again.
    digest: str = ""
    size: int = 0
    modified: int = 0


class Record(NamedTuple):
    """All that one swap does."""

    problem: str  # The id of the step that makes it.
    modules: list[str]  # They must import afterwards.
    outgoing: list[Rename]
    incoming: list[Rename]
    new_folders: list[str]


def plan(
    problem: str,
    modules: list[str],
    old: Mapping[str, Sequence[str]],
    new: Mapping[str, Sequence[NewFile]],
    work: Work,
) -> Record:
    """List the renames that replace the old files by the new. Both are given by package.

    A package's metadata goes out first and comes in last, so that no installer takes a part of it
    for the whole.
    """
    incoming = _incoming(new)
    leaving = {_absolute(rename.path): rename.package for rename in incoming}  # Any in the way.
    leaving.update({path: package for package, paths in old.items() for path in paths})
    leaving = {path: package for path, package in leaving.items() if _is_file_or_link(path)}
    leaving.update(dict(_bytecode_of(leaving)))

    outgoing = []
    for number, (path, package) in enumerate(leaving.items()):
        folder = work.in_site if path.startswith((str(PURELIB), str(PLATLIB))) else work.in_root
        # Some file systems are slow with thousands of names in one folder.
        aside = os.path.join(folder, OLD_FILES, str(number // 100), str(number))
        outgoing.append(Rename(package, _relative(path), _relative(aside)))
    outgoing.sort(key=lambda rename: not rename.path.endswith(_METADATA))
    incoming.sort(key=lambda rename: rename.path.endswith(_METADATA))
    new_folders = [each for each in _folders_of(incoming) if not os.path.isdir(_absolute(each))]
    return Record(problem, modules, outgoing, incoming, sorted(new_folders))


def _incoming(new: Mapping[str, Sequence[NewFile]]) -> list[Rename]:
    """Make one rename for each path, even where two wheels hold it."""
    renames = {}
    for package, own in new.items():
        for file in own:
            path, aside = _relative(file.path), _relative(file.staged)
            rename = Rename(package, path, aside, file.digest, file.size, file.modified)
            renames[os.path.normcase(path)] = rename
    return list(renames.values())


def _bytecode_of(sources: Mapping[str, str]) -> Iterator[tuple[str, str]]:
    """Yield the cached bytecode of these files with its package. No RECORD need list it."""
    for folder in {os.path.dirname(path) for path in sources if path.endswith(".py")}:
        cache = os.path.join(folder, "__pycache__")
        for name in names_in(Path(cache)):
            source = os.path.join(folder, f"{name.partition('.')[0]}.py")
            if source in sources and name.endswith(".pyc"):
                yield os.path.join(cache, name), sources[source]


def write(record: Record, work: Work) -> None:
    """Put the record on the disk, whole, before the first rename."""
    draft = work.in_site / RECORD.name
    with files.writing(PURELIB, "use another disk"):
        with open(draft, "w", encoding="utf-8") as file:
            file.write(json.dumps(record._asdict()))
            file.flush()
            os.fsync(file.fileno())
        files.rename(draft, RECORD)


def read() -> Record:
    """Read the record. If it is damaged, raise one of BAD_DATA_ERRORS."""
    record = Record(**json.loads(RECORD.read_bytes()))
    return record._replace(
        outgoing=[Rename(*each) for each in record.outgoing],
        incoming=[Rename(*each) for each in record.incoming],
    )


def drop_record() -> None:
    """End the swap. The files that are aside now go with the work folders."""
    with files.writing(PURELIB, "run this as the folder's owner"):
        RECORD.unlink(missing_ok=True)


def apply(record: Record) -> None:
    """Rename the old files out, and the new ones in."""
    for rename in record.outgoing:
        _move(rename.path, rename.aside, subject=rename.path)
    emptied = _folders_of(record.outgoing) - _folders_of(record.incoming)
    _remove_empty(emptied, record)
    for rename in record.incoming:
        _move(rename.aside, rename.path, subject=rename.path)


def reverse(record: Record, packages: Collection[str] | None = None) -> None:
    """Undo the renames that were made, for these packages or for all.

    A file that someone else has put at one of the paths stays. This can be stopped and run again.
    """
    if packages is not None:
        record = record._replace(
            outgoing=[each for each in record.outgoing if each.package in packages],
            incoming=[each for each in record.incoming if each.package in packages],
        )
    arrived = [each for each in record.incoming if has_arrived(each) and _holds_the_new_file(each)]
    for rename in reversed(arrived):
        _move(rename.path, rename.aside, subject=rename.path)
    # Python writes bytecode when it imports. Old sources must not get that of the new.
    for path, _ in _bytecode_of({_absolute(each.path): each.package for each in arrived}):
        files.remove(Path(path))
    _remove_empty(record.new_folders, record)
    for rename in reversed(record.outgoing):
        if _exists(rename.aside) and not _exists(rename.path):
            _move(rename.aside, rename.path, subject=rename.path)


def has_arrived(incoming: Rename) -> bool:
    """Say whether this new file was renamed into the environment."""
    return not _exists(incoming.aside)


def is_complete(record: Record) -> bool:
    """Say whether all the renames were made."""
    return all(has_arrived(each) for each in record.incoming if not _is_bytecode(each.path))


def is_touched(record: Record) -> bool:
    """Say whether one of the record's paths is not as the swap left it."""
    expected_empty = {each.path for each in record.outgoing if _exists(each.aside)}
    had_a_file = {each.path for each in record.outgoing}
    for rename in record.incoming:
        if _is_bytecode(rename.path):
            continue
        if has_arrived(rename):
            expected_empty.discard(rename.path)
            if not _holds_the_new_file(rename):
                return True
        elif rename.path not in had_a_file:
            expected_empty.add(rename.path)
    paths = [path for path in expected_empty if not _is_bytecode(path)]
    return any(_is_file_or_link(_absolute(path)) for path in paths)


def _holds_the_new_file(incoming: Rename) -> bool:
    """Know the file by its size and time, or in a copied environment by its size and digest."""
    path = _absolute(incoming.path)
    try:
        status = os.stat(path)
        if status.st_size != incoming.size:
            return False
        if status.st_mtime_ns == incoming.modified or not incoming.digest.startswith("sha256="):
            return True
        digest = base64.urlsafe_b64encode(bytes.fromhex(files.sha256(Path(path))))
    except OSError:
        return False
    return incoming.digest == f"sha256={digest.decode().rstrip('=')}"


def _move(source: str, target: str, subject: str) -> None:
    """Rename one file. Bytecode may stay where it is: one `sudo python` leaves some to root."""
    try:
        _rename(_absolute(source), _absolute(target), patiently=not _is_bytecode(subject))
    except OSError as error:
        if not _is_bytecode(subject):
            raise cannot_move(_absolute(subject), error) from None


def _rename(source: str, target: str, *, patiently: bool) -> None:
    with suppress(OSError):  # Nearly always this is all, and there are tens of thousands.
        return os.replace(source, target)
    os.makedirs(os.path.dirname(target), exist_ok=True)
    if patiently:
        return move_even_between_disks(Path(source), Path(target))
    return os.replace(source, target)


def move_even_between_disks(source: Path, target: Path) -> None:
    """Rename a file or a folder, or where that cannot be done, copy it whole and delete it."""
    try:
        files.rename(source, target)
    except OSError as error:
        if error.errno != errno.EXDEV:
            raise
        with files.scratch(target.parent) as draft:
            if source.is_dir() and not source.is_symlink():
                shutil.copytree(source, draft, symlinks=True)
            else:
                shutil.copy2(source, draft, follow_symlinks=False)
            files.rename(draft, target)
        files.remove(source)


def cannot_move(path: str, error: OSError) -> SdkError:
    """Name the real cause of a rename that failed."""
    problem = f"cannot move {path}: {reason(error)}"
    folder = os.path.dirname(path)
    if error.errno in files.DISK_FULL:
        fix = "free some disk space"
    elif not isinstance(error, PermissionError):
        fix = "mend or remove that path"
    elif WINDOWS:
        fix = "close every program that uses this environment, and see that you may change it"
    else:
        problem += f" (you may not write to {folder}, or to a folder of an earlier `fix`)"
        fix = f"have its owner run {advice.command(take_over(ROOT))}"
    return SdkError(problem, f"{fix}, then run {advice.lz_sdk('fix')} again")


def take_over(folder: Path) -> list[str]:
    """Write the command that gives a folder to this user, on Linux."""
    user = getattr(os, "getuid", lambda: 0)()
    return ["sudo", "chown", "-R", str(user), str(folder)]


def _remove_empty(folders: Iterable[str], record: Record) -> None:
    """Delete those folders that hold nothing, the deepest first. Python would import them.

    One that holds only bytecode which we may not delete is renamed into a work folder.
    """
    for folder in sorted(folders, reverse=True):
        path = Path(_absolute(folder))
        is_the_environments_own = os.sep not in folder or PURELIB.is_relative_to(path)
        if is_the_environments_own and folder not in record.new_folders:
            continue
        files.remove_if_empty(path / "__pycache__")
        files.remove_if_empty(path)
        if list(names_in(path)) == ["__pycache__"] and not os.access(path / "__pycache__", os.W_OK):
            beside_old_files = Path(_absolute(record.outgoing[0].aside)).parent
            with suppress(OSError):
                os.rename(path, beside_old_files / os.urandom(4).hex())


def _folders_of(renames: Iterable[Rename]) -> set[str]:
    """Collect every folder that one of the paths lies in, at any depth."""
    folders: set[str] = set()
    for rename in renames:
        folder = os.path.dirname(rename.path)
        while folder and folder not in folders:
            folders.add(folder)
            folder = os.path.dirname(folder)
    return folders


def _is_file_or_link(path: str) -> bool:
    return os.path.lexists(path) and (os.path.islink(path) or not os.path.isdir(path))


def _is_bytecode(path: str) -> bool:
    return path.endswith(".pyc") and "__pycache__" in path


def _exists(relative: str) -> bool:
    return os.path.lexists(_absolute(relative))


def _absolute(relative: str) -> str:
    return _ROOT + relative


def _relative(path: str) -> str:
    return path.removeprefix(_ROOT)
