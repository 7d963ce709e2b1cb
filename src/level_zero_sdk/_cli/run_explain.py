"""`lz-sdk run --explain`: runs a command, and looks for the cause in its output if it fails."""

import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
from contextlib import suppress
from pathlib import Path
from typing import IO, Any, TextIO

from .._doctor import other_python
from .._explain.diagnosis import diagnose_log
from .._explain.known.device import DEVICE_CRASH, TRITON_INACTIVE
from .._settings import Environ
from .._system import process, text
from .._system.paths import which
from . import console, explain

_SYMPTOMS_ONLY = (TRITON_INACTIVE.id, DEVICE_CRASH.id)  # These have many possible causes.
_DOCTOR_SECONDS = 60.0
_CHUNK = 1 << 16
_QUIET_SECONDS = 0.5
_INTERRUPTED = (130, 0xC000013A)  # Ctrl-C, on Linux and on Windows.


class _Relay(threading.Thread):
    """A thread that copies the command's stdout or stderr to ours, and to a file."""

    def __init__(self, source: Any, target: TextIO | None, copy: IO[bytes]):
        super().__init__(daemon=True)
        self._source = source
        self._target = target.fileno() if target else os.open(os.devnull, os.O_WRONLY)
        self._copy = copy
        self._is_waiting_for_more = threading.Event()

    def run(self) -> None:
        # If our own reader has exited, closing the pipe passes that on to the command.
        with self._source, suppress(OSError), open(self._target, "wb", closefd=False) as target:
            self._is_waiting_for_more.set()
            while chunk := self._source.read(_CHUNK):
                self._is_waiting_for_more.clear()
                target.write(chunk)
                target.flush()
                with suppress(OSError, ValueError):  # A full disk must not stop the command.
                    self._copy.write(chunk)
                self._is_waiting_for_more.set()

    def finish(self) -> None:
        """Wait until the output pauses. A background process may keep the pipe open for hours."""
        self.join(_QUIET_SECONDS)
        while self.is_alive() and not self._is_waiting_for_more.is_set():
            self.join(_QUIET_SECONDS)


def run_and_explain(program: str, command: list[str] | str, environ: dict[str, str]) -> int:
    """Run the command, print the cause if it fails, and return its exit code as a shell does."""
    # Python buffers its output to a pipe, and would lose that output in a crash.
    environ.setdefault("PYTHONUNBUFFERED", "1")
    pipe = subprocess.PIPE
    child = subprocess.Popen(command, 0, stdout=pipe, stderr=pipe, env=environ, close_fds=False)
    signal.signal(signal.SIGINT, lambda *_: None)  # The terminal sends it to the command too.
    if sys.platform != "win32":
        for number in (signal.SIGTERM, signal.SIGHUP):
            signal.signal(number, lambda received, _: child.send_signal(received))

    with tempfile.TemporaryFile(buffering=0) as log, tempfile.TemporaryFile(buffering=0) as errors:
        relays = [_Relay(child.stdout, sys.stdout, log), _Relay(child.stderr, sys.stderr, errors)]
        for relay in relays:
            relay.start()
        code = child.wait()
        for relay in relays:
            relay.finish()
        if code < 0:  # A signal has ended it.
            code = 128 - code
        if code != 0 and code not in _INTERRUPTED:
            errors.seek(0)
            with suppress(OSError):
                shutil.copyfileobj(errors, log)
            log.seek(0)
            _print_cause(log, program, environ)
    return code


def _print_cause(log: IO[bytes], program: str, environ: Environ) -> None:
    """Print the known problems in the log. If they do not show the cause, run `doctor --quick`."""
    findings = diagnose_log(log)
    if findings:
        console.print_message("\n".join(explain.format_findings(findings)))
        if findings[0].id not in _SYMPTOMS_ONLY:
            return
    doctor = other_python.make_command(_find_python_of(program, environ), "level_zero_sdk")
    report = process.run([*doctor, "doctor", "--quick"], environ, _DOCTOR_SECONDS)
    if report.code == 1 and report.stdout:
        console.print_message("The output does not show the cause, but a quick check has failed:")
        console.print_to_stderr(text.decode(report.stdout).replace("\r", ""), end="")
    elif not findings:
        console.print_message(str(explain.NO_KNOWN_CAUSE))


def _find_python_of(program: str, environ: Environ) -> str:
    """Return the program if it is a Python, or its virtual environment's Python, or else ours."""
    path = Path(os.path.abspath(which(environ, program) or program))
    if re.fullmatch(r"python[\d.]*(\.exe)?", path.name.lower()):
        return str(path)
    if (path.parent.parent / "pyvenv.cfg").is_file():
        return which(environ, str(path.with_name("python"))) or sys.executable
    return sys.executable
