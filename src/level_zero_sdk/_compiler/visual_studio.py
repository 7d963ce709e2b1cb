"""Sets up MSVC's variables on Windows, from an installed Visual Studio or else from the cache."""

import json
import os
from contextlib import suppress
from pathlib import Path

from _level_zero_sdk_hook import unquote

from .. import _log, _settings
from .._advice import FIX, advise
from .._cache import Cache
from .._cache.entry import BAD_DATA_ERRORS
from .._errors import CacheError, SdkError
from .._settings import Changes, Environ, text
from .._system.paths import which
from . import msvc, toolchain, vcvars
from .vcvars import Additions

_STATE_FILE = "msvc"  # What vcvars added when it last ran.
_LOCK_SECONDS = 45.0


def load_msvc(environ: Environ, cache: Cache, *, during_import: bool) -> Changes:
    """Add MSVC's folders to PATH, INCLUDE and LIB, if Triton or Inductor needs them."""
    if not _settings.compiler(environ) or not toolchain.find_compiler(environ).needs_msvc:
        return {}
    added: Additions | None
    try:
        added = _ask_visual_studio(environ, cache, during_import=during_import)
    except SdkError as error:
        added = msvc.find_folders(cache)
        if added is None:
            fix = advise("Download MSVC, which needs no administrator rights", FIX)
            by_hand = error.advice or (
                msvc.INSTALL_BUILD_TOOLS[0]._replace(audience="application"),
            )
            raise SdkError(error.problem, fix + by_hand) from None
    return dict(add_folders(environ, added))


def respell_cl(environ: Environ) -> Changes:
    """Return changes that spell a `cl` in CC or CXX as `...\\cl.EXE`, which Triton requires."""
    changes: Changes = {}
    for name in ("CC", "CXX"):
        value = text(environ, name)
        if not toolchain.is_msvc(value) or not _settings.compiler(environ):
            continue
        cl = which(environ, value)
        if cl:
            folder = os.path.dirname(os.path.abspath(cl))
            changes[name] = os.path.join(folder, "cl.EXE")
    return changes


def add_folders(environ: Environ, added: Additions) -> dict[str, str]:
    """Add MSVC's folders to the user's PATH, INCLUDE and LIB. Return the variables that change."""
    changes = {}
    for name, folders in added.items():
        own = environ[name].split(os.pathsep) if environ.get(name) else []
        if name == "PATH":
            place = _find_place_on_path(environ, own)
            in_effect = own[: place + 1]  # A folder after an unusable cl must be added again.
        else:
            place = 0
            in_effect = own
        present = {_normalize(folder) for folder in in_effect}
        new = [folder for folder in folders if _normalize(folder) not in present]
        if new:
            changes[name] = os.pathsep.join([*own[:place], *new, *own[place:]])
    return changes


def _find_place_on_path(environ: Environ, folders: list[str]) -> int:
    """Return the index in PATH for MSVC's folders: before the first cl, or else at the end."""
    for place, folder in enumerate(folders):
        if which({**environ, "PATH": folder}, "cl"):
            return place
    return len(folders)


def _normalize(folder: str) -> str:
    """Return a folder's path in a form that ignores quotes, letter case and the kind of slash."""
    return os.path.normcase(os.path.normpath(unquote(folder)))


def _ask_visual_studio(environ: Environ, cache: Cache, *, during_import: bool) -> Additions:
    """Return the folders that vcvars adds. It is slow, so the result is saved in the cache."""
    stamp = vcvars.read_installer_stamp(environ)
    added = _read_saved_folders(cache, stamp)
    if added:
        return added
    installations = vcvars.list_installations(environ)

    from .._cache.staging import locked_stage

    retry_key = stamp if during_import else None
    # The lock only stops Inductor's workers from all running vcvars, so go on without it if needed.
    with (
        suppress(CacheError),
        locked_stage(cache, "vcvars", seconds=_LOCK_SECONDS, retry_key=retry_key),
    ):
        added = _read_saved_folders(cache, stamp) or _run_vcvars(environ, installations)
        _save_folders(cache, stamp, added)
        return added
    added = _run_vcvars(environ, installations)
    _save_folders(cache, stamp, added)
    return added


def _run_vcvars(environ: Environ, installations: list[Path]) -> Additions:
    """Run each installation's vcvars until one sets up MSVC, or else raise the first error."""
    errors = []
    for installation in installations:
        _log.info(f"Loading MSVC's environment from {installation}")
        try:
            return vcvars.run(environ, installation)
        except SdkError as error:
            _log.info(error.problem)
            errors.append(error)
    raise errors[0]


def _save_folders(cache: Cache, stamp: list[str], added: Additions) -> None:
    """Save the result of vcvars. If that fails, the next process runs vcvars again."""
    with suppress(CacheError):
        cache.write(_STATE_FILE, json.dumps({"stamp": stamp, "additions": added}).encode())


def _read_saved_folders(cache: Cache, stamp: list[str]) -> Additions | None:
    """Return the saved result of vcvars, unless Visual Studio has changed since it was saved."""
    with suppress(CacheError, *BAD_DATA_ERRORS):
        saved = json.loads(cache.read(_STATE_FILE) or b"")
        added = {name: list(map(os.fspath, saved["additions"][name])) for name in vcvars.LISTS}
        if saved["stamp"] == stamp and vcvars.is_complete(added):
            return added
    return None
