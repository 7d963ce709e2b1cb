"""Manages the files that `fix` keeps in an environment: its lock, journal and work folders.

A work folder has a short name, because torch's paths are already near Windows' length limit. Each
run creates new work folders, so a folder that cannot be deleted blocks no later run.
"""

import os
import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from packaging.version import Version

from .._advice import DOCTOR, advise
from .._cache import files
from .._errors import BusyError, CacheError, SdkError
from .._progress import show_timer
from .._system import installed_torch
from .._system.paths import list_folder
from .environment import PURELIB, ROOT

JOURNAL = PURELIB / ".lz-sdk-swap.json"  # While it exists, the work folders hold the old files.
_RELEASE = PURELIB / ".lz-sdk-torch-release"
_LOCK = PURELIB / ".lz-sdk-swap.lock"
_FOLDER_NAME = r"\.lz-[0-9a-f]{3}"
_MARKER = "made-by-lz-sdk-fix"
_OTHER_ENVIRONMENT = advise("Use a virtual environment of your own")
_RUNNING = "Another `lz-sdk fix` is running, and is changing this environment's packages."
_WAIT = advise("Wait until it has finished") + advise("Check the result", DOCTOR, then=True)


class WorkFolders(NamedTuple):
    """The work folders of one run. There are two, because site-packages may be on another disk."""

    in_root: Path
    in_site: Path


@contextmanager
def lock() -> Iterator[None]:
    """Keep every other `fix` out of this environment, and delete the work folders afterwards."""
    with ExitStack() as stack:
        try:
            stack.enter_context(files.locked(_LOCK, 1, _OTHER_ENVIRONMENT, remove=True))
        except BusyError:
            raise SdkError(_RUNNING, _WAIT) from None
        with suppress(OSError):  # After a kill, another user must be able to take the lock.
            _LOCK.chmod(0o666)
        stack.callback(_remove_folders)
        yield


def check_not_locked() -> None:
    """Raise SdkError if another `fix` is changing this environment now."""
    try:
        if _LOCK.exists():
            with files.locked(_LOCK, 0):
                pass
    except CacheError as error:
        if isinstance(error, BusyError):
            raise SdkError(_RUNNING, _WAIT) from None


def remove_leftovers() -> None:
    """Delete the lock file and work folders of earlier runs, unless they are still in use."""
    if list_folders() or _LOCK.exists() or _RELEASE.exists():
        with suppress(SdkError), lock():
            pass


def remember_release(work: WorkFolders) -> None:
    """Save the installed torch's release, in case the user uninstalls torch after a kill."""
    release = installed_torch.read_family_versions().get("torch", "").partition("+")[0]
    if release:
        with files.writing(PURELIB, _OTHER_ENVIRONMENT):
            files.replace(_RELEASE, release.encode(), work.in_site)


def recall_release() -> dict[str, str]:
    """Return `{"torch": release}` as an interrupted `fix` saved it, or an empty dict."""
    try:
        return {"torch": str(Version(_RELEASE.read_text("utf-8-sig")))}
    except (OSError, ValueError):
        return {}


def create_folder(parent: Path) -> Path:
    """Create a work folder with a random name. It is deleted when the lock is released."""
    with files.writing(parent, _OTHER_ENVIRONMENT):
        while True:
            folder = parent / f".lz-{os.urandom(2).hex()[:3]}"
            with suppress(FileExistsError):
                folder.mkdir()
                (folder / _MARKER).touch()
                return folder


def list_folders() -> list[Path]:
    """List the work folders of this run and all earlier runs."""
    return [
        parent / name
        for parent in (ROOT, PURELIB)
        for name in list_folder(parent)
        if re.fullmatch(_FOLDER_NAME, name) and os.path.exists(parent / name / _MARKER)
    ]


def _remove_folders() -> None:
    """Delete all work folders, unless a journal still needs them.

    A folder that cannot be emptied keeps its marker file, so that a later run tries again.
    """
    if os.path.lexists(JOURNAL):
        return
    if "torch" in installed_torch.read_family_versions():
        files.remove(_RELEASE)
    with show_timer("Deleting temporary files"):
        for folder in list_folders():
            for name in list_folder(folder):
                if name != _MARKER:
                    files.remove(folder / name)
            if list_folder(folder) == [_MARKER]:
                files.remove(folder)
