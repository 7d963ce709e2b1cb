"""Windows: gives Triton a working compiler, where it would find none."""

from __future__ import annotations

import json
import os
import sys
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import NamedTuple

from ._cache import Cache
from ._errors import CacheError, SdkError
from ._host import msvc, toolchain
from ._host.msvc import Additions
from ._search import Search
from ._settings import text, unquote

_RECORD = "msvc"
_LOCK_SECONDS = 45.0


class _Record(NamedTuple):
    installer_stamp: list[str] | None
    installation: str
    installation_stamp: list[str]
    additions: Additions


def variables(search: Search) -> dict[str, str]:
    version = str(getattr(sys.modules.get("triton"), "__version__", ""))
    needed = toolchain.inspect(search.environ, version).needs_msvc
    return changes(search.environ, _load(search) if needed else None)


def changes(environ: Mapping[str, str], added: Additions | None) -> dict[str, str]:
    """The variables after MSVC's entries, if any, are merged in and CC and CXX are respelled."""
    result = {}
    for name, entries in (added or {}).items():
        own = environ[name].split(os.pathsep) if environ.get(name) else []
        place = _place_on_path(own) if name == "PATH" else 0
        # An entry that stands behind an unusable cl is needed in front of it too.
        present = {_normal(entry) for entry in (own[: place + 1] if name == "PATH" else own)}
        if new := [entry for entry in entries if _normal(entry) not in present]:
            result[name] = os.pathsep.join([*own[:place], *new, *own[place:]])
    for name in ("CC", "CXX"):
        value = text(environ, name)
        if toolchain.names_msvc(value):
            program = os.path.join(os.path.dirname(value), "cl.exe")
            cl = toolchain.which({**environ, **result}, program)
            if cl and environ[name] != (spelled := os.path.abspath(cl)[:-6] + "cl.EXE"):
                result[name] = spelled
    return result


def cached(environ: Mapping[str, str], cache: Cache) -> Additions | None:
    """What vcvars added last time, if that installation is still the newest and is unchanged."""
    try:
        record = _Record(**json.loads(cache.read(_RECORD) or b""))
        installation = Path(record.installation)
        added = {name: [os.fspath(e) for e in record.additions[name]] for name in msvc.LISTS}
    except (ValueError, TypeError, LookupError, RecursionError):
        return None
    if record.installation_stamp != msvc.installation_stamp(environ, installation):
        return None
    stamp = msvc.installer_stamp(environ)
    if stamp != record.installer_stamp or (not stamp and msvc.newest(environ) != installation):
        return None
    return added if msvc.has_compiler(added) else None


def _load(search: Search) -> Additions:
    environ, cache = search.environ, search.cache
    if added := cached(environ, cache):
        return added

    from ._backoff import Backoff

    stamp = msvc.installer_stamp(environ)
    installation = msvc.newest(environ)
    state = (stamp, str(installation), msvc.installation_stamp(environ, installation))
    backoff = Backoff(cache, _RECORD, state)
    with ExitStack() as stack:
        with suppress(CacheError):  # The lock only spares workers from each running vcvars.
            stack.enter_context(cache.writable.locked(_LOCK_SECONDS, "lock-msvc"))
        if added := cached(environ, cache):
            return added
        if search.implicit and (earlier := backoff.recall()):
            raise earlier
        search.report.notice(f"loading MSVC's environment from {installation}")
        try:
            added = msvc.additions(environ, installation)
        except SdkError as error:
            backoff.remember(error)
            raise
        cache.try_write(_RECORD, json.dumps(_Record(*state, added)._asdict()).encode())
        return added


def _place_on_path(entries: list[str]) -> int:
    """Last, so that the user's programs come first; but ahead of the cl that did not work."""
    holders = (
        i for i, entry in enumerate(entries) if toolchain.which({"PATH": unquote(entry)}, "cl")
    )
    return next(holders, len(entries))


def _normal(entry: str) -> str:
    return os.path.normcase(os.path.normpath(unquote(entry)))
