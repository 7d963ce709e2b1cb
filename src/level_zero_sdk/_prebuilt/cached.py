"""Reads and writes the prebuilt helpers in the cache. Each entry has one library."""

import re
from pathlib import Path
from typing import NamedTuple

from .._cache import LOCK_SECONDS, Cache
from .._cache.entry import Entry, Kind, Manifest
from .._cache.files import hash_bytes
from .._errors import SourceError, describe_error
from .._system import WINDOWS

# The label of an entry is NAME-SOURCES-OPTIONS. lookup.py describes it.
HELPER = Kind("helper", re.compile(r"\w+-[0-9a-f]{16}-[0-9a-f]{8}").fullmatch)
SUFFIX = ".pyd" if WINDOWS else ".so"
NOTICES = "NOTICES.txt"


class Built(NamedTuple):
    """A helper that was compiled on this machine."""

    label: str
    library: bytes
    notices: str  # The license notices of the code in the library.


def read_name(label: str | None) -> str:
    """Return the helper's name, such as `spirv_utils`, from its label."""
    return str(label).partition("-")[0]


def locate_library(entry: Entry) -> Path:
    """Return the path of the library in an entry."""
    return entry.root / (read_name(entry.label) + SUFFIX)


def list_entries(cache: Cache) -> list[Entry]:
    """List the helpers in the cache, including damaged ones, but not those in a newer format."""
    return [entry for entry in cache.entries(HELPER) if entry.manifest() != "newer"]


def read(entry: Entry) -> bytes:
    """Return an entry's library. Raise SourceError if it does not match the manifest."""
    path = locate_library(entry)
    try:
        library = path.read_bytes()
    except OSError as error:
        problem = f"Cannot read {path}: {describe_error(error)}."
        raise SourceError(problem, "Check that file") from None
    manifest = entry.manifest()
    expected = manifest.checksums.get(path.name) if isinstance(manifest, Manifest) else None
    if hash_bytes(library) != expected:
        raise SourceError(f"{path} has the wrong checksum.", "Build or download that file again")
    return library


def publish(cache: Cache, stage: Path, label: str, library: bytes, source: str) -> Entry:
    """Add a library and the other files in `stage` to the cache. The caller holds the lock."""
    (stage / (read_name(label) + SUFFIX)).write_bytes(library)
    return cache.publish(stage, HELPER, label, source, hash_bytes(library))


def add_built(cache: Cache, helper: Built) -> Entry:
    """Add a helper that was compiled on this machine to the cache, with its notices."""
    from .._cache.staging import locked_stage

    with locked_stage(cache, HELPER.prefix, seconds=LOCK_SECONDS) as stage:
        (stage / NOTICES).write_text(helper.notices, "utf-8")
        return publish(cache, stage, helper.label, helper.library, "lz-sdk prebuild")


def read_built(entry: Entry) -> Built:
    """Read an entry that `add_built` wrote."""
    return Built(str(entry.label), read(entry), (entry.root / NOTICES).read_text("utf-8"))
