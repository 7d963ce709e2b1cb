"""Writes the mirror that a wheel carries inside it. setup.py calls this."""

import os
import re
import zipfile
from pathlib import Path

from .._errors import SdkError
from .._fetch import payloads, sdk_sources, sdk_zips
from .._fetch.archive import local_offer, safe_path
from .._fetch.mirror import FolderMirror
from .._sdk import marker, search
from .._settings import as_path
from .._store import sdks
from .._values import Release
from . import mirror
from .install import offer_of_file


def write_bundle(what: str, folder: Path, mit_terms: str) -> None:
    """Fill the folder. `what` is a version, `auto`, a zip, or a mirror's folder."""
    release = Release.read(what)
    if release or what.lower() == "auto":
        pin = release or marker.pinned(os.environ)
        steps = sdks.steps(pin, search.loader_release(os.environ))
        mirror.add_sdk(os.environ, folder, steps, by_hand="set LZ_SDK_BUNDLE to its path")
    elif os.path.isdir(as_path(what)):
        _copy_mirror(as_path(what), folder)
    else:
        mirror.add_zip(folder, offer_of_file(as_path(what)))
    (folder / mirror.LOCK).unlink(missing_ok=True)

    # The zip may hold no licence file. Level Zero is under the MIT licence, as this project is.
    notices = [_notice(archive) for archive in sorted(folder.glob("level-zero-*.zip"))]
    if notices:
        (folder / "LICENSE").write_text("\n\n".join([*notices, mit_terms]), "ascii")


def _copy_mirror(source: Path, folder: Path) -> None:
    """Copy a mirror's SDKs, and whatever else its index lists. Each file is verified."""
    original = FolderMirror(source)
    for offer in sdk_sources.folder_offers(original):
        mirror.add_zip(folder, offer)
    for path, digest in original.index.items():
        if safe_path(path) == path and not sdk_zips.release_in(path):
            content = local_offer(source / path, digest, payloads.MAX_PAYLOAD).read()
            mirror.add_file(folder, path, content)
    if not folder.exists():
        # The reader is building this package, so its commands have no path yet.
        fix = "fill it with `lz-sdk mirror FOLDER` or `lz-sdk prebuild --into FOLDER`"
        raise SdkError(f"{source} is not a mirror: it has no SDK zip and no SHA256SUMS", fix)


def _notice(archive: Path) -> str:
    """Write an SDK's copyright notice, from those in its headers."""
    with zipfile.ZipFile(archive) as zipped:
        names = [name for name in zipped.namelist() if name.endswith(".h")]
        headers = b"".join(map(zipped.read, names)).decode("latin-1")
    holders = sorted(set(re.findall(r"Copyright \([Cc]\) [ -~]*\w", headers)))
    title = f"{archive.name} is the oneAPI Level Zero SDK, under the MIT License.\n"
    return "\n".join([title, *(holders or ["Copyright (C) Intel Corporation"])])
