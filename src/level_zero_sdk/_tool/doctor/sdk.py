"""This package's own state: its settings, its hook, the SDK and the variables that name it."""

import os
import site
import sys
from functools import partial
from pathlib import Path

import _level_zero_sdk_hook as hook

from ... import _settings
from ..._explain.build import SDK_MISSING, SDK_OLD
from ..._fetch import mirror
from ..._machine import WINDOWS, interpreter
from ..._sdk import cached, marker, search, zips
from ..._settings import as_path
from ..._store.entry import Entry
from ..._values import Release
from .. import host
from .. import mirror as mirrors
from ..wheels import installer
from .facts import AN_EARLIER_CHECK, Facts, Remedy, Result, found, ok

_PTH = "level_zero_sdk.pth"
_WITHOUT_HOOK = "call level_zero_sdk.activate() before importing Triton, or use `lz-sdk run`"
_INSTALL = "run `lz-sdk install`"
NO_SDK = Result("skipped", "there is no SDK yet", AN_EARLIER_CHECK)


def check_settings(facts: Facts) -> Result:
    search.require_platform()
    errors = _settings.errors(facts.shell)
    if errors:
        problems = "; ".join(error.problem for error in errors)
        return Result("failure", problems, "; ".join(error.fix for error in errors))
    fault = mirror.fault(facts.environ, facts.cache)
    if fault:
        return Result(
            "warning" if facts.sdk or facts.prebuilt else "failure", fault.problem, fault.fix
        )
    parts = [f"cache {facts.store.home.root}"]
    if marker.pinned(facts.environ):
        parts.append(f"pinned to {marker.pinned(facts.environ)}")
    if _settings.mirror(facts.environ):
        parts.append(f"mirror {_settings.mirror(facts.environ)}")
    if _settings.offline(facts.environ):
        parts.append("offline")
    return ok(", ".join(parts))


def check_hook(facts: Facts) -> Result:
    if interpreter.FROZEN:
        fix = "call level_zero_sdk.activate() before importing Triton"
        return Result("skipped", "a frozen application runs no .pth file", fix)
    command = interpreter.quoted([*installer.pip_command(facts.environ, "install"), "."])
    install = f"in a checkout of level-zero-sdk, run `{command}`"
    package = host.own_package()
    if package is None:
        is_needed = facts.sdk is None or facts.sdk.origin == "cache"
        detail = "level-zero-sdk is not installed in this Python, so nothing is set or repaired"
        return Result("failure" if is_needed else "warning", detail, install)
    if hook.armed:
        return ok(f"runs in {sys.executable}")
    if _settings.disabled(facts.environ):
        return Result("warning", "LZ_SDK_DISABLE turns it off", "unset LZ_SDK_DISABLE")
    home = package.parent
    if sys.flags.no_site:
        why, fix = "Python runs with -S", f"leave out -S, or {_WITHOUT_HOOK}"
        for file in Path(sys.executable).parent.glob("*._pth"):
            why, fix = f"{file} turns off .pth files", "add `import site` to that file"
    elif (home / _PTH).exists() and str(home) not in site.getsitepackages():
        why = f"{home} is not a site folder (pip's --target?), so Python ignores {_PTH} there"
        fix = f"install level-zero-sdk in this Python itself, or {_WITHOUT_HOOK}"
    else:
        why = f"{_PTH} did not run in {sys.executable}"
        fix = f"uninstall level-zero-sdk and install it again, or {_WITHOUT_HOOK}"
    return Result("failure", why, fix)


def check_sdk(facts: Facts) -> Result:
    if facts.sdk is None:
        return _no_sdk(facts)
    release = Release.read(facts.sdk.version or "")
    loader = facts.loader.release if facts.loader else None
    detail = f"{facts.sdk.root} (from the {facts.sdk.origin}), release {release or 'unknown'}"
    if cached.matches(release, loader):
        detail += ", the loader's own"
    elif release and loader:
        detail += f", {'older' if release < loader else 'newer'} than the loader ({loader})"
    if release and release < cached.OLDEST_FOR_TRITON:
        detail += f"; too old for Triton, which needs {cached.OLDEST_FOR_TRITON} or later"
        return found(SDK_OLD, "warning", detail, f"run `lz-sdk install {zips.newest()}`")
    return ok(detail)


