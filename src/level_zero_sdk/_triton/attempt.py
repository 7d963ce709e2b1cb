"""Calls Triton's `compile_module_from_src`, and is asked before it compiles."""

import os
import subprocess
import threading
from collections.abc import Callable
from dataclasses import dataclass
from functools import wraps
from pathlib import Path
from typing import NamedTuple

from .. import _log
from .._machine import process
from .._machine.build import KEY_COMMENT, Build
from . import build_call

# It is given what Triton asks of the compiler. It gives what to compile, or None to stop there.
Decide = Callable[[Build], Build | None]
_COMPILER_SECONDS = 180.0
_this_thread = threading.local()


class Call(NamedTuple):
    """A call of one of Triton's functions, which a repair may make again."""

    function: Callable[..., object]
    args: tuple[object, ...]
    kwargs: dict[str, object]

    def make(self) -> object:
        return self.function(*self.args, **self.kwargs)

    def with_cache_key(self, key: str) -> "Call":
        """The same call of `compile_module_from_src`, under another key in Triton's cache."""
        comment = f"{KEY_COMMENT}{key}\n"
        if self.args:
            return self._replace(args=(f"{self.args[0]}{comment}", *self.args[1:]))
        return self._replace(kwargs={**self.kwargs, "src": f"{self.kwargs['src']}{comment}"})


@dataclass
class Attempt:
    """What came of one call."""

    helper: object = None
    error: Exception | None = None
    was_cached: bool = True  # Triton never asked for a compile.
    build: Build | None = None  # What it asked for, if we understand the request.
    stopped: bool = False  # We ended the call, so there is no helper.
    compiled: bool = False
    library: bytes | None = None  # From `compile_only`.
    compiler_output: process.Outcome | None = None

    @property
    def succeeded(self) -> bool:
        return not self.stopped and self.error is None


class _Stop(BaseException):
    """Leaves Triton's function where it would compile. Triton may catch it, or raise another."""


def compile_and_load(call: Call, decide: Decide) -> Attempt:
    return _attempt(call, lambda attempt, asked: _compile(attempt, asked, decide))


def load_cached(call: Call) -> Attempt:
    """It stops where Triton would compile. `build` then tells how it would have."""

    def stop(attempt: Attempt, asked: Call) -> object:
        raise _Stop

    return _attempt(call, stop)


def compile_only(call: Call, decide: Decide) -> Attempt:
    """It stops before Triton loads the library, so it needs no driver."""

    def keep_library(attempt: Attempt, asked: Call) -> object:
        attempt.library = Path(str(_compile(attempt, asked, decide))).read_bytes()
        raise _Stop

    return _attempt(call, keep_library)


def wrap_build(build: Callable[..., object]) -> Callable[..., object]:
    """For Intel's module alone: other backends keep the one in triton.runtime.build."""

    @wraps(build)
    def build_module(*args: object, **kwargs: object) -> object:
        in_place_of_build = getattr(_this_thread, "in_place_of_build", None) or Call.make
        return in_place_of_build(Call(build, args, kwargs))

    return build_module


def _attempt(call: Call, when_asked: Callable[[Attempt, Call], object]) -> Attempt:
    attempt = Attempt()

    def in_place_of_build(asked: Call) -> object:
        attempt.was_cached = False
        with _log.guard("reading a build"):
            attempt.build = build_call.read(asked.args, asked.kwargs)
        try:
            return when_asked(attempt, asked)
        except _Stop:
            attempt.stopped = True
            raise

    outer = getattr(_this_thread, "in_place_of_build", None)
    _this_thread.in_place_of_build = in_place_of_build
    try:
        attempt.helper = call.make()
    except _Stop:
        pass
    except Exception as error:  # noqa: BLE001 - the seam raises it unless a repair succeeds
        attempt.error = error
    finally:
        _this_thread.in_place_of_build = outer
    return attempt


def _compile(attempt: Attempt, asked: Call, decide: Decide) -> object:
    """The library's path. If our own code fails, Triton's call is made as it was asked for."""
    call = asked
    with _log.guard("changing a build"):
        if attempt.build:
            changed = decide(attempt.build)
            if changed is None:
                raise _Stop
            if changed != attempt.build:
                call = Call(*build_call.write(changed, *asked))
    try:
        library = call.make()
    except subprocess.CalledProcessError as error:
        # Triton 3.3 to 3.6 drop the compiler's output. The command is run again to hear it, while
        # its source is still there.
        if not error.output and isinstance(error.cmd, list):
            attempt.compiler_output = process.run(error.cmd, os.environ, _COMPILER_SECONDS)
        raise
    attempt.compiled = True
    return library
