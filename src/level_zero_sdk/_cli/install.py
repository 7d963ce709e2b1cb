"""`lz-sdk install`."""

import os
import re
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from pathlib import Path

from _level_zero_sdk_hook import unquote

from .._advice import advise
from .._cache import open_cache
from .._errors import SdkError, redact
from .._gpu_runtime import find_loader
from .._release import Release
from .._sdk.install import install
from .._settings import as_path
from . import console

EXAMPLE = "1.34.0"


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "source",
        nargs="?",
        metavar="VERSION|FILE",
        help="A release number or an SDK zip (default: the release that matches your GPU driver)",
    )
    add("--sha256", metavar="HEX", type=_parse_sha256, help="The checksum that the zip must have")
    add("--force", action="store_true", help="Download the SDK even if it is in the cache")


def run(args: Namespace) -> int:
    """Add an SDK to the cache, and print its folder."""
    source = None if args.source is None else parse_version_or_file(args.source)
    cache = open_cache()
    loader = find_loader(os.environ)
    entry = install(os.environ, cache, loader, source, sha256=args.sha256, force=args.force)
    console.print_value(os.path.realpath(entry.root))
    return 0


def parse_version_or_file(arg: str) -> Release | Path:
    """Parse an argument that is either a release number or the path of an SDK zip."""
    arg = unquote(arg)
    if "://" in arg:
        advice = advise("Download the zip, and give the path of the file")
        advice += advise("Set LZ_SDK_MIRROR to the URL of its folder")
        raise SdkError(f"{redact(arg)} is a URL, not a release number or a file.", advice)
    release = Release.read(arg)
    if release:
        return release
    looks_like_a_file = os.path.dirname(arg) or arg.lower().endswith(".zip")
    if looks_like_a_file or os.path.exists(arg):
        return as_path(arg)
    raise SdkError(
        f"{arg!r} is neither a Level Zero release number nor a file.",
        "Give three numbers, such as 1.28.2, or the path of an SDK zip",
    )


def _parse_sha256(text: str) -> str:
    """Parse the value of --sha256. Capital letters and a `sha256:` prefix are accepted."""
    sha256 = text.strip().lower().removeprefix("sha256:")
    if not re.fullmatch("[0-9a-f]{64}", sha256):
        raise ArgumentTypeError("A SHA-256 checksum has 64 hexadecimal digits.")
    return sha256
