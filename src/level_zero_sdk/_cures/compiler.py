"""Gives Linux without a C++ compiler the distribution's own, from the store and without root."""

import os
import re
import sys
from pathlib import Path

from .. import _settings
from .._errors import SdkError, SourceError
from .._machine import WINDOWS, distribution, toolchain
from .._machine.build import Build
from .._machine.python_build import PLATFORM
from .._settings import Changes, Environ, text
from .._store import Store, apt, files
from .._store.entry import Entry, Kind
from .._store.once import Download, fetch_once
from .._store.web.downloader import Downloader
from . import compiler_tree
from .cure import Activation, Repair, Situation

COMPILER = Kind("compiler", bool, ("bin/g++",), r"(usr/)?bin/[^/]+|.*/(cc1|cc1plus|collect2)")


def is_needed(environ: Environ) -> bool:
    if WINDOWS or text(environ, "CC") or text(environ, "CXX"):
        return False
    return toolchain.in_use(environ).cxx is None


def stored(store: Store) -> Entry | None:
    for entry in store.entries(COMPILER):
        if entry.label == _label() and entry.state() == "ok":
            return entry
    return None


def obstacle(environ: Environ, store: Store) -> SdkError | None:
    """Why it cannot be had, as far as that is known without the network."""
    if _settings.compiler(environ) and not _may_run_programs(store):
        problem = f"no program may run from {store.home.root}, which is mounted with noexec"
        by_hand = distribution.advice(["g++"], environ)
        return SdkError(problem, f"{files.OTHER_CACHE}; or {by_hand}")
    if not _settings.compiler(environ):
        why: str | None = "LZ_SDK_COMPILER=0 forbids fetching one"
    else:
        why = None if stored(store) else apt.obstacle(environ)
    return SdkError(why, distribution.advice(["g++"], environ)) if why else None


def _may_run_programs(store: Store) -> bool:
    if sys.platform == "win32":
        return True
    nearest = next(filter(os.path.isdir, [store.home.root, *store.home.root.parents]))
    is_used = os.access(nearest, os.W_OK) or stored(store)  # Else a temporary folder serves.
    return not (is_used and os.statvfs(nearest).f_flag & os.ST_NOEXEC)


def ensure(environ: Environ, store: Store) -> Entry:
    error = obstacle(environ, store)
    if error:
        raise error
    download = Download(COMPILER, "a C++ compiler", stored, _from_apt)
    return stored(store) or fetch_once(download, environ, store)


def use_stored(environ: Environ, activation: Activation) -> Changes:
    """Inductor needs it too, in a run in which Triton finds its helpers cached."""
    is_wanted = _settings.compiler(environ) and _settings.repair(environ)
    entry = stored(activation.store) if is_wanted else None
    return dict(_on_path(entry, environ)) if entry and is_needed(environ) else {}


def _label() -> str:
    """Containers of several distributions may share one cache."""
    release = distribution.os_release()
    version = release.get("VERSION_ID") or release.get("VERSION_CODENAME")
    return re.sub(r"[^\w.-]", "_", f"{release.get('ID')}_{version}-{PLATFORM}")


def _from_apt(downloader: Downloader, store: Store, stage: Path) -> Entry:
    environ = downloader.environ
    downloader.announce("the distribution's g++ through apt, about 70 MB, once")
    try:
        with downloader.progress("g++") as show:
            seconds = downloader.seconds_left()
            packages = apt.download_with_needs("g++", stage / "apt", environ, seconds, show)
        compiler_tree.assemble(packages, stage / "tree", environ)
        compiler_tree.try_out(stage / "tree", stage, environ)
    except SourceError as error:
        fix = f"{error.fix}; or {distribution.advice(['g++'], environ)}"
        raise SourceError(error.problem, fix) from None
    digest = files.fingerprint([files.sha256(package) for package in packages])
    return store.publish(stage / "tree", COMPILER, _label(), "apt (g++)", digest)


def _on_path(entry: Entry, environ: Environ) -> dict[str, str]:
    folder = os.path.realpath(entry.root / "bin")
    if os.pathsep in folder:
        raise SdkError(f"PATH cannot hold the colon in {folder}", files.OTHER_CACHE)
    return {"PATH": os.pathsep.join(filter(None, [environ.get("PATH", os.defpath), folder]))}


def _add_compiler(situation: Situation) -> Build:
    entry = ensure(os.environ, situation.store)
    # Another thread may have been first.
    variables = _on_path(entry, os.environ) if is_needed(os.environ) else {}
    return situation.build._replace(variables=variables)


REPAIR = Repair(
    problem="no-compiler",
    applies=lambda situation: is_needed(os.environ),
    change=_add_compiler,
    notice="there is no C++ compiler; the distribution's g++ in the cache goes last on PATH",
)
