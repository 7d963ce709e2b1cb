"""Gets one helper built and loaded, with the repairs that it needs.

An *alternative* is another way to get the helper, such as a prebuilt copy. `repairs.py` lists the
alternatives, and adds what the compiler lacks to any build. It is imported late, because most runs
find every helper in Triton's cache.
"""

import sysconfig
import traceback
from typing import TYPE_CHECKING

from .. import _log
from .._cache import Cache
from .._errors import SdkError
from .._system import sycl
from .attempt import Attempt, make_attempt
from .calls import Build, Call, add_cache_key

if TYPE_CHECKING:
    from .repairs import Alternative, RepairErrors

# Before Python 3.12, threads that race to fill this table read None from it. Here it is filled
# while every other thread that needs a helper waits for the import of this module.
sysconfig.get_config_vars()


def get_helper(call: Call, cache: Cache, import_errors: dict[str, SdkError]) -> Attempt:
    """Make Triton's call for a helper. Return the attempt that worked, or else Triton's own.

    `import_errors` has the errors from `import triton` by problem id, to explain a failure.
    """
    errors: RepairErrors = []
    preferred: list[Alternative] = []

    def change_build(build: Build) -> Build | None:
        from . import repairs

        preferred.extend(repairs.list_alternatives(build, cache, errors))
        return None if preferred else repairs.complete_build(build, cache, errors)

    # 1. Make Triton's own call. It is stopped if an alternative is better than its compile.
    own = make_attempt(call, change_build)
    if _is_usable(own):
        return own

    from . import repairs

    # 2. Try those alternatives. If none works, let Triton compile after all.
    if own.stopped:
        repaired = _build_alternatives(call, preferred, cache, errors)
        if repaired:
            return repaired
        own = make_attempt(call, lambda build: repairs.complete_build(build, cache, errors))
        if _is_usable(own):
            return own

    # 3. Try the alternatives for the way in which Triton's own call failed.
    _silence_failed_wrappers(own.error)
    alternatives = _list_alternatives_after_failure(call, own, cache, errors)
    repaired = _load_cached_alternative(call, alternatives) if own.was_cached else None
    tried_keys = {each.cache_key for each in preferred}
    untried = [each for each in alternatives if each.cache_key not in tried_keys]
    repaired = repaired or _build_alternatives(call, untried, cache, errors)
    if repaired:
        _disable_unloading(own.helper)  # Unloading a SYCL runtime can crash.
        return repaired

    # 4. Nothing worked, so add the cause and the fix to Triton's own error.
    from . import failure

    failure.annotate_build_error(own, [*errors, *import_errors.items()])
    return own


def _is_usable(attempt: Attempt) -> bool:
    """Return whether an attempt gave a helper that kernels can run with.

    A helper from Triton's cache may load a SYCL runtime other than torch's, and kernels then crash.
    """
    if not attempt.succeeded or not attempt.was_cached:
        return attempt.succeeded
    file = getattr(getattr(attempt.helper, "shared_library", None), "_name", None)  # From ctypes.
    if file is None or len(sycl.list_loaded_runtimes()) < 2:
        return True
    return not sycl.needs_other_runtime(file)


def _list_alternatives_after_failure(
    call: Call, failed: Attempt, cache: Cache, errors: "RepairErrors"
) -> "list[Alternative]":
    """List the other ways to get a helper that did not compile, did not load, or is stale."""
    from . import repairs

    if not failed.was_cached and not failed.compiled:
        from . import failure  # This loads the tables of known errors.

        causes = [diagnosis.id for diagnosis in failure.diagnose(failed)]
        return repairs.list_alternatives(failed.build, cache, errors, "compile", causes)
    if "ze_loader" in str(failed.error):  # The Level Zero loader is missing. No build fixes that.
        return []
    if not failed.was_cached:
        return repairs.list_alternatives(failed.build, cache, errors, "load")
    # Triton shows how it would build a helper only if the source is not in its cache.
    build = make_attempt(add_cache_key(call, "never built"), None).build
    return repairs.list_alternatives(build, cache, errors, "cached")


def _load_cached_alternative(call: Call, alternatives: "list[Alternative]") -> Attempt | None:
    """Load the first alternative that an earlier run has left in Triton's cache. Build nothing."""
    from . import repairs

    for alternative in alternatives:
        attempt = make_attempt(add_cache_key(call, alternative.cache_key), None)
        _silence_failed_wrappers(attempt.error)
        if attempt.succeeded:
            repairs.report(alternative.message)
            return attempt
    return None


def _build_alternatives(
    call: Call, alternatives: "list[Alternative]", cache: Cache, errors: "RepairErrors"
) -> Attempt | None:
    """Have Triton build and load each alternative in turn. Return the first attempt that works."""
    from . import repairs

    for build, cache_key, message, failure_message in alternatives:
        # The second key is for when an earlier run has left a damaged copy under the first.
        for key in (cache_key, f"{cache_key} again"):
            attempt = make_attempt(
                add_cache_key(call, key),
                lambda _: repairs.complete_build(build, cache, errors),  # noqa: B023 - called at once
            )
            _silence_failed_wrappers(attempt.error)
            if attempt.succeeded:
                repairs.report(message)
                return attempt
            if not attempt.was_cached:
                break
        _log.debug(f"The repair '{cache_key}' failed: {attempt.error!r}")
        if failure_message:
            _log.announce_once(failure_message)
    return None


def _disable_unloading(wrapper: object) -> None:
    """Stop one of Triton's helper objects from unloading its library when it is freed."""
    wrapper_class = type(wrapper)
    if hasattr(wrapper_class, "__del__"):
        overrides = {"__del__": lambda self: None}
        wrapper.__class__ = type(wrapper_class.__name__, (wrapper_class,), overrides)


def _silence_failed_wrappers(error: BaseException | None) -> None:
    """Stop Triton's object for a library that did not load from printing a traceback when freed.

    That object is found in the error's frames, as the `self` of an `__init__` that set nothing.
    """
    while error:
        for frame, _ in traceback.walk_tb(error.__traceback__):
            if frame.f_code.co_name != "__init__":
                continue
            wrapper = frame.f_locals.get("self")
            if getattr(wrapper, "__dict__", None) == {}:
                _disable_unloading(wrapper)
        error = error.__cause__
