"""The helpers in Triton's cache."""

import getpass
import os
import sys
import sysconfig
import tempfile
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from ..._machine import WINDOWS, names_in
from ..._problems.loading import STALE_CACHE
from ..._settings import Environ
from ..facts import Facts
from ..result import Result, ok
from .driver import NO_LOADER

_NAMES = ("spirv_utils", "arch_utils", "extension_utils_impl", "__triton_launcher")
_MAX_HELPERS = 40


def check_cache(facts: Facts) -> Result:
    helpers = list(_cached_helpers(facts.environ, 0.2 if facts.quick else 10))
    helpers = sorted(helpers, key=lambda path: "launcher" in path)[:_MAX_HELPERS]
    if not helpers:
        return ok("no helper is cached")
    if WINDOWS and facts.loader is None:  # Its error does not say which library is missing.
        return NO_LOADER
    stale = []
    for path, error in facts.ask("load", *helpers, fix=STALE_CACHE.fix_here).items():
        if facts.loader or "ze_loader" not in error:
            stale.append(f"{path}: {error}")
    if stale:
        detail = f"{len(stale)} of {len(helpers)} helpers no longer load, such as {stale[0]}"
        repair = "it is built again under another key, and nothing is deleted"
        return facts.repaired(STALE_CACHE, detail, repair, "warning")
    return ok(f"none of {len(helpers)} cached helpers is stale")


def _cached_helpers(environ: Environ, seconds: float) -> Iterator[str]:
    """The helpers for this Python. A large cache is searched only for as long as is allowed."""
    tagged = sysconfig.get_config_var("EXT_SUFFIX")
    plain = os.path.splitext(tagged)[1]
    wanted = {name + suffix for name in _NAMES for suffix in (tagged, plain)}
    deadline = time.monotonic() + seconds
    for cache in _caches(environ):
        for entry in names_in(cache):
            if time.monotonic() > deadline:
                return
            for name in wanted.intersection(names_in(cache / entry)):
                yield str(cache / entry / name)


def _caches(environ: Environ) -> Iterator[Path]:
    home = environ.get("TRITON_HOME") or os.path.expanduser("~")
    yield Path(environ.get("TRITON_CACHE_DIR") or f"{home}/.triton/cache")
    with suppress(KeyError, OSError, ImportError):  # A container's arbitrary user has no name.
        inductor = environ.get("TORCHINDUCTOR_CACHE_DIR")
        inductor = inductor or f"{tempfile.gettempdir()}/torchinductor_{getpass.getuser()}"
        # Loading a library runs it, and anyone can plant one under that name in /tmp.
        if sys.platform == "win32" or os.lstat(inductor).st_uid == os.geteuid():
            yield from Path(inductor).glob("triton/*")
