"""Gives one search the network: its time limit, its progress, and the hosts it gave up on."""

import io
import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import IO, Any
from urllib.parse import unquote, urlsplit

from .. import _log
from .._errors import SourceError, shown
from .._settings import Environ
from .archive import MAX_DOWNLOAD, Offer
from .progress import Bar

OFFLINE = SourceError(
    "LZ_SDK_OFFLINE forbids a download",
    "unset LZ_SDK_OFFLINE, or set LZ_SDK_MIRROR to a folder",
)
_SILENT_SECONDS = 2.0


class Downloader:
    """Downloads files within one time limit. With none, it goes on while it makes progress.

    `announce` says what is fetched, where the user has not asked for a download.
    """

    def __init__(self, environ: Environ, seconds: float = math.inf, announce: str = "") -> None:
        self.environ = environ
        self._to_announce = announce
        if _log.on_command_line:
            self._shows_progress = _log.shows_notices()
        else:
            self._shows_progress = bool(announce)
        self._deadline = time.monotonic() + seconds
        self._dead_hosts: dict[str, SourceError] = {}

    def seconds_left(self) -> float:
        return self._deadline - time.monotonic()

    def announce(self, what: str) -> None:
        """Tell the user what they are waiting for. Only the first call speaks."""
        if self._to_announce:
            _log.announce(f"fetching {self._to_announce}: {what}")
        self._to_announce = ""

    def offer(self, url: str, sha256: str, *, netrc: bool = False) -> Offer:
        """Offer the file at this URL. It is downloaded when it is read."""

        def read() -> bytes:
            _log.info(f"downloading {shown(url)}")
            self.announce(shown(url))
            return self.read(url, MAX_DOWNLOAD, sha256=sha256, netrc=netrc)

        return Offer(shown(url), read)

    def read(self, url: str, limit: int, **options: Any) -> bytes:
        """Download into memory. The options are those of `http.Request`."""
        body = io.BytesIO()
        self.copy(url, limit, body, **options)
        return body.getvalue()

    def copy(self, url: str, limit: int, target: IO[bytes], **options: Any) -> None:
        """Download into a file. The options are those of `http.Request`."""
        from . import http  # It imports requests, which a folder mirror does not need.

        host = urlsplit(url).netloc
        if host in self._dead_hosts:
            raise self._dead_hosts[host]
        request = http.Request(url, limit, **options)
        name = ""  # An index, which has no digest, gets no bar.
        if request.sha256:
            name = unquote(shown(url).rpartition("/")[2])
        try:
            with self.progress(name, f"waiting for {urlsplit(url).hostname}") as show:
                http.get(request, target, self.environ, self._deadline, show)
        except http.TransferError as failure:
            problem = f"cannot download {unquote(shown(url))}: {failure.problem}"
            error = failure.kind(problem, failure.fix)
            if failure.whole_host:
                self._dead_hosts[host] = error
            raise error from None

    @contextmanager
    def progress(self, name: str, if_slow: str = "") -> Iterator[Callable[[int, int], None]]:
        """Give a function that takes the bytes so far and the total, and draws a bar of this name.

        With no name there is no bar. `if_slow` is announced once the block has run for a while.
        """
        started = time.monotonic()
        bar = Bar(name) if name and self._shows_progress else None

        def show(done: int, total: int) -> None:
            if time.monotonic() - started > _SILENT_SECONDS:
                self.announce(if_slow)
            if bar:
                bar.update(done, total)

        try:
            yield show
        finally:
            if bar:
                bar.close()
