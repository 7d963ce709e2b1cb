"""One URL through requests: its attempts, a clock that the other side cannot stop, and the errors.

Socket timeouts do not bound a name look-up, or headers that come a byte at a time. So the request
runs in a daemon thread that the caller can walk away from. The libraries' own messages can quote a
URL with its password, so none is passed on.
"""

import hashlib
import queue
import ssl
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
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
_TUNNEL_FAILED = "Tunnel connection failed: "


class Request(NamedTuple):
    url: str
    limit: int
    sha256: str | None = None
    token: str = ""
    netrc: bool = False  # Whether a login from that file may be sent. Public sources need none.
    resume: bool = False  # Whether what the target holds is the file's start. It needs `sha256`.


@dataclass
class TransferError(Exception):
    problem: str
    fix: str = "check the connection and HTTPS_PROXY, or set LZ_SDK_MIRROR"
    kind: type[SourceError] = SourceError
    retry: bool = False
    whole_host: bool = False  # Asking this host for another file would fail the same way.
    wait: float = 0.0


def get(
    request: Request,
    target: IO[bytes],
    environ: Environ,
    deadline: float,
    show: Callable[[int, int], None],
) -> None:
    """One count serves every fault. urllib3's own loop would end before a body is read."""
    for attempt, stall in enumerate(_STALL_SECONDS, 1):
        _log.debug(f"GET {shown(request.url)}")
        try:
            return _Transfer(request, environ, stall).copy_to(target, deadline, show)
        except TransferError as error:
            _log.debug(error.problem)
            has_spare_login = request.token or (request.netrc and _netrc_login(request))
            if error.kind is RefusedError and has_spare_login:
                _log.info("the server rejected the token or the .netrc login; going on without it")
                return get(request._replace(token="", netrc=False), target, environ, deadline, show)
            pause = min(max(error.wait, 0.2 * attempt), _MAX_PAUSE)
            is_last = attempt == len(_STALL_SECONDS) or time.monotonic() + pause >= deadline
            if is_last or not error.retry:
                raise
        time.sleep(pause)
    return None


class _Transfer(threading.Thread):
    def __init__(self, request: Request, environ: Environ, stall: float) -> None:
        super().__init__(name="level-zero-sdk download", daemon=True)
        self._request, self._environ, self._stall = request, environ, stall
        self._blocks: queue.Queue[bytes] = queue.Queue(2000)
        self._length = 0  # Of the whole file. Zero where the server does not say.
        self._start = 0  # The place in the file of the first block.
        self._error: Exception | None = None
        self._is_abandoned = False

    def copy_to(self, target: IO[bytes], deadline: float, show: Callable[[int, int], None]) -> None:
        digest = hashlib.sha256()
        if self._request.resume:
            digest = _digest_so_far(target)
        else:
            _empty(target)
        if target.tell() and digest.hexdigest() == self._request.sha256:
            return
        self._start = kept = target.tell()
        last_progress = time.monotonic()
        self.start()
        try:
            while self.is_alive() or not self._blocks.empty():
                self.join(0.05)
                for _ in range(self._blocks.qsize()):
                    block = self._blocks.get()
                    if kept != self._start:  # The server sends the whole file.
                        _empty(target)
                        digest, kept = hashlib.sha256(), 0
                    target.write(block)
                    digest.update(block)
                    last_progress = time.monotonic()
                show(target.tell(), self._length)
                if max(self._length, target.tell()) > self._request.limit:
                    problem = f"it is larger than {self._request.limit >> 20} MB"
                    raise TransferError(problem, TOO_LARGE, UnfitError)
                if time.monotonic() >= deadline:
                    raise TransferError("too slow, and the time allowed ran out", whole_host=True)
                if time.monotonic() - last_progress >= self._stall:
                    raise TransferError("the transfer stalled", retry=True, whole_host=True)
        finally:
            self._is_abandoned = True
            with suppress(queue.Empty):  # The thread may be waiting for room.
                self._blocks.get_nowait()
        if self._error:
            raise _meaning(self._error)
        if self._request.sha256 not in (None, digest.hexdigest()):
            _empty(target)
            # Worth another try: a cut body with no Content-Length also ends up here.
            problem = f"its SHA-256 is {digest.hexdigest()}, expected {self._request.sha256}"
            raise TransferError(problem, "check the source", retry=True)

    def run(self) -> None:
        try:
            with _Session(self._environ) as session:
                response = session.open(self._request, self._stall + 1, self._start)
                if self._start and response.status_code == 416:
                    response = session.open(self._request, self._stall + 1, 0)
                self._receive(response)
        except Exception as error:  # noqa: BLE001 - raised again in the calling thread
            self._error = error

    def _receive(self, response: requests.Response) -> None:
        if response.status_code == 200:
            self._start = 0
        elif response.status_code != 206 or not self._start:
            raise _refusal(response)
        if "Content-Encoding" not in response.headers and response.raw.length_remaining:
            self._length = self._start + response.raw.length_remaining
        response.raw.enforce_content_length = True  # The default only from urllib3 2 on.
        path = urlsplit(self._request.url).path
        for number, block in enumerate(response.iter_content(_BLOCK)):
            is_first = number == 0 and not self._start
            is_page = is_first and block.lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"<")
            if is_page and not path.endswith("/"):  # That asks for a folder's listing.
                expected = "a zip" if path.endswith(".zip") else "the file"
                problem = f"the server sent a web page, not {expected} (a proxy sign-in?)"
                raise TransferError(problem, "sign in and retry")
            if self._is_abandoned:
                return
            self._blocks.put(block)


