"""Writes the bundle: the mirror that a wheel can carry inside it. setup.py calls this."""

import os
import re
import zipfile
from pathlib import Path

from .._advice import advise
from .._download import mirror, resume, zips
from .._download.downloader import Downloader, SourceFile
from .._errors import SdkError
from .._release import Release
from .._settings import as_path
from .._system.loader import find_system_loader
from . import cached, install, mirroring, release_zip, sources, variables


def write_bundle(what: str, folder: Path, mit_terms: str) -> None:
    """Fill the folder. `what` is a version, `auto`, a zip, or a mirror's folder."""
    downloader = Downloader(os.environ)
    release = Release.read(what)
    if release or what.lower() == "auto":
        loader = find_system_loader(os.environ)
        pin = release or variables.read_pin(os.environ)
        requests = cached.list_requests(pin, loader.release if loader else None)
        by_hand = advise("Download the zip on another machine, and set LZ_SDK_BUNDLE to its path")
        mirroring.add_sdk(os.environ, folder, requests, by_hand)
    elif os.path.isdir(as_path(what)):
        _copy_mirror(as_path(what), folder, downloader)
    else:
        mirroring.add_zip(folder, install.check_users_zip(as_path(what)), downloader)
    (folder / mirror.LOCK).unlink(missing_ok=True)

    # A zip may have no license file. Level Zero has the MIT license, like this project.
    notices = [_make_notice(archive) for archive in sorted(folder.glob("level-zero-*.zip"))]
    if notices:
        (folder / "LICENSE").write_text("\n\n".join([*notices, mit_terms]), "ascii")


def _copy_mirror(source: Path, folder: Path, downloader: Downloader) -> None:
    """Copy a mirror's SDKs, and every other file in its index. Each file is verified."""
    original = mirror.FolderMirror(source)
    for candidate in sources.list_zips_in_folder(original):
        mirroring.add_zip(folder, candidate, downloader)
    for path, sha256 in original.index.items():
        if zips.to_safe_path(path) == path and not release_zip.parse_name(path):
            file = SourceFile(source / path, sha256, max_bytes=resume.MAX_SIZE)
            mirror.add_file(folder, path, downloader.read(file))
    if not folder.exists():
        # These commands are plain text, because this package is not installed yet.
        fix = "Fill it with `lz-sdk mirror FOLDER` or `lz-sdk prebuild --into FOLDER`"
        raise SdkError(f"{source} is not a mirror. It has no SDK zip and no SHA256SUMS.", fix)


def _make_notice(archive: Path) -> str:
    """Return the copyright notice for an SDK zip, from the copyright lines in its headers."""
    with zipfile.ZipFile(archive) as zipped:
        names = [name for name in zipped.namelist() if name.endswith(".h")]
        headers = b"".join(map(zipped.read, names)).decode("latin-1")
    holders = sorted(set(re.findall(r"Copyright \([Cc]\) [ -~]*\w", headers)))
    title = f"{archive.name} is the oneAPI Level Zero SDK, under the MIT License.\n"
    return "\n".join([title, *(holders or ["Copyright (C) Intel Corporation"])])
