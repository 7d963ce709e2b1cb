"""One attempt at one URL, under a clock that nothing on the other side can stop.

Socket timeouts do not bound a name look-up, or headers that come a byte at a time. So the request
runs in a daemon thread that the caller can walk away from, on a timeout or on Ctrl-C.
"""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from typing import BinaryIO, NamedTuple, Protocol

from .._report import Report

ELSEWHERE = "fetch the zip elsewhere and run `lz-sdk install FILE`"
CONNECTION_FIX = f"check the connection and HTTPS_PROXY, set LZ_SDK_MIRROR, or {ELSEWHERE}"
_MAX_SECONDS = 90.0


class TransferError(Exception):
    def __init__(
        self,
        why: str,
        fix: str = CONNECTION_FIX,
        *,
        retry: bool = False,
        whole_host: bool = False,  # Asking this host for another file would fail the same way.
        status: int = 0,
        wait: float = 0.0,
    ) -> None:
        super().__init__(why)
        self.why = why
        self.fix = fix
        self.retry = retry
        self.whole_host = whole_host
        self.status = status
        self.wait = wait


class Request(NamedTuple):
    url: str
    limit: int
    expected: str  # What the body should be, for messages.
    token: str | None


class Body(NamedTuple):
    length: int | None
    blocks: Iterable[bytes]
    abort: Callable[[], None]


class Opener(Protocol):
    def open(self, request: Request, timeout: float) -> AbstractContextManager[Body]: ...


class _Receiver(threading.Thread):
    def __init__(self, opener: Opener, request: Request, sink: BinaryIO, timeout: float) -> None:
        super().__init__(name="level-zero-sdk download", daemon=True)
        self._work = (opener, request, sink, timeout)
        self.body: Body | None = None
        self.received = 0
        self.error: Exception | None = None
        self.finished = threading.Event()

    def run(self) -> None:
        try:
            self._receive(*self._work)
        except Exception as error:  # noqa: BLE001 - raised again in the calling thread
            self.error = error
        self.finished.set()

    def _receive(self, opener: Opener, request: Request, sink: BinaryIO, timeout: float) -> None:
        too_large = TransferError(f"it is larger than {request.limit >> 20} MB", ELSEWHERE)
        with opener.open(request, timeout) as body:
            self.body = body
            if (body.length or 0) > request.limit:
                raise too_large
            for block in body.blocks:
                if not self.received and block.lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"<"):
                    raise TransferError(
                        f"the server sent a web page, not {request.expected} (a proxy sign-in?)",
                        f"sign in and retry, or {ELSEWHERE}",
                    )
                self.received += len(block)
                if self.received > request.limit:
                    raise too_large
                sink.write(block)  # Once the caller has closed it, this ends the thread.
            if self.received < (body.length or 0):  # urllib3 1 does not notice.
                raise TransferError("the connection was cut", retry=True)


def transfer(
    opener: Opener, request: Request, sink: BinaryIO, stall: float, deadline: float, report: Report
) -> None:
    """Write the body to `sink`. A TransferError is the network's fault, an OSError the disk's."""
    moved = time.monotonic()
    deadline = min(deadline, moved + _MAX_SECONDS)
    if moved >= deadline:
        raise TransferError("the time allowed ran out", whole_host=True)
    name = request.url.partition("?")[0].rpartition("/")[2]
    receiver = _Receiver(opener, request, sink, stall + 1)
    receiver.start()
    seen = 0
    try:
        while True:
            finished = receiver.finished.wait(0.05)
            now = time.monotonic()
            if receiver.body and receiver.received > seen:
                seen, moved = receiver.received, now
                report.progress(name, seen, receiver.body.length)
            if finished:
                break
            if now >= deadline:
                raise TransferError(
                    "it was too slow, and the time allowed ran out", whole_host=True
                )
            if now - moved >= stall:
                raise TransferError("the transfer stalled", retry=True, whole_host=True)
    finally:
        report.end_progress()
        if receiver.body and not receiver.finished.is_set():
            receiver.body.abort()
    if receiver.error:
        raise receiver.error
