"""Gets one helper built and loaded, with the repairs that it needs.

There are two kinds of repair of a build. A *supply* adds what a compiler lacks, such as Python's
headers, to any compile. An *alternative* is another way to get the helper, under a key of its own
in Triton's cache: a prebuilt one, or a build against torch's own runtime. This module walks
`repairs.py`, and knows no repair by name.

1. Triton's own call is made. If its cache has the helper, that is all.
2. Where it would compile, an alternative may be at hand or certain to be needed. It is tried first.
3. Otherwise it compiles, with the supplies.
4. If that fails, the alternatives that suit the failure are tried.
5. If they fail too, Triton's own error gets a note.
"""

import os
import sysconfig
import traceback
from collections.abc import Collection, Sequence

from .. import _log
from .._cache import Cache
from .._errors import SdkError, as_sdk_error
from .._system import sycl
from .attempt import Alternative, Attempt, compile_and_load, load_cached
from .build import Build, Failure, Repair, Situation
from .calls import Call, with_cache_key

# Before Python 3.12, threads that race to fill this table read None from it. Here it is filled
# while every other thread that wants a helper waits for this module's import.
sysconfig.get_config_vars()

_repairs_made: list[Repair] = []  # In this process, for any helper.


class Job:
    """Answers one call of Triton's `compile_module_from_src`."""

    def __init__(self, call: Call, cache: Cache) -> None:
        self._call = call
        self._cache = cache
        self._tried_keys: set[str] = set()
        # For each repair that applied and could not be made: its problem's id, and why.
        self.unrepaired: list[tuple[str, SdkError]] = []

    def run(self, unrepaired_at_import: dict[str, SdkError]) -> Attempt:
        """Return the attempt of an alternative that succeeded, or else Triton's own attempt."""
        own = compile_and_load(self._call, self._prefer_alternatives)
        if own.stopped:
            repaired = self._first_that_works(own.alternatives)
            if repaired:
                return repaired
            own = compile_and_load(self._call, self.supply)
        if _is_usable(own):
            return own

        _silence_half_built_wrappers(own.error)
        repaired = self._repair_failure(own)
        if repaired:
            _disable_unloading(own.helper)  # Unloading a SYCL runtime can crash.
            return repaired

        from . import failure  # It loads the tables of known problems.

        failure.annotate(own, [*self.unrepaired, *unrepaired_at_import.items()])
        return own

    def supply(self, build: Build) -> Build:
        """Add to the build whatever its compiler would lack."""
        if build.library is not None:  # No compiler will run.
            return build
        for repair in _repairs():
            if repair.cache_key is not None:
                continue
            changed = self._apply(repair, Situation(build, self._cache))
            if changed:
                _report(repair)
                os.environ.update(changed.variables)
                build = changed
        return build

    def _prefer_alternatives(self, build: Build) -> Build | list[Alternative]:
        """Decide on the compile that Triton is about to make: stop for alternatives, or supply."""
        alternatives = self._alternatives(build)
        if alternatives:
            return alternatives
        return self.supply(build)

    def _repair_failure(self, own: Attempt) -> Attempt | None:
        """Try the alternatives that suit the way in which Triton's own attempt failed."""
        did_not_compile = not own.was_cached and not own.compiled
        if did_not_compile:
            from . import failure

            causes = [finding.id for finding in failure.findings_of(own)]
            return self._first_that_works(self._alternatives(own.build, "compile", causes))
        if _lacks_the_loader(own):  # No build brings that.
            return None
        if own.was_cached:
            return self._replace_cached_helper()
        return self._first_that_works(self._alternatives(own.build, "load"))

    def _replace_cached_helper(self) -> Attempt | None:
        """Get a helper in place of the useless one in Triton's cache."""
        # Triton says how it would build only for a source that is not in its cache.
        build = load_cached(with_cache_key(self._call, "never built")).build
        alternatives = self._alternatives(build, "cached")
        from_earlier_run = self._first_that_is_cached(alternatives)
        if from_earlier_run:
            return from_earlier_run
        return self._first_that_works(alternatives)

    def _alternatives(
        self, build: Build | None, failure: Failure | None = None, causes: Collection[str] = ()
    ) -> list[Alternative]:
        """List the alternatives to this build, in the table's order."""
        if build is None:  # We do not understand Triton's call, so we cannot change it.
            return []
        repaired = {repair.problem for repair in _repairs_made}
        situation = Situation(build, self._cache, failure, causes, repaired)
        alternatives = []
        for repair in _repairs():
            if repair.cache_key is None:
                continue
            changed = self._apply(repair, situation)
            if changed:
                alternatives.append(Alternative(repair, changed, repair.cache_key(changed)))
        return alternatives

    def _apply(self, repair: Repair, situation: Situation) -> Build | None:
        """Return the build as the repair changes it, or None if it does not apply or fails."""
        try:
            if not repair.applies(situation):
                return None
            return repair.change(situation)
        except Exception as error:  # noqa: BLE001 - no repair's failure cancels another
            _log.debug(f"{repair.problem} is not repaired: {error!r}")
            self.unrepaired.append((repair.problem, as_sdk_error(error)))
            return None

    def _first_that_is_cached(self, alternatives: Sequence[Alternative]) -> Attempt | None:
        """Load the first alternative that an earlier run has left in Triton's cache."""
        for alternative in alternatives:
            attempt = load_cached(with_cache_key(self._call, alternative.cache_key))
            _silence_half_built_wrappers(attempt.error)
            if attempt.succeeded:
                _report(alternative.repair)
                return attempt
        return None

    def _first_that_works(self, alternatives: Sequence[Alternative]) -> Attempt | None:
        """Build and load the alternatives in turn, until one succeeds. None is tried twice."""
        for repair, build, cache_key in alternatives:
            if cache_key in self._tried_keys:
                continue
            self._tried_keys.add(cache_key)

            attempt = self._build_under_key(build, cache_key)
            if attempt.was_cached and attempt.error:  # An earlier run's copy may be damaged.
                attempt = self._build_under_key(build, f"{cache_key} again")
            if attempt.succeeded:
                _report(repair)
                return attempt

            _log.debug(f"the repair of {repair.problem} failed: {attempt.error!r}")
            if repair.notice_if_it_fails:
                _log.announce_once(repair.notice_if_it_fails)
        return None

    def _build_under_key(self, build: Build, cache_key: str) -> Attempt:
        """Make Triton's call under this key, with this build in place of the one it asks for."""
        call = with_cache_key(self._call, cache_key)
        attempt = compile_and_load(call, lambda asked: self.supply(build))
        _silence_half_built_wrappers(attempt.error)
        return attempt


