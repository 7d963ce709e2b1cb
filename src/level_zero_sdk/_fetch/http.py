"""Downloads one URL through requests, with retries and a clock that the other side cannot stop.

Socket timeouts do not bound a name look-up, or headers that come a byte at a time. So the request
runs in a daemon thread that the caller can walk away from. The libraries' own messages can quote a
URL with its password, so none is passed on.
"""

import hashlib
import queue
import shutil
import ssl
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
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
from .._errors import MissingError, RefusedError, SourceError, UnfitError, reason, shown
from .._settings import Environ, as_path, text
from .archive import TOO_LARGE

# Seconds without progress that end each attempt. A scanning proxy can be slow to start.
_STALL_SECONDS = (10.0, 15.0, 20.0)
_MAX_PAUSE = 10.0
_BLOCK = 4096  # Also the least that counts as progress.
_QUEUED_BLOCKS = 2000
_HEADWAY = 1 << 20  # A resumed attempt that gains this much is not counted as a failure.
_BUSY_STATUSES = (408, 429, 502, 503, 504)  # They say nothing about a request for a range.
_TUNNEL_FAILED = "Tunnel connection failed: "


class Request(NamedTuple):
    """Says what to download."""

    url: str
    limit: int  # Of its size.
    sha256: str | None = None
    token: str = ""
    netrc: bool = False  # Whether a login from that file may be sent. Public sources need none.
    resume: bool = False  # Whether what the target holds is the file's start. It needs `sha256`.


@dataclass
class TransferError(Exception):
    """Tells why an attempt failed, and whether another is worth making."""

    problem: str
    fix: str = "check the connection and HTTPS_PROXY, or set LZ_SDK_MIRROR"
    kind: type[SourceError] = SourceError
    retry: bool = False
    whole_host: bool = False  # Asking this host for another file would fail the same way.
    wait: float = 0.0  # The seconds that the server asks for.


def get(
    request: Request,
    target: IO[bytes],
    environ: Environ,
    deadline: float,
    show: Callable[[int, int], None],
) -> None:
    """Download into `target`, and try again after a fault that may pass.

    One count serves every fault: urllib3's own loop would end before a body is read. `show` is told
    the bytes so far, and the total if it is known.
    """
    failures = 0
    most_kept = target.tell()
    while True:
        _log.debug(f"GET {shown(request.url)}")
        try:
            transfer = _Transfer(request, environ, _STALL_SECONDS[failures])
            return transfer.copy_to(target, deadline, show)
        except TransferError as error:
            _log.debug(error.problem)
            if error.kind is RefusedError and _sends_optional_login(request):
                _log.info("the server rejected the token or the .netrc login; going on without it")
                request = request._replace(token="", netrc=False)
                continue

            if request.resume and target.tell() >= most_kept + _HEADWAY:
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
    """Appends a download to a file, and keeps the checksum of all that the file holds."""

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


def _empty(file: IO[bytes]) -> None:
    file.seek(0)
    file.truncate()


