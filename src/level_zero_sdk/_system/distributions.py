"""Finds installed distributions, and reads the list of files that their installer recorded."""

import csv
import os
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from importlib.metadata import Distribution


def find_all(name: str | None = None, *, egg_info: bool = False) -> "Iterator[Distribution]":
    """Yield the installed distributions with this name (or with any name), in import order.

    A distribution without metadata, which an interrupted installer can leave, is skipped. So is
    the old .egg-info format, unless `egg_info` is true.
    """
    from importlib import metadata  # It imports zipfile, which no warm path does.

    # The empty name reads an .egg-info that is a single file.
    metadata_files = ("METADATA", "PKG-INFO", "") if egg_info else ("METADATA",)
    for distribution in metadata.distributions(name=name):
        if any(map(distribution.read_text, metadata_files)):
            yield distribution


def find(name: str, *, egg_info: bool = False) -> "Distribution | None":
    """Return the installed distribution with this name that Python would import, or None."""
    return next(find_all(name, egg_info=egg_info), None)


def find_site(distribution: "Distribution") -> Path:
    """Return the real path of the site-packages folder that a distribution is installed in."""
    return Path(str(distribution.locate_file(""))).resolve()


def read_record(distribution: "Distribution") -> list[tuple[str, str, str]]:
    """Return the path, checksum and size in each row of a RECORD. The last two may be empty.

    `Distribution.files` would leave out the files that have been deleted.
    """
    rows = csv.reader((distribution.read_text("RECORD") or "").splitlines())
    return [(row[0], row[1], row[2]) for row in rows if len(row) >= 3]


def list_files(distribution: "Distribution") -> list[str]:
    """Return the paths in a RECORD with forward slashes. They are relative to site-packages."""
    return [path.replace("\\", "/") for path, _, _ in read_record(distribution)]


def list_changed_files(distribution: "Distribution", *, sizes: bool = True) -> list[str]:
    """List the files in a RECORD that are missing or, with `sizes`, now have a different size."""
    site = find_site(distribution)
    changed = []
    for recorded_path, _, size in read_record(distribution):
        name = recorded_path.replace("\\", "/")
        if name.endswith(".pyc") or ".dist-info/" in name:  # Tools rewrite these.
            continue
        path = os.path.join(site, name)
        is_comparable = sizes and size.isdigit() and os.path.isfile(path)
        if not os.path.lexists(path) or (is_comparable and os.path.getsize(path) != int(size)):
            changed.append(name)
    return changed


def is_intact(distribution: "Distribution", *, sizes: bool = True) -> bool:
    """Return whether the installer finished, and no file is missing or (with `sizes`) resized.

    pip and uv write RECORD early, and write INSTALLER only when all files are in place.
    """
    has_finished = bool(distribution.read_text("INSTALLER"))
    return has_finished and not list_changed_files(distribution, sizes=sizes)
