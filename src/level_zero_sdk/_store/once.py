"""A large download that many processes may want at the same moment."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from .. import _log, _settings
from .._errors import SourceError
from .backoff import Backoff
from .entry import Entry
from .store import Store
from .web.downloader import Downloader


class Download(NamedTuple):
    name: str  # Of the record of a failure.
    what: str  # As it is announced.
    seconds: float
    find: Callable[[Store], Entry | None]
    fetch: Callable[[Downloader, Store, Path], Entry]  # It gets an empty staging folder.


def fetch_once(download: Download, environ: _settings.Environ, store: Store) -> Entry:
    """Whoever gets the lock first downloads. Only a command tries again soon after a failure."""
    with store.locked(download.seconds + 30) as stage:
        entry = download.find(store)
        if entry:
            return entry
        downloader = Downloader(environ, download.seconds, announce=download.what)
        backoff = Backoff(store, download.name, downloader.circumstances)
        earlier = backoff.recall()
        if earlier and not _log.on_command_line:
            raise earlier
        try:
            return download.fetch(downloader, store, stage)
        except SourceError as error:
            if not isinstance(_settings.mirror(environ), Path):
                backoff.remember(error)
            raise
