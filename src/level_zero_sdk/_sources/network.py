"""One search's use of the network: its time limit, its retries, and the hosts it gave up on."""

from __future__ import annotations

import io
import time
from collections.abc import Callable, Mapping
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar
from urllib.parse import unquote, urlsplit

from .. import _archive
from .._errors import MissingError, SourceError, redact
from .._report import Report
from .._settings import TOKEN_VARIABLES, text
from .offer import mismatch
from .transfer import ELSEWHERE, Request, TransferError, transfer

if TYPE_CHECKING:
    from .http import Client

T = TypeVar("T")

# Seconds without progress that end each attempt. A scanning proxy can be slow to start.
_STALL_SECONDS = (10.0, 15.0, 20.0)
_MAX_RETRY_AFTER = 10.0
_FIRST_PAUSE = 0.2


def shown(url: str) -> str:
    """The URL without its secrets."""
    return redact(url.replace(" ", "%20"))


class Network:
    def __init__(self, environ: Mapping[str, str], report: Report, seconds: float) -> None:
        self.environ = environ
        self.report = report
        self.problems: list[SourceError] = []
        self._deadline = time.monotonic() + seconds
        self._dead: dict[str, SourceError] = {}
        tokens = (text(environ, name) for name in TOKEN_VARIABLES)
        self._token = next((t for t in tokens if t and t.isascii() and t.isprintable()), None)

    def seconds_left(self) -> float:
        return self._deadline - time.monotonic()

    def note(self, problem: SourceError) -> None:
        """Keep a failure that the search goes on from, for the message if all else fails too."""
        self.report.detail(problem.problem)
        self.problems.append(problem)

    def read(self, url: str, limit: int, *, with_token: bool = False) -> bytes:
        """Fetch a small document."""

        def attempt(stall: float) -> bytes:
            request = Request(url, limit, "the file", self._token if with_token else None)
            try:
                with io.BytesIO() as sink:
                    transfer(self._client, request, sink, stall, self._deadline, Report())
                    return sink.getvalue()
            except TransferError as error:
                if not request.token or error.status not in (401, 403):
                    raise
            self.report.notice("GitHub rejected the token; going on without it")
            self._token = None
            return attempt(stall)

        return self._retry(url, attempt)

    def download(self, url: str, target: Path, sha256: str) -> None:
        """Fetch a zip, and return only if it has this digest."""

        def attempt(stall: float) -> None:
            request = Request(url, _archive.MAX_DOWNLOAD, "a zip", None)
            with open(target, "wb") as sink:
                transfer(self._client, request, sink, stall, self._deadline, self.report)
            # Worth another try: a body that was cut, with no Content-Length, also ends up here.
            if problem := mismatch(target, sha256):
                raise TransferError(problem, f"check the source, or {ELSEWHERE}", retry=True)

        self.report.notice(f"downloading {shown(url)}")
        self._retry(url, attempt)

    @cached_property
    def _client(self) -> Client:
        from .http import Client  # requests is slow to import, and a folder does not need it.

        return Client(self.environ)

    def _retry(self, url: str, attempt: Callable[[float], T]) -> T:
        host = urlsplit(url).netloc
        if host in self._dead:
            raise self._dead[host]
        for number, stall in enumerate(_STALL_SECONDS):
            self.report.detail(f"GET {shown(url)}")
            try:
                return attempt(stall)
            except TransferError as error:
                failure = error
            self.report.detail(failure.why)
            pause = min(max(failure.wait, _FIRST_PAUSE * 2**number), _MAX_RETRY_AFTER)
            if not failure.retry or stall == _STALL_SECONDS[-1] or pause >= self.seconds_left():
                break
            time.sleep(pause)
        kind = MissingError if failure.status in (404, 410) else SourceError
        problem = kind(f"cannot download {unquote(shown(url))}: {failure.why}", failure.fix)
        if failure.whole_host:
            self._dead[host] = problem
        raise problem
