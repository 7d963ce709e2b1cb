"""Shows a planned change to a project's file as a diff, and writes it atomically."""

import difflib
import os
import re
import shutil
import sys
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from .._advice import FIX, advise
from .._cache import files
from .._errors import SdkError, describe_error, redact
from . import THEN_RETRY

# PDM allows a login in a source's own table.
_LOGIN = r"""(\b(?:username|password)["']?\s*=\s*)(?:"(?:[^"\\]|\\.)*"|'[^']*')+"""


class ProjectEdit(NamedTuple):
    """A change to `pyproject.toml` or `pixi.toml`."""

    file: Path
    before: bytes
    after: bytes
    new_files: Mapping[str, bytes]  # Empty wheels that the new content refers to, by file name.


def format_diff(edit: ProjectEdit) -> list[str]:
    """Return the lines of a unified diff without credentials, and a line for each new file.

    People paste this output into bug reports, and any line of their file may hold a secret.
    So each hunk names its table, and shows no unchanged lines.
    """
    before = re.split(r"\r?\n", edit.before.decode("utf-8-sig").rstrip("\r\n"))
    after = re.split(r"\r?\n", edit.after.decode("utf-8-sig").rstrip("\r\n"))
    lines = []
    name = edit.file.name
    for line in difflib.unified_diff(before, after, name, name, n=0, lineterm=""):
        hunk = re.match(r"@@ \S+ \+(\d+)(,0)?", line)
        if hunk:
            lines_above = after[: int(hunk[1]) if hunk[2] else int(hunk[1]) - 1]
            headers = re.findall(r"(?m)^\s*(\[+[\w.-]+\]+)", "\n".join(lines_above))
            line = " ".join([line, *headers[-1:]])
        lines.append(re.sub(_LOGIN, r'\1"***"', redact(line)))
    for name in edit.new_files:
        lines.append(f"New file: {name} (it keeps another Triton out, so commit it)")
    return lines


def write(edit: ProjectEdit) -> None:
    """Write an edit atomically, keeping the file's permissions, its owner and any link to it."""
    try:
        target = edit.file.resolve()
        with open(target, "r+b") as file:  # A rename alone would replace a read-only file too.
            current = file.read()
        if current != edit.before:
            problem = f"{edit.file} was changed after the diff was shown."
            raise SdkError(problem, advise("Try again", FIX))
        with files.scratch(target.parent) as draft:
            draft.touch(0o600)
            _copy_permissions(target, draft)
            with open(draft, "wb") as file:
                file.write(edit.after)
                file.flush()
                os.fsync(file.fileno())
            for name, content in edit.new_files.items():
                files.replace(edit.file.with_name(name), content, edit.file.parent)
            files.rename(draft, target)
    except OSError as error:
        fix = advise("Check that the file and its folder are writable, and that the disk has room")
        problem = f"Cannot write {edit.file}: {describe_error(error)}."
        raise SdkError(problem, fix + THEN_RETRY) from None


def _copy_permissions(source: Path, target: Path) -> None:
    """Copy a file's mode, and also its group and owner if this user is allowed to."""
    if sys.platform != "win32":
        status = source.stat()
        with suppress(OSError):  # Only a member may set the group.
            os.chown(target, -1, status.st_gid)
        with suppress(OSError):  # Only root may set the owner.
            os.chown(target, status.st_uid, -1)
    shutil.copystat(source, target)
