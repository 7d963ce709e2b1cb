"""Gives Windows MSVC's environment: from an installed Visual Studio, or else from the cache."""

import json
import os
from contextlib import suppress
from pathlib import Path

from _level_zero_sdk_hook import unquote

from .. import _log, _settings
from .._errors import CacheError, SdkError
from .._machine import toolchain, vcvars, which
from .._machine.vcvars import Additions
from .._settings import Changes, Environ, text
from .._store import Store
from .._store.entry import BAD_DATA_ERRORS
from . import fetched_msvc
from .activation import Activation

_RECORD = "msvc"  # What vcvars added when it last ran.
_LOCK_SECONDS = 45.0


def load_msvc(environ: Environ, activation: Activation) -> Changes:
    """Add MSVC's folders to the variables, if Triton or Inductor lacks them."""
    if not _settings.compiler(environ) or not toolchain.in_use(environ).needs_msvc:
        return {}
    added: Additions | None
    try:
        added = _from_an_installation(environ, activation)
    except SdkError as error:
        added = fetched_msvc.additions(activation.store)
        if added is None:
            raise _with_advice_to_fetch(error) from None
    return dict(merged(environ, added))


def respell_cl(environ: Environ, activation: Activation) -> Changes:
    """Write a `cl` in CC or CXX as `...\\cl.EXE`, the only spelling that gets MSVC's flags."""
    changes: Changes = {}
    for name in ("CC", "CXX"):
        value = text(environ, name)
        if not toolchain.names_msvc(value) or not _settings.compiler(environ):
            continue
        cl = which(environ, value)
        if cl:
            folder = os.path.dirname(os.path.abspath(cl))
            changes[name] = os.path.join(folder, "cl.EXE")
    return changes


def merged(environ: Environ, added: Additions) -> dict[str, str]:
    """Return the variables that change when MSVC's folders join the user's."""
    changes = {}
    for name, folders in added.items():
        own = environ[name].split(os.pathsep) if environ.get(name) else []
        if name == "PATH":
            place = _place_on_path(environ, own)
            in_effect = own[: place + 1]  # A folder behind an unusable cl is needed before it too.
        else:
            place = 0
            in_effect = own
        present = {_normal(folder) for folder in in_effect}
        new = [folder for folder in folders if _normal(folder) not in present]
        if new:
            changes[name] = os.pathsep.join([*own[:place], *new, *own[place:]])
    return changes


def _place_on_path(environ: Environ, folders: list[str]) -> int:
    """Choose MSVC's place: before a cl that did not work, or else after the user's programs."""
    for place, folder in enumerate(folders):
        if which({**environ, "PATH": folder}, "cl"):
            return place
    return len(folders)


def _normal(folder: str) -> str:
    return os.path.normcase(os.path.normpath(unquote(folder)))


def _with_advice_to_fetch(error: SdkError) -> SdkError:
    from .._machine import advice  # A warm import gives none.

    fetch = f"run {advice.lz_sdk('fix')}, which fetches MSVC and needs no administrator"
    by_hand = error.fix or fetched_msvc.INSTALL_BUILD_TOOLS
    return SdkError(error.problem, advice.unless_frozen(advice.either(fetch, error.fix), by_hand))


def _from_an_installation(environ: Environ, activation: Activation) -> Additions:
    """Return what vcvars adds. It is slow, so it runs once for each state of the installations."""
    store = activation.store
    stamp = vcvars.installer_stamp(environ)
    added = _recall(store, stamp)
    if added:
        return added
    installations = vcvars.installations(environ)

    from .._fetch.once import once

    def run_and_record() -> Additions:
        added = _first_that_works(environ, installations)
        _record(store, stamp, added)
        return added

    try:
        return once(
            store,
            "vcvars",
            find=lambda: _recall(store, stamp),
            make=lambda stage: run_and_record(),
            circumstances=stamp,
            backs_off=activation.implicit,
            lock_seconds=_LOCK_SECONDS,
        )
    except CacheError:  # The lock only spares Inductor's workers from each running vcvars.
        return run_and_record()


def _first_that_works(environ: Environ, installations: list[Path]) -> Additions:
    """Run each installation's vcvars until one sets MSVC up, or else raise the first error."""
    failures = []
    for installation in installations:
        _log.info(f"loading MSVC's environment from {installation}")
        try:
            return vcvars.run(environ, installation)
        except SdkError as error:
            _log.info(error.problem)
            failures.append(error)
    raise failures[0]


def _record(store: Store, stamp: list[str], added: Additions) -> None:
    with suppress(CacheError):  # The record only saves the next run.
        store.write(_RECORD, json.dumps({"stamp": stamp, "additions": added}).encode())


def _recall(store: Store, stamp: list[str]) -> Additions | None:
    """Return the recorded additions, if they still hold."""
    with suppress(CacheError, *BAD_DATA_ERRORS):
        record = json.loads(store.read(_RECORD) or b"")
        added = {}
        for name in vcvars.LISTS:
            added[name] = [os.fspath(folder) for folder in record["additions"][name]]
        if record["stamp"] == stamp and vcvars.is_complete(added):
            return added
    return None
