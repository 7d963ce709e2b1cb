"""`lz-sdk run --explain`: passes a command's output on, and keeps a copy to explain."""

import os
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
from contextlib import suppress
from typing import IO, Any, TextIO

from .._problems import diagnosis
from . import causes, console

_CHUNK = 1 << 16
_QUIET_SECONDS = 0.5
_INTERRUPTED = (130, 0xC000013A)  # Ctrl-C, on Linux and on Windows.


class _Relay(threading.Thread):
    """One of the command's two outputs."""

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
        """A process that the command left behind may hold the pipe open for hours."""
        self.join(_QUIET_SECONDS)
        while self.is_alive() and not self._is_waiting_for_more.is_set():
            self.join(_QUIET_SECONDS)


def run(command: list[str] | str, environ: dict[str, str]) -> int:
    """The command's exit code. For a signal it is 128 more than its number, as in a shell."""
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
        code = 128 - code if code < 0 else code
        if code != 0 and code not in _INTERRUPTED:
            errors.seek(0)
            with suppress(OSError):
                shutil.copyfileobj(errors, log)
            log.seek(0)
            console.remark("\n".join(causes.lines(diagnosis.explain(log))) or causes.NONE_KNOWN)
    return code
