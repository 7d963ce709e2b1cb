"""Downloads one URL with requests, with retries and a time limit that the server cannot extend.

Socket timeouts do not limit a DNS lookup, or headers that arrive one byte at a time. So the request
runs in a daemon thread that the caller can abandon. The error messages of requests and urllib3 can
contain a URL with its password, so they are never shown.
"""

import hashlib
import queue
import shutil
import ssl
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from http import HTTPStatus
from pathlib import Path
from typing import IO, Any, NamedTuple
from urllib.parse import urljoin, urlsplit

import requests
import truststore
import urllib3
from requests.adapters import HTTPAdapter

from .. import _log
from .._advice import Advice, advise
from .._errors import (
    BadFileError,
    LoginError,
    NotFoundError,
    SourceError,
    describe_error,
    redact_url,
)
from .._settings import Environ, as_path, text
from . import TOO_LARGE

# Each attempt ends after this many seconds without progress. A scanning proxy can be slow to start.
_STALL_SECONDS = (10.0, 15.0, 20.0)
_MAX_PAUSE = 10.0
_BLOCK = 4096  # This is also the smallest amount that counts as progress.
_QUEUED_BLOCKS = 2000
_USEFUL_GAIN = 1 << 20  # A resumed attempt that adds this many bytes does not count as a failure.
_BUSY_STATUSES = (408, 429, 502, 503, 504)  # They say nothing about a request for a range.
_SIGN_IN = advise("If your network or proxy needs a sign-in, sign in and try again")
_TUNNEL_FAILED = "Tunnel connection failed: "


class Request(NamedTuple):
    """What to download."""

    url: str
    limit: int  # The largest acceptable size.
    sha256: str | None = None
    token: str = ""
    netrc: bool = False  # Whether a login from .netrc may be sent.
    resume: bool = False  # Whether the target already holds the start of the file. Needs `sha256`.


@dataclass
class TransferError(Exception):
    """Why an attempt failed, and whether another attempt could succeed."""

    problem: str
    fix: Advice | str = "Check your internet connection, and your proxy in HTTPS_PROXY if any"
    kind: type[SourceError] = SourceError
    retry: bool = False
    affects_host: bool = False  # Asking this host for another file would fail the same way.
    wait: float = 0.0  # The seconds that the server asks for.


def get(
    request: Request, target: IO[bytes], environ: Environ, deadline: float
) -> Iterator[tuple[int, int]]:
    """Download into `target`, and retry after a temporary failure.

    About every 50 ms, this yields the bytes received and the total (0 if it is unknown). The retry
    loop is here because urllib3's own retries end before the body is read.
    """
    failures = 0
    most_kept = target.tell()
    while True:
        _log.debug(f"GET {redact_url(request.url)}")
        try:
            transfer = _Transfer(request, environ, _STALL_SECONDS[failures])
            yield from transfer.copy_to(target, deadline)
            return
        except TransferError as error:
            _log.debug(error.problem)
            if error.kind is LoginError and _sends_optional_login(request):
                _log.info("The server rejected the token or .netrc login. Trying without it.")
                request = request._replace(token="", netrc=False)
                continue

            if request.resume and target.tell() >= most_kept + _USEFUL_GAIN:
                most_kept = target.tell()
                failures = 0
            failures += 1
            if not error.retry or failures == len(_STALL_SECONDS):
                raise
            pause = min(max(error.wait, 0.2 * failures), _MAX_PAUSE)
            if time.monotonic() + pause >= deadline:
                raise
        time.sleep(pause)


def _sends_optional_login(request: Request) -> bool:
    if request.token:
        return True
    return request.netrc and requests.utils.get_netrc_auth(request.url) is not None


class _Copy:
    """Appends blocks to a file, and keeps the checksum of the file's whole content up to date."""

    def __init__(self, file: IO[bytes]) -> None:
        self.file = file
        self._hash = hashlib.sha256()
        file.seek(0)
        while block := file.read(1 << 20):
            self._hash.update(block)

    @property
    def size(self) -> int:
        return self.file.tell()

    @property
    def sha256(self) -> str:
        return self._hash.hexdigest()

    def add(self, block: bytes) -> None:
        self.file.write(block)
        self._hash.update(block)


