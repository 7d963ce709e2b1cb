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

from .._cache import files
from .._errors import SdkError, describe_error, redact
from .._system import advice

# PDM allows a login in a source's own table.
_LOGIN = r"""(\b(?:username|password)["']?\s*=\s*)(?:"(?:[^"\\]|\\.)*"|'[^']*')+"""


class ProjectEdit(NamedTuple):
    """A change to `pyproject.toml` or `pixi.toml`."""

    file: Path
    before: bytes
    after: bytes
    new_files: Mapping[str, bytes]  # Empty wheels that the new content refers to, by file name.


def format_diff(edit: ProjectEdit) -> list[str]:
    """Return a unified diff without credentials.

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
    return lines


def write(edit: ProjectEdit) -> None:
    """Replace the file in one step, and keep its permissions, its owner and any link to it."""
    again = f"run {advice.lz_sdk('fix')} again"
    try:
        target = edit.file.resolve()
        with open(target, "r+b") as file:  # A rename alone would replace a read-only file too.
            current = file.read()
        if current != edit.before:
            raise SdkError(f"{edit.file} was changed after the diff was shown", again)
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
        fix = f"check that the file and its folder are writable and the disk has room, then {again}"
        raise SdkError(f"cannot write {edit.file}: {describe_error(error)}", fix) from None


def _copy_permissions(source: Path, target: Path) -> None:
    if sys.platform != "win32":
        status = source.stat()
        with suppress(OSError):  # Only a member may set the group.
            os.chown(target, -1, status.st_gid)
        with suppress(OSError):  # Only root may set the owner.
            os.chown(target, status.st_uid, -1)
    shutil.copystat(source, target)
