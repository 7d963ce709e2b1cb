"""Provides the distribution's own g++ from the cache, on a Linux system without a C++ compiler."""

import os
import re

from .. import _settings
from .._advice import advise_packages, local
from .._cache import Cache, files
from .._cache.entry import Entry, Kind
from .._errors import SdkError
from .._settings import Environ, text
from .._system import WINDOWS
from .._system.interpreter import PLATFORM
from .._system.libraries import is_noexec
from .._system.paths import find_nearest_existing, which
from . import toolchain

# The label of an entry names the distribution, its release and the platform.
COMPILER = Kind(
    "compiler", bool, required=("bin/g++",), programs=r"(usr/)?bin/[^/]+|.*/(cc1|cc1plus|collect2)"
)
DOWNLOAD_BYTES = 70_000_000  # Approximately, on Debian 12.
INSTALL_GXX = advise_packages("Install a C++ compiler", "g++")


def is_needed(environ: Environ) -> bool:
    """Return whether Triton has no C++ compiler, and the user has not chosen one."""
    return _may_choose_compiler(environ) and toolchain.find_compiler(environ).cxx is None


def is_needed_by_inductor(environ: Environ) -> bool:
    """Return whether Inductor has no C++ compiler. By default, it accepts only g++."""
    return _may_choose_compiler(environ) and not which(environ, "g++")


def _may_choose_compiler(environ: Environ) -> bool:
    return not WINDOWS and not text(environ, "CC") and not text(environ, "CXX")


def find_cached(cache: Cache) -> Entry | None:
    """Return the intact g++ for this distribution, if the cache has one."""
    for entry in cache.entries(COMPILER):
        if entry.label == _make_label() and entry.state() == "ok":
            return entry
    return None


def _make_label() -> str:
    """Name this distribution and its release. Different containers may share one cache."""
    release = local.read_os_release()
    version = release.get("VERSION_ID") or release.get("VERSION_CODENAME")
    return re.sub(r"[^\w.-]", "_", f"{release.get('ID')}_{version}-{PLATFORM}")


def find_skip_reason(environ: Environ, cache: Cache) -> SdkError | None:
    """Return the reason why g++ cannot be provided, if one is known without using the network."""
    if not _settings.compiler(environ):
        return SdkError("Downloading a compiler is turned off by LZ_SDK_COMPILER=0.", INSTALL_GXX)
    root = cache.home.root
    nearest = find_nearest_existing(root)
    is_cached = find_cached(cache) is not None
    # If the cache is read-only, a new compiler goes to a temporary folder instead.
    if (is_cached or os.access(nearest, os.W_OK)) and is_noexec(str(nearest)):
        problem = f"A compiler cannot run from {root}, because it is mounted with noexec."
        return SdkError(problem, files.OTHER_CACHE + INSTALL_GXX)
    if not WINDOWS and os.pathsep in os.path.realpath(root):
        problem = f"A compiler in {root} cannot be put on PATH, because the path has a colon."
        return SdkError(problem, files.OTHER_CACHE + INSTALL_GXX)
    if is_cached:
        return None

    from .._download import apt

    reason = apt.find_skip_reason(environ)
    return SdkError(reason, INSTALL_GXX) if reason else None


def ensure(environ: Environ, cache: Cache) -> Entry:
    """Return the g++ in the cache, and download it first if it is missing."""
    error = find_skip_reason(environ, cache)
    if error:
        raise error
    entry = find_cached(cache)
    if entry:
        return entry

    from .._cache.staging import locked_stage
    from .._download.downloader import Downloader
    from . import gxx_download

    downloader = Downloader(environ, purpose="a C++ compiler")
    with locked_stage(cache, COMPILER.prefix, retry_key=downloader.make_retry_key()) as stage:
        entry = find_cached(cache)  # Another process may have been first.
        if entry:
            return entry
        try:
            tree, sha256 = gxx_download.download_and_test(downloader, stage)
        except SdkError as error:
            error.advice += INSTALL_GXX
            raise
        return cache.publish(tree, COMPILER, _make_label(), "apt (g++)", sha256)


def add_to_path(entry: Entry, environ: Environ) -> dict[str, str]:
    """Return the change that appends this compiler's folder to PATH."""
    folder = os.path.realpath(entry.root / "bin")
    if os.pathsep in folder:
        raise SdkError(
            f"{folder} cannot be put on PATH, because it has a colon.", files.OTHER_CACHE
        )
    path = environ.get("PATH", os.defpath)
    if not path:
        return {"PATH": folder}
    if folder in path.split(os.pathsep):  # Another thread was first.
        return {}
    return {"PATH": f"{path}{os.pathsep}{folder}"}


def use_cached(environ: Environ, cache: Cache) -> dict[str, str]:
    """Return the change to PATH if the cache has a g++ that is needed. Nothing is downloaded."""
    if not _settings.compiler(environ) or not _settings.repair(environ):
        return {}
    entry = find_cached(cache)
    return add_to_path(entry, environ) if entry and is_needed(environ) else {}
