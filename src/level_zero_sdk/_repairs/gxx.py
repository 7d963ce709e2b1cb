"""Gives Linux without a C++ compiler the distribution's own g++, from the cache."""

import os
import re
from functools import partial

from .. import _gpu_libraries, _settings
from .._errors import SdkError
from .._machine import WINDOWS, advice, toolchain, which
from .._machine.interpreter import PLATFORM
from .._settings import Changes, Environ, text
from .._store import Store, files
from .._store.entry import Entry
from .._store.kinds import COMPILER
from .activation import Activation
from .repair import Build, Repair, Situation

DOWNLOAD_BYTES = 70_000_000  # About that, on Debian 12.


def is_needed(environ: Environ) -> bool:
    """Tell whether Triton has no C++ compiler, and the user has chosen none."""
    return _is_ours_to_choose(environ) and toolchain.in_use(environ).cxx is None


def is_needed_by_inductor(environ: Environ) -> bool:
    """Tell the same of Inductor, which takes only g++ unless it is told of another."""
    return _is_ours_to_choose(environ) and not which(environ, "g++")


def _is_ours_to_choose(environ: Environ) -> bool:
    return not WINDOWS and not text(environ, "CC") and not text(environ, "CXX")


def stored(store: Store) -> Entry | None:
    """Return the cache's whole g++ for this distribution, if it has one."""
    for entry in store.entries(COMPILER):
        if entry.label == _label() and entry.state() == "ok":
            return entry
    return None


def _label() -> str:
    """Name this distribution and its release: containers of several may share one cache."""
    release = advice.os_release()
    version = release.get("VERSION_ID") or release.get("VERSION_CODENAME")
    return re.sub(r"[^\w.-]", "_", f"{release.get('ID')}_{version}-{PLATFORM}")


def obstacle(environ: Environ, store: Store) -> SdkError | None:
    """Say why g++ cannot be had, as far as that is known without the network."""
    by_hand = advice.install_advice(["g++"], environ)
    if not _settings.compiler(environ):
        return SdkError("LZ_SDK_COMPILER=0 forbids fetching one", by_hand)
    if _forbids_programs(store):
        problem = f"no program may run from {store.home.root}, which is mounted with noexec"
        return SdkError(problem, advice.either(files.OTHER_CACHE, by_hand))
    if not WINDOWS and os.pathsep in os.path.realpath(store.home.root):
        problem = f"PATH cannot hold a compiler in {store.home.root}, because the path has a colon"
        return SdkError(problem, advice.either(files.OTHER_CACHE, by_hand))
    if stored(store):
        return None

    from .._fetch import apt

    why_not_apt = apt.obstacle(environ)
    if why_not_apt:
        return SdkError(why_not_apt, by_hand)
    return None


def _forbids_programs(store: Store) -> bool:
    """Tell whether the compiler would lie on a file system that is mounted with noexec."""
    root = store.home.root
    nearest = next(folder for folder in [root, *root.parents] if os.path.isdir(folder))
    if not os.access(nearest, os.W_OK) and not stored(store):
        return False  # It would go to a temporary folder.
    return _gpu_libraries.is_noexec(str(nearest))


def ensure(environ: Environ, store: Store) -> Entry:
    """Return the cache's g++, and fetch it first if it is missing."""
    error = obstacle(environ, store)
    if error:
        raise error
    entry = stored(store)
    if entry:
        return entry

    from .._fetch.gxx import fetch
    from .._fetch.once import Download, fetch_once

    download = Download(COMPILER, "a C++ compiler", stored, partial(fetch, _label()))
    return fetch_once(download, environ, store)


def on_path(entry: Entry, environ: Environ) -> dict[str, str]:
    """Return a PATH that ends with this compiler's folder."""
    folder = os.path.realpath(entry.root / "bin")
    if os.pathsep in folder:
        raise SdkError(f"PATH cannot hold the colon in {folder}", files.OTHER_CACHE)
    path = environ.get("PATH", os.defpath)
    if not path:
        return {"PATH": folder}
    if folder in path.split(os.pathsep):  # Another thread was first.
        return {}
    return {"PATH": f"{path}{os.pathsep}{folder}"}


def use_stored(environ: Environ, activation: Activation) -> Changes:
    """Put the cache's g++ on PATH if it is there and is needed. Nothing is fetched."""
    if not _settings.compiler(environ) or not _settings.repair(environ):
        return {}
    entry = stored(activation.store)
    if entry is None or not is_needed(environ):
        return {}
    return dict(on_path(entry, environ))


def _add_compiler(situation: Situation) -> Build:
    entry = ensure(os.environ, situation.store)
    return situation.build._replace(variables=on_path(entry, os.environ))


REPAIR = Repair(
    problem="no-compiler",
    applies=lambda situation: is_needed(os.environ),
    change=_add_compiler,
    notice="there is no C++ compiler; the distribution's g++ in the cache goes last on PATH",
)
