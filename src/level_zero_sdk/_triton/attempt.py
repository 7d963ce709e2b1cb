"""Makes one call of Triton's `compile_module_from_src`, and reports what came of it.

That function looks in Triton's cache, calls `_build` if the helper is not there, and loads the
library. The call of `_build` is diverted to here, where it is passed on, changed or stopped.

An error of Triton's is returned in the Attempt. A fault of ours is raised, but only after Triton's
function has been left, so that it is never taken for Triton's.
"""

import os
import subprocess
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from .._system import process
from . import calls
from .build import Build, Repair
from .calls import Call
from .diversion import Function, diverted

_COMPILER_SECONDS = 180.0


class Alternative(NamedTuple):
    """Offers another way to get a helper, under a key of its own in Triton's cache."""

    repair: Repair
    build: Build
    cache_key: str


# Is given the build that Triton asks for. Returns the build to make, or else the alternatives for
# whose sake the call is to stop.
Decide = Callable[[Build], Build | list[Alternative]]


@dataclass
class Attempt:
    """Records how far one call got."""

    helper: object = None  # What Triton returned: its object for the loaded library.
    error: Exception | None = None  # What Triton raised.
    was_cached: bool = True  # Triton never called `_build`.
    build: Build | None = None  # What it asked of `_build`, if we understand that call.
    compiled: bool = False  # `_build` gave a library.
    stopped: bool = False  # We ended the call, so there is no helper.
    alternatives: Sequence[Alternative] = ()  # Those for which it was stopped.
    library: bytes | None = None  # Only `compile_only` keeps it.
    compiler_output: process.Outcome | None = None  # Of a failed compile, if Triton dropped it.

    @property
    def succeeded(self) -> bool:
        return not self.stopped and self.error is None


def compile_and_load(call: Call, decide: Decide) -> Attempt:
    """Make the whole call. If Triton has to compile, `decide` says what."""
    return _Interception(decide, loads=True).run(call)


def compile_only(call: Call, decide: Decide) -> Attempt:
    """Make the call, but stop before Triton loads a new library. So no driver is needed."""
    return _Interception(decide, loads=False).run(call)


def load_cached(call: Call) -> Attempt:
    """Make the call, but stop where Triton would compile. `build` then tells how it would have."""
    return _Interception(None, loads=True).run(call)


class _Stop(BaseException):
    """Leaves Triton's function from inside `_build`.

    Triton may catch it, or raise another error in its place. So `Attempt.stopped` is what counts.
    """


class _Interception:
    """Takes the place of `_build` during one call. With no `decide`, nothing is compiled."""

    def __init__(self, decide: Decide | None, *, loads: bool) -> None:
        self._decide = decide
        self._loads = loads
        self._attempt = Attempt()
        self._our_fault: Exception | None = None

    def run(self, call: Call) -> Attempt:
        """Make the call of `compile_module_from_src`."""
        try:
            with diverted(self._in_place_of_build):
                self._attempt.helper = call.make()
        except _Stop:
            pass
        except Exception as error:  # noqa: BLE001 - the seam raises it unless a repair succeeds
            self._attempt.error = error
        if self._our_fault:
            raise self._our_fault
        return self._attempt

    def _in_place_of_build(
        self, function: Function, args: tuple[object, ...], kwargs: dict[str, object]
    ) -> object:
        """Return the library's path as `_build` does, or stop Triton's call."""
        self._attempt.was_cached = False
        try:
            get_library = self._choose(Call(function, args, kwargs))
        except Exception as fault:  # noqa: BLE001 - `run` raises it outside Triton's frames
            self._our_fault = fault
            raise self._stop() from None
        if get_library is None:
            raise self._stop()

        path = get_library()
        self._attempt.compiled = True
        if not self._loads:
            self._attempt.library = Path(str(path)).read_bytes()
            raise self._stop()
        return path

    def _choose(self, asked: Call) -> Callable[[], object] | None:
        """Return the function that gives the library's path, or None if the call is to stop."""
        build = self._attempt.build = calls.read_build(asked)
        if self._decide is None:
            return None
        if build is None:
            return lambda: self._compile(asked)

        decision = self._decide(build)
        if isinstance(decision, list):
            self._attempt.alternatives = decision
            return None
        if decision == build:
            return lambda: self._compile(asked)
        if decision.library is not None:
            path = calls.place_library(decision.name, decision.library, asked)
            return lambda: path
        changed = calls.write_build(decision, asked)
        return lambda: self._compile(changed)

    def _compile(self, call: Call) -> object:
        """Make a call of `_build`. If it fails, keep what the compiler said."""
        try:
            return call.make()
        except subprocess.CalledProcessError as error:
            # Triton 3.3 to 3.6 drop the compiler's output. The command is run again to hear it,
            # now, since Triton deletes the source as the error leaves its function.
            if not error.output and isinstance(error.cmd, list):
                output = process.run(error.cmd, os.environ, _COMPILER_SECONDS)
                self._attempt.compiler_output = output
            raise

    def _stop(self) -> _Stop:
        """Record that the call is stopped, and return the exception that stops it."""
        self._attempt.stopped = True
        return _Stop()