class _Transfer(threading.Thread):
    """Makes one attempt. The thread receives blocks, and the caller writes them and keeps time."""

    def __init__(self, request: Request, environ: Environ, stall_seconds: float) -> None:
        super().__init__(name="level-zero-sdk download", daemon=True)
        self._request = request
        self._environ = environ
        self._stall_seconds = stall_seconds
        # Each block with its place in the file.
        self._blocks: queue.Queue[tuple[int, bytes]] = queue.Queue(_QUEUED_BLOCKS)
        self._already_here = 0
        self._length = 0  # Of the whole file. Zero where the server does not say.
        self._error: Exception | None = None
        self._is_abandoned = False

    def copy_to(self, target: IO[bytes], deadline: float, show: Callable[[int, int], None]) -> None:
        """Complete the file in `target`, and verify it."""
        if not self._request.resume:
            _empty(target)
        copy = _Copy(target)
        if copy.size and copy.sha256 == self._request.sha256:
            return
        self._already_here = copy.size
        with ExitStack() as cleanup:
            cleanup.callback(self._abandon)
            self.start()
            for place, block in self._blocks_in_time(deadline, show):
                if place == 0 and copy.size:
                    # The server sends the whole file, or an error page. What had arrived is kept
                    # until the checksum has shown which.
                    copy = _Copy(cleanup.enter_context(tempfile.TemporaryFile()))
                copy.add(block)
            if self._error:
                raise _meaning(self._error)
            if self._request.sha256 not in (None, copy.sha256):
                problem = f"its SHA-256 is {copy.sha256}, expected {self._request.sha256}"
                if copy.size > self._already_here:
                    _empty(copy.file)
                # Worth another try: a cut body with no Content-Length also ends up here.
                raise TransferError(problem, "check the source", retry=True)
            if copy.file is not target:
                _empty(target)
                copy.file.seek(0)
                shutil.copyfileobj(copy.file, target)

    def _abandon(self) -> None:
        self._is_abandoned = True
        with suppress(queue.Empty):  # The thread may be waiting for room.
            self._blocks.get_nowait()

    def _blocks_in_time(
        self, deadline: float, show: Callable[[int, int], None]
    ) -> Iterator[tuple[int, bytes]]:
        """Yield what the thread receives, until it ends or a limit is reached."""
        last_progress = time.monotonic()
        size = self._already_here
        while self.is_alive() or not self._blocks.empty():
            self.join(0.05)
            for _ in range(self._blocks.qsize()):
                place, block = self._blocks.get()
                yield place, block
                size = place + len(block)
                last_progress = time.monotonic()
            show(size, self._length)

            if max(self._length, size) > self._request.limit:
                problem = f"it is larger than {self._request.limit >> 20} MB"
                raise TransferError(problem, TOO_LARGE, UnfitError)
            if time.monotonic() >= deadline:
                raise TransferError("too slow, and the time allowed ran out", whole_host=True)
            if time.monotonic() - last_progress >= self._stall_seconds:
                raise TransferError("the transfer stalled", retry=True, whole_host=True)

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
            raise _refusal(response)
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
    """Tell whether the server cannot send the rest of the file, but might send all of it."""
    if response.status_code == HTTPStatus.PARTIAL_CONTENT:
        sent_range = response.headers.get("Content-Range", f"bytes {start}-")
        return not sent_range.startswith(f"bytes {start}-")
    return response.status_code not in (HTTPStatus.OK, *_BUSY_STATUSES)


def _refuse_web_page(url: str, first_block: bytes) -> None:
    """Raise an error if the server sends a page in place of a file, as a proxy's sign-in does."""
    path = urlsplit(url).path
    if path.endswith("/"):  # That asks for a folder's listing.
        return
    if first_block.lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"<"):
        expected = "a zip" if path.endswith(".zip") else "the file"
        problem = f"the server sent a web page, not {expected} (a proxy sign-in?)"
        raise TransferError(problem, "sign in and retry")


class _Session(requests.Session):
    """Sends a login only where it was meant to go, and never leaves HTTPS."""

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
        """Return where the reply redirects to, unless that is less safe."""
        target: str | None = super().get_redirect_target(resp)
        if target:
            resp.close()  # requests would read the body first, however long.
            scheme = urlsplit(urljoin(resp.url, target)).scheme
            if scheme not in ("https", urlsplit(resp.url).scheme):
                raise TransferError(f"the server redirects to an unsafe {scheme[:9]}: URL")
        return target

    def rebuild_auth(self, prepared_request: Any, response: Any) -> None:
        """Drop the login for another host, and add none from .netrc, where a stale one may lie."""
        if self.should_strip_auth(response.request.url, prepared_request.url):  # type: ignore[no-untyped-call]
            prepared_request.headers.pop("Authorization", None)

    def get_adapter(self, url: str) -> Any:
        """Give each handshake its own context: on Windows truststore relaxes it during one."""
        if url.lower().startswith("https:"):
            self.mount("https://", _TrustingAdapter(self._environ))
        return super().get_adapter(url)


class _TrustingAdapter(HTTPAdapter):
    """Trusts the system's store, and whatever the user names. `ssl` itself is not patched."""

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
            fix = f"point {variable} at a PEM file, or unset it"
            raise TransferError(problem, fix, whole_host=True) from None

    def init_poolmanager(self, *args: Any, **kwargs: Any) -> None:
        super().init_poolmanager(*args, **kwargs, ssl_context=self._context)

    def proxy_manager_for(self, proxy: str, **kwargs: Any) -> Any:
        if proxy.lower().startswith("https:"):
            kwargs["proxy_ssl_context"] = self._context
        return super().proxy_manager_for(proxy, **kwargs, ssl_context=self._context)


