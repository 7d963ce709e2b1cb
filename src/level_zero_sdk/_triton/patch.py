"""Wraps `compile_module_from_src` and `_build` in Intel's driver.py: the seam.

Both are private to Triton. So arguments pass through whatever they are, and where Triton looks
different from what is expected here, nothing is touched. There is no lock, which a fork could
copy while it is held.

Triton enters our code in two places, `_after_import` and the wrapper of `compile_module_from_src`.
Each has one guard, which catches every fault of the code behind it.
"""

import codecs
import locale
import os
import sys
from functools import partial, wraps
from pathlib import Path
from types import ModuleType
from typing import Any

from _level_zero_sdk_hook import finder

from .. import _log, _settings
from .._cache import Cache
from .._errors import SdkError
from .._system import packages
from . import ocloc
from .diversion import Function, divertible

COMPILE = "compile_module_from_src"
DRIVER = "triton.backends.intel.driver"
_BACKENDS = "triton.backends"
_INDUCTORS_BUILDER = "torch._inductor.cpp_builder"
Namespace = dict[str, Any]  # The globals of one of Triton's modules.


def install(cache: Cache, unrepaired: dict[str, SdkError]) -> None:
    """Wrap Intel's backend and Inductor's C++ builder, now or once they are imported.

    `unrepaired` has the repairs of the process that failed, by their problem's id. The note on a
    failed build names them.
    """
    finder.after_import = partial(_after_import, cache, unrepaired)
    finder.after_inductor = partial(_after_inductor, cache)
    if finder not in sys.meta_path:  # The hook is off, or has not run.
        sys.meta_path.insert(0, finder)
    _after_import(cache, unrepaired, None)
    if _INDUCTORS_BUILDER in sys.modules:
        _after_inductor(cache)


def _after_inductor(cache: Cache) -> None:
    """Apply the repairs that only Inductor needs: its kernel format, and its own C++ builds."""
    with _log.guard("checking ocloc"):
        ocloc.check_for_inductor()
    with _log.guard("wrapping Inductor"):
        if _settings.repair(os.environ):
            from . import inductor  # A program that only uses Triton does without it.

            inductor.wrap_builder(sys.modules[_INDUCTORS_BUILDER], cache)


def _after_import(cache: Cache, unrepaired: dict[str, SdkError], error: Exception | None) -> None:
    """Wrap what has been imported of Intel's backend, or add a note to the import's error."""
    with _log.guard("wrapping Triton"):
        if not _settings.repair(os.environ):
            return
        if error:
            from . import failure

            failure.annotate_import(error)
            return
        namespaces = _intel_namespaces()
        for namespace in namespaces:
            if defines_expected_function(namespace):
                _wrap_driver(namespace, namespaces, cache, unrepaired)
        repair_code_page(namespaces)


def defines_expected_function(namespace: Namespace) -> bool:
    """Tell whether this module defines `compile_module_from_src` as we know it, still unwrapped."""
    function: Any = namespace.get(COMPILE)
    if getattr(function, "__globals__", None) is not namespace:
        return False
    takes_source_first = function.__code__.co_varnames[:2] == ("src", "name")
    return takes_source_first and callable(namespace.get("_build"))


def _wrap_driver(
    driver: Namespace, backend: list[Namespace], cache: Cache, unrepaired: dict[str, SdkError]
) -> None:
    """Replace the two functions in driver.py, and in the modules that have imported the first."""
    # Only in Intel's module: other backends keep the one in triton.runtime.build.
    driver["_build"] = divertible(driver["_build"])
    original = driver[COMPILE]
    wrapper = _with_repairs(original, cache, unrepaired)
    for namespace in backend:
        if namespace.get(COMPILE) is original:
            namespace[COMPILE] = wrapper


def _with_repairs(original: Function, cache: Cache, unrepaired: dict[str, SdkError]) -> Function:
    """Wrap `compile_module_from_src`. If our code fails, Triton's call is made as it was asked."""

    @wraps(original)
    def compile_module(*args: object, **kwargs: object) -> object:
        attempt = None
        with _log.guard("getting a helper"):
            # Inside the guard, since this package may have been removed after Triton's import.
            from .calls import Call
            from .job import Job

            attempt = Job(Call(original, args, kwargs), cache).run(unrepaired)
        if attempt is None:
            return original(*args, **kwargs)
        if attempt.error:
            raise attempt.error
        return attempt.helper

    return compile_module


def _intel_namespaces() -> list[Namespace]:
    """List the namespaces of the modules of Intel's backend that have run, each once."""
    namespaces = []
    for name, module in list(sys.modules.items()):
        if name.startswith(f"{_BACKENDS}.intel.") and isinstance(module, ModuleType):
            namespaces.append(vars(module))
    namespaces += _namespaces_loaded_by_path()
    by_identity = {id(namespace): namespace for namespace in namespaces}
    return list(by_identity.values())


def _namespaces_loaded_by_path() -> list[Namespace]:
    """Find the copies of driver.py and compiler.py that Triton 3.3 runs by their paths.

    They are not in sys.modules. Only the classes in Triton's table of backends lead to them.
    """
    table = getattr(sys.modules.get(_BACKENDS), "backends", None)
    if not isinstance(table, dict):
        return []
    namespaces = []
    for role in ("driver", "compiler"):
        backend_class = getattr(table.get("intel"), role, None)
        if not isinstance(backend_class, type):
            continue
        for method in vars(backend_class).values():
            namespace = getattr(method, "__globals__", {})
            if COMPILE in namespace:
                namespaces.append(namespace)
    return namespaces


def repair_code_page(namespaces: list[Namespace]) -> None:
    """Make these modules read their C files as UTF-8, if they are certain to fail otherwise."""
    if codecs.lookup(locale.getpreferredencoding(False)).name == "utf-8":
        return
    files = [namespace.get("__file__") for namespace in namespaces]
    folders = {Path(file).parent for file in files if file}
    if any(packages.unreadable_source(folder) for folder in folders):
        from . import code_page

        code_page.use_utf8(namespaces)
