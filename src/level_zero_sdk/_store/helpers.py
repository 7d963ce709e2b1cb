"""Reads and writes the cache's prebuilt helpers. An entry holds one library."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

from .._errors import SourceError, reason
from .._machine import WINDOWS
from .entry import Entry, Manifest
from .files import digest_of
from .kinds import HELPER
from .store import Store

SUFFIX = ".pyd" if WINDOWS else ".so"
NOTICES = "NOTICES.txt"


class Copy(NamedTuple):
    """Offers one copy of a helper, from the cache or from elsewhere."""

    label: str
    read: Callable[[], bytes]  # Raises a SourceError unless the library has its expected digest.


class Built(NamedTuple):
    """A helper that was compiled on this machine."""

    label: str
    library: bytes
    notices: str  # The licence notices of the code in it.


def name_in(label: str | None) -> str:
    """Return the name by which Triton asks for the helper with this label."""
    return str(label).partition("-")[0]


def library_of(entry: Entry) -> Path:
    return entry.root / (name_in(entry.label) + SUFFIX)


def stored(store: Store) -> Iterator[Copy]:
    """Offer each helper in the cache, damaged ones too. Those of a newer format are left out."""
    for entry in store.entries(HELPER):
        if entry.manifest() != "newer":
            yield Copy(str(entry.label), partial(read, entry))


def read(entry: Entry) -> bytes:
    """Read an entry's library. Raise a SourceError unless it is the one that was stored."""
    path = library_of(entry)
    try:
        library = path.read_bytes()
    except OSError as error:
        raise SourceError(f"cannot read {path}: {reason(error)}", "check that file") from None
    manifest = entry.manifest()
    if not isinstance(manifest, Manifest) or manifest.digests.get(path.name) != digest_of(library):
        problem = f"{path} fails verification: it is not the file that its manifest lists"
        raise SourceError(problem, "get that file again")
    return library


def publish(store: Store, stage: Path, label: str, library: bytes, source: str) -> Entry:
    """Make an entry of the library and whatever `stage` holds. The caller holds the lock."""
    (stage / (name_in(label) + SUFFIX)).write_bytes(library)
    return store.publish(stage, HELPER, label, source, digest_of(library))


def add_built(store: Store, helper: Built) -> Entry:
    """Add a helper that was compiled on this machine to the cache, with its notices."""
    with store.locked(HELPER) as stage:
        (stage / NOTICES).write_text(helper.notices, "utf-8")
        return publish(store, stage, helper.label, helper.library, "lz-sdk prebuild")


def read_built(entry: Entry) -> Built:
    """Read an entry that `add_built` wrote."""
    return Built(str(entry.label), read(entry), (entry.root / NOTICES).read_text("utf-8"))
