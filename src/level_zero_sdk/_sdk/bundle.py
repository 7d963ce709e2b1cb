"""Writing the bundle that a wheel carries. setup.py calls this."""

import os
import re
import zipfile
from pathlib import Path

from .._errors import SdkError
from .._release import Release
from .._settings import as_path
from .._store import mirror
from .._store.offer import safe_path
from . import install, marker, matching, search, sources, zips


def write(what: str, folder: Path, mit_terms: str) -> None:
    """`what` is a version, `auto`, a zip, or a mirror's folder."""
    release = Release.read(what)
    if release or what.lower() == "auto":
        pin = release or marker.pinned(os.environ)
        steps = matching.steps(pin, search.loader_release(os.environ))
        install.add_to_mirror(os.environ, folder, steps, "set LZ_SDK_BUNDLE to its path")
    elif os.path.isdir(as_path(what)):
        _copy_mirror(as_path(what), folder)
    else:
        install.add_zip(folder, zips.chosen_by_user(as_path(what), None))
    (folder / mirror.LOCK).unlink(missing_ok=True)
    # The zip may hold no licence file. Level Zero is under the MIT licence, as this project is.
    notices = [_notice(archive) for archive in sorted(folder.glob("level-zero-*.zip"))]
    if notices:
        (folder / "LICENSE").write_text("\n\n".join([*notices, mit_terms]), "ascii")


def _copy_mirror(source: Path, folder: Path) -> None:
    """Its SDKs, and whatever else its index lists. Each file is verified."""
    original = mirror.FolderMirror(source)
    for offer in sources.folder_offers(original):
        install.add_zip(folder, offer)
    for path, digest in original.index.items():
        if safe_path(path) == path and not zips.release_in(path):
            mirror.add(folder, path, original.offer(path, digest).read())
    if not folder.exists():
        fix = "fill it with `lz-sdk mirror FOLDER` or `lz-sdk prebuild --into FOLDER`"
        raise SdkError(f"{source} is not a mirror: it has no SDK zip and no SHA256SUMS", fix)


def _notice(archive: Path) -> str:
    with zipfile.ZipFile(archive) as zipped:
        names = [name for name in zipped.namelist() if name.endswith(".h")]
        headers = b"".join(map(zipped.read, names)).decode("latin-1")
    holders = sorted(set(re.findall(r"Copyright \([Cc]\) [ -~]*\w", headers)))
    title = f"{archive.name} is the oneAPI Level Zero SDK, under the MIT License.\n"
    return "\n".join([title, *(holders or ["Copyright (C) Intel Corporation"])])