def _empty(target: IO[bytes]) -> None:
    target.seek(0)
    target.truncate()


def _digest_so_far(target: IO[bytes]) -> "hashlib._Hash":
    target.seek(0)
    digest = hashlib.sha256()
    while block := target.read(1 << 20):
        digest.update(block)
    return digest


def _netrc_login(request: Request) -> tuple[str, str] | None:
    return requests.utils.get_netrc_auth(request.url)


class _Session(requests.Session):
    def __init__(self, environ: Environ) -> None:
        super().__init__()
        self._environ = environ

    def open(self, request: Request, timeout: float, start: int) -> requests.Response:
        self.headers.update({"Accept-Encoding": "identity", "User-Agent": "level-zero-sdk"})
        if request.token:
            self.headers["Authorization"] = f"Bearer {request.token}"
        user, password = requests.utils.get_auth_from_url(request.url)
        if urlsplit(request.url).username:
            self.auth = (user or urlsplit(request.url).username or "", password)
        elif not request.netrc:
            self.auth = lambda prepared: prepared  # With none, requests would read .netrc.
        authorities = requests.utils.DEFAULT_CA_BUNDLE_PATH  # The adapter has the others.
        headers = {"Range": f"bytes={start}-"} if start else {}
        return self.get(
            request.url, headers=headers, timeout=timeout, stream=True, verify=authorities
        )

    def get_redirect_target(self, resp: requests.Response) -> str | None:
        target: str | None = super().get_redirect_target(resp)
        if target:
            resp.close()  # requests would read the body first, however long.
            scheme = urlsplit(urljoin(resp.url, target)).scheme
            if scheme not in ("https", urlsplit(resp.url).scheme):
                raise TransferError(f"the server redirects to an unsafe {scheme[:9]}: URL")
        return target

    def rebuild_auth(self, prepared_request: Any, response: Any) -> None:
        """The next host gets no login from .netrc, where a stale one may lie."""
        if self.should_strip_auth(response.request.url, prepared_request.url):  # type: ignore[no-untyped-call]
            prepared_request.headers.pop("Authorization", None)

    def get_adapter(self, url: str) -> Any:
        # No two handshakes share a context: on Windows truststore relaxes it during one.
        if url.lower().startswith("https:"):
            self.mount("https://", _TrustingAdapter(self._environ))
        return super().get_adapter(url)


