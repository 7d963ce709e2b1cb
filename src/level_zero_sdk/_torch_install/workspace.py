"""Keeps what `fix` itself has in an environment: its lock, journal and work folders.

A work folder's name is short, since torch's paths are near Windows' limit already. It is new in
each run, so that one which cannot be deleted is in nobody's way.
"""

import os
import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from packaging.version import Version

from .._advice import advise
from .._cache import files
from .._errors import BusyError, CacheError, SdkError
from .._progress import show_timer
from .._system import advice, host
from .._system.paths import list_folder
from .environment import PURELIB, ROOT

JOURNAL = PURELIB / ".lz-sdk-swap.json"  # While it exists, the work folders hold the old files.
_RELEASE = PURELIB / ".lz-sdk-torch-release"
_LOCK = PURELIB / ".lz-sdk-swap.lock"
_FOLDER_NAME = r"\.lz-[0-9a-f]{3}"
_MARKER = "made-by-lz-sdk-fix"
_OTHER_ENVIRONMENT = advise("Use a virtual environment of your own")


class Work(NamedTuple):
    """One run's folders. There are two, since site-packages may be on another disk."""

    in_root: Path
    in_site: Path


def running_error() -> SdkError:
    """Say that another process is changing this environment."""
    problem = "another `lz-sdk fix` is running, and is changing this environment's packages"
    return SdkError(problem, f"wait until it has ended, then run {advice.lz_sdk('doctor')}")


@contextmanager
def alone() -> Iterator[None]:
    """Keep every other `fix` out of this environment, and clear up after the block."""
    with ExitStack() as stack:
        try:
            stack.enter_context(files.locked(_LOCK, 1, _OTHER_ENVIRONMENT, remove=True))
        except BusyError:
            raise running_error() from None
        with suppress(OSError):  # After a kill, another user must be able to take it.
            _LOCK.chmod(0o666)
        stack.callback(_remove_folders)
        yield


def is_busy() -> bool:
    """Say whether another process holds the lock."""
    if not _LOCK.exists():
        return False
    try:
        with files.locked(_LOCK, 0):
            return False
    except CacheError as error:
        return isinstance(error, BusyError)


def sweep() -> None:
    """Delete what earlier runs left behind, as far as that can be done now."""
    if folders() or _LOCK.exists() or _RELEASE.exists():
        with suppress(SdkError), alone():
            pass


def new_folders() -> Work:
    """Make this run's folders. They go when the lock does."""
    return Work(_new_folder(ROOT), _new_folder(PURELIB))


def remember_release(work: Work) -> None:
    """Write down the release of the installed torch, in case it is uninstalled after a kill."""
    release = host.family().get("torch", "").partition("+")[0]
    if release:
        with files.writing(PURELIB, _OTHER_ENVIRONMENT):
            files.replace(_RELEASE, release.encode(), work.in_site)


def recall_release() -> dict[str, str]:
    """Return torch's release, by name, as it was before an interrupted `fix`."""
    try:
        return {"torch": str(Version(_RELEASE.read_text("utf-8-sig")))}
    except (OSError, ValueError):
        return {}


def _new_folder(parent: Path) -> Path:
    with files.writing(parent, _OTHER_ENVIRONMENT):
        while True:
            folder = parent / f".lz-{os.urandom(2).hex()[:3]}"
            with suppress(FileExistsError):
                folder.mkdir()
                (folder / _MARKER).touch()
                return folder


def folders() -> list[Path]:
    """List the work folders of all runs."""
    found = []
    for parent in (ROOT, PURELIB):
        for name in list_folder(parent):
            if re.fullmatch(_FOLDER_NAME, name) and os.path.exists(parent / name / _MARKER):
                found.append(parent / name)
    return found


def _remove_folders() -> None:
    """Delete the work folders, unless a journal still needs them. What resists keeps its marker."""
    if os.path.lexists(JOURNAL):
        return
    if "torch" in host.family():
        files.remove(_RELEASE)
    with show_timer("deleting what is left over"):
        for folder in folders():
            for name in list_folder(folder):
                if name != _MARKER:
                    files.remove(folder / name)
            if list_folder(folder) == [_MARKER]:
                files.remove(folder)
