"""Reads a file from a URL or a folder, and verifies its checksum."""

import io
import math
import os
import time
from pathlib import Path
from typing import IO, NamedTuple
from urllib.parse import unquote, urlsplit

from .. import _log, _settings
from .._advice import advise
from .._cache import files
from .._errors import BadFileError, SourceError, describe_error, redact_url
from .._progress import Bar
from .._settings import Environ
from .._system.paths import list_folder
from . import BUNDLE, TOO_LARGE

MAX_DOWNLOAD = 64 << 20
OFFLINE = SourceError(
    "Downloads are turned off by LZ_SDK_OFFLINE.",
    advise("Remove the environment variable LZ_SDK_OFFLINE")
    + advise("Set LZ_SDK_MIRROR to a folder that has the files"),
)
_SILENT_SECONDS = 2.0
# A change in one of these variables could make a failed download succeed.
_NETWORK_VARIABLES = (
    *("LZ_SDK_VERSION", "LZ_SDK_MIRROR", "LZ_SDK_OFFLINE", "LZ_SDK_CACHE", "LZ_SDK_COMPILER"),
    *("HTTPS_PROXY", "HTTP_PROXY", "ALL_PROXY", "NO_PROXY", *_settings.TOKEN_VARIABLES),
    *("SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"),
)


class SourceFile(NamedTuple):
    """A file at a URL (a str) or on disk (a Path), and the checksum that it must have."""

    location: str | Path
    sha256: str | None = None
    netrc: bool = False  # Whether a login from .netrc may be sent. Public sources need none.
    token: str = ""
    max_bytes: int = MAX_DOWNLOAD

    def __str__(self) -> str:
        """Return the location without any password."""
        return redact_url(self.location) if isinstance(self.location, str) else str(self.location)


class Downloader:
    """Downloads files within one time limit, and skips hosts that have already failed.

    Set `purpose` (such as "the Level Zero SDK") for a download that starts automatically inside
    the user's program. The user then gets one line that says why they are waiting.
    """

    def __init__(self, environ: Environ, seconds: float = math.inf, purpose: str = "") -> None:
        self.environ = environ
        self._purpose = purpose
        self._has_announced = False
        self._deadline = time.monotonic() + seconds
        self._failed_hosts: dict[str, SourceError] = {}

    @property
    def seconds_left(self) -> float:
        return self._deadline - time.monotonic()

    def make_retry_key(self, subject: object = None) -> object:
        """Return the `retry_key` for `locked_stage`, or None if a failure is always retried.

        Only automatic downloads that use the network back off. `subject` separates one download
        from the others of its kind.
        """
        if not self._purpose or _log.on_command_line or _settings.offline(self.environ):
            return None
        if isinstance(_settings.mirror(self.environ), Path):
            return None
        return list_network_settings(self.environ, subject)

    def announce(self, detail: str) -> None:
        """Tell the user what an automatic download is doing. Only the first call prints."""
        if self._purpose and not self._has_announced:
            _log.announce(f"Downloading {self._purpose} ({detail})")
        self._has_announced = True

    def create_bar(self, name: str) -> Bar:
        """Return a progress bar, which stays invisible if the user has asked for no messages."""
        is_shown = _log.shows_info() if _log.on_command_line else bool(self._purpose)
        return Bar(name if is_shown else "")

    def read(self, file: SourceFile) -> bytes:
        """Return the verified content of a file. Raise SourceError if that is not possible."""
        if isinstance(file.location, Path):
            return read_from_disk(file)
        # A file without a checksum is only an index.
        if file.sha256 and urlsplit(file.location).netloc not in self._failed_hosts:
            if self._has_announced or not self._purpose:
                _log.info(f"Downloading {file}")
            self.announce(str(file))
        body = io.BytesIO()
        self.download(file, body)
        return body.getvalue()

    def download(self, file: SourceFile, target: IO[bytes], *, resume: bool = False) -> None:
        """Download a URL into `target`. With `resume`, continue after what `target` holds."""
        from . import http  # It imports requests, which a mirror in a folder does not need.

        url = urlsplit(str(file.location))
        if url.netloc in self._failed_hosts:
            raise self._failed_hosts[url.netloc]
        request = http.Request(
            str(file.location), file.max_bytes, file.sha256, file.token, file.netrc, resume
        )
        name = unquote(str(file))
        started = time.monotonic()
        try:
            with self.create_bar(name.rpartition("/")[2] if file.sha256 else "") as bar:
                for done, total in http.get(request, target, self.environ, self._deadline):
                    if time.monotonic() - started > _SILENT_SECONDS:
                        self.announce(f"waiting for {url.hostname}")
                    bar.update(done, total)
        except http.TransferError as failure:
            error = failure.kind(f"Cannot download {name}: {failure.problem}.", failure.fix)
            if failure.affects_host:
                self._failed_hosts[url.netloc] = error
            raise error from None


def list_network_settings(environ: Environ, subject: object = None) -> list[object]:
    """List everything that could make a failed download succeed if it changed."""
    values = [environ.get(name) or environ.get(name.lower()) for name in _NETWORK_VARIABLES]
    return [subject, values, list_folder(BUNDLE)]


def read_from_disk(file: SourceFile) -> bytes:
    """Return the verified content of a local file. Raise SourceError if that is not possible."""
    try:
        if os.path.getsize(file.location) > file.max_bytes:
            raise BadFileError(f"{file} is larger than {file.max_bytes >> 20} MB.", TOO_LARGE)
        content = Path(file.location).read_bytes()
    except OSError as error:
        raise _make_read_error(file, error) from None
    if file.sha256:
        _verify(file, files.hash_bytes(content))
    return content


def verify_on_disk(file: SourceFile) -> Path:
    """Verify a large local file without reading all of it into memory, and return its path."""
    try:
        _verify(file, files.hash_file(Path(file.location)))
    except OSError as error:
        raise _make_read_error(file, error) from None
    return Path(file.location)


def _make_read_error(file: SourceFile, error: OSError) -> SourceError:
    return SourceError(f"Cannot read {file}: {describe_error(error)}.", "Check that file")


def _verify(file: SourceFile, actual: str) -> None:
    if actual != file.sha256:
        problem = f"{file} has the wrong checksum: its SHA-256 is {actual}, expected {file.sha256}."
        raise SourceError(problem, "Download that file again")
