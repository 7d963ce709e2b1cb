"""HTTP through requests: trust, credentials, redirects, and what each failure means.

The libraries' own messages can quote a URL with its password, so none is passed on.
"""

from __future__ import annotations

import email.utils
import os
import ssl
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any
from urllib.parse import unquote, urljoin, urlsplit

import requests
import truststore
import urllib3
from requests.adapters import HTTPAdapter

from .._errors import reason
from .._settings import as_path, text
from .transfer import CONNECTION_FIX, ELSEWHERE, Body, Request, TransferError

_MAX_REDIRECTS = 10
_BLOCK = 4096  # Also the least that counts as progress.
_CERTIFICATE_VARIABLES = ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE")
_CERTIFICATE_FIX = (
    "add your organisation's root certificate to the system's store, or name it in SSL_CERT_FILE"
)


class _Session(requests.Session):
    def get_redirect_target(self, resp: requests.Response) -> None:
        """requests would read a redirect's whole body, however long; Client follows them."""


class _TrustingAdapter(HTTPAdapter):
    def __init__(self, context: ssl.SSLContext) -> None:
        self._context = context
        super().__init__()

    def init_poolmanager(self, *args: Any, **kwargs: Any) -> None:
        super().init_poolmanager(*args, **kwargs, ssl_context=self._context)

    def proxy_manager_for(self, proxy: str, **kwargs: Any) -> Any:
        if proxy.lower().startswith("https:"):
            kwargs["proxy_ssl_context"] = self._context
        return super().proxy_manager_for(proxy, **kwargs, ssl_context=self._context)


class Client:
    def __init__(self, environ: Mapping[str, str]) -> None:
        self._environ = environ

    @contextmanager
    def open(self, request: Request, timeout: float) -> Iterator[Body]:
        with _Session() as session:
            with _translated():
                response = self._follow(session, request, timeout)
            with response:
                if response.status_code != 200:
                    raise _refusal(response)
                length = response.headers.get("Content-Length", "")
                known = length.isdecimal() and "Content-Encoding" not in response.headers

                def abort() -> None:
                    with suppress(AttributeError, ValueError, RuntimeError, OSError):
                        response.raw.shutdown()  # Since urllib3 2.3.

                yield Body(int(length[:18]) if known else None, _blocks(response), abort)

    def _follow(self, session: _Session, request: Request, timeout: float) -> requests.Response:
        url = request.url
        first = urlsplit(url)
        for _ in range(_MAX_REDIRECTS):
            parts = urlsplit(url)
            if parts.scheme not in ("https", first.scheme):
                raise TransferError(f"the server redirects to an unsafe {parts.scheme[:9]}: URL")
            if parts.scheme == "https":
                session.mount("https://", _TrustingAdapter(self._new_context()))
            host = parts.netloc.rpartition("@")[2]
            auth: Any = None
            if (parts.scheme, host) == (first.scheme, first.netloc.rpartition("@")[2]):
                auth = _credentials(request)
            response = session.get(
                parts._replace(netloc=host).geturl(),
                headers={"Accept-Encoding": "identity", "User-Agent": "level-zero-sdk"},
                auth=auth,
                timeout=timeout,
                stream=True,
                allow_redirects=False,
                verify=requests.utils.DEFAULT_CA_BUNDLE_PATH,  # The context has the others.
            )
            if not response.is_redirect:
                return response
            response.close()
            url = urljoin(url, response.headers["Location"])
        raise TransferError("the server redirects in a loop (a proxy sign-in?)")

    def _new_context(self) -> ssl.SSLContext:
        """The system's store, and whatever the user names besides. `ssl` itself is not patched.

        Never shared: on Windows truststore relaxes a context for the length of a handshake, and
        an abandoned attempt may still be in one.
        """
        context = truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        named = {text(self._environ, name): name for name in _CERTIFICATE_VARIABLES}
        for path, name in ((as_path(value), name) for value, name in named.items() if value):
            try:
                context.load_verify_locations(*((None, path) if os.path.isdir(path) else (path,)))
            except OSError:
                raise TransferError(
                    f"{name} names {path}, which is not a readable file of certificates",
                    f"point {name} at a PEM file, or unset it",
                    whole_host=True,
                ) from None
        return context


def _credentials(request: Request) -> Any:
    parts = urlsplit(request.url)
    if parts.username:
        return (unquote(parts.username).encode(), unquote(parts.password or "").encode())

    def bearer(prepared: requests.PreparedRequest) -> requests.PreparedRequest:
        prepared.headers["Authorization"] = f"Bearer {request.token}"
        return prepared

    return bearer if request.token else None


def _blocks(response: requests.Response) -> Iterator[bytes]:
    with _translated():
        yield from response.iter_content(_BLOCK)


def _refusal(response: requests.Response) -> TransferError:
    status = response.status_code
    why = f"the server answered HTTP {status}"
    if status in (403, 429) and response.headers.get("x-ratelimit-remaining") == "0":
        fix = "set GITHUB_TOKEN, or try again in an hour"
        return TransferError(f"GitHub's rate limit is used up (HTTP {status})", fix, status=status)
    if status in (408, 429) or status >= 500:
        wait = _seconds(response.headers.get("Retry-After", ""))
        fix = f"try again later, or {ELSEWHERE}"
        # A server that asks for time is not helped by requests for other files.
        return TransferError(why, fix, retry=True, whole_host=wait > 0, status=status, wait=wait)
    if status in (401, 403, 407):
        fix = f"check the user name and password in LZ_SDK_MIRROR or HTTPS_PROXY, or {ELSEWHERE}"
        return TransferError(why, fix, status=status)
    return TransferError(why, f"check the version and LZ_SDK_MIRROR, or {ELSEWHERE}", status=status)


def _seconds(retry_after: str) -> float:
    if retry_after.isdecimal():
        return float(retry_after)
    try:
        return email.utils.parsedate_to_datetime(retry_after).timestamp() - time.time()
    except (ValueError, OverflowError):
        return 0.0


@contextmanager
def _translated() -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError, urllib3.exceptions.HTTPError) as error:
        raise _meaning(error) from None


def _meaning(error: Exception) -> TransferError:
    causes: list[BaseException] = [error]
    for cause in causes:
        # urllib3 hands some causes on as arguments.
        inner = (cause.__cause__ or cause.__context__, *cause.args)
        causes += [e for e in inner if isinstance(e, BaseException) and e not in causes][:1]
        if isinstance(cause, ssl.SSLCertVerificationError):
            why = f"the certificate is not trusted ({getattr(cause, 'verify_message', '')})"
            return TransferError(why, _CERTIFICATE_FIX, whole_host=True)
    if isinstance(error, requests.exceptions.ChunkedEncodingError):
        return TransferError("the connection was cut", retry=True)
    if isinstance(error, ValueError):
        return TransferError("the URL, a redirect or the proxy setting is malformed")
    root = causes[-1]
    if str(root).startswith("Tunnel connection failed: "):
        status = str(root).split()[3]
        fix = CONNECTION_FIX if status != "407" else "put the user name and password in HTTPS_PROXY"
        why = f"the proxy answered HTTP {status}"
        return TransferError(why, fix, retry=status.startswith("5"), whole_host=True)
    who = "the proxy" if isinstance(error, requests.exceptions.ProxyError) else "the server"
    words = reason(root) if isinstance(root, OSError) and root.errno else type(root).__name__
    return TransferError(f"the connection to {who} failed ({words})", retry=True, whole_host=True)
