"""Describes one artifact in the store, and checks it against its manifest."""

import json
import os
import re
import stat
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, Literal, NamedTuple

from .._values import Release
from . import files

FORMAT = 1
NO_LABEL = "unversioned"
DIGEST_LENGTH = 12  # In a folder's name.
# What reading a file can raise when its JSON has any shape at all.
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

# "newer" is an entry in a later release's format. It is neither used nor deleted.
State = Literal["ok", "damaged", "newer"]


class Kind(NamedTuple):
    """Describes a kind of entry. The folder of each is named PREFIX-LABEL-DIGEST."""

    prefix: str
    is_label: Callable[[str], object]
    required: tuple[str, ...] = ()  # The files that no whole entry lacks.
    programs: str = ""  # A pattern for the paths of the files that must be executable.

    def entry_at(self, root: Path) -> "Entry | None":
        """Return the entry in this folder, if the folder is named as one of this kind."""
        if not root.name.startswith(self.prefix):
            return None
        # A number follows the digest where an entry of a newer format has taken the name.
        name = rf"{self.prefix}-(?P<label>.+)-[0-9a-f]{{{DIGEST_LENGTH}}}(-[0-9]+)?"
        match = re.fullmatch(name, root.name)
        if match is None:
            return None
        if match["label"] == NO_LABEL:
            return Entry(root, self, None)
        if self.is_label(match["label"]):
            return Entry(root, self, match["label"])
        return None


class Manifest:
    """Tells where an entry came from, and the size and digest of each of its files."""

    def __init__(self, data: dict[str, Any]) -> None:
        self.source = str(data["source"])
        self.sha256 = str(data["sha256"])
        self.sizes = {path: int(file["size"]) for path, file in data["files"].items()}
        self.digests = {path: str(file["sha256"]) for path, file in data["files"].items()}


class Entry(NamedTuple):
    """Holds what a folder's name tells. Only `state` vouches for its content."""

    root: Path
    kind: Kind
    label: str | None

    @property
    def release(self) -> Release | None:
        return Release.read(self.label or "")

    @property
    def source(self) -> str:
        return str(self.root)

    def manifest(self) -> Manifest | State:
        """Read the manifest, or say why there is none to go by."""
        try:
            data = json.loads((self.root / _MANIFEST).read_bytes())
            if data["format"] > FORMAT:
                return "newer"
            if data["format"] != FORMAT or data["release"] != self.label:
                return "damaged"
            return Manifest(data)
        except BAD_DATA_ERRORS:
            return "damaged"

    def state(self, *, digests: bool = False) -> State:
        """Check every file's size, and its digest if asked."""
        manifest = self.manifest()
        if not isinstance(manifest, Manifest):
            return manifest
        try:
            if not self._has_files(manifest):
                return "damaged"
            if digests and _digests(self.root, list(manifest.digests)) != manifest.digests:
                return "damaged"
        except (OSError, ValueError):
            return "damaged"
        return "ok"

    def _has_files(self, manifest: Manifest) -> bool:
        """Tell whether each file has its size, and each program may run."""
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
    """List the files of a staged tree in its manifest."""
    files.remove(tree / _MANIFEST)  # A zipped copy of an entry brings its own.
    found = filter(Path.is_file, sorted(tree.rglob("*")))
    paths = [file.relative_to(tree).as_posix() for file in found]
    listed = {}
    for path, digest in _digests(tree, paths).items():
        listed[path] = {"size": (tree / path).stat().st_size, "sha256": digest}
    data = {"format": FORMAT, "release": label, "source": source, "sha256": sha256, "files": listed}
    (tree / _MANIFEST).write_text(json.dumps(data, indent=1), "ascii")


def _digests(root: Path, paths: list[str]) -> dict[str, str]:
    """Compute each file's digest. A large library has several links, and is read only once."""
    sha256 = cache(files.sha256)
    digests = {}
    for path in paths:
        file = root / path
        if file.is_symlink():
            file = Path(os.path.realpath(file))
        digests[path] = sha256(file)
    return digests
