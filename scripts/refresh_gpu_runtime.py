"""Refreshes the GPU runtime's pins: `python scripts/refresh_gpu_runtime.py [OPTIONS] [FILE]`.

With no option it holds each pin to GitHub's API, and adds its size. `--to REPOSITORY=TAG` moves
the newest build's packages of that repository to another release. Each package is downloaded, held
to its digest and unpacked. A digest is never changed for the same URL.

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


def place_of(pin: Pin) -> tuple[str, str, str]:
    """Return a pin's repository, tag and file name."""
    match = re.fullmatch(URL, pin["url"])
    if match is None:
        raise SdkError(f"{pin['url']} is no file of a release on GitHub")
    return match[1], match[2], unquote(match[3])


def kind_of(name: str) -> str:
    """Return a package's file name without its version, but with the system that it is for."""
    return re.sub(r"_[0-9][^_]*?(\+u[0-9.]+)?_", r"\1_", name)


def refreshed(pin: Pin, moves: dict[str, str], downloader: Downloader) -> Pin:
    """Return the pin as the API describes it, in the release that it is moved to, if any."""
    repository, tag, name = place_of(pin)
    tag = moves.get(repository, tag)
    assets = github.list_assets(
        github.ask(downloader, f"{github.releases_url(repository)}/tags/{tag}")
    )
    names = [each for each in assets if kind_of(each) == kind_of(name)]
    digest = github.read_sha256(assets[names[0]]) if len(names) == 1 else None
    if digest is None:
        problem = f"{repository} {tag} does not have one file like {name} with a digest"
        raise SdkError(problem, "look at that release, and edit the pins by hand")

    url = f"https://github.com/{repository}/releases/download/{tag}/{names[0]}"
    if unquote(pin["url"]) == url and digest != pin["sha256"]:
        problem = f"GitHub now gives {digest} for {name}, the pin {pin['sha256']}"
        raise SdkError(problem, "find out why a released file changed; then edit the pins by hand")
    version = moves.get(VERSION_FROM[pin["part"]], str(pin["version"])).removeprefix("v")
    size = verified_size(url, digest, downloader)
    return {**pin, "version": version, "url": url, "sha256": digest, "size": size}


def verified_size(url: str, digest: str, downloader: Downloader) -> int:
    """Download a package, see that it holds a library, and return its size."""
    with tempfile.TemporaryDirectory() as folder:
        package = Path(folder, url.rpartition("/")[2])
        package.write_bytes(downloader.read(SourceFile(url, digest, max_bytes=resume.MAX_SIZE)))
        download.unpack([package], Path(folder, "tree"))
        print(f"verified: {package.name}")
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
        unknown = moves.keys() - {place_of(pin)[0] for pin in pins}
        if unknown:
            raise SdkError(f"no pin is from {', '.join(sorted(unknown))}")
        # Older builds serve an older glibc, and stay in their release.
        newest = {build.part: build.version for build in reversed(download.builds(args.file))}
        downloader = Downloader(os.environ, 3600)
        for number, pin in enumerate(pins):
            is_newest = pin["version"] == newest[pin["part"]]
            pins[number] = refreshed(pin, moves if is_newest else {}, downloader)
    except SdkError as error:
        sys.exit(str(error))
    if not args.check:
        files.replace(args.file, f"{json.dumps(pins, indent=2)}\n".encode(), args.file.parent)


if __name__ == "__main__":
    main()