def _truncate(file: IO[bytes]) -> None:
    file.seek(0)
    file.truncate()


class _Transfer(threading.Thread):
    """One download attempt. The thread receives blocks; the caller writes them and checks time."""

    def __init__(self, request: Request, environ: Environ, stall_seconds: float) -> None:
        super().__init__(name="level-zero-sdk download", daemon=True)
        self._request = request
        self._environ = environ
        self._stall_seconds = stall_seconds
        # Each block, with its offset in the file.
        self._blocks: queue.Queue[tuple[int, bytes]] = queue.Queue(_QUEUED_BLOCKS)
        self._already_here = 0
        self._length = 0  # The size of the whole file, or 0 if the server does not say.
        self._error: Exception | None = None
        self._is_abandoned = False

    def copy_to(self, target: IO[bytes], deadline: float) -> Iterator[tuple[int, int]]:
        """Complete and verify the file in `target`. Yield the progress, as `get` does."""
        if not self._request.resume:
            _truncate(target)
        copy = _Copy(target)
        if copy.size and copy.sha256 == self._request.sha256:
            return
        self._already_here = copy.size
        with ExitStack() as cleanup:
            cleanup.callback(self._abandon)
            self.start()
            last_progress = time.monotonic()
            while self.is_alive() or not self._blocks.empty():
                self.join(0.05)
                for _ in range(self._blocks.qsize()):
                    place, block = self._blocks.get()
                    if place == 0 and copy.size:
                        # The server is sending the whole file, or an error page. Keep the earlier
                        # part until the checksum shows which one it is.
                        copy = _Copy(cleanup.enter_context(tempfile.TemporaryFile()))
                    copy.add(block)
                    last_progress = time.monotonic()
                yield copy.size, self._length
                self._check_limits(copy.size, deadline, last_progress)
            if self._error:
                raise _translate_error(self._error)
            if self._request.sha256 not in (None, copy.sha256):
                problem = f"its SHA-256 is {copy.sha256}, expected {self._request.sha256}"
                if copy.size > self._already_here:
                    _truncate(copy.file)
                # Retry, because a truncated body with no Content-Length also ends up here.
                raise TransferError(problem, "Check that the source has the right file", retry=True)
            if copy.file is not target:
                _truncate(target)
                copy.file.seek(0)
                shutil.copyfileobj(copy.file, target)

    def _abandon(self) -> None:
        self._is_abandoned = True
        with suppress(queue.Empty):  # The thread may be waiting for room.
            self._blocks.get_nowait()

    def _check_limits(self, size: int, deadline: float, last_progress: float) -> None:
        """Raise TransferError if the file is too large, or the transfer is too slow."""
        if max(self._length, size) > self._request.limit:
            problem = f"it is larger than {self._request.limit >> 20} MB"
            raise TransferError(problem, TOO_LARGE, BadFileError)
        if time.monotonic() >= deadline:
            raise TransferError("the download was too slow and timed out", affects_host=True)
        if time.monotonic() - last_progress >= self._stall_seconds:
            raise TransferError("the transfer stalled", retry=True, affects_host=True)

    def run(self) -> None:
        timeout = self._stall_seconds + 1
        try:
            with _Session(self._environ) as session:
                response = session.open(self._request, timeout, self._already_here)
                if self._already_here and _rejects_range(response, self._already_here):
                    response = session.open(self._request, timeout, 0)
                self._receive(response)
        except Exception as error:  # noqa: BLE001 - raised again in the calling thread
            self._error = error

    def _receive(self, response: requests.Response) -> None:
        """Queue the blocks of the reply's body."""
        if response.status_code == HTTPStatus.OK:
            place = 0
        elif response.status_code == HTTPStatus.PARTIAL_CONTENT and self._already_here:
            place = self._already_here
        else:
            raise _translate_status(response)
        if "Content-Encoding" not in response.headers and response.raw.length_remaining:
            self._length = place + response.raw.length_remaining
        response.raw.enforce_content_length = True  # The default only from urllib3 2 on.

        for block in response.iter_content(_BLOCK):
            if place == 0:
                _refuse_web_page(self._request.url, block)
            if self._is_abandoned:
                return
            self._blocks.put((place, block))
            place += len(block)


