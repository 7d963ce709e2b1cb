"""requests, told whom to trust and who may see a login."""

import base64
import os
import ssl
from typing import Any
from urllib.parse import unquote, urljoin, urlsplit

import requests
import truststore
from requests.adapters import BaseAdapter, HTTPAdapter

from ..._settings import Environ, as_path, text
from .failures import TransferError

_CERTIFICATE_VARIABLES = ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE")


def netrc_login(url: str) -> str:
    found = requests.utils.get_netrc_auth(url)
    return _basic_login(*found) if found else ""


def _basic_login(user: str, password: str) -> str:
    return "Basic " + base64.b64encode(f"{user}:{password}".encode()).decode()


class Session(requests.Session):
    """For one request. `login` is its Authorization header, unless the URL holds a password."""

    timeout = 0.0

    def __init__(self, url: str, login: str, environ: Environ) -> None:
        super().__init__()
        parts = urlsplit(url)
        self.url = parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()
        self._environ = environ
        self.max_redirects = 10
        self.auth = lambda request: request  # Without one, requests would take it from .netrc.
        self.headers.update({"Accept-Encoding": "identity", "User-Agent": "level-zero-sdk"})
        if parts.username:
            login = _basic_login(unquote(parts.username), unquote(parts.password or ""))
        if login:
            self.headers["Authorization"] = login

    def open(self) -> requests.Response:
        authorities = requests.utils.DEFAULT_CA_BUNDLE_PATH  # The context has the others.
        return self.get(self.url, timeout=self.timeout, stream=True, verify=authorities)

    def get_redirect_target(self, resp: requests.Response) -> str | None:
        target: str | None = super().get_redirect_target(resp)
        if target:
            resp.close()  # requests would read the body first, however long.
            scheme = urlsplit(urljoin(resp.url, target)).scheme
            if scheme not in ("https", urlsplit(resp.url).scheme):
                raise TransferError(f"the server redirects to an unsafe {scheme[:9]}: URL")
        return target

    def rebuild_auth(self, prepared_request: Any, response: Any) -> None:
        """A login stays with its host, and the next host gets none from .netrc."""
        if self.should_strip_auth(response.request.url, prepared_request.url):  # type: ignore[no-untyped-call]
            prepared_request.headers.pop("Authorization", None)

    def get_adapter(self, url: str) -> BaseAdapter:
        # No two handshakes share a context: on Windows truststore relaxes it during one.
        if url.lower().startswith("https:"):
            self.mount("https://", _TrustingAdapter(_new_context(self._environ)))
        return super().get_adapter(url)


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


def _new_context(environ: Environ) -> ssl.SSLContext:
    """The system's store, and whatever the user names besides. `ssl` itself is not patched."""
    context = truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    for name in _CERTIFICATE_VARIABLES:
        if not text(environ, name):
            continue
        path = as_path(environ[name])
        try:
            if os.path.isdir(path):
                context.load_verify_locations(capath=path)
            else:
                context.load_verify_locations(cafile=path)
        except OSError:
            raise TransferError(
                f"{name} names {path}, which is not a readable file of certificates",
                f"point {name} at a PEM file, or unset it",
                whole_host=True,
            ) from None
    return context
