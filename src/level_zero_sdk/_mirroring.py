"""Writing a mirror. setup.py writes the bundle with this code too."""

from __future__ import annotations

import os
from collections.abc import Sequence
from contextlib import AbstractContextManager
from pathlib import Path

from . import _archive, _files, _release, _sources
from ._errors import MissingError, SourceError
from ._install import file_offer
from ._release import Release, Want
from ._search import Search
from ._settings import as_path
from ._sources import catalog, sums
from ._sources.mirror import FolderMirror, read_index
from ._sources.network import Network
from ._sources.offer import ZipOffer, ZipSource


def mirror(search: Search, folder: Path, releases: Sequence[Release]) -> list[Path]:
    """Add these releases. With none: the pinned one, or all on offer and the loader's own."""
    named = [Want("pinned", release) for release in dict.fromkeys(releases)]
    named = named or (search.wants if search.pin else [])
    written, failures = [], []
    for want in named or [*_listed(search), *search.wants[:-1]]:
        try:
            written.append(add(search, folder, [want]))
        except SourceError as error:
            if not named and isinstance(error, MissingError):
                search.report.notice(error.problem)
            else:
                failures.append(error)
    if failures:
        raise SourceError("\n".join(error.problem for error in failures), failures[-1].fix)
    return list(dict.fromkeys(written)) or [add(search, folder, search.wants)]


def bundle(search: Search, folder: Path, what: str) -> Path:
    """Add what LZ_SDK_BUNDLE names: a version, `auto`, or a zip."""
    if what.lower() == "auto":
        return add(search, folder, search.wants)
    if release := _release.read(what):
        return add(search, folder, [Want("pinned", release)])
    return _store(file_offer(as_path(what), None, search.report), folder)


def add(search: Search, folder: Path, wants: list[Want]) -> Path:
    network, sources = _zip_sources(search)
    if os.path.isdir(folder):
        # What an earlier run verified and listed is not downloaded again.
        listed = _index(folder)
        present = FolderMirror(folder, catalog.load(), None)
        sources.insert(0, lambda want: [o for o in present(want) if o.name in listed])
    return _sources.first_usable(wants, sources, lambda offer: _store(offer, folder), network)


def _zip_sources(search: Search) -> tuple[Network, list[ZipSource]]:
    network = Network(search.environ, search.report, _sources.EXPLICIT_SECONDS)
    remote = _sources.remote_sources(search.settings, network)
    return network, [*_sources.local_sources(search.settings), *remote]


def _listed(search: Search) -> list[Want]:
    _, sources = _zip_sources(search)
    anything = Want("nearest", None)
    offered = {offer.release for source in sources for offer in anything.rank(source(anything))}
    return [Want("pinned", release) for release in sorted(filter(None, offered))]


def _index(folder: Path) -> dict[str, str]:
    return sums.parse(read_index(folder), str(folder / sums.NAME))


def _store(offer: ZipOffer, folder: Path) -> Path:
    """The zip first, then its line: a reader never sees a line without its whole file."""
    with _files.writing(folder, "name another folder"):
        folder.mkdir(parents=True, exist_ok=True)
        with _draft(folder) as draft:
            offer.save(draft)
            _archive.check(draft, offer.source)
            digest = _files.sha256(draft)
            _files.rename(draft, folder / offer.name)
        if _index(folder).get(offer.name) != digest:
            lines = sums.decode(read_index(folder)).splitlines()
            kept = [line for line in lines if (sums.parse_line(line) or ("",))[0] != offer.name]
            with _draft(folder) as draft:
                draft.write_bytes("\n".join([*kept, f"{digest}  {offer.name}", ""]).encode())
                _files.rename(draft, folder / sums.NAME)
    return folder / offer.name


def _draft(folder: Path) -> AbstractContextManager[Path]:
    return _files.scratch(folder, ".lz-sdk-draft-")
