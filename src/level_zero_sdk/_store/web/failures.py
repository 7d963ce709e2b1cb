"""What each failure of a request means.

The libraries' own messages can quote a URL with its password, so none is passed on.
"""

import ssl
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

import requests
import urllib3

from ..._errors import reason

_CONNECTION_FIX = "check the connection and HTTPS_PROXY, or set LZ_SDK_MIRROR"
_TUNNEL_FAILED = "Tunnel connection failed: "


@dataclass
class TransferError(Exception):
    problem: str
    fix: str = _CONNECTION_FIX
    retry: bool = False
    whole_host: bool = False  # Asking this host for another file would fail the same way.
    status: int = 0
    wait: float = 0.0


def refusal(response: requests.Response) -> TransferError:
    status = response.status_code
    error = TransferError(f"the server answered HTTP {status}", status=status)
    with suppress(urllib3.exceptions.InvalidHeader, ValueError, OverflowError):
        error.wait = urllib3.Retry().get_retry_after(response.raw) or 0.0
    asks_to_wait = status == 403 and "Retry-After" in response.headers
    if status in (403, 429) and response.headers.get("x-ratelimit-remaining") == "0":
        error.problem = f"GitHub's rate limit is used up (HTTP {status})"
        error.fix = "set GITHUB_TOKEN, or try again in an hour"
    elif status in (408, 429) or status >= 500 or asks_to_wait:
        if status in (403, 429):
            error.problem = f"the server is limiting the rate of requests (HTTP {status})"
        error.fix = "try again later"
        error.retry = True
        error.whole_host = error.wait > 0  # Requests for other files would not help it.
    elif status in (401, 403, 407):
        error.fix = "check the login in LZ_SDK_MIRROR, HTTPS_PROXY or .netrc"
    else:
        error.fix = "check the version and LZ_SDK_MIRROR"
    return error


@contextmanager
def translated() -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError, urllib3.exceptions.HTTPError) as error:
        raise _meaning(error) from None


def _meaning(error: Exception) -> TransferError:
    causes: list[BaseException] = [error]
    for cause in causes:
        # urllib3 hands some causes on as arguments.
        inner = [cause.__cause__ or cause.__context__, *cause.args]
        causes += [each for each in inner if isinstance(each, BaseException)][:1]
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

    root = causes[-1]
    if str(root).startswith(_TUNNEL_FAILED):
        status = str(root).removeprefix(_TUNNEL_FAILED)[:3]
        failure = TransferError(f"the proxy answered HTTP {status}", whole_host=True)
        failure.retry = status.startswith("5")
        if status == "407":
            failure.fix = "put the user name and password in HTTPS_PROXY"
        return failure
    by_proxy = isinstance(error, requests.exceptions.ProxyError) or "SOCKS" in str(error)
    who = "the proxy" if by_proxy else "the server"
    words = reason(root) if getattr(root, "errno", None) else type(root).__name__
    return TransferError(f"the connection to {who} failed ({words})", retry=True, whole_host=True)
