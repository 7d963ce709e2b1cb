"""Works out how much of the installed Triton its prebuilt helpers cover.

Triton's files tell which helpers there are. Only its own function tells which variants it would
build, so a child process asks that, unless no helper at hand is for this Triton.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from .. import _settings
from .._cache import Cache
from .._errors import SdkError
from .._prebuilt import known_helpers, lookup
from .._prebuilt.cached import name_in
from .._settings import Environ
from .._system import FROZEN


class Cover(NamedTuple):
    """Names the helpers that are at hand in every variant, and the rest.

    Both lists are empty where no helper at hand is for this Triton.
    """

    served: list[str]
    lacking: list[str]
    doubt: SdkError | None = None  # Why Triton may compile more than those that are lacking.

    @property
    def is_whole(self) -> bool:
        """Tell whether Triton would compile nothing, but for launchers."""
        return bool(self.served) and not self.lacking and self.doubt is None


_NONE = Cover([], [])


def assess(environ: Environ, cache: Cache, ask: Callable[[str], dict[str, Any]] | None) -> Cover:
    """Compare the helpers at hand with those that Triton asks for.

    `ask` runs a task in a child. Without it, or with no Python to start, Triton's files must do.
    """
    if not _settings.repair(environ) or not _any_is_for_this_triton(environ, cache):
        return _NONE
    names = known_helpers.list_names()
    if ask is None or FROZEN:
        return _by_tritons_files(environ, cache)

    try:
        labels = ask("helper_labels")["labels"]
    except SdkError as error:
        problem = f"Triton does not say what it would build: {error.problem}"
        return Cover([], [], SdkError(problem, error.fix))
    missing = {name_in(label) for label in labels if not _is_at_hand(label, environ, cache)}
    served = [name for name in names if name not in missing]
    lacking = [name for name in names if name in missing]
    return Cover(served, lacking, known_helpers.inspect_installed().doubt)


def _by_tritons_files(environ: Environ, cache: Cache) -> Cover:
    """Count each helper's variants, by the switches that its call names."""
    survey = known_helpers.inspect_installed()
    lacking = []
    for helper in survey.helpers:
        if not lookup.has_variants(helper, helper.variants, environ, cache):
            lacking.append(helper.name)
    served = [name for name in known_helpers.list_names() if name not in lacking]
    return Cover(served, lacking, survey.doubt)


def _any_is_for_this_triton(environ: Environ, cache: Cache) -> bool:
    """Tell whether a variant of one of this Triton's helpers is at hand."""
    try:
        if not lookup.has_any(environ, cache):
            return False
        return any(
            lookup.has_variants(helper, 1, environ, cache)
            for helper in known_helpers.inspect_installed().helpers
        )
    except (SdkError, OSError):
        return False


def _is_at_hand(label: str, environ: Environ, cache: Cache) -> bool:
    try:
        return lookup.find(label, environ, cache) is not None
    except SdkError:
        return False
