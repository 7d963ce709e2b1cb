"""One attempt at one URL, under a clock that nothing on the other side can stop.

Socket timeouts do not bound a name look-up, or headers that come a byte at a time. So the request
runs in a daemon thread that the caller can walk away from, on a timeout or on Ctrl-C.
"""

import threading
import time
from collections.abc import Callable

from ..._settings import Environ
from ..offer import TOO_LARGE
from .failures import TransferError, refusal, translated
from .session import Session

_MAX_SECONDS = 90.0
_BLOCK = 4096  # Also the least that counts as progress.


class Transfer(threading.Thread):
    def __init__(self, url: str, limit: int, login: str, environ: Environ) -> None:
        super().__init__(name="level-zero-sdk download", daemon=True)
        self._session = Session(url, login, environ)
        self._limit = limit
        self._length = 0  # Zero where the server does not say.
        self._body = bytearray()
        self._error: Exception | None = None
        self._abandoned = False

    def result(self, stall: float, deadline: float, show: Callable[[int, int], None]) -> bytes:
        """The body. It fails after `stall` seconds without progress, or at the deadline."""
        last_progress = time.monotonic()
        deadline = min(deadline, last_progress + _MAX_SECONDS)
        if last_progress >= deadline:
            raise TransferError("the time allowed ran out", whole_host=True)
        self._session.timeout = stall + 1
        self.start()
        seen = 0
        try:
            while self.is_alive() or len(self._body) > seen:
                self.join(0.05)
                now = time.monotonic()
                if len(self._body) > seen:
                    seen, last_progress = len(self._body), now
                show(seen, self._length)
                if now >= deadline:
                    raise TransferError("too slow, and the time allowed ran out", whole_host=True)
                if now - last_progress >= stall:
                    raise TransferError("the transfer stalled", retry=True, whole_host=True)
        finally:
            self._abandoned = True
        if self._error:
            raise self._error
        return bytes(self._body)

    def run(self) -> None:
        try:
            with translated(), self._session, self._session.open() as response:
                if response.status_code != 200:
                    raise refusal(response)
                if "Content-Encoding" not in response.headers:
                    self._length = response.raw.length_remaining or 0
                self._take(b"")
                for block in response.iter_content(_BLOCK):
                    self._take(block)
            if len(self._body) < self._length:  # urllib3 1 does not notice.
                raise TransferError("the connection was cut", retry=True)
        except Exception as error:  # noqa: BLE001 - raised again in the calling thread
            self._error = error

    def _take(self, block: bytes) -> None:
        is_page = not self._body and block.lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"<")
        if is_page and not self._session.url.partition("?")[0].endswith(
            "/"
        ):  # That asks for a folder's listing.
            expected = "a zip" if ".zip" in self._session.url else "the file"
            problem = f"the server sent a web page, not {expected} (a proxy sign-in?)"
            raise TransferError(problem, "sign in and retry")
        if self._abandoned:
            raise TransferError("nobody waits for the rest")
        self._body += block
        if max(self._length, len(self._body)) > self._limit:
            raise TransferError(f"it is larger than {self._limit >> 20} MB", TOO_LARGE)
