"""Getting one helper built and loaded. It walks the list of repairs, and knows none by name."""

import os
from collections.abc import Iterable

from .. import _log
from .._cures.cure import Failure, Repair, Situation
from .._errors import SdkError, as_sdk_error
from .._machine import sycl, system
from .._machine.build import Build
from .._store import Store
from . import failure, wrappers
from .attempt import Attempt, Call

# Other ways to get a helper, by their key in Triton's cache.
Alternatives = dict[str, tuple[Repair, Build]]
_made: list[Repair] = []  # The repairs that this process has made.


class Job:
    def __init__(self, call: Call, store: Store, uncured: dict[str, SdkError]) -> None:
        self._call = call
        self._store = store
        self._uncured = uncured
        self._planned: Alternatives = {}
        self._tried: set[str] = set()
        self.setbacks: list[tuple[str, SdkError]] = []  # Why a problem was not repaired.

    def run(self) -> Attempt:
        """A repair's attempt that succeeded, or else Triton's own. Its error gets a note."""
        own = Attempt(self._call, self._stop_for_alternatives)
        if own.stopped:
            repaired = self._first_that_works(self._planned)
            if repaired:
                return repaired
            own = Attempt(self._call, self.supply)
        if own.succeeded and not (own.was_cached and _brings_second_runtime(own.helper)):
            return own

        wrappers.silence(own.error)
        repaired = self._repair(own)
        if repaired:
            wrappers.keep_loaded(own.helper)  # Unloading a SYCL runtime can crash.
            return repaired
        failure.annotate(own, [*self.setbacks, *self._uncured.items()])
        return own

    def supply(self, build: Build) -> Build:
        """The build with whatever its compiler would lack."""
        for repair in _repairs():
            changed = None if repair.key else self._change(repair, Situation(build, self._store))
            if changed:
                _report(repair)
                os.environ.update(changed.variables)
                build = changed
        return build

    def _stop_for_alternatives(self, build: Build) -> Build | None:
        self._planned = self._alternatives(build)
        return None if self._planned else self.supply(build)

    def _repair(self, own: Attempt) -> Attempt | None:
        if not own.was_cached and not own.compiled:
            return self._first_that_works(
                self._alternatives(own.build, "compile", failure.causes(own))
            )
        if "ze_loader" in str(own.error):  # No build brings the driver.
            return None
        if own.compiled:
            return self._first_that_works(self._alternatives(own.build, "load"))
        # Triton says how it would build only for a source that is not in its cache.
        build = Attempt(self._call.with_key("never built"), None).build
        alternatives = self._alternatives(build, "cached")
        for key, (repair, _) in alternatives.items():  # An earlier run may have made one.
            cached = Attempt(self._call.with_key(key), None)
            wrappers.silence(cached.error)
            if cached.succeeded:
                _report(repair)
                return cached
        return self._first_that_works(alternatives)

    def _alternatives(
        self, build: Build | None, failed: Failure | None = None, causes: Iterable[str] = ()
    ) -> Alternatives:
        if build is None:
            return {}
        repaired = {repair.problem for repair in _made}
        situation = Situation(build, self._store, failed, list(causes), repaired)
        alternatives: Alternatives = {}
        for repair in _repairs():
            changed = repair.key and self._change(repair, situation)
            if repair.key and changed and repair.key(changed) not in self._tried:
                alternatives.setdefault(repair.key(changed), (repair, changed))
        return alternatives

    def _change(self, repair: Repair, situation: Situation) -> Build | None:
        try:
            return repair.change(situation) if repair.applies(situation) else None
        except Exception as error:  # noqa: BLE001 - no repair's failure cancels another
            _log.debug(f"{repair.problem} is not repaired: {error!r}")
            self.setbacks.append((repair.problem, as_sdk_error(error)))
            return None

    def _first_that_works(self, alternatives: Alternatives) -> Attempt | None:
        for key, (repair, build) in alternatives.items():
            self._tried.add(key)
            attempt = self._attempt(key, build)
            if attempt.was_cached and attempt.error:  # The earlier copy may be damaged.
                attempt = self._attempt(f"{key} again", build)
            if attempt.succeeded:
                _report(repair)
                return attempt
            _log.debug(f"the repair of {repair.problem} failed: {attempt.error!r}")
            if repair.notice_if_it_fails:
                _log.announce_once(repair.notice_if_it_fails)
        return None

    def _attempt(self, key: str, build: Build) -> Attempt:
        def decide(asked: Build) -> Build:
            return build if build.library else self.supply(build)

        attempt = Attempt(self._call.with_key(key), decide)
        wrappers.silence(attempt.error)
        return attempt


def _repairs() -> list[Repair]:
    """Most runs compile nothing. If this package is gone by now, the seam's guard steps in."""
    from .._cures.repairs import REPAIRS

    return REPAIRS


def _brings_second_runtime(helper: object) -> bool:
    """Such a helper loads, and then its kernels crash."""
    file = wrappers.file_of(helper)
    return file is not None and len(system.loaded_sycl_runtimes()) > 1 and sycl.is_foreign(file)


def _report(repair: Repair) -> None:
    if repair.notice not in [made.notice for made in _made]:
        _made.append(repair)
        _log.info(repair.notice)
