"""`lz-sdk prebuild`."""

import os
from argparse import ArgumentParser, Namespace
from pathlib import Path

from .. import _build_helpers, _log, _settings
from .._cache import open_cache
from .._cache.entry import Entry
from .._cache.files import hash_bytes
from .._download.mirror import add_file
from .._errors import SdkError, redact
from .._explain.known.build import WRONG_TRITON
from .._prebuilt import cached, known_helpers
from .._prebuilt.mirrors import FOLDER, make_mirror_path
from .._system import packages
from . import console

EXAMPLE = "--into share"


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--into", metavar="FOLDER", help="Also add the helpers to this mirror")
    parser.add_argument("--json", action="store_true", help="Print JSON")


def run(args: Namespace) -> int:
    """Build the helpers that are not in the cache, add all to a mirror, and print their paths."""
    cache = open_cache()
    if args.into and "://" in args.into:
        problem = f"{redact(args.into)} is not a folder."
        raise SdkError(problem, "Give the path of the mirror's folder")
    mirror = _settings.as_path(args.into) if args.into else None
    installed = known_helpers.inspect_installed()
    if not installed.helpers:
        raise SdkError("Intel's Triton is not installed in this Python.", WRONG_TRITON.advice)

    helpers = _build_helpers.build_missing(cache)
    rows = [
        {
            "name": cached.read_name(helper.entry.label),
            "key": helper.entry.label,
            "path": os.path.realpath(cached.locate_library(helper.entry)),
            "built": helper.is_new,
            "mirror": str(_add_to_mirror(helper.entry, mirror)) if mirror else None,
        }
        for helper in helpers
    ]
    if args.json:
        console.print_json({"helpers": rows})
    else:
        for row in rows:
            console.print_value(str(row["mirror"] or row["path"]))

    if not any(helper.is_new for helper in helpers):
        _log.info("The helpers were already built.")
    if packages.triton_has_launchers():
        _log.warning(
            "Triton 3.7.1 and older still need a compiler, to build each kernel's launcher."
        )
    if installed.doubt:
        _log.warning(f"This Triton may still need a compiler. {installed.doubt}")
    return 0


def _add_to_mirror(entry: Entry, mirror: Path) -> Path:
    """Copy a helper and its license notices into the mirror, and return the helper's new path."""
    notices = entry.root / cached.NOTICES
    if notices.is_file():  # A helper that was downloaded from a mirror has no such file.
        text = notices.read_bytes()
        add_file(mirror, f"{FOLDER}/NOTICES-{hash_bytes(text)[:12]}.txt", text)
    return add_file(mirror, make_mirror_path(str(entry.label)), cached.read(entry))
