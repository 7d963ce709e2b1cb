"""Runs another program without a window, captures its output, and enforces a time limit."""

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
    """How a program ended, and what it printed."""

    code: int | None  # None if it was stopped at the time limit.
    stdout: bytes
    stderr: bytes

    @property
    def lines(self) -> list[str]:
        """The lines of stdout and then stderr. There is always at least one."""
        text = (self.stdout + self.stderr).decode(errors="replace")
        return text.strip().splitlines() or ["no output"]

    @property
    def ending(self) -> str:
        """How the program failed, as the rest of a sentence that starts with its name."""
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
    """Run a program in `folder` for at most `seconds`, and call `meanwhile` while waiting.

    A program that cannot start gives exit code 127 and the reason, as in a shell.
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
    """Return the child's exit code. At the deadline, kill it and its children, and return None."""
    try:
        while child.poll() is None and time.monotonic() < deadline:
            meanwhile()
            time.sleep(0.01)  # Ctrl-C cannot interrupt a real wait on Windows.
        return child.returncode
    finally:
        if child.poll() is None:
            with suppress(OSError, subprocess.TimeoutExpired):
                _kill_tree(child.pid)
            child.kill()
            child.wait()


def _kill_tree(pid: int) -> None:
    """Kill a process and all of its descendants."""
    if sys.platform == "win32":
        taskkill = os.path.expandvars(r"%SystemRoot%\System32\taskkill.exe")
        command = [taskkill, "/F", "/T", "/PID", str(pid)]
        subprocess.run(command, capture_output=True, timeout=5, creationflags=_NO_WINDOW)
    else:
        os.killpg(pid, signal.SIGKILL)
