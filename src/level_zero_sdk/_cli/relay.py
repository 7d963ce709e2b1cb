"""`lz-sdk run --explain`: passes a command's output on, and reads it on the way."""

import io
import os
import signal
import subprocess
import sys
import threading
from contextlib import suppress
from typing import IO

from .._logs import text
from .._logs.scan import Scan
from .._problems import diagnosis
from . import causes, console

_CHUNK = 1 << 16
_QUIET_SECONDS = 0.5
_INTERRUPTED = (130, 0xC000013A)  # Ctrl-C, on Linux and on Windows.


class _Relay(threading.Thread):
    """One of the command's two outputs."""

    def __init__(self, source: IO[bytes], target: int, scan: Scan, lock: threading.Lock):
        super().__init__(daemon=True)
        self._source = source
        self._target = target
        self._scan = scan
        self._lock = lock
        self._unread = bytearray()
        self._is_busy = False
        self._chunks = 0

    def run(self) -> None:
        # If our reader has left, closing the pipe tells the command so.
        with self._source, suppress(OSError), open(self._target, "wb", closefd=False) as target:
            while chunk := self._source.read(_CHUNK):
                self._is_busy = True
                self._unread += chunk
                target.write(chunk)
                target.flush()
                if len(self._unread) > text.BLOCK:
                    self._read()
                self._chunks += 1
                self._is_busy = False

    def finish(self) -> None:
        """A process that the command left behind may hold the pipe open for hours."""
        passed = None
        while self.is_alive() and (self._is_busy or passed != self._chunks):
            passed = self._chunks
            self.join(_QUIET_SECONDS)
        self._read()

    def _read(self) -> None:
        with self._lock:
            self._scan.add(io.BytesIO(self._unread))
            del self._unread[: -text.OVERLAP - len(self._unread) % 2]  # UTF-16 comes in pairs.


def run(command: list[str] | str, environ: dict[str, str]) -> int:
    """The command's exit code. For a signal it is 128 more than its number, as in a shell."""
    # Into a pipe Python would hold its output back, and lose it in a crash.
    environ.setdefault("PYTHONUNBUFFERED", "1")
    pipe = subprocess.PIPE
    child = subprocess.Popen(command, 0, stdout=pipe, stderr=pipe, env=environ, close_fds=False)
    assert child.stdout is not None
    assert child.stderr is not None
    signal.signal(signal.SIGINT, lambda *_: None)  # The terminal sends it to the command too.
    if sys.platform != "win32":
        for number in (signal.SIGTERM, signal.SIGHUP):
            signal.signal(number, lambda received, _: child.send_signal(received))

    scan = diagnosis.new_scan()
    lock = threading.Lock()
    relays = []
    for source, stream in ((child.stdout, sys.stdout), (child.stderr, sys.stderr)):
        target = stream.fileno() if stream else os.open(os.devnull, os.O_WRONLY)
        relays.append(_Relay(source, target, scan, lock))
        relays[-1].start()
    code = child.wait()
    for relay in relays:
        relay.finish()

    code = 128 - code if code < 0 else code
    if code != 0 and code not in _INTERRUPTED:
        with lock:
            console.remark("\n".join(causes.lines(diagnosis.findings(scan))) or causes.NONE_KNOWN)
    return code
