"""Finishes or undoes a swap whose `fix` was killed.

Days may have passed, so the packages that the user has installed since then stay. The old files
are deleted only after torch has been seen to import. Otherwise they are restored, and those that
cannot be restored are kept in a folder that the message names.
"""

import email
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from .._advice import advise
from .._cache import files
from .._cache.entry import BAD_DATA_ERRORS
from .._errors import SdkError, describe_error
from .._progress import show_timer
from .._system import host, packages
from . import earlier_releases, environment, requirements, swap, workspace
from .change import TryImports
from .environment import PLATLIB, PURELIB, ROOT, TRITON, Installed, identify


class Stopped(NamedTuple):
    """A change that was not finished."""

    problem: str | None  # The id of its step. It is None if the record is damaged.
    record: Path


def stopped() -> Stopped | None:
    """Find the record of a change that was not finished. Raise if its `fix` is still running."""
    if workspace.is_busy():
        raise workspace.running_error()
    problem_in: dict[Path, Callable[[], str]] = {
        workspace.JOURNAL: lambda: swap.read().problem,
        earlier_releases.RECORD: lambda: earlier_releases.read().problem,
    }
    for record, read_problem in problem_in.items():
        try:
            return Stopped(read_problem(), record)
        except FileNotFoundError:
            continue
        except OSError as error:
            problem = (
                f"cannot read {record}, which a stopped `lz-sdk fix` left: {describe_error(error)}"
            )
            raise SdkError(problem, "have its owner finish that `fix`") from None
        except BAD_DATA_ERRORS:
            return Stopped(None, record)
    return None


def sweep() -> None:
    """Delete the work folders of runs that have ended, as far as that can be done now."""
    workspace.sweep()
    earlier_releases.sweep()


def recover(change: Stopped, try_imports: TryImports) -> str:
    """Bring the environment to a state that can be judged. Return what the user should know."""
    with workspace.alone(), show_timer("looking at the stopped change"):
        try:
            if not change.record.exists():  # Another `fix` has seen to it meanwhile.
                return ""
            if change.problem is None:
                return _recover_without_journal(change.record)
            if change.record == earlier_releases.RECORD:
                earlier_releases.put_back(lambda: try_imports(["torch"]) is None)
                if try_imports(["torch"]):
                    return _keep_old_files(change.record)
                swap.drop_journal(change.record)
                return ""
            return _recover_from_journal(swap.read(), try_imports)
        finally:
            earlier_releases.sweep()
            host.forget()


def _recover_from_journal(journal: swap.Journal, try_imports: TryImports) -> str:
    """Keep a complete swap that passes the import check, and reverse any other."""
    # The user may have uninstalled a package on purpose, but nothing is deleted without a torch.
    modules = [name for name in journal.modules if name == "torch" or packages.folder(name)]
    if swap.is_complete(journal) and try_imports(modules) is None:
        swap.drop_journal()
        return "all files were in place, and the installed packages import"

    kept = _find_users_packages(journal)
    if swap.is_complete(journal) and any(each.name == "torch" for each in kept):
        message = "you have installed another torch since then, so the packages stay as they are"
    else:
        swap.reverse(journal, kept)
        message = "the packages are back as they were"
        if kept:
            names = ", ".join(f"{each.name} {each.version}" for each in kept)
            message += f", except for those that your later changes installed or need: {names}"
    left = [each for each in journal.outgoing if each.is_aside and not swap.is_bytecode(each.path)]
    if left and try_imports(["torch"]):
        return f"{message}; torch does not import, so {_keep_old_files(workspace.JOURNAL, left)}"
    swap.drop_journal()
    return message


def _find_users_packages(journal: swap.Journal) -> list[Installed]:
    """List the swap's packages that the user has installed since, with new ones that they need."""
    in_place = [
        each for each in journal.outgoing + journal.incoming if each.info and not each.is_aside
    ]
    expected = {identify(str(each.info)) for each in in_place}
    swapped = {rename.package for rename in journal.outgoing + journal.incoming}
    installed = [each for each in environment.installed() if each.has_metadata]
    installed = [each for each in installed if each.package in swapped]

    kept = [each for each in installed if identify(str(each.info)) not in expected]
    if any(each.name == "torch" for each in kept):
        return installed  # The installer chose that torch to go with them.

    old = [Installed(rename.info) for rename in journal.outgoing if rename.info]
    old_versions = {each.name: each.version for each in old}
    builds = (*host.FAMILY, TRITON)  # These go back together, whatever requires them.
    others = {each.name: each for each in installed if each.package not in builds}
    for each in kept:  # The list grows in the loop.
        for need in requirements.of(each.wheel):
            if need.name in old_versions and requirements.is_met(need, old_versions[need.name]):
                continue
            if need.name in others and others[need.name] not in kept:
                kept.append(others[need.name])
    return kept


def _recover_without_journal(journal: Path) -> str:
    """Keep the old files, since nothing says where they belong, and note which torch they were."""
    goal = dict(_releases_in(_list_old_folders(journal)))
    if "torch" in goal:
        earlier_releases.note_goal(goal)
    return _keep_old_files(journal)


def _list_old_folders(journal: Path) -> list[Path]:
    """List the folders that hold the old files of this journal."""
    if journal == earlier_releases.RECORD:
        return [journal.parent]
    return [folder / swap.OLD_FILES for folder in workspace.folders()]


def _keep_old_files(journal: Path, known: Sequence[swap.Rename] = ()) -> str:
    """End the swap, with its old files in a folder that is never deleted. Say where that is."""
    kept = PURELIB / f"lz-sdk-old-files-{os.urandom(3).hex()}"
    moved: dict[Path, Path] = {}
    with files.writing(PURELIB, advise("Run this as the folder's owner")):
        for folder in _list_old_folders(journal):
            if any(path != journal for path in folder.glob("*")):
                moved[folder] = kept / f"more-{len(moved)}" if moved else kept
                swap.move_even_between_disks(folder, moved[folder])
    swap.drop_journal(journal)

    for rename in known:  # The files are numbered. Give them their names back.
        aside, path = ROOT / rename.aside, ROOT / rename.path
        top = next(each for each in (PURELIB, PLATLIB, ROOT) if path.is_relative_to(each))
        for folder in moved.keys() & set(aside.parents):
            with suppress(OSError):  # Windows limits the length of a path.
                os.renames(moved[folder] / aside.relative_to(folder), kept / path.relative_to(top))
    return f"the old files are kept in {kept}, which you may delete" if moved else ""


def _releases_in(folders: Iterable[Path]) -> Iterator[tuple[str, str]]:
    """Yield the release of torch and of each companion whose metadata is among these old files."""
    for folder in folders:
        for path in [*folder.glob("*"), *folder.glob("*/*"), *folder.glob("*/*/METADATA")]:
            with suppress(OSError), open(path, "rb") as file:
                start = file.read(2000)
                if start.startswith(b"Metadata-Version:"):
                    metadata = email.message_from_bytes(start)
                    if metadata["Name"] in host.FAMILY:
                        yield metadata["Name"], str(metadata["Version"]).partition("+")[0]
