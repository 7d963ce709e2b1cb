"""The arguments of Triton's `_build`: reading them as a Build, and writing a changed one back."""

import shutil
import sys
import sysconfig
from collections.abc import Callable
from itertools import chain
from pathlib import Path
from types import FunctionType, SimpleNamespace
from typing import Any

from .._machine.build import Build

Function = Callable[..., object]
Args = tuple[object, ...]
Keywords = dict[str, object]
_LISTS = ("library_dirs", "include_dirs", "libraries", "flags")
_PARAMETERS = ("name", "src", "srcdir", *_LISTS)


def read(args: Args, kwargs: Keywords) -> Build | None:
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


def write(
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
