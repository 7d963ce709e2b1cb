"""Adds GitHub's releases to the catalog: `python scripts/refresh_catalog.py [--check] [FILE]`.

Every zip is downloaded and verified. A checksum that is already in the catalog is never changed.
It needs level-zero-sdk installed in the Python that runs it.
"""

from __future__ import annotations

import argparse
import itertools
import json
import os
import sys
from collections.abc import Iterator
from pathlib import Path

from level_zero_sdk import SdkError
from level_zero_sdk._cache import files
from level_zero_sdk._download import github, zips
from level_zero_sdk._download.downloader import Downloader
from level_zero_sdk._errors import SourceError
from level_zero_sdk._release import Release
from level_zero_sdk._sdk import release_zip, sources

CATALOG = Path(__file__).resolve().parents[1] / "src/level_zero_sdk/_sdk/catalog.json"
PAGE_SIZE = 100


def published(downloader: Downloader) -> Iterator[tuple[Release, str]]:
    """Yield each final release whose SDK has a checksum, with that checksum."""
    for page in itertools.count(1):
        url = f"{github.make_releases_url(sources.REPOSITORY)}?per_page={PAGE_SIZE}&page={page}"
        replies = github.ask(downloader, url)
        if not isinstance(replies, list) or not all(isinstance(item, dict) for item in replies):
            raise SdkError(f"Page {page} of the releases is not a list of releases.")
        if not replies:
            return
        for reply in replies:
            release = Release.read(str(reply.get("tag_name")))
            if release and not reply.get("draft") and not reply.get("prerelease"):
                try:
                    yield release, sources.read_github_sha256(reply, release)
                except SourceError as error:
                    print(f"skipped: {error.problem}")


def refresh(known: dict[Release, str]) -> dict[Release, str]:
    """Add the new releases to the known ones, and verify every zip."""
    downloader = Downloader(os.environ, 3600)
    found = dict(published(downloader))
    for release, sha256 in known.items():
        if found.get(release, sha256) != sha256:
            raise SdkError(
                f"GitHub now gives {found[release]} for {release}, the catalog {sha256}",
                "Find out why a released file changed, and then edit the catalog by hand",
            )
    merged = dict(sorted({**found, **known}.items()))
    for release, sha256 in merged.items():
        candidate = sources.locate_on_github(release, sha256)
        content = downloader.read(candidate.file)
        zips.unpack(content, candidate.source, release_zip.select_files, None)
        print(f"{'verified' if release in known else 'new'}: {release}")
    return merged


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", nargs="?", type=Path, default=CATALOG)
    parser.add_argument("--check", action="store_true", help="write nothing; fail if it is behind")
    args = parser.parse_args()
    try:
        known = release_zip.read_catalog(args.file)
        merged = refresh(known)
    except SdkError as error:
        sys.exit(str(error))
    if merged != known and args.check:
        sys.exit("the catalog lacks the new releases\nfix: run this command without --check")
    if merged != known:
        text = json.dumps({str(release): sha256 for release, sha256 in merged.items()}, indent=2)
        with files.scratch(args.file.parent) as draft:
            draft.write_bytes(f"{text}\n".encode())
            files.rename(draft, args.file)


if __name__ == "__main__":
    main()
