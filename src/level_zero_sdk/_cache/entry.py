"""A cache entry, and the manifest that lists the size and checksum of each of its files."""

import functools
import json
import os
import re
import stat
from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal, NamedTuple

from .._release import Release
from . import files

FORMAT = 1
NO_LABEL = "unversioned"
CHECKSUM_LENGTH = 12  # The number of checksum digits in an entry's name.
# The errors that code can raise while it reads JSON with an unexpected structure.
BAD_DATA_ERRORS = (
    OSError,
    ValueError,
    LookupError,
    TypeError,
    AttributeError,
    RuntimeError,
    OverflowError,
)
_MANIFEST = "manifest.json"

# A "newer" entry was written in the format of a later release. It is neither used nor deleted.
State = Literal["ok", "damaged", "newer"]


class Kind(NamedTuple):
    """A kind of entry, such as the SDK. An entry's folder is named PREFIX-LABEL-CHECKSUM."""

    prefix: str
    is_label: Callable[[str], object]
    required: tuple[str, ...] = ()  # The files that every intact entry has.
    programs: str = ""  # A pattern for the paths of the files that must be executable.

    def entry_at(self, root: Path) -> "Entry | None":
        """Return the entry in this folder, or None if the folder's name is not of this kind."""
        # There is no regular expression here, because compiling one would slow down every import.
        prefix, _, rest = root.name.partition("-")
        label, _, checksum = rest.rpartition("-")
        # A number follows the checksum if an entry in a newer format already has the name.
        if len(checksum) != CHECKSUM_LENGTH and checksum.isascii() and checksum.isdigit():
            label, _, checksum = label.rpartition("-")
        is_checksum = len(checksum) == CHECKSUM_LENGTH and set(checksum) <= set("0123456789abcdef")
        if prefix != self.prefix or not label or not is_checksum:
            return None
        if label == NO_LABEL:
            return Entry(root, self, None)
        return Entry(root, self, label) if self.is_label(label) else None


class Manifest:
    """Where an entry came from, and the size and checksum of each of its files."""

    def __init__(self, data: dict[str, Any]) -> None:
        self.source = str(data["source"])
        self.sha256 = str(data["sha256"])
        self.sizes = {path: int(file["size"]) for path, file in data["files"].items()}
        self.checksums = {path: str(file["sha256"]) for path, file in data["files"].items()}


class Entry(NamedTuple):
    """A folder in the cache that is named like an entry. Call `state` to check its content."""

    root: Path
    kind: Kind
    label: str | None

    @property
    def release(self) -> Release | None:
        return Release.read(self.label or "")

    def manifest(self) -> Manifest | State:
        """Read the manifest. Return "damaged" or "newer" if it cannot be used."""
        try:
            data = json.loads((self.root / _MANIFEST).read_bytes())
            if data["format"] > FORMAT:
                return "newer"
            if data["format"] != FORMAT or data["release"] != self.label:
                return "damaged"
            return Manifest(data)
        except BAD_DATA_ERRORS:
            return "damaged"

    def state(self, *, checksums: bool = False) -> State:
        """Check the size of every file. With `checksums`, also check the content."""
        manifest = self.manifest()
        if not isinstance(manifest, Manifest):
            return manifest
        try:
            if not self._has_files(manifest):
                return "damaged"
            if checksums and _hash_files(self.root, list(manifest.checksums)) != manifest.checksums:
                return "damaged"
        except (OSError, ValueError):
            return "damaged"
        return "ok"

    def _has_files(self, manifest: Manifest) -> bool:
        """Return whether every file has the right size, and every program is executable."""
        if not manifest.sizes:
            return False
        if any(path not in manifest.sizes for path in self.kind.required):
            return False
        for path, size in manifest.sizes.items():
            status = os.stat(f"{self.root}/{path}")
            if status.st_size != size:
                return False
            is_program = self.kind.programs and re.fullmatch(self.kind.programs, path)
            if is_program and not status.st_mode & stat.S_IXUSR:
                return False
        return True


def write_manifest(tree: Path, label: str | None, source: str, sha256: str) -> None:
    """Write manifest.json into a new cache entry, with the size and checksum of each file.

    `source` is where the entry was downloaded from, and `sha256` is the checksum of that download.
    """
    files.remove(tree / _MANIFEST)  # The user's zip may be a copy of an entry, with a manifest.
    found = filter(Path.is_file, sorted(tree.rglob("*")))
    paths = [file.relative_to(tree).as_posix() for file in found]
    listed = {}
    for path, checksum in _hash_files(tree, paths).items():
        listed[path] = {"size": (tree / path).stat().st_size, "sha256": checksum}
    data = {"format": FORMAT, "release": label, "source": source, "sha256": sha256, "files": listed}
    (tree / _MANIFEST).write_text(json.dumps(data, indent=1), "ascii")


def _hash_files(root: Path, paths: list[str]) -> dict[str, str]:
    """Return the SHA-256 of each file. A large library with several links is read only once."""
    hash_once = functools.cache(files.hash_file)
    checksums = {}
    for path in paths:
        file = root / path
        checksums[path] = hash_once(Path(os.path.realpath(file)) if file.is_symlink() else file)
    return checksums
