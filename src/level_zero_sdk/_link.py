"""Linux: lets `-lze_loader` resolve, without touching the run-time search path."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path

from . import _files
from ._cache import Cache
from ._folder import key
from ._host import Loader
from ._host.linux import can_link
from ._sdk import LINK_NAME, Sdk


def variables(
    environ: Mapping[str, str], sdk: Sdk, loader: Loader | None, linked: Callable[[Path], Path]
) -> dict[str, str]:
    """One more LIBRARY_PATH entry if it is needed. `linked` gives a folder that links a loader."""
    if can_link(environ):
        return {}
    if os.path.isfile(sdk.library_dir / LINK_NAME):
        folder = sdk.library_dir
    elif loader:
        folder = linked(loader.path)
    else:
        return {}
    before = environ.get("LIBRARY_PATH")
    return {"LIBRARY_PATH": f"{before}:{folder}" if before else str(folder)}


def in_cache(cache: Cache, loader: Path) -> Path:
    name = f"link-{key(loader)}"
    for folder in cache.folders():
        with suppress(OSError):
            if os.readlink(folder.state / name / LINK_NAME) == str(loader):
                return folder.state / name
    with _files.writing(cache.writable.root):
        return make(cache.writable.state / name, loader)


def make(folder: Path, loader: Path) -> Path:
    """Make `folder` hold the linker's name for the loader, and nothing else."""
    folder.mkdir(exist_ok=True)
    with _files.scratch(folder.parent, "link-draft-") as draft:
        draft.symlink_to(loader)
        _files.rename(draft, folder / LINK_NAME)
    return folder
