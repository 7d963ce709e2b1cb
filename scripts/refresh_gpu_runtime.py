"""Refreshes the GPU runtime's pins: `python scripts/refresh_gpu_runtime.py [OPTIONS] [FILE]`.

With no option, it compares each pin with GitHub's API and adds its size. `--to REPOSITORY=TAG`
moves the newest build's packages from that repository to another release. Each package is
downloaded, verified and unpacked. The checksum of an existing URL is never changed.

It needs level-zero-sdk installed in the Python that runs it.
"""

from __future__ import annotations

import argparse
import json
import os
import re
import sys
import tempfile
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from level_zero_sdk import SdkError
from level_zero_sdk._cache import files
from level_zero_sdk._download import github, resume
from level_zero_sdk._download.downloader import Downloader, SourceFile
from level_zero_sdk._gpu_runtime import download
from level_zero_sdk._sdk import sources

PINS = Path(__file__).resolve().parents[1] / "src/level_zero_sdk/_gpu_runtime/packages.json"
URL = r"https://github\.com/([^/]+/[^/]+)/releases/download/([^/]+)/([^/]+)"
# The repository whose tag is the version of each part.
VERSION_FROM = {"loader": sources.REPOSITORY, "driver": "intel/compute-runtime"}
Pin = dict[str, Any]


def parse_url(pin: Pin) -> tuple[str, str, str]:
    """Return a pin's repository, tag and file name."""
    match = re.fullmatch(URL, pin["url"])
    if match is None:
        raise SdkError(f"{pin['url']} is not a file in a GitHub release.")
    return match[1], match[2], unquote(match[3])


def remove_version(name: str) -> str:
    """Return a package's file name without its version, but with the Ubuntu release in it."""
    return re.sub(r"_[0-9][^_]*?(\+u[0-9.]+)?_", r"\1_", name)


def refresh_pin(pin: Pin, moves: dict[str, str], downloader: Downloader) -> Pin:
    """Return a pin updated from GitHub's API. `moves` gives new tags by repository."""
    repository, tag, name = parse_url(pin)
    tag = moves.get(repository, tag)
    assets = github.list_assets(
        github.ask(downloader, f"{github.make_releases_url(repository)}/tags/{tag}")
    )
    names = [each for each in assets if remove_version(each) == remove_version(name)]
    sha256 = github.read_sha256(assets[names[0]]) if len(names) == 1 else None
    if sha256 is None:
        problem = f"{repository} {tag} does not have exactly one file like {name} with a checksum."
        raise SdkError(problem, "Look at that release, and edit the pins by hand")

    url = f"https://github.com/{repository}/releases/download/{tag}/{names[0]}"
    if unquote(pin["url"]) == url and sha256 != pin["sha256"]:
        problem = f"GitHub now gives {sha256} for {name}, but the pin is {pin['sha256']}."
        raise SdkError(
            problem, "Find out why a released file changed, and then edit the pins by hand"
        )
    version = moves.get(VERSION_FROM[pin["part"]], str(pin["version"])).removeprefix("v")
    size = verify_package(url, sha256, downloader)
    return {**pin, "version": version, "url": url, "sha256": sha256, "size": size}


def verify_package(url: str, sha256: str, downloader: Downloader) -> int:
    """Download a package, check its checksum and that it has a library, and return its size."""
    with tempfile.TemporaryDirectory() as folder:
        package = Path(folder, url.rpartition("/")[2])
        package.write_bytes(downloader.read(SourceFile(url, sha256, max_bytes=resume.MAX_SIZE)))
        download.unpack([package], Path(folder, "tree"))
        print(f"Verified {package.name}")
        return package.stat().st_size


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", nargs="?", type=Path, default=PINS)
    parser.add_argument("--to", action="append", default=[], metavar="REPOSITORY=TAG")
    parser.add_argument("--check", action="store_true", help="write nothing")
    args = parser.parse_args()
    moves = dict(move.partition("=")[::2] for move in args.to)
    try:
        pins = json.loads(args.file.read_bytes())
        unknown = moves.keys() - {parse_url(pin)[0] for pin in pins}
        if unknown:
            raise SdkError(f"No pin is from {', '.join(sorted(unknown))}.")
        # Older builds are for an older glibc, and keep their release.
        newest = {build.part: build.version for build in reversed(download.list_builds(args.file))}
        downloader = Downloader(os.environ, 3600)
        for number, pin in enumerate(pins):
            is_newest = pin["version"] == newest[pin["part"]]
            pins[number] = refresh_pin(pin, moves if is_newest else {}, downloader)
    except SdkError as error:
        sys.exit(str(error))
    if not args.check:
        files.replace(args.file, f"{json.dumps(pins, indent=2)}\n".encode(), args.file.parent)


if __name__ == "__main__":
    main()
