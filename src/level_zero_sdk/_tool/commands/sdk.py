"""Runs `lz-sdk install` and `lz-sdk mirror`."""

import os
from argparse import Namespace
from pathlib import Path

from _level_zero_sdk_hook import unquote

from ..._errors import SdkError, redact
from ..._machine import advice
from ..._sdk import search
from ..._settings import as_path
from ..._values import Release
from .. import install as installing
from .. import mirror
from . import console


def install(arguments: Namespace) -> int:
    """Put an SDK in the cache, and print its folder."""
    what = None if arguments.what is None else _version_or_file(arguments.what)
    store = search.open_store()
    entry = installing.install(
        os.environ, store, what, sha256=arguments.sha256, force=arguments.force
    )
    console.value(os.path.realpath(entry.root))
    return 0


def write_mirror(arguments: Namespace) -> int:
    """Add what is named to a mirror, or else the usual releases, and print each file."""
    store = search.open_store()
    folder = _folder(arguments.folder)
    named = [_version_or_file(word) for word in arguments.versions]
    releases = [each for each in named if isinstance(each, Release)]
    # A bad file is refused before the mirror is touched.
    users_zips = [installing.offer_of_file(each) for each in named if isinstance(each, Path)]

    for offer in users_zips:
        _print(mirror.add_zip(folder, offer))
    for version in arguments.python:
        _print(mirror.add_python(os.environ, folder, version))
    if arguments.gpu_runtime:
        for file in mirror.add_gpu_runtime(os.environ, store, folder):
            _print(file)
    if releases:
        _print(*mirror.add_releases(os.environ, folder, releases))
    if not (named or arguments.python or arguments.gpu_runtime):
        _print(*mirror.add_usual_releases(os.environ, folder))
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
