"""One artifact in the store, and the manifest that vouches for it."""

import json
import os
import re
import stat
from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal, NamedTuple

from .._values import Release
from . import files

FORMAT = 1
_MANIFEST = "manifest.json"
NO_LABEL = "unversioned"
DIGEST_LENGTH = 12  # In a folder's name.
BAD_DATA_ERRORS = (
    OSError,
    ValueError,
    LookupError,
    TypeError,
    AttributeError,
    RuntimeError,
    OverflowError,
)

State = Literal["ok", "damaged", "newer"]


class Kind(NamedTuple):
    """An entry's folder is named PREFIX-LABEL-DIGEST."""

    prefix: str
    is_label: Callable[[str], object]
    required: tuple[str, ...] = ()  # The files that no whole entry lacks.
    programs: str = ""  # A pattern for the paths of the files that must be executable.

    @property
    def suffix(self) -> str:
        """Of the names of its lock and its staging folder."""
        return "" if self.prefix == "sdk" else f"-{self.prefix}"

    def entry_at(self, root: Path) -> "Entry | None":
        if not root.name.startswith(self.prefix):
            return None
        # A number follows the digest where an entry of a newer format has taken the name.
        name = rf"{self.prefix}-(.+)-[0-9a-f]{{{DIGEST_LENGTH}}}(-[0-9]+)?"
        match = re.fullmatch(name, root.name)
        if match and match[1] == NO_LABEL:
            return Entry(root, self, None)
        if match and self.is_label(match[1]):
            return Entry(root, self, match[1])
        return None


class Manifest:
    def __init__(self, data: dict[str, Any]) -> None:
        self.source = str(data["source"])
        self.sha256 = str(data["sha256"])
        self.sizes = {path: int(file["size"]) for path, file in data["files"].items()}
        self.digests = {path: str(file["sha256"]) for path, file in data["files"].items()}


class Entry(NamedTuple):
    """What the folder's name tells. Only `state` vouches for the content."""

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
        """The manifest, or why there is none to go by."""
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
        if not manifest.sizes or not manifest.sizes.keys() >= set(self.kind.required):
            return "damaged"
        try:
            for path, size in manifest.sizes.items():
                status = os.stat(f"{self.root}/{path}")
                is_program = self.kind.programs and re.fullmatch(self.kind.programs, path)
                if status.st_size != size or (is_program and not status.st_mode & stat.S_IXUSR):
                    return "damaged"
                if digests and files.sha256(self.root / path) != manifest.digests[path]:
                    return "damaged"
        except (OSError, ValueError):
            return "damaged"
        return "ok"


def write_manifest(tree: Path, label: str | None, source: str, sha256: str) -> None:
    files.remove(tree / _MANIFEST)  # A zipped copy of an entry brings its own.
    listed = {}
    for path in filter(Path.is_file, sorted(tree.rglob("*"))):
        name = path.relative_to(tree).as_posix()
        listed[name] = {"size": path.stat().st_size, "sha256": files.sha256(path)}
    data = {"format": FORMAT, "release": label, "source": source, "sha256": sha256, "files": listed}
    (tree / _MANIFEST).write_text(json.dumps(data, indent=1), "ascii")
