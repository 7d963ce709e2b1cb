"""How a prebuilt helper lies in the store and in a mirror."""

import re
from functools import partial
from pathlib import Path

from .._machine import WINDOWS
from .._store import Store, mirror
from .._store.entry import Entry, Kind, Manifest
from .._store.files import digest_of
from .._store.offer import Offer, local_offer
from . import notices

HELPER = Kind("helper", partial(re.fullmatch, r"\w+-[0-9a-f]{16}-[0-9a-f]{8}"))
MIRROR_FOLDER = "helpers"
SUFFIX = ".pyd" if WINDOWS else ".so"


def name_in(label: str | None) -> str:
    return str(label).partition("-")[0]


def file_name(label: str | None) -> str:
    """Of the library in an entry."""
    return name_in(label) + SUFFIX


def offer(entry: Entry) -> Offer:
    manifest = entry.manifest()
    name = file_name(entry.label)
    digest = manifest.digests.get(name) if isinstance(manifest, Manifest) else None
    return local_offer(entry.root / name, digest or "the one in a whole manifest")


def publish(store: Store, stage: Path, label: str, library: bytes, source: str) -> Entry:
    """The caller holds the store's lock."""
    (stage / file_name(label)).write_bytes(library)
    return store.publish(stage, HELPER, label, source, digest_of(library))


def add_to_mirror(entry: Entry, folder: Path) -> Path:
    if (entry.root / notices.NAME).is_file():  # One that came from a mirror has left them there.
        notice = (entry.root / notices.NAME).read_bytes()
        mirror.add(folder, f"{MIRROR_FOLDER}/NOTICES-{digest_of(notice)[:12]}.txt", notice)
    return mirror.add(folder, f"{MIRROR_FOLDER}/{entry.label}{SUFFIX}", offer(entry).read())
