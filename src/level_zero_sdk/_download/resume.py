"""Downloads large files so that an interruption loses nothing that has already arrived.

The files are kept outside the staging folder until their cache entry is complete. An unfinished
file has the suffix `.part`. The caller holds the lock of the entry's kind.
"""

from collections.abc import Iterable
from pathlib import Path
from urllib.parse import unquote, urlsplit

from .. import _log
from .._cache import files
from .downloader import Downloader, SourceFile

MAX_SIZE = 512 << 20
PARTIAL = ".part"


def read_file_name(url: str) -> str:
    """Return the name of the file at this URL."""
    return unquote(urlsplit(url).path).rpartition("/")[2]


def download(downloader: Downloader, source: SourceFile, folder: Path) -> Path:
    """Download whatever is missing of a file into `folder`, and return the verified file.

    The caller must not move the file, so that it is still there after a later failure.
    """
    folder.mkdir(exist_ok=True)
    file = folder / read_file_name(str(source.location))
    if file.is_file() and files.hash_file(file) == source.sha256:
        return file

    _log.info(f"Downloading {file.name}")
    part = folder / (file.name + PARTIAL)
    try:
        with open(part, "a+b") as target:
            downloader.download(source._replace(max_bytes=MAX_SIZE), target, resume=True)
        files.rename(part, file)
    finally:
        if part.is_file() and not 0 < part.stat().st_size <= MAX_SIZE:
            delete([part])
    return file


def delete(downloaded: Iterable[Path]) -> None:
    """Delete downloaded files, and their folder if it is then empty."""
    for file in downloaded:
        files.remove(file)
        files.remove_if_empty(file.parent)
