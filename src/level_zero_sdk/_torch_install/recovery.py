"""Finishes or undoes a swap whose `fix` was killed.

Days may have passed, so the packages that the user has installed since then stay. The old files
are deleted only after torch has been seen to import. Otherwise they are restored, and those that
cannot be restored are kept in a folder that the message names.
"""

import email
import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from .._advice import advise
from .._cache import files
from .._cache.entry import BAD_DATA_ERRORS
from .._errors import SdkError, describe_error
from .._progress import show_timer
from .._system import installed_torch, packages
from . import earlier_releases, environment, requirements, swap, workspace
from .change import TryImports
from .environment import PLATLIB, PURELIB, ROOT, TRITON, Installed, identify


class Interrupted(NamedTuple):
    """A change of packages that was not finished."""

    problem: str | None  # The id of its step, or None if the journal is damaged.
    journal: Path


def find_interrupted() -> Interrupted | None:
    """Return the change that a killed `fix` left, or None. Raise SdkError if `fix` is running."""
    workspace.check_not_locked()
    for path in (workspace.JOURNAL, earlier_releases.JOURNAL):
        try:
            if path == workspace.JOURNAL:
                return Interrupted(swap.read_journal().problem, path)
            return Interrupted(earlier_releases.read_journal().problem, path)
        except FileNotFoundError:
            continue
        except OSError as error:
            raise SdkError(
                f"Cannot read {path}, which an interrupted `lz-sdk fix` left: "
                f"{describe_error(error)}.",
                "Ask the owner of that file to finish the interrupted `fix`",
            ) from None
        except BAD_DATA_ERRORS:
            return Interrupted(None, path)
    return None


def remove_leftovers() -> None:
    """Delete the work folders of earlier runs of `fix` that no journal still needs."""
    workspace.remove_leftovers()
    earlier_releases.remove_leftovers()


def recover(change: Interrupted, try_imports: TryImports) -> str:
    """Finish or undo an interrupted change. Return a message for the user, which may be empty."""
    with workspace.lock(), show_timer("Recovering from the interrupted change"):
        try:
            if not change.journal.exists():  # Another `fix` has recovered in the meantime.
                return ""
            if change.problem is None:  # Nothing says where the old files belong.
                goal = _read_old_releases(change.journal)
                if "torch" in goal:
                    earlier_releases.save_goal(goal)
                return _keep_old_files(change.journal)
            if change.journal == earlier_releases.JOURNAL:
                earlier_releases.restore(lambda: try_imports(["torch"]) is None)
                if try_imports(["torch"]):
                    return _keep_old_files(change.journal)
                swap.delete_journal(change.journal)
                return ""
            return _recover_from_journal(swap.read_journal(), try_imports)
        finally:
            earlier_releases.remove_leftovers()
            environment.clear_caches()


def _recover_from_journal(journal: swap.Journal, try_imports: TryImports) -> str:
    """Keep a complete swap whose packages import, and undo any other swap. Return a message."""
    # The user may have uninstalled a package on purpose, but nothing is deleted without a torch.
    modules = [name for name in journal.modules if name == "torch" or packages.find_folder(name)]
    if swap.is_complete(journal) and try_imports(modules) is None:
        swap.delete_journal()
        return "All files were in place, and the installed packages import."

    kept = _list_user_changes(journal)
    if swap.is_complete(journal) and any(each.name == "torch" for each in kept):
        message = "You have installed another torch since then, so the packages were not changed."
    else:
        swap.reverse(journal, kept)
        message = "The old packages were restored."
        if kept:
            names = ", ".join(f"{each.name} {each.version}" for each in kept)
            message += (
                f" These were kept, because your later changes installed or need them: {names}."
            )
    left = [each for each in journal.outgoing if each.is_aside and not swap.is_bytecode(each.path)]
    if left and try_imports(["torch"]):
        return f"{message} Importing torch fails. {_keep_old_files(workspace.JOURNAL, left)}"
    swap.delete_journal()
    return message


def _list_user_changes(journal: swap.Journal) -> list[Installed]:
    """List the swapped packages that the user has installed again since the swap was killed.

    The list includes the swap's new packages that those packages need. All of them must stay.
    """
    in_place = [
        each for each in journal.outgoing + journal.incoming if each.info and not each.is_aside
    ]
    expected = {identify(str(each.info)) for each in in_place}
    swapped = {rename.package for rename in journal.outgoing + journal.incoming}
    installed = [each for each in environment.list_installed() if each.has_metadata]
    installed = [each for each in installed if each.package in swapped]

    kept = [each for each in installed if identify(str(each.info)) not in expected]
    if any(each.name == "torch" for each in kept):
        return installed  # The installer chose the user's torch to match these packages.

    old = [Installed(rename.info) for rename in journal.outgoing if rename.info]
    old_versions = {each.name: each.version for each in old}
    builds = (*installed_torch.FAMILY, TRITON)  # These are always restored together.
    others = {each.name: each for each in installed if each.package not in builds}
    for each in kept:  # The list grows in the loop.
        for need in requirements.read(each.distribution):
            if need.name in old_versions and requirements.is_met(need, old_versions[need.name]):
                continue
            if need.name in others and others[need.name] not in kept:
                kept.append(others[need.name])
    return kept


def _list_old_folders(journal: Path) -> list[Path]:
    """List the folders that hold the old files of the journal at this path."""
    if journal == earlier_releases.JOURNAL:
        return [journal.parent]
    return [folder / swap.OLD_FILES for folder in workspace.list_folders()]


def _keep_old_files(journal: Path, known: Sequence[swap.Rename] = ()) -> str:
    """Move the old files to a folder that is never deleted, and delete the journal.

    The files in `known` get their original names back. Return a sentence that names the folder, or
    an empty string if there were no old files.
    """
    kept = PURELIB / f"lz-sdk-old-files-{os.urandom(3).hex()}"
    moved: dict[Path, Path] = {}
    with files.writing(PURELIB, advise("Run this as the folder's owner")):
        for folder in _list_old_folders(journal):
            if any(path != journal for path in folder.glob("*")):
                moved[folder] = kept / f"more-{len(moved)}" if moved else kept
                swap.move_between_disks(folder, moved[folder])
    swap.delete_journal(journal)

    for rename in known:  # The files are numbered. Give them their names back.
        aside, path = ROOT / rename.aside, ROOT / rename.path
        top = next(each for each in (PURELIB, PLATLIB, ROOT) if path.is_relative_to(each))
        for folder in moved.keys() & set(aside.parents):
            with suppress(OSError):  # Windows limits the length of a path.
                os.renames(moved[folder] / aside.relative_to(folder), kept / path.relative_to(top))
    return f"The old files are kept in {kept}, which you may delete." if moved else ""


def _read_old_releases(journal: Path) -> dict[str, str]:
    """Return the releases of torch's family, by name, from the METADATA among the old files."""
    releases = {}
    for folder in _list_old_folders(journal):
        for path in [*folder.glob("*"), *folder.glob("*/*"), *folder.glob("*/*/METADATA")]:
            with suppress(OSError), open(path, "rb") as file:
                start = file.read(2000)
                if start.startswith(b"Metadata-Version:"):
                    metadata = email.message_from_bytes(start)
                    if metadata["Name"] in installed_torch.FAMILY:
                        releases[metadata["Name"]] = str(metadata["Version"]).partition("+")[0]
    return releases
