"""Reads and rewrites the calls of Triton's two functions, whose arguments differ by release.

    compile_module_from_src(src, name, ...)
    _build(name, src, srcdir, library_dirs, include_dirs, libraries, flags, ...)

In the first, `src` is the source's text. In the second it is the path of a file in `srcdir`.
"""

import shutil
import sys
import sysconfig
from pathlib import Path
from types import FunctionType, SimpleNamespace
from typing import Any, NamedTuple

from .build import KEY_COMMENT, Build
from .diversion import Function

# The parameters of `_build`, in order. The lists have the same names in a Build.
_STRINGS = ("name", "src", "srcdir")
_LISTS = ("library_dirs", "include_dirs", "libraries", "flags")
_PARAMETERS = (*_STRINGS, *_LISTS)


class Call(NamedTuple):
    """Holds a call of one of Triton's functions, so that it can be made again or changed."""

    function: Function
    args: tuple[object, ...]
    kwargs: dict[str, object]

    def make(self) -> object:
        return self.function(*self.args, **self.kwargs)


def with_cache_key(call: Call, key: str) -> Call:
    """Give a call of `compile_module_from_src` another place in Triton's cache.

    That cache goes by the source's text, so a comment at its end is enough.
    """
    comment = f"{KEY_COMMENT}{key}\n"
    if call.args:
        source, *rest = call.args
        return call._replace(args=(f"{source}{comment}", *rest))
    source = call.kwargs["src"]
    return call._replace(kwargs={**call.kwargs, "src": f"{source}{comment}"})


def read_build(call: Call) -> Build | None:
    """Describe a call of `_build`. Return None if it is not one that a repair may change."""
    if _user_has_own_builder():
        return None
    values = _arguments_by_name(call)
    if not _are_as_expected(values):
        return None
    # Copies, since `_build` adds to the lists that it is given.
    lists = {name: values[name].copy() for name in _LISTS}
    return Build(values["name"], Path(values["src"]).read_bytes(), **lists)


def write_build(build: Build, call: Call) -> Call:
    """Change a call of `_build` so that it compiles this build. The source file is rewritten."""
    _source_file(call).write_bytes(build.source)

    args = list(call.args)
    kwargs = dict(call.kwargs)
    for name in _LISTS:
        position = _PARAMETERS.index(name)
        keyword = _keyword_of(name, call)
        if position < len(args):
            args[position] = list(getattr(build, name))
        elif keyword in kwargs:
            kwargs[keyword] = list(getattr(build, name))

    function = call.function
    if build.hidden_programs and isinstance(function, FunctionType):
        function = _blind_to(build.hidden_programs, function)
    return Call(function, tuple(args), kwargs)


def place_library(name: str, library: bytes, call: Call) -> str:
    """Write a finished library where this call of `_build` would have, and return that path."""
    target = _source_file(call).with_name(name + sysconfig.get_config_var("EXT_SUFFIX"))
    target.write_bytes(library)
    return str(target)


def _user_has_own_builder() -> bool:
    """Tell whether `triton.knobs.build.impl` is set, to which `_build` then passes its call."""
    build_knobs = getattr(sys.modules.get("triton.knobs"), "build", None)
    return bool(getattr(build_knobs, "impl", None))


def _are_as_expected(values: dict[str, Any]) -> bool:
    """Tell whether the arguments of `_build` have the types and the meaning that we know."""
    words = [values[name] for name in _STRINGS]
    for name in _LISTS:
        if type(values[name]) is not list:
            return False
        words += values[name]
    if not all(isinstance(word, str) for word in words):
        return False
    return Path(values["src"]).parent == Path(values["srcdir"])


def _source_file(call: Call) -> Path:
    return Path(_arguments_by_name(call)["src"])


def _arguments_by_name(call: Call) -> dict[str, Any]:
    """Name the arguments of a call of `_build`, whether they came by position or by keyword."""
    values: dict[str, Any] = {}
    for position, name in enumerate(_PARAMETERS):
        if position < len(call.args):
            values[name] = call.args[position]
        else:
            values[name] = call.kwargs.get(_keyword_of(name, call))
    if not values["flags"]:  # Early releases leave them out where there are none.
        values["flags"] = []
    return values


def _keyword_of(name: str, call: Call) -> str:
    """Return Triton's keyword for a parameter of `_build`. That of the flags was renamed."""
    if name != "flags":
        return name
    if "ccflags" in call.kwargs:
        return "ccflags"
    return "extra_compile_args"


def _blind_to(programs: tuple[str, ...], function: FunctionType) -> FunctionType:
    """Copy a function so that `shutil.which` does not find these programs for it.

    The other functions of its module are copied too, since it may ask them. Taking the programs off
    PATH, even for a moment, would hide them from other threads and their children.
    """

    def which(name: str, *args: Any, **kwargs: Any) -> object:
        if name in programs:
            return None
        return shutil.which(name, *args, **kwargs)

    module = function.__globals__
    module_copy = dict(module)
    module_copy["shutil"] = SimpleNamespace(**{**vars(shutil), "which": which})
    for name, value in module.items():
        plain = _without_memo(value)  # A memo would give its earlier answer.
        if isinstance(plain, FunctionType) and plain.__globals__ is module:
            module_copy[name] = _with_globals(plain, module_copy)
    return _with_globals(function, module_copy)


def _without_memo(value: Any) -> object:
    """Return the function inside a `functools.cache`, and any other value as it is."""
    if hasattr(type(value), "cache_clear"):
        return value.__wrapped__
    return value


def _with_globals(function: FunctionType, namespace: dict[str, Any]) -> FunctionType:
    """Copy a function so that it looks its global names up in this namespace."""
    copy = FunctionType(
        function.__code__, namespace, argdefs=function.__defaults__, closure=function.__closure__
    )
    copy.__kwdefaults__ = function.__kwdefaults__
    return copy
