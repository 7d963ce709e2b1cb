"""Fetches what the cache lacks, in the one way: lock, look again, heed the back-off, stage.

So processes that need the same thing download it once, and a machine with no network does not wait
at every import.
"""

import json
import math
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Generic, TypeVar

from .. import _log, _settings
from .._errors import CacheError, SdkError, SourceError
from .._machine import names_in
from .._settings import TOKEN_VARIABLES, Environ
from .._store import Store, kinds
from .._store.entry import BAD_DATA_ERRORS, Kind
from .._store.files import fingerprint
from . import mirror
from .download import Downloader

Result = TypeVar("Result")

_BACKOFF_SECONDS = 600
_LONGEST_WAIT = 3 * 3600.0  # The holder's download may have no limit, and the waiter needs it too.
# A change in one of these could make a download succeed that has just failed.
_VARIABLES = (
    *("LZ_SDK_VERSION", "LZ_SDK_MIRROR", "LZ_SDK_OFFLINE", "LZ_SDK_CACHE", "LZ_SDK_COMPILER"),
    *("HTTPS_PROXY", "HTTP_PROXY", "ALL_PROXY", "NO_PROXY", *TOKEN_VARIABLES),
    *("SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"),
)


@dataclass(frozen=True)
class Download(Generic[Result]):
    """Describes one thing to bring into the cache."""

    kind: Kind
    # Names it in the line that tells a program's user why they wait. Empty for no such line.
    what: str
    # Looks for it in the cache.
    find: Callable[[Store], Result | None]
    # Builds it in an empty staging folder, and publishes it with `Store.publish`.
    fetch: Callable[[Downloader, Store, Path], Result]
    # Tells it from others of its kind, so that their failures do not hold it back. Plain values.
    subject: object = None
    # Limits the wait for the lock and the download together.
    seconds: float = math.inf
    # Limits the wait for the lock, where that should differ from `seconds`.
    lock_seconds: float | None = None


class RememberedError(SourceError):
    """Reports a failure of the last ten minutes, in place of another try."""


class Backoff:
    """Remembers a failure for ten minutes, or until the circumstances change.

    `circumstances` is whatever could make another try succeed. Only its digest is stored.
    """

    def __init__(self, store: Store, name: str, circumstances: object) -> None:
        self._store = store
        self._record = f"failed-{name}"
        self._digest = fingerprint(circumstances)

    def recall(self) -> RememberedError | None:
        """Return the failure that still holds, if there is one."""
        with suppress(*BAD_DATA_ERRORS):
            digest, when, problem, fix = json.loads(self._store.read(self._record) or b"")
            if digest == self._digest and abs(time.time() - when) < _BACKOFF_SECONDS:
                return RememberedError(
                    f"{problem} (remembered from the last ten minutes)", str(fix)
                )
        return None

    def remember(self, error: SdkError) -> None:
        """Record the failure, if the cache can be written to."""
        content = json.dumps([self._digest, time.time(), error.problem, error.fix])
        with suppress(CacheError):
            self._store.write(self._record, content.encode())

    def forget(self) -> None:
        self._store.drop(self._record)


def once(
    store: Store,
    name: str,
    *,
    find: Callable[[], Result | None],
    make: Callable[[Path], Result],
    circumstances: object,
    backs_off: bool,
    lock_seconds: float,
) -> Result:
    """Under the lock `name`, return what `find` finds, or else what `make` makes.

    `make` gets an empty staging folder, and publishes its result itself. With `backs_off`, its
    failure is raised again in place of a new try, for ten minutes or until `circumstances` (plain
    values, such as the proxy's address) change. A CacheError is this machine's disk, and is never
    remembered. After `lock_seconds` of waiting for another process, it gives up.
    """
    with store.locked(name, lock_seconds) as stage:
        found = find()  # Whoever held the lock before may have made it.
        if found is not None:
            return found

        backoff = Backoff(store, name, circumstances)
        earlier_failure = backoff.recall()
        if backs_off and earlier_failure:
            raise earlier_failure

        try:
            made = make(stage)
        except SdkError as error:
            if backs_off and not isinstance(error, CacheError):
                backoff.remember(error)
            raise
        backoff.forget()
        return made


def fetch_once(
    download: Download[Result], environ: Environ, store: Store, *, asked: bool = False
) -> Result:
    """Fetch this unless another process has just done so.

    `asked` says that the user called for it. Then, as in every command, it does not back off.
    """
    downloader = Downloader(environ, download.seconds, announce=download.what)
    is_implicit = not (asked or _log.on_command_line)
    return once(
        store,
        download.kind.prefix,
        find=lambda: download.find(store),
        make=lambda stage: download.fetch(downloader, store, stage),
        circumstances=_circumstances(environ, download.subject),
        backs_off=is_implicit and _may_use_network(environ),
        lock_seconds=download.lock_seconds or min(download.seconds, _LONGEST_WAIT),
    )


def mirror_fault(environ: Environ, store: Store) -> SdkError | None:
    """Say why the user's mirror cannot be read, as far as that is known without the network."""
    setting = _settings.mirror(environ)
    if isinstance(setting, str):
        return Backoff(store, kinds.HELPER.prefix, _circumstances(environ, None)).recall()
    if isinstance(setting, Path):
        try:
            mirror.FolderMirror(setting).read_index()
        except SourceError as error:
            return error
    return None


def _may_use_network(environ: Environ) -> bool:
    has_folder_mirror = isinstance(_settings.mirror(environ), Path)
    return not has_folder_mirror and not _settings.offline(environ)


def _circumstances(environ: Environ, subject: object) -> list[object]:
    """List what could make a download succeed that has just failed."""
    settings = [environ.get(name) or environ.get(name.lower()) for name in _VARIABLES]
    return [subject, settings, names_in(mirror.BUNDLE)]