class _TrustingAdapter(HTTPAdapter):
    """It trusts the system's store, and whatever the user names. `ssl` itself is not patched."""

    def __init__(self, environ: Environ) -> None:
        self._context = truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        for name in ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"):
            path = as_path(environ[name]) if text(environ, name) else None
            try:
                if path and path.is_dir():
                    self._context.load_verify_locations(capath=path)
                elif path:
                    self._context.load_verify_locations(cafile=path)
            except OSError:
                problem = f"{name} names {path}, which is not a readable file of certificates"
                fix = f"point {name} at a PEM file, or unset it"
                raise TransferError(problem, fix, whole_host=True) from None
        super().__init__()

    def init_poolmanager(self, *args: Any, **kwargs: Any) -> None:
        super().init_poolmanager(*args, **kwargs, ssl_context=self._context)

    def proxy_manager_for(self, proxy: str, **kwargs: Any) -> Any:
        if proxy.lower().startswith("https:"):
            kwargs["proxy_ssl_context"] = self._context
        return super().proxy_manager_for(proxy, **kwargs, ssl_context=self._context)


def _refusal(response: requests.Response) -> TransferError:
    status = response.status_code
    problem = f"the server answered HTTP {status}"
    wait = 0.0
    with suppress(urllib3.exceptions.InvalidHeader, ValueError, OverflowError):
        wait = urllib3.Retry().get_retry_after(response.raw) or 0.0
    if status in (403, 429) and response.headers.get("x-ratelimit-remaining") == "0":
        problem = f"GitHub's rate limit is used up (HTTP {status})"
        return TransferError(problem, "set GITHUB_TOKEN, or try again in an hour")
    if status == 429 or (status == 403 and "Retry-After" in response.headers):
        problem = f"the server is limiting the rate of requests (HTTP {status})"
    elif status in (401, 403, 407):
        fix = "check the login in LZ_SDK_MIRROR, HTTPS_PROXY or .netrc"
        return TransferError(problem, fix, RefusedError)
    elif status < 500 and status != 408:
        kind = MissingError if status in (404, 410) else SourceError
        return TransferError(problem, "check the version and LZ_SDK_MIRROR", kind)
    return TransferError(problem, "try again later", retry=True, whole_host=wait > 0, wait=wait)


def _meaning(error: Exception) -> Exception:
    if not isinstance(error, OSError | ValueError | urllib3.exceptions.HTTPError):
        return error
    causes: list[BaseException] = [error]
    for cause in causes:
        inner = [cause.__cause__ or cause.__context__, *cause.args]  # urllib3 uses both.
        causes += [each for each in inner if isinstance(each, BaseException)][:1]
        if isinstance(cause, ssl.SSLCertVerificationError):
            problem = f"the certificate is not trusted ({getattr(cause, 'verify_message', '')})"
            fix = "add your organisation's root certificate to the system's store, or name it in "
            return TransferError(problem, f"{fix}SSL_CERT_FILE", whole_host=True)
    root = causes[-1]
    if isinstance(error, requests.exceptions.ChunkedEncodingError):
        return TransferError("the connection was cut", retry=True)
    if isinstance(error, requests.TooManyRedirects):
        return TransferError("the server redirects in a loop (a proxy sign-in?)")
    if isinstance(error, requests.exceptions.InvalidSchema) and "SOCKS" in str(error):
        problem = "the proxy is a SOCKS proxy, and that needs the package PySocks"
        return TransferError(problem, "install PySocks in this Python", whole_host=True)
    if isinstance(error, ValueError):
        return TransferError("the URL, a redirect or the proxy setting is malformed")
    if str(root).startswith(_TUNNEL_FAILED):
        status = str(root).removeprefix(_TUNNEL_FAILED)[:3]
        failure = TransferError(f"the proxy answered HTTP {status}", whole_host=True)
        failure.retry = status.startswith("5")
        if status == "407":
            failure.fix = "put the user name and password in HTTPS_PROXY"
        return failure
    by_proxy = isinstance(error, requests.exceptions.ProxyError) or "SOCKS" in str(error)
    words = reason(root) if getattr(root, "errno", None) else type(root).__name__
    problem = f"the connection to the {'proxy' if by_proxy else 'server'} failed ({words})"
    return TransferError(problem, retry=True, whole_host=True)
