"""Gets prebuilt helpers from the wheel's bundle and from the user's mirror.

A helper is native code, so a mirror at a URL must use https. A helper from a mirror is saved in the
cache, for when the mirror cannot be reached.
"""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from .. import _settings
from .._advice import advise
from .._cache import Cache
from .._cache.files import hash_bytes
from .._cache.staging import find_recent_failure, locked_stage
from .._download import BUNDLE
from .._download.downloader import Downloader, SourceFile, list_network_settings
from .._download.mirror import FolderMirror, Mirror, WebMirror
from .._errors import CacheError, NotFoundError, SdkError, SourceError, redact_url
from .._settings import Environ
from . import cached
from .cached import HELPER, SUFFIX

FOLDER = "helpers"  # Inside a mirror.
_PURPOSE = "Triton's prebuilt helpers"
_SECONDS = 10.0  # After this long, compiling would have been faster.
_web_mirrors: dict[str, WebMirror] = {}  # By URL. A process reads each index only once.


class MirroredHelper(NamedTuple):
    """A helper that the bundle or a mirror lists."""

    label: str
    file: SourceFile
    is_bundled: bool


def make_mirror_path(label: str) -> str:
    """Return the relative path of a helper in a mirror."""
    return f"{FOLDER}/{label}{SUFFIX}"


def list_helpers(environ: Environ, cache: Cache) -> Iterator[MirroredHelper]:
    """Yield the bundle's helpers and then the mirror's. The mirror is not read before its turn.

    Raise SourceError if the mirror is a folder that cannot be read.
    """
    if os.path.isdir(BUNDLE):
        yield from _list_indexed(FolderMirror(BUNDLE), is_bundled=True)
    setting = _settings.mirror(environ)
    if isinstance(setting, Path):
        yield from _list_indexed(FolderMirror(setting), is_bundled=False)
    elif setting and _is_https(setting) and not _settings.offline(environ):
        if setting not in _web_mirrors:
            _web_mirrors[setting] = _open_web_mirror(setting, environ, cache)
        yield from _list_indexed(_web_mirrors[setting], is_bundled=False)


def _list_indexed(source: Mirror, *, is_bundled: bool) -> Iterator[MirroredHelper]:
    """Yield the helpers for this operating system that a mirror's index lists."""
    for path, sha256 in source.index.items():
        label = path.removeprefix(f"{FOLDER}/").removesuffix(SUFFIX)
        if path == make_mirror_path(label) and HELPER.is_label(label):
            yield MirroredHelper(label, source.locate(path, sha256), is_bundled)


def _open_web_mirror(url: str, environ: Environ, cache: Cache) -> WebMirror:
    """Download a mirror's index. After a failure it is empty, and the back-off saves the reason."""
    downloader = Downloader(environ, _SECONDS, _PURPOSE)
    web = WebMirror(url, downloader)
    try:
        retry_key = downloader.make_retry_key()
        with locked_stage(cache, HELPER.prefix, seconds=_SECONDS, retry_key=retry_key):
            # It is not an error if a mirror has no index.
            if not web.index and web.index_error and not isinstance(web.index_error, NotFoundError):
                raise web.index_error
    except CacheError:
        return WebMirror(url, Downloader(environ, _SECONDS, _PURPOSE))  # Read it without the lock.
    except SourceError:
        web.index = {}
    return web


def read(helper: MirroredHelper, environ: Environ, cache: Cache) -> bytes:
    """Return a helper's verified library. Save a mirror's copy in the cache if possible."""
    if not helper.is_bundled:
        downloader = Downloader(environ, _SECONDS, _PURPOSE)
        retry_key = downloader.make_retry_key(helper.label)
        lock = locked_stage(cache, HELPER.prefix, seconds=_SECONDS, retry_key=retry_key)
        with suppress(CacheError), lock as stage:
            for entry in cached.list_entries(cache):  # Another process may have been first.
                with suppress(SourceError):
                    library = cached.read(entry) if entry.label == helper.label else b""
                    if hash_bytes(library) == helper.file.sha256:
                        return library
            library = downloader.read(helper.file)
            cached.publish(cache, stage, helper.label, library, str(helper.file))
            return library
    return Downloader(environ, _SECONDS, _PURPOSE).read(helper.file)


def find_mirror_error(environ: Environ, cache: Cache) -> SdkError | None:
    """Return the reason why the user's mirror cannot be read, if it is known without a network."""
    setting = _settings.mirror(environ)
    if isinstance(setting, str):
        return find_recent_failure(cache, HELPER.prefix, list_network_settings(environ))
    if isinstance(setting, Path):
        try:
            _ = FolderMirror(setting).index
        except SourceError as error:
            return error
    return None


def explain_missing_helper(environ: Environ, cache: Cache) -> SdkError | None:
    """Return the reason why the user's mirror gave no helper, if there is a mirror."""
    setting = _settings.mirror(environ)
    if isinstance(setting, str) and not _is_https(setting):
        return SdkError(
            f"Prebuilt helpers are not downloaded from {redact_url(setting)}, because they are "
            "native code and plain http is not secure.",
            "Set LZ_SDK_MIRROR to an https:// URL, or to the mirror's folder",
        )
    error = find_mirror_error(environ, cache)
    has_been_read = isinstance(setting, Path) or setting in _web_mirrors
    if error or not has_been_read:
        return error
    return NotFoundError(
        "The mirror has no helpers for this Triton, Python and SYCL runtime.",
        advise(
            "On a machine with a compiler and the same torch and Python, run",
            ["lz-sdk", "prebuild", "--into", "FOLDER"],
        ),
    )


def _is_https(url: str) -> bool:
    return url.lower().startswith("https:")
