"""Repairs Inductor's own C++ builds: provides g++, Python's files and the loader, and quotes paths.

This wraps five functions of `torch._inductor.cpp_builder`, which are private to torch. A function
that does not exist is skipped. If our part of a wrapper fails, Inductor gets the original result.
Nothing is downloaded until Inductor is about to compile.
"""

import functools
import os
import re
import shlex
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from types import ModuleType
from typing import Any

from .. import _log, _settings
from .._cache import Cache
from .._compiler import gxx
from .._errors import SdkError
from .._gpu_runtime import find_loader
from .._system import interpreter

_MARK = "_level_zero_sdk_wrapper"
Function = Callable[..., Any]


def wrap_builder(builder: ModuleType, cache: Cache) -> None:
    """Wrap the functions of Inductor's C++ builder that exist and are not wrapped yet."""
    wrappers: dict[str, Function] = {
        "cpp_compiler_search": _search_compiler,
        "_get_python_include_dirs": _list_include_dirs,
        "_get_python_related_args": _list_python_folders,
        "find_library": _find_library,
        "run_compile_cmd": _run_compile_command,
    }
    for name, function in wrappers.items():
        original = getattr(builder, name, None)
        if callable(original) and not hasattr(original, _MARK):
            setattr(builder, name, _wrap(original, function, cache))


def _wrap(original: Function, function: Function, cache: Cache) -> Function:
    """Return a function that looks like `original`, but calls `function(original, cache, ...)`."""

    @functools.wraps(original)
    def wrapper(*args: object, **kwargs: object) -> Any:
        return function(original, cache, *args, **kwargs)

    setattr(wrapper, _MARK, True)
    for name in ("cache_clear", "cache_info"):  # torch's function may have `functools.cache`.
        if hasattr(original, name):
            setattr(wrapper, name, getattr(original, name))
    return wrapper


def _search_compiler(original: Function, cache: Cache, /, *args: Any, **kwargs: Any) -> Any:
    """Put the cache's g++ on PATH if Inductor has no compiler, then run Inductor's own search."""
    with _guard_repair():
        candidates = [*args, *kwargs.values()][0]
        if "g++" in candidates and gxx.is_needed_by_inductor(os.environ):
            os.environ.update(gxx.add_to_path(gxx.ensure(os.environ, cache), os.environ))
    return original(*args, **kwargs)


def _list_include_dirs(original: Function, cache: Cache, /, *args: Any, **kwargs: Any) -> Any:
    """Return the folders with Python's headers: the cache's if this Python has none of its own."""
    with _guard_repair():
        include_dirs, _ = _provide_python_files(cache)
        if include_dirs:  # The original would warn that it cannot find the header.
            return include_dirs
    return original(*args, **kwargs)


def _list_python_folders(original: Function, cache: Cache, /, *args: Any, **kwargs: Any) -> Any:
    """Return Inductor's include and library folders for Python, with the cache's library added."""
    result = original(*args, **kwargs)
    with _guard_repair():
        include_dirs, library_dirs = result
        _, cached_library_dirs = _provide_python_files(cache)
        return include_dirs, [*library_dirs, *cached_library_dirs]
    return result


def _find_library(original: Function, cache: Cache, /, name: str) -> Any:
    """Find a library for Inductor, including a Level Zero loader that ldconfig does not know."""
    found = original(name)
    if found is None and name == "ze_loader":
        with _guard_repair():
            loader = find_loader(os.environ)
            return str(loader.path) if loader else None
    return found


def _run_compile_command(
    original: Function, cache: Cache, /, cmd_line: str, *args: Any, **kwargs: Any
) -> Any:
    """Run one of Inductor's compiler commands, after quoting paths that would otherwise break."""
    with _guard_repair():
        quoted = quote_folders(cmd_line, _list_build_folders())
        if quoted != cmd_line:
            _info_once("Quoting the paths in Inductor's compiler commands.")
        cmd_line = quoted
    return original(cmd_line, *args, **kwargs)


def _list_build_folders() -> list[str]:
    """List the folders that Inductor's compiler commands name, spelled as they are there."""
    inductor = sys.modules["torch._inductor.runtime.runtime_utils"]
    folders = [
        os.environ.get("TORCHINDUCTOR_CACHE_DIR", ""),  # Inductor sets it if the user has not.
        inductor.default_cache_dir(),  # Precompiled headers go here, whichever cache is chosen.
        tempfile.gettempdir(),
        os.path.dirname(sys.modules["torch"].__path__[0]),
        sys.prefix,
        sys.base_prefix,
        os.path.expanduser("~"),
    ]
    return [folder.replace(os.sep, "/") for folder in folders]


def quote_folders(command: str, folders: Iterable[str]) -> str:
    """Quote a command line so that `shlex.split` keeps these folders' names intact.

    Inductor joins most paths into one string without quotes, and then splits that string. A space
    or an apostrophe in the user name therefore breaks the build. A command that has no such
    problem is returned unchanged.
    """
    fragile = {folder for folder in folders if set(folder) & set(" \t\r\n'\"\\")}
    longest_first = sorted(fragile, key=len, reverse=True)  # One folder may contain another.
    # Hide each name from the split, unless Inductor has quoted it. No path has a null character.
    hidden = command
    for number, folder in enumerate(longest_first):
        hidden = re.sub(f"(?<!'){re.escape(folder)}", f"\0{number}\0", hidden)
    if hidden == command:
        return command

    args = []
    for arg in shlex.split(hidden):
        parts = arg.split("\0")
        parts[1::2] = [longest_first[int(number)] for number in parts[1::2]]
        args.append("".join(parts))
    with suppress(ValueError):  # An apostrophe without quotes.
        if shlex.split(command) == args:
            return command
    return shlex.join(args)


def _provide_python_files(cache: Cache) -> tuple[list[str], list[str]]:
    """Download the files that this Python lacks. Return their include and library folders."""
    # Only Triton uses the folders in this variable.
    environ = _settings.apply_changes(os.environ, {"TRITON_CUDACRT_PATH": None})
    missing = interpreter.list_missing_files(environ)
    if not missing:
        return [], []

    from .._compiler import python_headers  # Most Pythons have their own.

    return python_headers.list_folders(python_headers.ensure(os.environ, cache), missing)


@contextmanager
def _guard_repair() -> Iterator[None]:
    """Swallow any error in the block, so that Inductor continues. Warn once about an SdkError."""
    with _log.guard("Repairing Inductor's build"):
        try:
            yield
        except SdkError as error:
            _warn_once(f"Inductor may fail to compile C++. {error}")


_warn_once = functools.cache(_log.warning)
_info_once = functools.cache(_log.info)
