"""Runs another program unseen, with a time limit that holds."""

import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from .._errors import describe_error
from .._settings import Environ

_NO_WINDOW = getattr(subprocess, "CREATE_NO_WINDOW", 0)


class Outcome(NamedTuple):
    """Tells how a program ended, and what it printed."""

    code: int | None  # None: it ran out of time.
    stdout: bytes
    stderr: bytes

    @property
    def lines(self) -> list[str]:
        """Split all of its output into lines. There is at least one."""
        text = (self.stdout + self.stderr).decode(errors="replace")
        return text.strip().splitlines() or ["no output"]

    @property
    def ending(self) -> str:
        """Say how it failed, in words that follow its name."""
        if self.code is None:
            return "did not finish in time"
        if self.code < 0:
            return f"crashed with signal {-self.code}"
        if self.code >= 0xC0000000:
            return f"crashed with status {self.code:#x}"
        return f"failed with exit code {self.code}"


def run(
    command: Sequence[str] | str,
    environ: Environ,
    seconds: float,
    folder: Path | None = None,
    meanwhile: Callable[[], None] = lambda: None,
) -> Outcome:
    """Run a program, and call `meanwhile` now and then while it does.

    One that cannot start gives code 127 and the reason, as in a shell.
    """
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
            code = _wait(child, time.monotonic() + seconds, meanwhile)
            stdout.seek(0)
            stderr.seek(0)
            return Outcome(code, stdout.read(), stderr.read())
    except OSError as error:
        return Outcome(127, b"", describe_error(error).encode(errors="replace"))


def _wait(
    child: "subprocess.Popen[bytes]", deadline: float, meanwhile: Callable[[], None]
) -> int | None:
    """Wait for the exit code. At the deadline, or at an exception, end the child and its own."""
    try:
        while child.poll() is None and time.monotonic() < deadline:
            meanwhile()
            time.sleep(0.01)  # Ctrl-C cannot interrupt a real wait on Windows.
        return child.returncode
    finally:
        if child.poll() is None:
            with suppress(OSError, subprocess.TimeoutExpired):
                _end_tree(child.pid)
            child.kill()
            child.wait()


def _end_tree(pid: int) -> None:
    if sys.platform == "win32":
        taskkill = os.path.expandvars(r"%SystemRoot%\System32\taskkill.exe")
        command = [taskkill, "/F", "/T", "/PID", str(pid)]
        subprocess.run(command, capture_output=True, timeout=5, creationflags=_NO_WINDOW)
    else:
        os.killpg(pid, signal.SIGKILL)
