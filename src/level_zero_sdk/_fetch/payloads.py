"""Downloads large files so that a failure, Ctrl-C or a kill loses nothing that has arrived.

They are kept outside the staging folder until their entry is whole: a verified one under its own
name, and the start of one under that name and `.part`. The caller holds the kind's lock.
"""

from collections.abc import Iterable
from pathlib import Path
from urllib.parse import unquote, urlsplit

from .. import _log
from .._store import Store, files
from .._store.entry import Kind
from .download import Downloader

MAX_PAYLOAD = 512 << 20
PARTIAL = ".part"


def name_in(url: str) -> str:
    """Return the name of the file at this URL."""
    return unquote(urlsplit(url).path).rpartition("/")[2]


def fetch(
    downloader: Downloader, store: Store, kind: Kind, url: str, sha256: str, *, netrc: bool = False
) -> Path:
    """Return the verified file, and download what is missing of it.

    Read or copy the file, but do not move it: it must outlast a later failure.
    """
    folder = store.writable.payloads(kind)
    folder.mkdir(exist_ok=True)
    file = folder / name_in(url)
    if file.is_file() and files.sha256(file) == sha256:
        return file

    _log.info(f"downloading {file.name}")
    part = folder / (file.name + PARTIAL)
    try:
        with open(part, "a+b") as target:
            downloader.copy(url, MAX_PAYLOAD, target, sha256=sha256, netrc=netrc, resume=True)
        files.rename(part, file)
    finally:
        _remove_if_useless(part)
    return file


def forget(fetched: Iterable[Path]) -> None:
    """Delete these files, once their entry is published."""
    for file in fetched:
        files.remove(file)
        files.remove_if_empty(file.parent)


def _remove_if_useless(part: Path) -> None:
    if part.is_file() and not 0 < part.stat().st_size <= MAX_PAYLOAD:
        forget([part])
