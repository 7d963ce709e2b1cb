"""Finds out which of Triton's helpers are prebuilt, so that Triton does not compile them.

A helper is a small C++ library that Triton normally compiles on first use. Some helpers have
several variants, and a helper counts as prebuilt only if all of its variants are.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from .. import _settings
from .._cache import Cache
from .._errors import SdkError
from .._prebuilt import known_helpers, lookup
from .._prebuilt.cached import read_name
from .._settings import Environ
from .._system import FROZEN


class Coverage(NamedTuple):
    """Which helpers are prebuilt. Both lists are empty if there is none for this Triton."""

    prebuilt: list[str]
    missing: list[str]
    error: SdkError | None = None  # Why Triton may compile more than the missing helpers.

    @property
    def is_complete(self) -> bool:
        """Whether every helper is prebuilt. An older Triton still compiles its kernel launchers."""
        return bool(self.prebuilt) and not self.missing and self.error is None


def measure_coverage(
    environ: Environ, cache: Cache, ask: Callable[[str], dict[str, Any]] | None
) -> Coverage:
    """Compare the available prebuilt helpers with the helpers that the installed Triton needs.

    `ask` runs a task in a child process, where Triton itself reports the variants that it needs.
    Without a child process, the variants are only counted, from the table of known helpers.
    """
    if not _settings.repair(environ) or not _has_helper_for_this_triton(environ, cache):
        return Coverage([], [])

    helpers, unknown_build = known_helpers.inspect_installed()
    missing = set()
    if ask is None or FROZEN:
        for helper in helpers:
            if not lookup.has_variants(helper, helper.variants, environ, cache):
                missing.add(helper.name)
    else:
        try:
            labels = ask("helper_labels")["labels"]
        except SdkError as error:
            problem = f"Cannot find out which helpers Triton needs. {error.problem}"
            return Coverage([], [], SdkError(problem, error.advice))
        for label in labels:
            try:
                library = lookup.find(label, environ, cache)
            except SdkError:
                library = None
            if library is None:
                missing.add(read_name(label))

    return Coverage(
        prebuilt=[helper.name for helper in helpers if helper.name not in missing],
        missing=[helper.name for helper in helpers if helper.name in missing],
        error=unknown_build,
    )


def _has_helper_for_this_triton(environ: Environ, cache: Cache) -> bool:
    """Return whether at least one variant of one of the installed Triton's helpers is prebuilt."""
    try:
        if not lookup.has_any(environ, cache):
            return False
        helpers = known_helpers.inspect_installed().helpers
        return any(lookup.has_variants(helper, 1, environ, cache) for helper in helpers)
    except (SdkError, OSError):
        return False
