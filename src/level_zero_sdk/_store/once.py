"""A large download that many processes may want at the same moment."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from .. import _log, _settings
from .._errors import SourceError
from .backoff import Backoff
from .entry import Entry, Kind
from .store import Store
from .web.downloader import Downloader

_LOCK_SECONDS = 3 * 3600.0  # The holder's download has no limit, and the waiter needs it too.


class Download(NamedTuple):
    kind: Kind
    what: str  # As it is announced.
    find: Callable[[Store], Entry | None]
    fetch: Callable[[Downloader, Store, Path], Entry]  # It gets an empty staging folder.


def fetch_once(download: Download, environ: _settings.Environ, store: Store) -> Entry:
    """Whoever gets the lock first downloads. Only a command tries again soon after a failure."""
    with store.locked(download.kind, _LOCK_SECONDS) as stage:
        entry = download.find(store)
        if entry:
            return entry
        downloader = Downloader(environ, announce=download.what)
        backoff = Backoff(store, download.kind.prefix, [download.what, *downloader.circumstances])
        earlier = backoff.recall()
        if earlier and not _log.on_command_line:
            raise earlier
        try:
            return download.fetch(downloader, store, stage)
        except SourceError as error:
            if not isinstance(_settings.mirror(environ), Path):
                backoff.remember(error)
            raise
