"""Runs `lz-sdk prebuild`: builds the installed Triton's helpers into the cache and a mirror."""

import os
from argparse import Namespace
from pathlib import Path

from .. import _build_helpers, _log, _settings
from .._cache import open_cache
from .._cache.entry import Entry
from .._cache.files import hash_bytes
from .._download.mirror import add_file
from .._errors import SdkError, redact
from .._explain.known.helper_packages import WRONG_TRITON
from .._prebuilt import cached, known_helpers
from .._prebuilt.mirrors import FOLDER, path_in_mirror
from .._system import packages
from . import console


def prebuild(arguments: Namespace) -> int:
    """Build what the cache lacks, add it all to the mirror if one is named, and print the paths."""
    cache = open_cache()
    mirror = _mirror_folder(arguments.into)
    if not known_helpers.inspect_installed().helpers:
        raise SdkError("Intel's Triton is not installed in this Python", WRONG_TRITON.fix_here)

    stored = _build_helpers.build_missing(cache)
    rows = [_publish_and_describe(helper, mirror) for helper in stored]
    if arguments.json:
        console.data({"helpers": rows})
    else:
        for row in rows:
            console.value(str(row["mirror"] or row["path"]))

    if not any(helper.is_new for helper in stored):
        _log.info("the helpers were built already")
    _warn_of_what_is_not_covered()
    return 0


def _mirror_folder(argument: str | None) -> Path | None:
    if not argument:
        return None
    if "://" in argument:
        raise SdkError(f"{redact(argument)} is not a folder", "name the mirror's folder")
    return _settings.as_path(argument)


def _publish_and_describe(helper: _build_helpers.Stored, mirror: Path | None) -> dict[str, object]:
    """Add the helper to the mirror if there is one, and return its row of the output."""
    in_mirror = None
    if mirror:
        in_mirror = str(_add_to_mirror(helper.entry, mirror))
    return {
        "name": cached.name_in(helper.entry.label),
        "key": helper.entry.label,
        "path": os.path.realpath(cached.library_of(helper.entry)),
        "built": helper.is_new,
        "mirror": in_mirror,
    }


def _warn_of_what_is_not_covered() -> None:
    if packages.triton_has_launchers():
        _log.warning("with Triton up to 3.7.1, kernels still need a compiler for their launchers")
    doubt = known_helpers.inspect_installed().doubt
    if doubt:
        _log.warning(f"this Triton may still need a compiler: {doubt}")


def _add_to_mirror(entry: Entry, mirror: Path) -> Path:
    """Copy a helper and its notices into the mirror, and return the helper's path there."""
    notices = entry.root / cached.NOTICES
    if notices.is_file():  # A helper that came from a mirror has left them there.
        text = notices.read_bytes()
        add_file(mirror, f"{FOLDER}/NOTICES-{hash_bytes(text)[:12]}.txt", text)
    return add_file(mirror, path_in_mirror(str(entry.label)), cached.read(entry))