def _no_sdk(facts: Facts) -> Result:
    unreadable = facts.cache.unreadable(cached.SDK)
    if unreadable:
        raise unreadable
    pin = marker.pinned(facts.environ)
    state = f"{f'release {pin} is not' if pin else 'no SDK is'} installed or cached yet"
    damaged = _cached_entry(facts)
    if damaged and damaged.state() == "damaged":
        state = "the cached SDK is damaged"
    detail = f"{state}; importing Intel's Triton would"
    error = facts.unrepaired.get(SDK_MISSING.id)
    is_on_disk = isinstance(_settings.mirror(facts.environ), Path)
    if error and (is_on_disk or _settings.offline(facts.environ)):  # Then it is not a rehearsal's.
        return facts.lacking(SDK_MISSING, f"{state}; {error.problem}", error.fix)
    if error:
        result = facts.lacking(SDK_MISSING, f"{detail} have to download it")
    else:
        result = Result("warning", f"{detail} unpack it")
    fetch = partial(search.ensure, facts.environ, facts.cache)
    summary = "fetch the Level Zero SDK into the cache"
    return result.with_remedy(Remedy(SDK_MISSING.id, summary, action=fetch, by_hand=_INSTALL))


def _cached_entry(facts: Facts) -> Entry | None:
    """The one in use. The search passes over a damaged one, so else the one it would have used."""
    pin = marker.pinned(facts.environ)
    entries = [entry for entry in facts.cache.entries(cached.SDK) if pin in (None, entry.release)]
    entry = cached.SDK.entry_at(facts.sdk.root) if facts.sdk else next(iter(entries), None)
    if pin is None and (facts.sdk is None or facts.sdk.origin == "cache"):
        return cached.recorded(facts.cache, search.loader_release(facts.environ)) or entry
    return entry


def check_integrity(facts: Facts) -> Result:
    entry = _cached_entry(facts)
    if facts.sdk and entry is None:
        return Result("skipped", "an SDK from elsewhere has no digests")
    if entry is None or entry.manifest() == "newer" or facts.cache.unreadable(cached.SDK):
        return NO_SDK
    if entry.state(digests=True) == "ok":
        return ok("every file matches its digest")
    result = Result("failure", f"files in {entry.root} are changed or missing")
    by_hand = f"run `lz-sdk install {entry.label or 'FILE'} --force`"
    if entry.release is None:
        return result._replace(fix=by_hand)
    release = None if marker.pinned(facts.environ) else entry.release
    fetch = partial(mirrors.install, facts.environ, facts.cache, release, None, True)
    summary = f"fetch the Level Zero SDK {entry.release} again"
    return result.with_remedy(Remedy(SDK_MISSING.id, summary, action=fetch, by_hand=by_hand))


def check_variables(facts: Facts) -> Result:
    usable = {}
    dead = {}
    for name, value in marker.read(facts.environ).values.items():
        if value == "":
            dead[name] = f"{name} is set but empty"
        elif value and not hook.is_sdk(value):
            dead[name] = f"{name}={value} is not an SDK"
        elif value:
            usable[name] = value
    if dead:
        how = "remove " + " and ".join(dead) if WINDOWS else f"run `unset {' '.join(dead)}`"
        fix = f"{how}: the hook repairs it for Python, but not for other tools"
        return Result("warning", "; ".join(dead.values()), fix)
    shown = ", ".join(f"{name}={value}" for name, value in usable.items())
    if len({os.path.realpath(as_path(value)) for value in usable.values()}) > 1:
        fix = "unset one: Triton 3.2 reads ZE_PATH, later ones prefer LEVEL_ZERO_V1_SDK_PATH"
        return Result("warning", f"they disagree: {shown}", fix)
    return ok(shown or "the shell sets neither, so this package does")
