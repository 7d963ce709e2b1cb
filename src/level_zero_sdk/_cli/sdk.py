"""Runs `lz-sdk install` and `lz-sdk mirror`."""

import os
from argparse import Namespace
from pathlib import Path

from _level_zero_sdk_hook import unquote

from .._cache import open_cache
from .._compiler import python_org
from .._download.downloader import Downloader
from .._errors import SdkError, redact
from .._gpu_runtime import download, find_loader
from .._release import Release
from .._sdk import install as installing
from .._sdk import mirroring
from .._settings import as_path
from .._system import advice
from . import console


def install(arguments: Namespace) -> int:
    """Put an SDK in the cache, and print its folder."""
    what = None if arguments.what is None else _version_or_file(arguments.what)
    cache = open_cache()
    entry = installing.install(
        os.environ,
        cache,
        find_loader(os.environ),
        what,
        sha256=arguments.sha256,
        force=arguments.force,
    )
    console.value(os.path.realpath(entry.root))
    return 0


def write_mirror(arguments: Namespace) -> int:
    """Add what is named to a mirror, or else the usual releases, and print each file."""
    cache = open_cache()
    folder = _folder(arguments.folder)
    named = [_version_or_file(word) for word in arguments.versions]
    releases = [each for each in named if isinstance(each, Release)]
    # A bad file is refused before the mirror is touched.
    users_zips = [installing.check_users_zip(each) for each in named if isinstance(each, Path)]

    for offer in users_zips:
        _print(mirroring.add_zip(folder, offer, Downloader(os.environ)))
    for version in arguments.python:
        _print(python_org.add_to_mirror(os.environ, folder, version))
    if arguments.gpu_runtime:
        for file in download.add_to_mirror(os.environ, cache, folder):
            _print(file)
    if releases:
        _print(*mirroring.add_releases(os.environ, folder, releases))
    if not (named or arguments.python or arguments.gpu_runtime):
        loader = find_loader(os.environ)
        _print(
            *mirroring.add_known_releases(os.environ, folder, loader.release if loader else None)
        )
    return 0


def _print(*files: Path) -> None:
    for file in files:
        console.value(str(file))


def _folder(word: str) -> Path:
    """Read the mirror's folder, and refuse what looks like a forgotten one."""
    is_version = Release.read(word) and not os.path.isdir(word)
    if "://" in word or os.path.isfile(word) or is_version:
        fix = f"name the folder first, as in {advice.lz_sdk('mirror', 'FOLDER', 'VERSION')}"
        raise SdkError(f"{redact(word)} is not a folder", fix)
    return as_path(word)


def _version_or_file(word: str) -> Release | Path:
    """Read a word that names a release or a zip."""
    word = unquote(word)
    if "://" in word:
        raise SdkError(
            f"{redact(word)} is a URL",
            "download the zip and name the file, or set LZ_SDK_MIRROR to the URL of its folder",
        )
    release = Release.read(word)
    if release:
        return release
    looks_like_a_file = os.path.dirname(word) or word.lower().endswith(".zip")
    if looks_like_a_file or os.path.exists(word):
        return as_path(word)
    raise SdkError(
        f"{word!r} is neither a Level Zero release number nor a file",
        "give three numbers, such as 1.28.2, or the path of an SDK zip",
    )