def _repairs() -> list[Repair]:
    """Load the table of repairs. Most runs find every helper in Triton's cache, and never do."""
    from .repairs import BUILD_REPAIRS

    return BUILD_REPAIRS


def _report(repair: Repair) -> None:
    """Log that a repair was made, once in a process."""
    if any(made.notice == repair.notice for made in _repairs_made):
        return
    _repairs_made.append(repair)
    _log.info(repair.notice)


def _is_usable(attempt: Attempt) -> bool:
    """Tell whether Triton's own attempt gave a helper that kernels can run with."""
    if not attempt.succeeded:
        return False
    if attempt.was_cached:
        return not _brings_second_runtime(attempt.helper)
    return True


def _lacks_the_loader(attempt: Attempt) -> bool:
    """Tell whether a helper failed to load for want of the Level Zero loader."""
    return "ze_loader" in str(attempt.error)


# Triton holds each loaded helper in a wrapper: an object whose `shared_library` is the library,
# as ctypes loaded it. The wrapper unloads that library when it is freed.


def _brings_second_runtime(wrapper: object) -> bool:
    """Tell whether a helper has loaded another SYCL runtime than torch's. Kernels then crash."""
    library = getattr(wrapper, "shared_library", None)
    file = getattr(library, "_name", None)
    return file is not None and len(sycl.list_loaded_runtimes()) > 1 and sycl.is_foreign(file)


def _disable_unloading(wrapper: object) -> None:
    """Make this one wrapper do nothing when it is freed."""
    wrapper_class = type(wrapper)
    if hasattr(wrapper_class, "__del__"):
        overrides = {"__del__": lambda self: None}
        wrapper.__class__ = type(wrapper_class.__name__, (wrapper_class,), overrides)


def _silence_half_built_wrappers(error: BaseException | None) -> None:
    """Keep a wrapper whose library did not load from printing a traceback when it is freed.

    Only the error's frames lead to it: it is the `self` of an `__init__` that set no attribute.
    """
    while error:
        for frame, _ in traceback.walk_tb(error.__traceback__):
            if frame.f_code.co_name != "__init__":
                continue
            wrapper = frame.f_locals.get("self")
            if getattr(wrapper, "__dict__", None) == {}:
                _disable_unloading(wrapper)
        error = error.__cause__
