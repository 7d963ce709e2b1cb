"""Gives the C++ that Inductor builds what Triton's helpers get: g++, Python's files, the loader.

It wraps four functions of `torch._inductor.cpp_builder`, which are private to torch. One that is
not there is left out, and if our part of a wrapper fails, Inductor gets its own function's answer.
Nothing is fetched until Inductor is about to compile.
"""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, wraps
from types import ModuleType
from typing import Any

from .. import _log, _settings
from .._errors import SdkError
from .._machine import interpreter, system
from .._store import Store
from . import gxx

_MARK = "_level_zero_sdk_wrapper"
Function = Callable[..., Any]


def wrap_builder(builder: ModuleType, store: Store) -> None:
    """Wrap the functions of Inductor's C++ builder that exist, and are not wrapped yet."""
    repairs = {
        "cpp_compiler_search": _with_gxx,
        "_get_python_include_dirs": _with_headers,
        "_get_python_related_args": _with_import_library,
        "find_library": _with_loader,
    }
    for name, repair in repairs.items():
        original = getattr(builder, name, None)
        if callable(original) and not hasattr(original, _MARK):
            wrapper = wraps(original)(repair(original, store))
            setattr(wrapper, _MARK, True)
            setattr(builder, name, wrapper)


def _with_gxx(original: Function, store: Store) -> Function:
    def search(candidates: Any, *args: object, **kwargs: object) -> Any:
        with _repairing():
            if "g++" in candidates and gxx.is_needed_by_inductor(os.environ):
                os.environ.update(gxx.on_path(gxx.ensure(os.environ, store), os.environ))
        return original(candidates, *args, **kwargs)

    for name in ("cache_clear", "cache_info"):  # torch's own function has a cache.
        setattr(search, name, getattr(original, name, None))
    return search


def _with_headers(original: Function, store: Store) -> Function:
    def include_dirs(*args: object, **kwargs: object) -> Any:
        with _repairing():
            folders = _fetched_folders(store)[0]
            if folders:  # torch's own function would warn that it cannot find the header.
                return folders
        return original(*args, **kwargs)

    return include_dirs


def _with_import_library(original: Function, store: Store) -> Function:
    def python_folders(*args: object, **kwargs: object) -> Any:
        answer = original(*args, **kwargs)
        with _repairing():
            include_dirs, library_dirs = answer
            return include_dirs, [*library_dirs, *_fetched_folders(store)[1]]
        return answer

    return python_folders


def _with_loader(original: Function, store: Store) -> Function:
    def find_library(name: str) -> Any:
        """Know of the GPU runtime's loader, without which the C++ wrapper refuses to build."""
        found = original(name)
        if found is None and name == "ze_loader":
            with _repairing():
                loader = system.find_loader(os.environ)
                return str(loader.path) if loader else None
        return found

    return find_library


def _fetched_folders(store: Store) -> tuple[list[str], list[str]]:
    """Return the cache's folders for the headers and the import library that this Python lacks."""
    # Only Triton's compiler is told of this variable's folders.
    environ = _settings.changed(os.environ, {"TRITON_CUDACRT_PATH": None})
    missing = interpreter.lacking(environ)
    if not missing:
        return [], []

    from . import python_headers  # Most Pythons have their own.

    folders = python_headers.folders_in(python_headers.ensure(os.environ, store), missing)
    return list(map(str, folders.include_dirs)), list(map(str, folders.library_dirs))


@contextmanager
def _repairing() -> Iterator[None]:
    """Run our code inside Inductor's. If it cannot repair, say why once, and let Inductor go on."""
    with _log.guard("repairing Inductor's build"):
        try:
            yield
        except SdkError as error:
            _warn_once(f"Inductor's C++ may not build: {error}")


_warn_once = cache(_log.warning)
