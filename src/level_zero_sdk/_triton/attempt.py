"""Makes one call of Triton's `compile_module_from_src`, and records how far it got.

That function looks in Triton's cache, calls `_build` if the helper is not there, and loads the
library. The call of `_build` is intercepted here, and is then passed on, changed or stopped.
"""

import os
import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from .._system import process
from . import calls
from .calls import Build, Call
from .interception import this_thread

_COMPILER_SECONDS = 180.0


@dataclass
class Attempt:
    """The result of one call of `compile_module_from_src`."""

    helper: object = None  # What Triton returned: its object for the loaded library.
    error: Exception | None = None  # What Triton raised.
    was_cached: bool = True  # Triton did not call `_build`.
    build: Build | None = None  # What Triton asked `_build` for, if we understand that call.
    compiled: bool = False  # `_build` produced a library.
    stopped: bool = False  # We ended the call early, so there is no helper.
    library: bytes | None = None  # The new library, if it was not to be loaded.
    compiler_output: process.Outcome | None = None  # Only if Triton discarded it after a failure.

    @property
    def succeeded(self) -> bool:
        return not self.stopped and self.error is None


class _Stop(BaseException):
    """Leaves `compile_module_from_src` from inside `_build`.

    Triton may catch this and raise another error, so `Attempt.stopped` is the reliable sign.
    """


def make_attempt(
    call: Call, change_build: Callable[[Build], Build | None] | None, *, load: bool = True
) -> Attempt:
    """Make a call of Triton's `compile_module_from_src`, and return what happened.

    If the helper is not in Triton's cache, `change_build` gets the build that Triton asks for. It
    returns the build to run, or None to stop the call. Without `change_build`, nothing is compiled.
    With `load=False`, a new library is returned as bytes and is not loaded, so no driver is needed.

    An error of Triton's is returned in the Attempt. An error in our own code is raised, but only
    after Triton's function has ended, so that it is never mistaken for Triton's.
    """
    attempt = Attempt()
    our_errors = []

    def intercept_build(asked: Call) -> object:
        attempt.was_cached = False
        to_run = None
        try:
            attempt.build = calls.read_build(asked)
            if change_build and attempt.build is None:
                to_run = asked
            elif change_build and attempt.build and (build := change_build(attempt.build)):
                to_run = asked if build == attempt.build else calls.replace_build(asked, build)
        except Exception as error:  # noqa: BLE001 - raised below
            our_errors.append(error)

        if to_run:
            path = _run_build(to_run, attempt)
            attempt.compiled = True
            if load:
                return path
            attempt.library = Path(str(path)).read_bytes()
        attempt.stopped = True
        raise _Stop

    outer = getattr(this_thread, "intercept_build", None)
    this_thread.intercept_build = intercept_build
    try:
        attempt.helper = call()
    except _Stop:
        pass
    except Exception as error:  # noqa: BLE001 - patch.py raises it, unless a repair succeeds
        attempt.error = error
    finally:
        this_thread.intercept_build = outer
    if our_errors:
        raise our_errors[0]
    return attempt


def _run_build(call: Call, attempt: Attempt) -> object:
    """Make a call of Triton's `_build`. If the compiler fails, save its output in `attempt`."""
    try:
        return call()
    except subprocess.CalledProcessError as error:
        # Triton 3.3 to 3.6 discard the compiler's output, so run the command again to get it. That
        # must happen now, because Triton deletes the source file when this error reaches it.
        if not error.output and isinstance(error.cmd, list):
            attempt.compiler_output = process.run(error.cmd, os.environ, _COMPILER_SECONDS)
        raise
