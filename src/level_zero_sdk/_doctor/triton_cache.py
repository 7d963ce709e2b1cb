"""Checks Triton's and Inductor's caches: whether their helpers load, and their paths' length."""

import getpass
import os
import sys
import sysconfig
import tempfile
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from .._explain.known.loading import LONG_PATH, STALE_CACHE
from .._prebuilt import known_helpers
from .._settings import Environ
from .._system import WINDOWS, packages
from .._system.paths import list_folder
from .driver import NO_LOADER
from .facts import Facts, Result, found, ok, only_on

_USUAL_HELPERS = ("spirv_utils", "arch_utils", "extension_utils_impl", packages.LAUNCHER)
_MAX_HELPERS = 40
_WINDOWS_LIMIT = 260
# Below a cache's own folder come a key of 52 characters, a temporary folder of about 50, and a
# kernel's name. Inductor joins the names of fused operations, which often gives 70.
_ROOM_NEEDED = 180


def check_cache(facts: Facts) -> Result:
    """Check that the helpers in the caches still load."""
    found_helpers = _cached_helpers(facts.environ, seconds=0.2 if facts.quick else 10)
    helpers = sorted(found_helpers, key=lambda path: packages.LAUNCHER in path)[:_MAX_HELPERS]
    if not helpers:
        return ok("no helper is cached")
    if WINDOWS and facts.loader is None:  # Its error does not say which library is missing.
        return NO_LOADER
    stale = []
    for path, error in facts.ask("load", *helpers, fix=STALE_CACHE.fix_here)["errors"].items():
        if facts.loader or "ze_loader" not in error:
            stale.append(f"{path}: {error}")
    if not stale:
        return ok(f"none of {len(helpers)} cached helpers is stale")
    detail = f"{len(stale)} of {len(helpers)} helpers no longer load, such as {stale[0]}"
    repair = "it is built again under another key, and nothing is deleted"
    return facts.repaired(STALE_CACHE, detail, repair, "warning")


def _cached_helpers(environ: Environ, seconds: float) -> Iterator[str]:
    """Yield the helpers for this Python. A large cache is searched only for so many seconds."""
    tagged = sysconfig.get_config_var("EXT_SUFFIX")
    plain = os.path.splitext(tagged)[1]
    names = {*_USUAL_HELPERS, *known_helpers.list_names()}
    wanted = {name + suffix for name in names for suffix in (tagged, plain)}
    deadline = time.monotonic() + seconds
    for cache in _caches(environ):
        for entry in list_folder(cache):
            if time.monotonic() > deadline:
                return
            for name in wanted.intersection(list_folder(cache / entry)):
                yield str(cache / entry / name)


def _caches(environ: Environ) -> Iterator[Path]:
    """Yield Triton's own cache, and those that Inductor gives it."""
    yield _tritons_cache(environ)
    with suppress(KeyError, OSError, ImportError):  # A container's arbitrary user has no name.
        inductor = _inductors_cache(environ)
        # Loading a library runs it, and anyone can plant one under that name in /tmp.
        if sys.platform == "win32" or inductor.lstat().st_uid == os.geteuid():
            yield from inductor.glob("triton/*")


def _tritons_cache(environ: Environ) -> Path:
    home = environ.get("TRITON_HOME") or os.path.expanduser("~")
    return Path(environ.get("TRITON_CACHE_DIR") or f"{home}/.triton/cache")


def _inductors_cache(environ: Environ) -> Path:
    chosen = environ.get("TORCHINDUCTOR_CACHE_DIR")
    return Path(chosen or f"{tempfile.gettempdir()}/torchinductor_{getpass.getuser()}")


def check_long_paths(facts: Facts) -> Result:
    """Check that the caches' folders leave a kernel's files room within Windows' limit."""
    if sys.platform != "win32":
        return only_on("Windows")
    from .._system import windows

    if windows.registry(rf"{windows.CONTROL}\FileSystem", "LongPathsEnabled") == "1":
        return ok("long paths are enabled")
    folders = [_tritons_cache(facts.environ)]
    with suppress(KeyError, OSError, ImportError):
        folders.append(_inductors_cache(facts.environ))
    longest = max(map(os.path.abspath, folders), key=len)
    room = _WINDOWS_LIMIT - len(longest)
    detail = f"paths are limited to 260 characters, which leaves {room} below {longest}"
    if room >= _ROOM_NEEDED:
        return ok(detail)
    return found(LONG_PATH, "warning", f"{detail}; a long kernel name can pass that")
