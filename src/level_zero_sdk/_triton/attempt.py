"""Calls Triton's `compile_module_from_src`, and is asked before it compiles."""

import os
import shutil
import subprocess
import sys
import sysconfig
import threading
from collections.abc import Callable
from dataclasses import dataclass
from functools import wraps
from itertools import chain
from pathlib import Path
from types import FunctionType, SimpleNamespace
from typing import Any, NamedTuple

from .. import _log
from .._machine import process
from .._repairs.repair import KEY_COMMENT, Build

# It is given what Triton asks of the compiler. It gives what to compile, or None to stop there.
Decide = Callable[[Build], Build | None]
_COMPILER_SECONDS = 180.0
_this_thread = threading.local()
Function = Callable[..., object]
Args = tuple[object, ...]
Keywords = dict[str, object]
_LISTS = ("library_dirs", "include_dirs", "libraries", "flags")
_PARAMETERS = ("name", "src", "srcdir", *_LISTS)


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
            attempt.build = _read_build(asked.args, asked.kwargs)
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
                call = Call(*_write_build(changed, *asked))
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


def _read_build(args: Args, kwargs: Keywords) -> Build | None:
    """None if the arguments are not what we know, or the user has replaced the compiler."""
    values = _by_name(args, kwargs)
    knobs = getattr(sys.modules.get("triton.knobs"), "build", None)
    if getattr(knobs, "impl", None) or not all(type(values[name]) is list for name in _LISTS):
        return None
    lists = {name: values[name].copy() for name in _LISTS}
    words = [values["name"], values["src"], values["srcdir"], *chain(*lists.values())]
    if not all(isinstance(word, str) for word in words):
        return None
    if Path(values["src"]).parent != Path(values["srcdir"]):
        return None
    return Build(values["name"], Path(values["src"]).read_bytes(), **lists)


def _write_build(
    build: Build, function: Function, args: Args, kwargs: Keywords
) -> tuple[Function, Args, Keywords]:
    """The call that gives this build's library."""
    source = Path(_by_name(args, kwargs)["src"])
    if build.library is not None:
        target = source.with_name(build.name + sysconfig.get_config_var("EXT_SUFFIX"))
        target.write_bytes(build.library)
        return str, (target,), {}
    source.write_bytes(build.source)
    new_args, new_kwargs = list(args), dict(kwargs)
    for name in _LISTS:
        place = _PARAMETERS.index(name)
        if place < len(args):
            new_args[place] = list(getattr(build, name))
        elif _keyword(name, kwargs) in kwargs:
            new_kwargs[_keyword(name, kwargs)] = list(getattr(build, name))
    if build.hidden_programs and isinstance(function, FunctionType):
        function = _without_programs(build.hidden_programs, function)
    return function, tuple(new_args), new_kwargs


def _by_name(args: Args, kwargs: Keywords) -> dict[str, Any]:
    values = {name: kwargs.get(_keyword(name, kwargs)) for name in _PARAMETERS}
    values.update(zip(_PARAMETERS, args, strict=False))
    values["flags"] = values["flags"] or []
    return values


def _keyword(name: str, kwargs: Keywords) -> str:
    if name != "flags":
        return name
    return "ccflags" if "ccflags" in kwargs else "extra_compile_args"


def _without_programs(programs: tuple[str, ...], function: FunctionType) -> FunctionType:
    """A copy of the function, and of those beside it, that does not find these programs.

    Taking them off PATH, even for a moment, would hide them from other threads and their children.
    """

    def which(name: str, *args: Any, **kwargs: Any) -> object:
        return None if name in programs else shutil.which(name, *args, **kwargs)

    namespace = dict(function.__globals__)
    namespace["shutil"] = SimpleNamespace(**{**vars(shutil), "which": which})

    def copy(original: FunctionType) -> FunctionType:
        new = FunctionType(
            original.__code__, namespace, None, original.__defaults__, original.__closure__
        )
        new.__kwdefaults__ = original.__kwdefaults__
        return new

    for name, value in function.__globals__.items():
        # A memoised look-up would give its earlier answer, so its copy is made without the memo.
        plain = value.__wrapped__ if hasattr(type(value), "cache_clear") else value
        if isinstance(plain, FunctionType) and plain.__globals__ is function.__globals__:
            namespace[name] = copy(plain)
    return copy(function)
