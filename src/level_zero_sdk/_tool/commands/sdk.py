"""`lz-sdk install` and `lz-sdk mirror`."""

import os
from argparse import Namespace
from pathlib import Path

from _level_zero_sdk_hook import unquote

from ..._errors import SdkError, redact
from ..._sdk import search
from ..._settings import as_path
from ..._values import Release
from .. import mirror as mirrors
from . import console


def install(arguments: Namespace) -> int:
    what = None if arguments.what is None else _version_or_file(unquote(arguments.what))
    store = search.open_store()
    entry = mirrors.install(os.environ, store, what, arguments.sha256, arguments.force)
    console.value(os.path.realpath(entry.root))
    return 0


def write_mirror(arguments: Namespace) -> int:
    search.open_store()
    word = arguments.folder
    if "://" in word or os.path.isfile(word) or (Release.read(word) and not os.path.isdir(word)):
        fix = "run `lz-sdk mirror FOLDER [VERSION | FILE]...`"
        raise SdkError(f"{redact(word)} is not a folder", fix)
    folder = as_path(word)
    named = [_version_or_file(unquote(each)) for each in arguments.versions]
    releases = [each for each in named if isinstance(each, Release)]
    # A bad file is refused before the mirror is touched.
    for offer in [mirrors.chosen_by_user(each, None) for each in named if isinstance(each, Path)]:
        console.value(str(mirrors.add_zip(folder, offer)))
    for version in arguments.python:
        console.value(str(mirrors.add_python(os.environ, folder, version)))
    if releases or not (named or arguments.python):
        for file in mirrors.fill_mirror(os.environ, folder, releases):
            console.value(str(file))
    return 0


def _version_or_file(word: str) -> Release | Path:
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