def _rejects_range(response: requests.Response, start: int) -> bool:
    """Return whether the server cannot send the rest of the file, but might send all of it."""
    if response.status_code == HTTPStatus.PARTIAL_CONTENT:
        sent_range = response.headers.get("Content-Range", f"bytes {start}-")
        return not sent_range.startswith(f"bytes {start}-")
    return response.status_code not in (HTTPStatus.OK, *_BUSY_STATUSES)


def _refuse_web_page(url: str, first_block: bytes) -> None:
    """Raise an error if the server sends a web page instead of a file, such as a sign-in page."""
    path = urlsplit(url).path
    if path.endswith("/"):  # That asks for a folder's listing.
        return
    if first_block.lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"<"):
        expected = "a zip" if path.endswith(".zip") else "the file"
        problem = f"the server sent a web page, not {expected}"
        raise TransferError(problem, _SIGN_IN)


class _Session(requests.Session):
    """A session that sends a login only to its intended host, and never leaves HTTPS."""

    def __init__(self, environ: Environ) -> None:
        super().__init__()
        self._environ = environ

    def open(self, request: Request, timeout: float, start: int) -> requests.Response:
        """Ask for the file from byte `start` on, and return the reply with its body unread."""
        self.headers.update({"Accept-Encoding": "identity", "User-Agent": "level-zero-sdk"})
        if request.token:
            self.headers["Authorization"] = f"Bearer {request.token}"
        user_as_written = urlsplit(request.url).username
        if user_as_written:
            # requests gives no user name where the URL has no password.
            user, password = requests.utils.get_auth_from_url(request.url)
            self.auth = (user or user_as_written, password)
        elif not request.netrc:
            self.auth = lambda prepared: prepared  # With none, requests would read .netrc.
        authorities = requests.utils.DEFAULT_CA_BUNDLE_PATH  # The adapter has the others.
        headers = {"Range": f"bytes={start}-"} if start else {}
        return self.get(
            request.url, headers=headers, timeout=timeout, stream=True, verify=authorities
        )

    def get_redirect_target(self, resp: requests.Response) -> str | None:
        """Return the URL that the reply redirects to. Refuse a redirect away from HTTPS."""
        target: str | None = super().get_redirect_target(resp)
        if target:
            resp.close()  # requests would read the body first, however long.
            scheme = urlsplit(urljoin(resp.url, target)).scheme
            if scheme not in ("https", urlsplit(resp.url).scheme):
                raise TransferError(f"the server redirects to an unsafe {scheme[:9]}: URL")
        return target

    def rebuild_auth(self, prepared_request: Any, response: Any) -> None:
        """Drop the login on a redirect to another host. Add none from .netrc: it may be stale."""
        if self.should_strip_auth(response.request.url, prepared_request.url):  # type: ignore[no-untyped-call]
            prepared_request.headers.pop("Authorization", None)

    def get_adapter(self, url: str) -> Any:
        """Use a new TLS context each time: on Windows, truststore changes it in a handshake."""
        if url.lower().startswith("https:"):
            self.mount("https://", _TrustingAdapter(self._environ))
        return super().get_adapter(url)


class _TrustingAdapter(HTTPAdapter):
    """Trusts the system's certificates and those that the user names, without patching `ssl`."""

    def __init__(self, environ: Environ) -> None:
        self._context = truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        for name in ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"):
            if text(environ, name):
                self._trust(name, as_path(environ[name]))
        super().__init__()

    def _trust(self, variable: str, path: Path) -> None:
        """Add the authorities in the file or folder that a variable names."""
        try:
            if path.is_dir():
                self._context.load_verify_locations(capath=path)
            else:
                self._context.load_verify_locations(cafile=path)
        except OSError:
            problem = f"{variable} names {path}, which is not a readable file of certificates"
            fix = f"Set {variable} to a PEM file, or unset it"
            raise TransferError(problem, fix, affects_host=True) from None

    def init_poolmanager(self, *args: Any, **kwargs: Any) -> None:
        super().init_poolmanager(*args, **kwargs, ssl_context=self._context)

    def proxy_manager_for(self, proxy: str, **kwargs: Any) -> Any:
        if proxy.lower().startswith("https:"):
            kwargs["proxy_ssl_context"] = self._context
        return super().proxy_manager_for(proxy, **kwargs, ssl_context=self._context)


