"""Checks of this package's own part: the settings, the hook and the SDK."""

from __future__ import annotations

import os
import site
import sys
from pathlib import Path

from .. import _entry, _release, _sources
from .._sdk import is_sdk
from .._settings import as_path
from .facts import Facts, Result

_PTH = "level_zero_sdk.pth"
_WITHOUT_HOOK = "call level_zero_sdk.activate() before importing Triton, or use `lz-sdk run`"
NO_SDK = Result("skipped", "there is no SDK yet", "run `lz-sdk install`")


def settings(facts: Facts) -> Result:
    if errors := facts.bad_settings.values():
        problems, fixes = [e.problem for e in errors], [e.fix for e in errors]
        return Result("failure", "; ".join(problems), "; ".join(fixes))
    chosen = facts.search.settings
    parts = [f"cache {facts.search.cache.root}"]
    parts += [f"pinned to {facts.search.pin}"] if facts.search.pin else []
    parts += [f"mirror {chosen.mirror}"] if chosen.mirror else []
    parts += ["offline"] if chosen.offline else []
    return Result("ok", ", ".join(parts))


def hook(facts: Facts) -> Result:
    if getattr(sys.modules.get("_level_zero_sdk_hook"), "armed", False):
        return Result("ok", f"runs in {sys.executable}")
    if facts.search.settings.disabled:
        return Result("warning", "LZ_SDK_DISABLE turns it off", "unset LZ_SDK_DISABLE")
    if sys.flags.no_site:
        for file in Path(sys.executable).parent.glob("*._pth"):
            return Result(
                "failure", f"{file} turns off .pth files", "add `import site` to that file"
            )
        return Result("failure", "Python runs with -S", f"leave out -S, or {_WITHOUT_HOOK}")
    home = Path(__file__).parents[2]
    if (home / _PTH).exists() and str(home) not in site.getsitepackages():
        return Result(
            "failure",
            f"{home} is not a site folder (pip's --target?), so Python ignores {_PTH} there",
            f"install level-zero-sdk in this Python itself, or {_WITHOUT_HOOK}",
        )
    return Result(
        "failure",
        f"{_PTH} did not run in {sys.executable}",
        f"run `pip install --force-reinstall` for level-zero-sdk, or {_WITHOUT_HOOK}",
    )


def sdk(facts: Facts) -> Result:
    search, found = facts.search, facts.sdk
    if found is None:
        what = f"release {search.pin} is not" if search.pin else "no SDK is"
        on_disk = _sources.local_sources(search.settings)
        at_hand = any(search.wants[-1].rank(source(search.wants[-1])) for source in on_disk)
        return Result(
            "warning" if at_hand else "failure",
            f"{what} installed or cached yet; importing Intel's Triton would "
            + ("unpack it" if at_hand else "have to download it"),
            "run `lz-sdk install`",
        )
    loader, release = search.loader_release, _release.read(found.version or "")
    if release is None or loader is None:
        relation = ""
    elif _release.matches(release, loader):
        relation = ", the loader's own"
    else:
        relation = f", {'older' if release < loader else 'newer'} than the loader ({loader})"
    detail = f"{found.root} (from the {found.origin}), release {release or 'unknown'}{relation}"
    if release and release < _release.OLDEST_FOR_TRITON:
        fix = f"use release {_release.OLDEST_FOR_TRITON} or later"
        return Result("warning", f"{detail}; too old for Triton", fix)
    return Result("ok", detail)


def integrity(facts: Facts) -> Result:
    search = facts.search
    if facts.sdk and facts.sdk.origin != "cache":
        entry = _entry.at(facts.sdk.root)
        if entry is None:
            return Result("skipped", "an SDK from elsewhere has no digests", "nothing to do")
    else:
        # The search passes over a damaged entry, so look for the one that it would have used.
        entry = None if search.pin else search.cache.chosen(search.loader_release)
        entry = entry or (_entry.at(facts.sdk.root) if facts.sdk else None)
        entry = entry or next(iter(search.wants[-1].rank(search.cache.entries())), None)
    state = entry.state(digests=True) if entry else None
    if entry is None or state == "newer":
        return NO_SDK
    if state == "damaged":
        what = f"{entry.release} " if entry.release else "FILE "
        fix = f"run `lz-sdk install {what}--force`"
        return Result("failure", f"files in {entry.root} are changed or missing", fix)
    return Result("ok", "every file matches its digest")


def variables(facts: Facts) -> Result:
    """As the calling shell has them, before the hook's repairs."""
    given = {name: value for name, value in facts.search.intent.values.items() if value is not None}
    dead = {name: value for name, value in given.items() if not is_sdk(value)}
    if dead:
        return Result(
            "warning",
            "; ".join(
                f"{name}={value} is not an SDK" if value else f"{name} is set but empty"
                for name, value in dead.items()
            ),
            f"unset {' and '.join(dead)}: the hook repairs it for Python, but not for other tools",
        )
    shown = ", ".join(f"{name}={value}" for name, value in given.items())
    if len({os.path.realpath(as_path(value)) for value in given.values()}) > 1:
        fix = "unset one: Triton 3.2 reads ZE_PATH, later ones prefer LEVEL_ZERO_V1_SDK_PATH"
        return Result("warning", f"they disagree: {shown}", fix)
    return Result("ok", shown or "the shell sets neither, so this package does")
