"""One unpacked SDK in the cache, and the manifest that vouches for it."""

from __future__ import annotations

import json
import os
import re
from pathlib import Path
from typing import Literal, NamedTuple

from . import _files, _release
from ._release import Release
from ._sdk import REQUIRED

FORMAT = 1
MANIFEST = "manifest.json"
_NAME = r"sdk-([0-9.]+|unversioned)-[0-9a-f]{12}(?:-[0-9]+)?"

State = Literal["ok", "damaged", "newer"]


class Manifest(NamedTuple):
    source: str
    sha256: str
    files: dict[str, tuple[int, str]]  # Size and digest by path.


class Entry(NamedTuple):
    """What the folder's name tells. Only `state` vouches for the content."""

    root: Path
    release: Release | None

    def manifest(self) -> Manifest | State:
        """The manifest, or why there is none to go by."""
        try:
            data = json.loads((self.root / MANIFEST).read_bytes())
            if data["format"] > FORMAT:
                return "newer"
            files = {
                path: (int(file["size"]), str(file["sha256"]))
                for path, file in data["files"].items()
            }
            if data["format"] == FORMAT and data["release"] == _text(self.release):
                return Manifest(str(data["source"]), str(data["sha256"]), files)
        except (OSError, ValueError, LookupError, TypeError, AttributeError, RuntimeError):
            pass
        return "damaged"

    def state(self, *, digests: bool = False) -> State:
        """Check every file's size, and its digest if asked."""
        manifest = self.manifest()
        if not isinstance(manifest, Manifest):
            return manifest
        try:
            whole = all(path in manifest.files for path in REQUIRED) and all(
                os.stat(f"{self.root}/{path}").st_size == size
                and (not digests or _files.sha256(self.root / path) == digest)
                for path, (size, digest) in manifest.files.items()
            )
        except (OSError, ValueError):
            whole = False
        return "ok" if whole else "damaged"


def at(root: Path) -> Entry | None:
    """The entry at this path, if the name is one of ours."""
    match = re.fullmatch(_NAME, root.name)
    return Entry(root, _release.read(match[1])) if match else None


def name_for(release: Release | None, sha256: str) -> str:
    return f"sdk-{release or 'unversioned'}-{sha256[:12]}"


def write_manifest(tree: Path, release: Release | None, source: str, sha256: str) -> None:
    _files.remove(tree / MANIFEST)  # A zipped copy of a cache entry brings its own.
    files = {
        path.relative_to(tree).as_posix(): {
            "size": path.stat().st_size,
            "sha256": _files.sha256(path),
        }
        for path in sorted(tree.rglob("*"))
        if path.is_file()
    }
    head = {"format": FORMAT, "release": _text(release), "source": source, "sha256": sha256}
    (tree / MANIFEST).write_text(json.dumps({**head, "files": files}, indent=1), "ascii")


def _text(release: Release | None) -> str | None:
    return str(release) if release else None
