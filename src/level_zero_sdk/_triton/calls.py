"""Reads and rewrites the calls of Triton's two functions, whose arguments differ by release.

    compile_module_from_src(src, name, ...)
    _build(name, src, srcdir, library_dirs, include_dirs, libraries, flags, ...)

In the first, `src` is the source text. In the second, `src` is the path of a file in `srcdir`.
"""

import shutil
import sys
import sysconfig
from functools import partial
from pathlib import Path
from types import FunctionType, SimpleNamespace
from typing import Any, NamedTuple

# A function of Triton together with its arguments, so that the call can be repeated or changed.
Call = partial[object]
# Starts the comment that is added to a source to give its helper another key in Triton's cache.
KEY_COMMENT = "\n// level-zero-sdk: "
# The parameters of `_build`, in order. The lists have the same names in a Build.
_STRINGS = ("name", "src", "srcdir")
_LISTS = ("library_dirs", "include_dirs", "libraries", "flags")
_PARAMETERS = (*_STRINGS, *_LISTS)


class Build(NamedTuple):
    """The inputs for compiling one helper. Only repairs set the fields that have defaults."""

    name: str
    source: bytes
    library_dirs: list[str]
    include_dirs: list[str]
    libraries: list[str]
    flags: list[str]
    hidden_programs: tuple[str, ...] = ()  # Compilers that Triton must not find.
    library: bytes | None = None  # A prebuilt result. If it is set, no compiler runs.


def add_cache_key(call: Call, key: str) -> Call:
    """Return a call of `compile_module_from_src` that uses a separate entry in Triton's cache.

    Triton's cache key depends on the source text, so appending `key` as a comment is enough.
    """
    comment = f"{KEY_COMMENT}{key}\n"
    if call.args:
        source, *rest = call.args
        return partial(call.func, f"{source}{comment}", *rest, **call.keywords)
    return partial(call, src=f"{call.keywords['src']}{comment}")


def read_build(call: Call) -> Build | None:
    """Return the inputs of a call of `_build`, or None if that call must not be changed.

    A call is left alone if its arguments are unexpected, or if the user has replaced the builder.
    """
    build_knobs = getattr(sys.modules.get("triton.knobs"), "build", None)
    if getattr(build_knobs, "impl", None):
        return None
    values = _read_arguments(call)
    if any(type(values[name]) is not list for name in _LISTS):
        return None
    strings = [values[name] for name in _STRINGS]
    strings += [item for name in _LISTS for item in values[name]]
    if not all(isinstance(each, str) for each in strings):
        return None
    if Path(values["src"]).parent != Path(values["srcdir"]):
        return None
    lists = {name: values[name].copy() for name in _LISTS}  # `_build` appends to its lists.
    return Build(values["name"], Path(values["src"]).read_bytes(), **lists)


def replace_build(call: Call, build: Build) -> Call:
    """Return a replacement for a call of `_build` that gives the library of `build` instead.

    The new source, or the prebuilt library, is written to the folder of the original call.
    """
    source_file = Path(_read_arguments(call)["src"])
    if build.library is not None:
        target = source_file.with_name(build.name + sysconfig.get_config_var("EXT_SUFFIX"))
        target.write_bytes(build.library)
        return partial(str, target)  # Like `_build`, this returns the library's path.

    source_file.write_bytes(build.source)
    args, kwargs = list(call.args), dict(call.keywords)
    for name in _LISTS:
        position, keyword = _PARAMETERS.index(name), _find_keyword(name, call)
        if position < len(args):
            args[position] = list(getattr(build, name))
        elif keyword in kwargs:
            kwargs[keyword] = list(getattr(build, name))

    function = call.func
    if build.hidden_programs and isinstance(function, FunctionType):
        function = _hide_programs(build.hidden_programs, function)
    return partial(function, *args, **kwargs)


def _read_arguments(call: Call) -> dict[str, Any]:
    """Return the arguments of a call of `_build` by name, even those passed by position."""
    values = {name: call.keywords.get(_find_keyword(name, call)) for name in _PARAMETERS}
    values.update(zip(_PARAMETERS, call.args, strict=False))
    values["flags"] = values["flags"] or []  # Early releases omit an empty list of flags.
    return values


def _find_keyword(name: str, call: Call) -> str:
    """Return Triton's keyword for a parameter of `_build`. The one for flags differs by release."""
    if name != "flags":
        return name
    return "ccflags" if "ccflags" in call.keywords else "extra_compile_args"


def _hide_programs(programs: tuple[str, ...], function: FunctionType) -> FunctionType:
    """Return a copy of a function for which `shutil.which` does not find these programs.

    The other functions of its module are copied too, because it may call them. Removing the
    programs from PATH, even briefly, would also hide them from other threads and their children.
    """

    def which(name: str, *args: Any, **kwargs: Any) -> object:
        return None if name in programs else shutil.which(name, *args, **kwargs)

    module = function.__globals__
    module_copy = dict(module)
    module_copy["shutil"] = SimpleNamespace(**{**vars(shutil), "which": which})
    for name, value in module.items():
        # A function with `functools.cache` would return the program that it found earlier.
        uncached = value.__wrapped__ if hasattr(type(value), "cache_clear") else value
        if isinstance(uncached, FunctionType) and uncached.__globals__ is module:
            module_copy[name] = _copy_with_globals(uncached, module_copy)
    return _copy_with_globals(function, module_copy)


def _copy_with_globals(function: FunctionType, namespace: dict[str, Any]) -> FunctionType:
    """Return a copy of a function that looks up its global names in `namespace`."""
    copy = FunctionType(
        function.__code__, namespace, argdefs=function.__defaults__, closure=function.__closure__
    )
    copy.__kwdefaults__ = function.__kwdefaults__
    return copy
