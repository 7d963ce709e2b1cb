"""One search's use of the network: its time limit, and the hosts that it gave up on."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from urllib.parse import unquote, urlsplit

from ... import _log
from ..._errors import (
    MissingError,
    RefusedError,
    SourceError,
    UnfitError,
    importing,
    printable,
    shown,
)
from ..._settings import TOKEN_VARIABLES, Environ
from ..offer import MAX_DOWNLOAD, TOO_LARGE, Offer

Progress = Callable[[int, int], None]  # It is told the bytes so far and the bytes in all.
OFFLINE = SourceError(
    "LZ_SDK_OFFLINE forbids a download",
    "unset LZ_SDK_OFFLINE, or set LZ_SDK_MIRROR to a folder",
)

# What could make a download succeed that has just failed.
_VARIABLES = (
    *("LZ_SDK_VERSION", "LZ_SDK_MIRROR", "LZ_SDK_OFFLINE", "LZ_SDK_CACHE", "LZ_SDK_COMPILER"),
    *("HTTPS_PROXY", "HTTP_PROXY", "ALL_PROXY", "NO_PROXY", *TOKEN_VARIABLES),
    *("SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"),
)
_SILENT_SECONDS = 2.0
_SECONDS_BETWEEN_LINES = 5.0
_LARGE = 20 * 10**6


class Downloader:
    """`announce` says what is fetched, where the user has not asked for a download."""

    def __init__(self, environ: Environ, seconds: float, announce: str = "") -> None:
        self.environ = environ
        self.circumstances = [environ.get(name) or environ.get(name.lower()) for name in _VARIABLES]
        self._to_announce = announce
        self._shows_progress = _log.shows_notices() if _log.on_command_line else bool(announce)
        self._deadline = time.monotonic() + seconds
        self._dead_hosts: dict[str, SourceError] = {}

    def seconds_left(self) -> float:
        return self._deadline - time.monotonic()

    def announce(self, what: str) -> None:
        """Only the first call speaks."""
        if self._to_announce:
            _log.announce(f"fetching {self._to_announce}: {what}")
        self._to_announce = ""

    def offer(self, url: str, sha256: str, *, netrc: bool = False) -> Offer:
        def read() -> bytes:
            _log.info(f"downloading {shown(url)}")
            self.announce(shown(url))
            return self.read(url, MAX_DOWNLOAD, sha256=sha256, netrc=netrc)

        return Offer(shown(url), read)

    def read(
        self,
        url: str,
        limit: int,
        login: str = "",
        *,
        sha256: str | None = None,
        netrc: bool = False,
    ) -> bytes:
        """`netrc` allows a login from that file. The public sources need none."""
        with importing("requests"):
            from . import failures, retrying, session

        host = urlsplit(url).netloc
        if host in self._dead_hosts:
            raise self._dead_hosts[host]
        if netrc:
            login = session.netrc_login(url)
        name = shown(url).rpartition("/")[2] if sha256 else ""
        try:
            with self.progress(name, f"waiting for {urlsplit(url).hostname}") as show:
                return retrying.get(url, limit, login, sha256, self.environ, self._deadline, show)
        except failures.TransferError as failure:
            kind = MissingError if failure.status in (404, 410) else SourceError
            if failure.status == 403:
                kind = RefusedError
            if failure.fix == TOO_LARGE:
                kind = UnfitError
            error = kind(f"cannot download {unquote(shown(url))}: {failure.problem}", failure.fix)
            if failure.whole_host:
                self._dead_hosts[host] = error
            raise error from None

    @contextmanager
    def progress(self, name: str, if_slow: str = "") -> Iterator[Progress]:
        """A bar for what has a name, if a person is watching. Otherwise lines, if it is slow."""
        last_line = time.monotonic()

        def show_in_lines(done: int, total: int) -> None:
            nonlocal last_line
            silence = time.monotonic() - last_line
            if silence > _SILENT_SECONDS:
                self.announce(if_slow)
            if silence > _SECONDS_BETWEEN_LINES and total > _LARGE and self._shows_progress:
                _log.announce(f"fetching {name}: {done // 10**6} of {total // 10**6} MB")
                last_line = time.monotonic()

        if not (name and self._shows_progress and sys.stderr and sys.stderr.isatty()):
            yield show_in_lines
            return

        with importing("tqdm"):
            from tqdm import tqdm

        with tqdm(desc=printable(name), unit="B", unit_scale=True) as bar:

            def show(done: int, total: int) -> None:
                bar.total = total or None
                bar.update(done - bar.n)

            yield show
