"""One run of Triton's `compile_module_from_src`, in which we are asked before it compiles."""

import os
import subprocess
import threading
from collections.abc import Callable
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
_thread = threading.local()


class Call(NamedTuple):
    """A call of Triton's function, which a repair may make again."""

    function: Callable[..., object]
    args: tuple[object, ...]
    kwargs: dict[str, object]

    def with_key(self, key: str) -> "Call":
        """The same call, under another key in Triton's cache."""
        comment = f"{KEY_COMMENT}{key}\n"
        if self.args:
            return self._replace(args=(f"{self.args[0]}{comment}", *self.args[1:]))
        return self._replace(kwargs={**self.kwargs, "src": f"{self.kwargs['src']}{comment}"})


class _Stop(BaseException):
    """Leaves Triton's function where it would compile. Triton may catch it, or raise another."""


class Attempt:
    """It makes the call, and holds what came of it.

    With no `decide`, nothing is compiled. Without `load`, the library is kept and not loaded.
    """

    def __init__(self, call: Call, decide: Decide | None, *, load: bool = True) -> None:
        self._decide = decide
        self._load = load
        self.library: bytes | None = None
        self.helper: object = None
        self.error: Exception | None = None
        self.was_cached = True
        self.build: Build | None = None  # As Triton asked for it, if we understand the request.
        self.stopped = False
        self.compiled = False
        self.compiler_output: process.Outcome | None = None
        outer = getattr(_thread, "attempt", None)
        _thread.attempt = self
        try:
            self.helper = call.function(*call.args, **call.kwargs)
        except _Stop:
            pass
        except Exception as error:  # noqa: BLE001 - the seam raises it unless a repair succeeds
            self.error = error
        finally:
            _thread.attempt = outer

    @property
    def succeeded(self) -> bool:
        return not self.stopped and self.error is None

    def in_place_of_build(self, asked: Call) -> object:
        self.was_cached = False
        self.stopped = self.stopped or self._decide is None
        call = asked
        with _log.guard("changing a build"):
            self.build = build_call.read(asked.args, asked.kwargs)
            if self.build and self._decide and not self.stopped:
                changed = self._decide(self.build)
                self.stopped = changed is None
                if changed and changed != self.build:
                    call = Call(*build_call.write(changed, *asked))
        if self.stopped:
            raise _Stop
        try:
            library = call.function(*call.args, **call.kwargs)
        except subprocess.CalledProcessError as error:
            # Triton 3.3 to 3.6 drop the compiler's output. The command is run again to hear it,
            # while its source is still there.
            with _log.guard("repeating a failed compile"):
                if not error.output and isinstance(error.cmd, list):
                    self.compiler_output = process.run(error.cmd, os.environ, _COMPILER_SECONDS)
            raise
        self.compiled = True
        if not self._load:
            self.library = Path(str(library)).read_bytes()
            self.stopped = True
            raise _Stop
        return library


def wrap_build(build: Callable[..., object]) -> Callable[..., object]:
    """For Intel's module alone: other backends keep the one in triton.runtime.build."""

    @wraps(build)
    def build_module(*args: object, **kwargs: object) -> object:
        attempt: Attempt | None = getattr(_thread, "attempt", None)
        if attempt is None:
            return build(*args, **kwargs)
        return attempt.in_place_of_build(Call(build, args, kwargs))

    return build_module
