"""The repairs for Windows' compiler: MSVC's environment, from the store or from vcvars."""

import json
import os
from contextlib import ExitStack, suppress

from _level_zero_sdk_hook import unquote

from .. import _log, _settings
from .._errors import CacheError, SdkError
from .._machine import WINDOWS, msvc, toolchain, which
from .._machine.msvc import Additions
from .._settings import Changes, Environ, text
from .._store import Store, files
from .._store.backoff import Backoff
from .._store.entry import BAD_DATA_ERRORS
from .cure import Activation

_RECORD = "msvc"
_LOCK_SECONDS = 45.0


def load_msvc(environ: Environ, activation: Activation) -> Changes:
    if not WINDOWS or not _settings.compiler(environ):
        return {}
    if not toolchain.in_use(environ).needs_msvc:
        return {}
    return dict(merged(environ, _load(environ, activation)))


def respell_cl(environ: Environ, activation: Activation) -> Changes:
    changes: Changes = {}
    for name in ("CC", "CXX"):
        value = text(environ, name)
        if WINDOWS and toolchain.names_msvc(value) and _settings.compiler(environ):
            cl = which(environ, value)
            if cl:
                changes[name] = os.path.join(os.path.dirname(os.path.abspath(cl)), "cl.EXE")
    return changes


def merged(environ: Environ, added: Additions) -> dict[str, str]:
    """The lists that change when MSVC's entries join the user's."""
    changes = {}
    for name, entries in added.items():
        own = environ[name].split(os.pathsep) if environ.get(name) else []
        place = 0
        counted = own
        if name == "PATH":
            place = _place_on_path(environ, own)
            counted = own[: place + 1]  # An entry behind an unusable cl is needed before it too.
        present = set(map(_normal, counted))
        new = [entry for entry in entries if _normal(entry) not in present]
        if new:
            changes[name] = os.pathsep.join([*own[:place], *new, *own[place:]])
    return changes


def _load(environ: Environ, activation: Activation) -> Additions:
    """What vcvars adds, in the newest installation where it works."""
    store = activation.store
    stamp = msvc.stamp(environ)
    added = _recall(store, stamp)
    if added:
        return added
    installations = msvc.installations(environ)
    with ExitStack() as stack:
        with suppress(CacheError):  # The lock only spares workers from each running vcvars.
            stack.enter_context(files.locked(store.writable.state / "lock-msvc", _LOCK_SECONDS))
        added = _recall(store, stamp)
        if added:
            return added
        backoff = Backoff(store, _RECORD, stamp)
        earlier = backoff.recall() if activation.implicit else None
        if earlier:
            raise earlier
        failures = []
        for installation in installations:
            _log.info(f"loading MSVC's environment from {installation}")
            try:
                added = msvc.additions(environ, installation)
            except SdkError as error:
                _log.info(error.problem)
                failures.append(error)
                continue
            with suppress(CacheError):
                store.write(_RECORD, json.dumps({"stamp": stamp, "additions": added}).encode())
            return added
        backoff.remember(failures[0])
        raise failures[0]


def _recall(store: Store, stamp: list[str]) -> Additions | None:
    with suppress(CacheError, *BAD_DATA_ERRORS):
        record = json.loads(store.read(_RECORD) or b"")
        added = {name: list(map(os.fspath, record["additions"][name])) for name in msvc.LISTS}
        if record["stamp"] == stamp and msvc.is_complete(added):
            return added
    return None


def _place_on_path(environ: Environ, entries: list[str]) -> int:
    """Last, so that the user's programs come first; but ahead of the cl that did not work."""
    for place, entry in enumerate(entries):
        if which({**environ, "PATH": entry}, "cl"):
            return place
    return len(entries)


def _normal(entry: str) -> str:
    return os.path.normcase(os.path.normpath(unquote(entry)))
