"""Caches Triton's helpers during `fix`, so that the first `torch.compile` does not build them.

Each helper is compiled once. Checks that run before a planned change build the helpers as
`lz-sdk prebuild` does, in doctor's scratch folder, and keep them in memory. After the change, `fix`
adds them to the cache, where the next checks find them as the user's program will.
"""

import tempfile
from collections.abc import Mapping
from pathlib import Path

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
from .child_runner import ChildFailed, Children
from .facts import Facts, Result

_CHECKS_THAT_BUILD = ("spirv-utils", "kernel")


def prebuild(facts: Facts) -> None:
    """If `fix` has a step to run, build Triton's helpers now and keep them in `facts.helpers`.

    Without a step, `fix` caches nothing, so the checks must test Triton's own build instead.
    """
    steps = [result.step for result in facts.results.values() if result.step]
    has_plan = facts.may_use_network and any(not step.is_skipped for step in steps)
    if has_plan and facts.repairs and not facts.coverage.is_complete:
        facts.helpers[:] = map(cached.read_built, _build_missing_helpers(facts))


def cache_helpers(environ: Environ, results: Mapping[str, Result]) -> str:
    """Add Triton's helpers to the cache. Return a message for the user, or "" if there is none.

    `results` are from the checks that ran before `fix` changed anything. The helpers that those
    checks built are reused. An SdkError or OSError is reported in the message, and not raised.
    """
    is_selected = any(results[check].applies for check in _CHECKS_THAT_BUILD)
    would_be_used = hook.armed and not _settings.list_errors(environ) and _settings.repair(environ)
    if not is_selected or not would_be_used or packages.find_intel_backend() is None:
        return ""
    built = {helper for result in results.values() for helper in result.helpers}
    try:
        with (
            show_timer("Building Triton's helpers"),
            tempfile.TemporaryDirectory(prefix="lz-fix-", ignore_cleanup_errors=True) as scratch,
        ):
            children = Children(environ, Path(scratch))
            for helper in built:
                cached.add_built(children.scratch_cache, helper)
            entries = _build_missing_helpers(children)
            if not entries:
                return ""
            # A cached helper that does not load would slow down every run. That cannot be tested
            # without a loader, for example while a container image is built.
            libraries = [str(cached.locate_library(entry)) for entry in entries]
            if find_loader(environ) and children.ask("load", *libraries)["errors"]:
                return ""
            for entry in entries:
                cached.add_built(Cache(), cached.read_built(entry))
    except (SdkError, OSError) as error:
        not_cached = "Triton's helpers were not cached, so the first torch.compile will build them."
        if isinstance(error, SdkError):
            return f"{not_cached} {error.problem}"
        return f"{not_cached} The error was: {describe_error(error)}"
    return "Triton's helpers are now in the cache, so the first torch.compile will be faster."


def _build_missing_helpers(runner: Facts | Children) -> list[Entry]:
    """Build Triton's missing helpers in a child process, into the runner's scratch cache.

    Return the helpers for this Triton that the scratch cache then has, or [] if the build fails.
    """
    try:
        labels = runner.ask("prebuild")["labels"]
    except ChildFailed as error:  # For example, there is no compiler. The checks report the cause.
        _log.debug(f"Triton's helpers were not prebuilt. {error.problem}")
        return []
    entries = runner.scratch_cache.writable.entries(HELPER)
    return [entry for entry in entries if entry.label in labels]
