"""`lz-sdk mirror`."""

import os
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from pathlib import Path

from .._advice import advise
from .._cache import open_cache
from .._compiler import python_org
from .._download.downloader import Downloader
from .._errors import SdkError, redact
from .._gpu_runtime import download, find_loader
from .._release import Release
from .._sdk import mirroring
from .._sdk.install import check_users_zip
from .._settings import as_path
from . import console
from .install import parse_version_or_file

EXAMPLE = "share 1.34.0"


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("folder", metavar="FOLDER", help="The mirror's folder")
    add(
        "sources",
        nargs="*",
        default=[],
        metavar="VERSION|FILE",
        help="Release numbers or SDK zips to add (default: all known releases)",
    )
    add(
        "--python",
        action="append",
        default=[],
        metavar="X.Y.Z",
        help="Add the Windows headers of this Python version (can be repeated)",
    )
    add("--gpu-runtime", action="store_true", help="Add Intel's GPU runtime for Linux")


def run(args: Namespace) -> int:
    """Add files to a mirror, and print the path of each."""
    for file in _add_files(args):
        console.print_value(str(file))
    return 0


def _add_files(args: Namespace) -> Iterator[Path]:
    """Add what the arguments name to the mirror, or else all known releases. Yield each path."""
    cache = open_cache()
    is_version = Release.read(args.folder) and not os.path.isdir(args.folder)
    if "://" in args.folder or os.path.isfile(args.folder) or is_version:
        advice = advise("Name the mirror's folder first", ["lz-sdk", "mirror", "FOLDER", "VERSION"])
        raise SdkError(f"{redact(args.folder)} is not a folder.", advice)
    folder = as_path(args.folder)
    sources = [parse_version_or_file(arg) for arg in args.sources]
    releases = [source for source in sources if isinstance(source, Release)]
    # Every zip is checked before the mirror is changed.
    zips = [check_users_zip(source) for source in sources if isinstance(source, Path)]

    for candidate in zips:
        yield mirroring.add_zip(folder, candidate, Downloader(os.environ))
    for version in args.python:
        yield python_org.add_to_mirror(os.environ, folder, version)
    if args.gpu_runtime:
        yield from download.add_to_mirror(os.environ, cache, folder)
    if releases:
        yield from mirroring.add_releases(os.environ, folder, releases)
    if not (sources or args.python or args.gpu_runtime):
        loader = find_loader(os.environ)
        own_release = loader.release if loader else None
        yield from mirroring.add_known_releases(os.environ, folder, own_release)
