"""Finishes or undoes a change of wheels whose `fix` was killed.

Days may have passed, so whatever the user has done to the environment since then stays.
"""

import email
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from ..._errors import SdkError, reason
from ..._store import files
from ..._store.entry import BAD_DATA_ERRORS
from .. import host, progress
from . import earlier_releases, environment, swap, workspace
from .change import TryImports


class Stopped(NamedTuple):
    """A change that was not finished."""

    problem: str | None  # The id of its step. It is None if the record is damaged.
    record: Path


def stopped() -> Stopped | None:
    """Find the record of a change that was not finished. Raise if its `fix` is still running."""
    if workspace.is_busy():
        raise workspace.running_error()
    problem_in: dict[Path, Callable[[], str]] = {
        workspace.RECORD: lambda: swap.read().problem,
        earlier_releases.RECORD: lambda: earlier_releases.read().problem,
    }
    for record, read_problem in problem_in.items():
        try:
            return Stopped(read_problem(), record)
        except FileNotFoundError:
            continue
        except OSError as error:
            problem = f"cannot read {record}, which a stopped `lz-sdk fix` left: {reason(error)}"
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
    with workspace.alone(), progress.ticking("looking at the stopped change"):
        try:
            if not change.record.exists():  # Another `fix` has seen to it meanwhile.
                return ""
            if change.problem is None:
                return _without_a_record(change.record)
            if change.record == earlier_releases.RECORD:
                return earlier_releases.put_back(lambda: try_imports(["torch"]) is None)
            return _from_the_record(swap.read(), try_imports)
        finally:
            host.forget()


def _from_the_record(record: swap.Record, try_imports: TryImports) -> str:
    """Keep the user's own mending, or a finished swap that passes its proof. Else reverse it."""
    if swap.is_touched(record):
        remark = "packages have been changed by hand since then, and that is kept"
        swap.reverse(record, _left_in_pieces(record))
    elif swap.is_complete(record) and try_imports(record.modules) is None:
        # To pip, installing these builds by hand was nothing to do, and the user relies on them.
        remark = "the new builds were all in place, and they import"
    else:
        remark = "the packages are back as they were"
        swap.reverse(record)
    swap.drop_record()
    return remark


def _left_in_pieces(record: swap.Record) -> set[str]:
    """Name the packages that the kill left uninstalled, and that nobody has installed since."""
    if swap.is_complete(record):
        return set()
    installed = {each.package for each in environment.installed() if each.has_metadata}
    return {rename.package for rename in record.outgoing + record.incoming} - installed


def _without_a_record(record: Path) -> str:
    """Keep the old files, since nothing says where they belong, and note which torch they were."""
    if record == earlier_releases.RECORD:
        folders = [record.parent]
    else:
        folders = [folder / swap.OLD_FILES for folder in workspace.folders()]
    goal = dict(_releases_in(folders))
    if "torch" in goal:
        earlier_releases.note_goal(goal)

    kept = []
    with files.writing(record.parent, "run this as the folder's owner"):
        for folder in folders:
            if any(path != record for path in folder.glob("*")):
                kept.append(environment.PURELIB / f"lz-sdk-old-files-{os.urandom(3).hex()}")
                swap.move_even_between_disks(folder, kept[-1])
        record.unlink(missing_ok=True)
    if not kept:
        return ""
    return f"its old files are kept in {' and '.join(map(str, kept))}, which you may delete"


def _releases_in(folders: Iterable[Path]) -> Iterator[tuple[str, str]]:
    """Yield the release of torch and of each companion whose metadata is among these old files."""
    for folder in folders:
        for path in [*folder.glob("*"), *folder.glob("*/*")]:
            with suppress(OSError), open(path, "rb") as file:
                start = file.read(2000)
                if start.startswith(b"Metadata-Version:"):
                    metadata = email.message_from_bytes(start)
                    if metadata["Name"] in host.FAMILY:
                        yield metadata["Name"], str(metadata["Version"]).partition("+")[0]
