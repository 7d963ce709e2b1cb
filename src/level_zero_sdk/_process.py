"""Runs another program with a time limit that holds."""

from __future__ import annotations

import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from ._errors import reason


class Outcome(NamedTuple):
    code: int | None  # None: it ran out of time.
    stdout: bytes
    stderr: bytes

    @property
    def text(self) -> str:
        return (self.stdout + self.stderr).decode(errors="replace").strip()


def run(
    command: Sequence[str] | str,
    environ: Mapping[str, str],
    seconds: float,
    folder: Path | None = None,
) -> Outcome:
    """A program that cannot start gives code 127 and the reason, as in a shell."""
    deadline = time.monotonic() + seconds
    try:
        # Files, not pipes: a grandchild that keeps a pipe open would block the reader.
        with tempfile.TemporaryFile() as stdout, tempfile.TemporaryFile() as stderr:
            child = subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=stdout,
                stderr=stderr,
                env=environ,
                cwd=folder,
                start_new_session=True,
                creationflags=_NO_WINDOW,
            )
            try:
                # Short sleeps, because Ctrl-C cannot interrupt a wait on Windows.
                while (code := child.poll()) is None and time.monotonic() < deadline:
                    time.sleep(0.01)
            finally:
                if child.poll() is None:
                    _end_tree(child.pid)
                    child.kill()
                    child.wait()
            stdout.seek(0)
            stderr.seek(0)
            return Outcome(code, stdout.read(), stderr.read())
    except OSError as error:
        return Outcome(127, b"", reason(error).encode(errors="replace"))


if sys.platform == "win32":
    _NO_WINDOW = subprocess.CREATE_NO_WINDOW

    def _end_tree(pid: int) -> None:
        taskkill = os.path.expandvars(r"%SystemRoot%\System32\taskkill.exe")
        with suppress(OSError, subprocess.TimeoutExpired):
            subprocess.run(
                [taskkill, "/F", "/T", "/PID", str(pid)],
                capture_output=True,
                timeout=5,
                creationflags=_NO_WINDOW,
            )

else:
    _NO_WINDOW = 0

    def _end_tree(pid: int) -> None:
        with suppress(OSError):
            os.killpg(pid, signal.SIGKILL)
