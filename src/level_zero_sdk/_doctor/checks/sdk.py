"""The SDK, and the variables that name it."""

import os

import _level_zero_sdk_hook as hook

from ..._machine import WINDOWS
from ..._problems.build import SDK_MISSING, SDK_OLD
from ..._release import Release
from ..._sdk import cached, marker, matching, search, zips
from ..._settings import as_path
from ..facts import Facts
from ..result import Result, found, ok

NO_SDK = Result("skipped", "there is no SDK yet", "run `lz-sdk install`")


def check_sdk(facts: Facts) -> Result:
    if facts.sdk is None:
        unreadable = facts.store.unreadable(cached.SDK)
        if unreadable:
            raise unreadable
        pin = marker.pinned(facts.environ)
        what = f"release {pin} is not" if pin else "no SDK is"
        detail = f"{what} installed or cached yet; importing Intel's Triton would"
        if SDK_MISSING.id in facts.uncured:
            return facts.lacking(SDK_MISSING, f"{detail} have to download it", str(NO_SDK.fix))
        return Result("warning", f"{detail} unpack it", NO_SDK.fix)

    release = Release.read(facts.sdk.version or "")
    loader = facts.loader.release if facts.loader else None
    detail = f"{facts.sdk.root} (from the {facts.sdk.origin}), release {release or 'unknown'}"
    if matching.matches(release, loader):
        detail += ", the loader's own"
    elif release and loader:
        detail += f", {'older' if release < loader else 'newer'} than the loader ({loader})"
    if release and release < matching.OLDEST_FOR_TRITON:
        detail += f"; too old for Triton, which needs {matching.OLDEST_FOR_TRITON} or later"
        return found(SDK_OLD, "warning", detail, f"run `lz-sdk install {zips.newest()}`")
    return ok(detail)


def check_integrity(facts: Facts) -> Result:
    in_use = cached.SDK.entry_at(facts.sdk.root) if facts.sdk else None
    if facts.sdk and in_use is None:
        return Result("skipped", "an SDK from elsewhere has no digests", "nothing to do")
    # The search passes over a damaged entry, so look also at the one that it would have used.
    entry = in_use or next(iter(facts.store.entries(cached.SDK)), None)
    if marker.pinned(facts.environ) is None and (facts.sdk is None or facts.sdk.origin == "cache"):
        entry = cached.recorded(facts.store, search.loader_release(facts.environ)) or entry
    if entry is None or entry.manifest() == "newer" or facts.store.unreadable(cached.SDK):
        return NO_SDK
    if entry.state(digests=True) == "ok":
        return ok("every file matches its digest")
    fix = f"run `lz-sdk install {entry.label or 'FILE'} --force`"
    return Result("failure", f"files in {entry.root} are changed or missing", fix)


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
