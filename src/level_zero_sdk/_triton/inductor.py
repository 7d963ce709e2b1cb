"""Repairs Inductor's own C++ builds: supplies g++, Python's files and the loader, and quotes paths.

It wraps five functions of `torch._inductor.cpp_builder`, which are private to torch. One that is
not there is left out, and if our part of a wrapper fails, Inductor gets its own function's answer.
Nothing is fetched until Inductor is about to compile.
"""

import functools
import os
import re
import shlex
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import wraps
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
    """Wrap the functions of Inductor's C++ builder that exist, and are not wrapped yet."""
    repairs = {
        "cpp_compiler_search": _with_gxx,
        "_get_python_include_dirs": _with_headers,
        "_get_python_related_args": _with_import_library,
        "find_library": _with_loader,
        "run_compile_cmd": _with_quoted_paths,
    }
    for name, repair in repairs.items():
        original = getattr(builder, name, None)
        if callable(original) and not hasattr(original, _MARK):
            wrapper = wraps(original)(repair(original, cache))
            setattr(wrapper, _MARK, True)
            setattr(builder, name, wrapper)


def _with_gxx(original: Function, cache: Cache) -> Function:
    def search(candidates: Any, *args: object, **kwargs: object) -> Any:
        with _repairing():
            if "g++" in candidates and gxx.is_needed_by_inductor(os.environ):
                os.environ.update(gxx.add_to_path(gxx.ensure(os.environ, cache), os.environ))
        return original(candidates, *args, **kwargs)

    for name in ("cache_clear", "cache_info"):  # torch's own function has a cache.
        setattr(search, name, getattr(original, name, None))
    return search


def _with_headers(original: Function, cache: Cache) -> Function:
    def include_dirs(*args: object, **kwargs: object) -> Any:
        with _repairing():
            folders = _fetched_folders(cache)[0]
            if folders:  # torch's own function would warn that it cannot find the header.
                return folders
        return original(*args, **kwargs)

    return include_dirs


def _with_import_library(original: Function, cache: Cache) -> Function:
    def python_folders(*args: object, **kwargs: object) -> Any:
        answer = original(*args, **kwargs)
        with _repairing():
            include_dirs, library_dirs = answer
            return include_dirs, [*library_dirs, *_fetched_folders(cache)[1]]
        return answer

    return python_folders


def _with_loader(original: Function, cache: Cache) -> Function:
    def find_library(name: str) -> Any:
        """Know of the GPU runtime's loader, without which the C++ wrapper refuses to build."""
        found = original(name)
        if found is None and name == "ze_loader":
            with _repairing():
                loader = find_loader(os.environ)
                return str(loader.path) if loader else None
        return found

    return find_library


def _with_quoted_paths(original: Function, cache: Cache) -> Function:
    def run_compile_cmd(cmd_line: str, *args: object, **kwargs: object) -> Any:
        with _repairing():
            quoted = quote_folders(cmd_line, _list_build_folders())
            if quoted != cmd_line:
                _info_once("quoting the paths in Inductor's compiler commands")
            cmd_line = quoted
        return original(cmd_line, *args, **kwargs)

    return run_compile_cmd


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


def _fetched_folders(cache: Cache) -> tuple[list[str], list[str]]:
    """Return the cache's folders for the headers and the import library that this Python lacks."""
    # Only Triton's compiler is told of this variable's folders.
    environ = _settings.apply_changes(os.environ, {"TRITON_CUDACRT_PATH": None})
    missing = interpreter.lacking(environ)
    if not missing:
        return [], []

    from .._compiler import python_headers  # Most Pythons have their own.

    folders = python_headers.folders_in(python_headers.ensure(os.environ, cache), missing)
    return list(map(str, folders.include_dirs)), list(map(str, folders.library_dirs))


@contextmanager
def _repairing() -> Iterator[None]:
    """Run our code inside Inductor's. If it cannot repair, say why once, and let Inductor go on."""
    with _log.guard("repairing Inductor's build"):
        try:
            yield
        except SdkError as error:
            _warn_once(f"Inductor's C++ may not build: {error}")


_warn_once = functools.cache(_log.warning)
_info_once = functools.cache(_log.info)
