"""Runs `lz-sdk explain`, and the part of `lz-sdk run --explain` that listens to the command."""

import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
from argparse import Namespace
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import IO, Any, TextIO

from .. import _log
from .._doctor import other_python
from .._errors import SdkError, describe_error
from .._explain.known import table
from .._explain.known.device import DEVICE_CRASH, TRITON_INACTIVE
from .._results import Finding
from .._settings import Environ, as_path
from .._system import advice, process, text
from .._system.paths import which
from . import console

_UNEXPLAINED = (TRITON_INACTIVE.id, DEVICE_CRASH.id)
_DOCTOR_SECONDS = 60.0
_CHUNK = 1 << 16
_QUIET_SECONDS = 0.5
_INTERRUPTED = (130, 0xC000013A)  # Ctrl-C, on Linux and on Windows.


def explain(arguments: Namespace) -> int:
    """Print the causes in a log. The exit code is 1 if none is known."""
    try:
        findings = _read_findings(arguments.log)
    except OSError as error:
        listen = advice.lz_sdk("run", "--explain", "--", "python", "YOUR_SCRIPT")
        problem = f"cannot read {arguments.log}: {describe_error(error)}"
        raise SdkError(problem, f"name a log file, or run {listen}") from None
    if arguments.json:
        console.data({"causes": [finding._asdict() for finding in findings]})
    else:
        for line in _cause_lines(findings):
            console.prose(line)
    if not findings:
        _log.info(_none_known())
    return 0 if findings else 1


def _none_known() -> str:
    return f"no known cause is in this log\nfix: run {advice.lz_sdk('doctor')}"


def _read_findings(name: str) -> list[Finding]:
    """Find the causes in a file, or for `-` in standard input."""
    if name != "-":
        with open(as_path(name), "rb") as file:
            return table.explain(file)
    if sys.stdin is None:
        raise OSError("standard input is closed")
    if sys.stdin.isatty():
        _log.info("paste the log, then press Ctrl-D (Windows: Ctrl-Z and Enter)")
    return table.explain(sys.stdin.buffer)


def _cause_lines(findings: list[Finding]) -> Iterator[str]:
    """Show each finding. Each part stays on one line, for scripts."""
    for finding in findings:
        yield f"{finding.id}: {finding.summary}"
        yield f"  evidence: {finding.evidence}"
        yield f"  fix: {finding.fix}"


class _Relay(threading.Thread):
    """Passes one of the command's two outputs on, and keeps a copy."""

    def __init__(self, source: Any, target: TextIO | None, copy: IO[bytes]):
        super().__init__(daemon=True)
        self._source = source
        self._target = target.fileno() if target else os.open(os.devnull, os.O_WRONLY)
        self._copy = copy
        self._is_waiting_for_more = threading.Event()

    def run(self) -> None:
        # If our reader has left, closing the pipe tells the command so.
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
        """Wait until the output is quiet. A process left behind may hold the pipe for hours."""
        self.join(_QUIET_SECONDS)
        while self.is_alive() and not self._is_waiting_for_more.is_set():
            self.join(_QUIET_SECONDS)


def run_and_explain(program: str, command: list[str] | str, environ: dict[str, str]) -> int:
    """Run the command, name the cause if it fails, and return its exit code as a shell does."""
    # Into a pipe Python would hold its output back, and lose it in a crash.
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
            _name_the_cause(table.explain(log), program, environ)
    return code


def _name_the_cause(findings: list[Finding], program: str, environ: Environ) -> None:
    """Print the findings. Where they do not tell, run doctor's quick checks."""
    if findings:
        console.remark("\n".join(_cause_lines(findings)))
        if findings[0].id not in _UNEXPLAINED:
            return
    doctor = other_python.command(_python_of(program, environ), "level_zero_sdk")
    report = process.run([*doctor, "doctor", "--quick"], environ, _DOCTOR_SECONDS)
    if report.code == 1 and report.stdout:
        console.remark("the output does not show the cause, but a quick check has failed:")
        console.aside(text.decode(report.stdout).replace("\r", ""), end="")
    elif not findings:
        console.remark(_none_known())


def _python_of(program: str, environ: Environ) -> str:
    """Choose the Python to check: the program itself, or its environment's, or else this one."""
    path = Path(os.path.abspath(which(environ, program) or program))
    if re.fullmatch(r"python[\d.]*(\.exe)?", path.name.lower()):
        return str(path)
    if (path.parent.parent / "pyvenv.cfg").is_file():
        return which(environ, str(path.with_name("python"))) or sys.executable
    return sys.executable
