"""Where an SDK can come from, and the walk through those sources."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import TypeVar

from .._errors import MissingError, SourceError
from .._release import Numbered, Want
from .._settings import Settings
from . import catalog
from .github import GitHub
from .mirror import BUNDLE, FolderMirror, UrlMirror
from .network import Network
from .offer import ZipSource

T = TypeVar("T")
EXPLICIT_SECONDS = 300.0


def local_sources(settings: Settings, sha256: str | None = None) -> list[ZipSource]:
    """The sources that need no network: the bundle, then a folder mirror."""
    folders = [BUNDLE] if os.path.isdir(BUNDLE) else []
    if isinstance(settings.mirror, Path):
        folders.append(settings.mirror)
    return [FolderMirror(folder, catalog.load(), sha256) for folder in folders]


def remote_sources(
    settings: Settings, network: Network, sha256: str | None = None
) -> list[ZipSource]:
    """A mirror's URL, or else GitHub."""
    if isinstance(settings.mirror, Path):
        return []
    if settings.offline:
        network.note(
            SourceError(
                "LZ_SDK_OFFLINE forbids a download",
                "unset LZ_SDK_OFFLINE, set LZ_SDK_MIRROR to a folder, or run `lz-sdk install FILE`",
            )
        )
        return []
    if settings.mirror:
        return [UrlMirror(settings.mirror, network, catalog.load(), sha256)]
    return [GitHub(network, catalog.load(), sha256)]


def first_usable(
    wants: Sequence[Want],
    sources: Sequence[Callable[[Want], Iterable[Numbered]]],
    take: Callable[[Numbered], T],
    network: Network,
) -> T:
    """Take the best offer of the first source that has one, step by step, until one holds."""
    tried = set()
    for want in wants:
        for place, source in enumerate(sources):
            try:
                offers = want.rank(source(want))
            except SourceError as error:
                network.note(error)
                continue
            for offer in offers:
                identity = (place, offer.release, getattr(offer, "source", None))
                if identity in tried:
                    continue
                tried.add(identity)
                try:
                    return take(offer)
                except SourceError as error:
                    network.note(error)
    raise _failure(wants[-1], network.problems)


def _failure(want: Want, problems: list[SourceError]) -> SourceError:
    """One error for the whole search. A file that is merely absent is the least of its causes."""
    serious = [problem for problem in problems if not isinstance(problem, MissingError)]
    fixes = {problem.problem: problem.fix for problem in serious or problems}
    what = f"Level Zero SDK {want.target}" if want.kind == "pinned" else "a Level Zero SDK"
    if not fixes:
        return MissingError(
            f"cannot get {what}: the mirror does not have it",
            "add it with `lz-sdk mirror FOLDER VERSION`, or run `lz-sdk install FILE`",
        )
    lines = list(fixes)[:4]
    joint = "\n  " if len(lines) > 1 else " "
    kind = SourceError if serious else MissingError
    return kind(joint.join([f"cannot get {what}:", *lines]), fixes[lines[-1]])
