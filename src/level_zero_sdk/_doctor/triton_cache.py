"""Checks Triton's and Inductor's caches: that their helpers load, and that their paths fit."""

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
from .facts import Facts, Result, ok, report_only_for, report_problem

_USUAL_HELPERS = ("spirv_utils", "arch_utils", "extension_utils_impl", packages.LAUNCHER)
_MAX_HELPERS = 40
_WINDOWS_LIMIT = 260
# A cached file's path adds a key of 52 characters, a temporary folder of about 50, and the kernel's
# name. Inductor joins the names of fused operations, which often gives 70 characters.
_CHARACTERS_NEEDED = 180


def check_cache(facts: Facts) -> Result:
    """Check that the helper libraries in Triton's caches still load."""
    helpers = list(_find_cached_helpers(facts.environ, seconds=0.2 if facts.quick else 10))
    helpers.sort(key=lambda path: packages.LAUNCHER in path)  # There can be very many launchers.
    helpers = helpers[:_MAX_HELPERS]
    if not helpers:
        return ok("Triton's cache has no helpers.")
    if WINDOWS and facts.loader is None:  # Windows does not say which library is missing.
        return NO_LOADER

    errors = facts.ask("load", *helpers, fix=STALE_CACHE.advice)["errors"]
    stale = [path for path, error in errors.items() if facts.loader or "ze_loader" not in error]
    if not stale:
        return ok(f"Triton's cache has no stale helpers ({len(helpers)} checked).")
    detail = (
        f"Triton's cache has helpers that no longer load ({len(stale)} of {len(helpers)}). "
        f"The error for {stale[0]} was: {errors[stale[0]].removesuffix('.')}."
    )
    repair = "Those helpers will be built again, and nothing will be deleted."
    return facts.report_repairable(STALE_CACHE, detail, repair, "warning")


def _find_cached_helpers(environ: Environ, seconds: float) -> Iterator[str]:
    """Yield the path of each cached helper for this Python. Stop searching after `seconds`."""
    tagged_suffix = sysconfig.get_config_var("EXT_SUFFIX")
    plain_suffix = os.path.splitext(tagged_suffix)[1]
    names = {*_USUAL_HELPERS, *known_helpers.list_names()}
    wanted = {name + suffix for name in names for suffix in (tagged_suffix, plain_suffix)}
    deadline = time.monotonic() + seconds

    caches = [_find_triton_cache(environ)]
    inductor = _find_inductor_cache(environ)
    with suppress(OSError):
        # Loading a library runs its code, and any user can create this folder in /tmp.
        if inductor and (sys.platform == "win32" or inductor.lstat().st_uid == os.geteuid()):
            caches += inductor.glob("triton/*")

    for cache in caches:
        for entry in list_folder(cache):
            if time.monotonic() > deadline:
                return
            for name in wanted.intersection(list_folder(cache / entry)):
                yield str(cache / entry / name)


def _find_triton_cache(environ: Environ) -> Path:
    """Return the folder that Triton uses as its cache."""
    home = environ.get("TRITON_HOME") or os.path.expanduser("~")
    return Path(environ.get("TRITON_CACHE_DIR") or f"{home}/.triton/cache")


def _find_inductor_cache(environ: Environ) -> Path | None:
    """Return the folder that Inductor uses as its cache, or None if that is unknown."""
    chosen = environ.get("TORCHINDUCTOR_CACHE_DIR")
    try:
        return Path(chosen or f"{tempfile.gettempdir()}/torchinductor_{getpass.getuser()}")
    except (KeyError, OSError, ImportError):  # In a container, the user may have no name.
        return None


def check_long_paths(facts: Facts) -> Result:
    """Check that the paths of cached kernels will fit in Windows' limit of 260 characters."""
    if sys.platform != "win32":
        return report_only_for("Windows")
    from .._system import windows

    if windows.read_registry(rf"{windows.CONTROL}\FileSystem", "LongPathsEnabled") == "1":
        return ok("Long paths are enabled.")
    folders = [_find_triton_cache(facts.environ), _find_inductor_cache(facts.environ)]
    longest = max((os.path.abspath(folder) for folder in folders if folder), key=len)
    remaining = _WINDOWS_LIMIT - len(longest)
    detail = (
        f"Windows limits a path to {_WINDOWS_LIMIT} characters, "
        f"which leaves {remaining} for the files in {longest}."
    )
    if remaining >= _CHARACTERS_NEEDED:
        return ok(detail)
    too_long = "A kernel with a long name may fail to compile."
    return report_problem(LONG_PATH, "warning", f"{too_long} {detail}")
