"""The attempts at one URL."""

import time
from collections.abc import Callable

from urllib3.util import Retry

from ... import _log
from ..._errors import shown
from ..._settings import Environ
from ..files import digest_of
from .failures import TransferError
from .transfer import Transfer

# Seconds without progress that end each attempt. A scanning proxy can be slow to start.
_STALL_SECONDS = (10.0, 15.0, 20.0)
_MAX_PAUSE = 10.0


def get(
    url: str,
    limit: int,
    login: str,
    sha256: str | None,
    environ: Environ,
    deadline: float,
    show: Callable[[int, int], None],
) -> bytes:
    """`login` is one that the server may not need. It is dropped if the server rejects it."""
    # urllib3 keeps the count and the pauses. Its own loop would end before a body is read.
    retries = Retry(total=len(_STALL_SECONDS) - 1, backoff_factor=0.2)
    while True:
        _log.debug(f"GET {shown(url)}")
        stall = _STALL_SECONDS[len(retries.history)]
        try:
            body = Transfer(url, limit, login, environ).result(stall, deadline, show)
            if sha256 in (None, digest_of(body)):
                return body
            # Worth another try: a cut body with no Content-Length also ends up here.
            problem = f"its SHA-256 is {digest_of(body)}, expected {sha256}"
            failure = TransferError(problem, "check the source", retry=True)
        except TransferError as error:
            failure = error
        _log.debug(failure.problem)
        if login and failure.status in (401, 403) and not failure.retry:
            _log.info("the server rejected the token or the .netrc login; going on without it")
            login = ""
            continue
        if not failure.retry or not retries.total:
            raise failure
        retries = retries.increment()
        pause = min(max(failure.wait, retries.get_backoff_time()), _MAX_PAUSE)
        if time.monotonic() + pause >= deadline:
            raise failure
        time.sleep(pause)