def _translate_status(response: requests.Response) -> TransferError:
    """Convert an HTTP error status to a TransferError."""
    status = response.status_code
    problem = f"the server answered HTTP {status}"
    if status in (403, 429) and response.headers.get("x-ratelimit-remaining") == "0":
        problem = f"GitHub's rate limit is used up (HTTP {status})"
        return TransferError(problem, "Set GITHUB_TOKEN, or try again in an hour")
    if status == 429 or (status == 403 and "Retry-After" in response.headers):
        return _make_busy_error(
            f"the server is limiting the rate of requests (HTTP {status})", response
        )
    if status == 408 or status >= 500:
        return _make_busy_error(problem, response)
    if status in (401, 403, 407):
        fix = "Check the login in LZ_SDK_MIRROR, HTTPS_PROXY or .netrc"
        return TransferError(problem, fix, LoginError)
    kind = NotFoundError if status in (404, 410) else SourceError
    return TransferError(problem, "Check the version and LZ_SDK_MIRROR", kind)


def _make_busy_error(problem: str, response: requests.Response) -> TransferError:
    """Return the error for a busy server, with the waiting time that the server asks for."""
    wait = 0.0
    with suppress(urllib3.exceptions.InvalidHeader, ValueError, OverflowError):
        wait = urllib3.Retry().get_retry_after(response.raw) or 0.0
    return TransferError(problem, "Try again later", retry=True, affects_host=wait > 0, wait=wait)


def _translate_error(error: Exception) -> Exception:
    """Convert a network library's error to a TransferError. Return other errors unchanged."""
    if not isinstance(error, OSError | ValueError | urllib3.exceptions.HTTPError):
        return error
    causes = list(_list_causes(error))
    for cause in causes:
        if isinstance(cause, ssl.SSLCertVerificationError):
            return TransferError(
                f"the certificate is not trusted ({getattr(cause, 'verify_message', '')})",
                "Add your organization's root certificate to the system's trusted certificates, "
                "or set SSL_CERT_FILE to it",
                affects_host=True,
            )
    if isinstance(error, requests.exceptions.ChunkedEncodingError):
        return TransferError("the connection was cut", retry=True)
    if isinstance(error, requests.TooManyRedirects):
        return TransferError("the server redirects in a loop", _SIGN_IN)
    if isinstance(error, requests.exceptions.InvalidSchema) and "SOCKS" in str(error):
        problem = "a SOCKS proxy needs the package PySocks"
        fix = advise("Install PySocks in this Python", audience="python")
        return TransferError(problem, fix, affects_host=True)
    if isinstance(error, ValueError):
        return TransferError("the URL, a redirect or the proxy setting is malformed")
    return _make_connection_error(error, first_cause=causes[-1])


def _list_causes(error: BaseException) -> Iterator[BaseException]:
    """Yield the error, then its cause, and so on. urllib3 also passes a cause as an argument."""
    yield error
    for inner in (error.__cause__ or error.__context__, *error.args):
        if isinstance(inner, BaseException):
            yield from _list_causes(inner)
            return


def _make_connection_error(error: Exception, first_cause: BaseException) -> TransferError:
    """Return an error that says whether the proxy or the server failed, and how."""
    if str(first_cause).startswith(_TUNNEL_FAILED):  # http.client gives the status only so.
        status = str(first_cause).removeprefix(_TUNNEL_FAILED)[:3]
        problem = f"the proxy answered HTTP {status}"
        if status == "407":
            fix = "Put the user name and password in HTTPS_PROXY"
            return TransferError(problem, fix, affects_host=True)
        return TransferError(problem, retry=status.startswith("5"), affects_host=True)

    peer = "server"
    if isinstance(error, requests.exceptions.ProxyError) or "SOCKS" in str(error):
        peer = "proxy"
    how = type(first_cause).__name__
    if getattr(first_cause, "errno", None):  # Then the message is the system's, and has no URL.
        how = describe_error(first_cause)
    problem = f"the connection to the {peer} failed ({how})"
    return TransferError(problem, retry=True, affects_host=True)
