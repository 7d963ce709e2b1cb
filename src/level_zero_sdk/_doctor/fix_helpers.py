"""Stores Triton's helpers during `fix`, so that the first `torch.compile` does not build them.

Each helper is compiled once. Checks that run before a planned change build the helpers as
`lz-sdk prebuild` does, in doctor's scratch folder, and keep them in memory. After the change, `fix`
adds them to the cache, where the next checks find them as the user's program will.
"""

import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import _level_zero_sdk_hook as hook

from .. import _log, _settings
from .._cache import Cache
from .._cache.entry import Entry
from .._errors import SdkError, describe_error
from .._gpu_runtime import find_loader
from .._prebuilt import cached
from .._prebuilt.cached import HELPER
from .._progress import show_timer
from .._settings import Environ
from .._system import packages
from .facts import ChildFailed, Children, Facts, Result

_CHECKS_THAT_BUILD = ("spirv-utils", "kernel")


def prebuild(facts: Facts) -> None:
    """Build the helpers for the next checks and for `store`, if `fix` is about to change something.

    Otherwise nothing will be stored, so the checks must prove Triton's own build.
    """
    remedies = [result.remedy for result in facts.results.values() if result.remedy]
    has_plan = facts.may_use_network and any(not remedy.refusal for remedy in remedies)
    if has_plan and facts.repairs and not facts.cover.is_whole:
        facts.helpers[:] = map(cached.read_built, _build_missing(facts.ask, facts.scratch_cache))


def store_helpers(environ: Environ, results: Mapping[str, Result]) -> str:
    """Add the helpers to the cache, and return a message for the user, which may be empty.

    `results` are those of the checks before the change. This never raises SdkError or OSError.
    """
    is_selected = any(results[check].applies for check in _CHECKS_THAT_BUILD)
    is_served = hook.armed and not _settings.errors(environ) and _settings.repair(environ)
    if not is_selected or not is_served or packages.intel_backend() is None:
        return ""
    built = {helper for result in results.values() for helper in result.helpers}
    try:
        with (
            show_timer("building Triton's helpers"),
            tempfile.TemporaryDirectory(prefix="lz-fix-", ignore_cleanup_errors=True) as scratch,
        ):
            children = Children(environ, Path(scratch))
            for helper in built:
                cached.add_built(children.scratch_cache, helper)
            entries = _build_missing(children.ask, children.scratch_cache)
            if not entries or _fail_to_load(entries, children, environ):
                return ""
            for entry in entries:
                cached.add_built(Cache(), cached.read_built(entry))
    except (SdkError, OSError) as error:
        problem = error.problem if isinstance(error, SdkError) else describe_error(error)
        return f"Triton's helpers were not stored, so the first run will build them: {problem}"
    return "Triton's helpers are now in the cache, so the first torch.compile is faster."


def _build_missing(ask: Callable[[str], dict[str, Any]], cache: Cache) -> list[Entry]:
    """Build in a child process, and list the installed Triton's helpers in the scratch folder."""
    try:
        labels = ask("prebuild")["labels"]
    except ChildFailed as error:  # For example, there is no compiler. The checks report the cause.
        _log.debug(f"Triton's helpers were not prebuilt: {error.problem}")
        return []
    return [entry for entry in cache.writable.entries(HELPER) if entry.label in labels]


def _fail_to_load(entries: list[Entry], children: Children, environ: Environ) -> bool:
    """Try the helpers if there is a loader. A stored helper that fails would slow down each run."""
    if find_loader(environ) is None:  # For example, while a container image is built.
        return False
    libraries = [str(cached.library_of(entry)) for entry in entries]
    return bool(children.ask("load", *libraries)["errors"])
