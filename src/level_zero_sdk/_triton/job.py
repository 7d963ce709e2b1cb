"""Getting one helper built and loaded. It walks the list of repairs, and knows none by name.

1. Triton's own call is made. If its cache has the helper, that is all.
2. Where it would compile, an alternative may be at hand or certain to be needed: a prebuilt helper,
   or a build against torch's own runtime. Those are tried first.
3. Otherwise it compiles, with whatever its compiler lacks supplied.
4. If that fails, the alternatives that suit the failure are tried.
5. If they fail too, Triton's own error gets a note.
"""

import os
import traceback
from collections.abc import Iterable
from typing import NamedTuple

from .. import _log
from .._errors import SdkError, as_sdk_error
from .._machine import sycl, system
from .._repairs.repair import Build, Failure, Repair, Situation
from .._store import Store
from . import failure
from .attempt import Attempt, Call, compile_and_load, load_cached

_made: list[Repair] = []  # The repairs that this process has made.


class _Alternative(NamedTuple):
    """Another way to get the helper, under a key of its own in Triton's cache."""

    repair: Repair
    build: Build
    cache_key: str


class Job:
    def __init__(self, call: Call, store: Store) -> None:
        self._call = call
        self._store = store
        self._tried: set[str] = set()
        self.unrepaired: failure.Unrepaired = []

    def run(self, unrepaired_at_import: dict[str, SdkError]) -> Attempt:
        """An alternative's attempt that succeeded, or else Triton's own."""
        at_hand: list[_Alternative] = []

        def compile_unless_one_is_at_hand(build: Build) -> Build | None:
            at_hand.extend(self._alternatives(build))
            return None if at_hand else self.supply(build)

        own = compile_and_load(self._call, compile_unless_one_is_at_hand)
        if own.stopped:
            repaired = self._first_that_works(at_hand)
            if repaired:
                return repaired
            own = compile_and_load(self._call, self.supply)
        if own.succeeded and not (own.was_cached and _brings_second_runtime(own.helper)):
            return own

        _silence(own.error)
        repaired = self._after_failure(own)
        if repaired:
            _keep_loaded(own.helper)  # Unloading a SYCL runtime can crash.
            return repaired
        failure.annotate(own, [*self.unrepaired, *unrepaired_at_import.items()])
        return own

    def supply(self, build: Build) -> Build:
        """The build with whatever its compiler would lack."""
        if build.library:
            return build
        for repair in _repairs():
            if repair.cache_key is None:
                changed = self._changed_by(repair, Situation(build, self._store))
                if changed:
                    _report(repair)
                    os.environ.update(changed.variables)
                    build = changed
        return build

    def _after_failure(self, own: Attempt) -> Attempt | None:
        if not own.was_cached and not own.compiled:
            causes = failure.causes(own)
            return self._first_that_works(self._alternatives(own.build, "compile", causes))
        if "ze_loader" in str(own.error):  # No build brings the driver.
            return None
        if own.compiled:
            return self._first_that_works(self._alternatives(own.build, "load"))
        # Triton says how it would build only for a source that is not in its cache.
        build = load_cached(self._call.with_cache_key("never built")).build
        alternatives = self._alternatives(build, "cached")
        return self._first_cached(alternatives) or self._first_that_works(alternatives)

    def _alternatives(
        self, build: Build | None, failed: Failure | None = None, causes: Iterable[str] = ()
    ) -> list[_Alternative]:
        if build is None:
            return []
        repaired = {repair.problem for repair in _made}
        situation = Situation(build, self._store, failed, list(causes), repaired)
        alternatives = []
        for repair in _repairs():
            if repair.cache_key:
                changed = self._changed_by(repair, situation)
                if changed:
                    alternatives.append(_Alternative(repair, changed, repair.cache_key(changed)))
        return alternatives

    def _changed_by(self, repair: Repair, situation: Situation) -> Build | None:
        try:
            return repair.change(situation) if repair.applies(situation) else None
        except Exception as error:  # noqa: BLE001 - no repair's failure cancels another
            _log.debug(f"{repair.problem} is not repaired: {error!r}")
            self.unrepaired.append((repair.problem, as_sdk_error(error)))
            return None

    def _first_cached(self, alternatives: list[_Alternative]) -> Attempt | None:
        """An earlier run may have built one."""
        for repair, _, cache_key in alternatives:
            attempt = load_cached(self._call.with_cache_key(cache_key))
            _silence(attempt.error)
            if attempt.succeeded:
                _report(repair)
                return attempt
        return None

    def _first_that_works(self, alternatives: list[_Alternative]) -> Attempt | None:
        for repair, build, cache_key in alternatives:
            if cache_key in self._tried:
                continue
            self._tried.add(cache_key)
            attempt = self._try(build, cache_key)
            if attempt.was_cached and attempt.error:  # The earlier copy may be damaged.
                attempt = self._try(build, f"{cache_key} again")
            if attempt.succeeded:
                _report(repair)
                return attempt
            _log.debug(f"the repair of {repair.problem} failed: {attempt.error!r}")
            if repair.notice_if_it_fails:
                _log.announce_once(repair.notice_if_it_fails)
        return None

    def _try(self, build: Build, cache_key: str) -> Attempt:
        call = self._call.with_cache_key(cache_key)
        attempt = compile_and_load(call, lambda asked: self.supply(build))
        _silence(attempt.error)
        return attempt


def _repairs() -> list[Repair]:
    """Most runs compile nothing. If this package is gone by now, the seam's guard steps in."""
    from .._repairs.table import BUILD_REPAIRS

    return BUILD_REPAIRS


def _brings_second_runtime(helper: object) -> bool:
    """Such a helper loads, and then its kernels crash."""
    file = _file_of(helper)
    return file is not None and len(system.loaded_sycl_runtimes()) > 1 and sycl.is_foreign(file)


def _report(repair: Repair) -> None:
    if repair.notice not in [made.notice for made in _made]:
        _made.append(repair)
        _log.info(repair.notice)


# The objects in which Triton holds a loaded helper. Each unloads its library when it is freed.
def _file_of(wrapper: object) -> str | None:
    return getattr(getattr(wrapper, "shared_library", None), "_name", None)


def _keep_loaded(wrapper: object) -> None:
    kind = type(wrapper)
    if hasattr(kind, "__del__"):
        wrapper.__class__ = type(kind.__name__, (kind,), {"__del__": lambda _: None})


def _silence(error: BaseException | None) -> None:
    """One whose library did not load would print a traceback of its own when it is freed."""
    while error:
        for frame, _ in traceback.walk_tb(error.__traceback__):
            if frame.f_code.co_name == "__init__":
                wrapper = frame.f_locals.get("self")
                if getattr(wrapper, "__dict__", None) == {}:
                    _keep_loaded(wrapper)
        error = error.__cause__