def _refusal(response: requests.Response) -> TransferError:
    """Say what a reply with another status than success means."""
    status = response.status_code
    problem = f"the server answered HTTP {status}"
    if status in (403, 429) and response.headers.get("x-ratelimit-remaining") == "0":
        problem = f"GitHub's rate limit is used up (HTTP {status})"
        return TransferError(problem, "set GITHUB_TOKEN, or try again in an hour")
    if status == 429 or (status == 403 and "Retry-After" in response.headers):
        return _busy(f"the server is limiting the rate of requests (HTTP {status})", response)
    if status == 408 or status >= 500:
        return _busy(problem, response)
    if status in (401, 403, 407):
        fix = "check the login in LZ_SDK_MIRROR, HTTPS_PROXY or .netrc"
        return TransferError(problem, fix, RefusedError)
    kind = MissingError if status in (404, 410) else SourceError
    return TransferError(problem, "check the version and LZ_SDK_MIRROR", kind)


def _busy(problem: str, response: requests.Response) -> TransferError:
    """Make the error for a server that may answer later, with the wait that it asks for."""
    wait = 0.0
    with suppress(urllib3.exceptions.InvalidHeader, ValueError, OverflowError):
        wait = urllib3.Retry().get_retry_after(response.raw) or 0.0
    return TransferError(problem, "try again later", retry=True, whole_host=wait > 0, wait=wait)


def _meaning(error: Exception) -> Exception:
    """Put a library's error in our own words. Any other error is returned as it is."""
    if not isinstance(error, OSError | ValueError | urllib3.exceptions.HTTPError):
        return error
    causes = list(_causes(error))
    for cause in causes:
        if isinstance(cause, ssl.SSLCertVerificationError):
            return TransferError(
                f"the certificate is not trusted ({getattr(cause, 'verify_message', '')})",
                "add your organisation's root certificate to the system's store, "
                "or name it in SSL_CERT_FILE",
                whole_host=True,
            )
    if isinstance(error, requests.exceptions.ChunkedEncodingError):
        return TransferError("the connection was cut", retry=True)
    if isinstance(error, requests.TooManyRedirects):
        return TransferError("the server redirects in a loop (a proxy sign-in?)")
    if isinstance(error, requests.exceptions.InvalidSchema) and "SOCKS" in str(error):
        problem = "the proxy is a SOCKS proxy, and that needs the package PySocks"
        return TransferError(problem, "install PySocks in this Python", whole_host=True)
    if isinstance(error, ValueError):
        return TransferError("the URL, a redirect or the proxy setting is malformed")
    return _failed_connection(error, first_cause=causes[-1])


def _causes(error: BaseException) -> Iterator[BaseException]:
    """Yield the error, then its cause, and so on. urllib3 also passes a cause as an argument."""
    yield error
    for inner in (error.__cause__ or error.__context__, *error.args):
        if isinstance(inner, BaseException):
            yield from _causes(inner)
            return


def _failed_connection(error: Exception, first_cause: BaseException) -> TransferError:
    """Say whether the proxy or the server failed, and how."""
    if str(first_cause).startswith(_TUNNEL_FAILED):  # http.client gives the status only so.
        status = str(first_cause).removeprefix(_TUNNEL_FAILED)[:3]
        problem = f"the proxy answered HTTP {status}"
        if status == "407":
            fix = "put the user name and password in HTTPS_PROXY"
            return TransferError(problem, fix, whole_host=True)
        return TransferError(problem, retry=status.startswith("5"), whole_host=True)

    peer = "server"
    if isinstance(error, requests.exceptions.ProxyError) or "SOCKS" in str(error):
        peer = "proxy"
    how = type(first_cause).__name__
    if getattr(first_cause, "errno", None):  # Then the words are the system's, and hold no URL.
        how = reason(first_cause)
    problem = f"the connection to the {peer} failed ({how})"
    return TransferError(problem, retry=True, whole_host=True)
