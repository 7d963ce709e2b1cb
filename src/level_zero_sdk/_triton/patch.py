"""Wraps `compile_module_from_src` and `_build` in driver.py of Intel's Triton backend.

Both functions are private to Triton. The wrappers therefore accept any arguments, and a Triton that
looks different from what is expected is not patched. There is no lock, because a fork could copy a
lock while it is held.

Triton enters our code in two places: `_patch_triton` and the wrapper of `compile_module_from_src`.
Each has one guard, which catches every error in our code.
"""

import codecs
import locale
import os
import sys
from collections.abc import Callable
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
from .interception import wrap_build

COMPILE = "compile_module_from_src"
DRIVER = "triton.backends.intel.driver"
_INDUCTOR_BUILDER = "torch._inductor.cpp_builder"
Function = Callable[..., object]
Namespace = dict[str, Any]  # The globals of one of Triton's modules.


def install(cache: Cache, import_errors: dict[str, SdkError]) -> None:
    """Patch Intel's Triton backend and Inductor's C++ builder, now or when they are imported.

    `import_errors` has the error of each step that failed during `import triton`, by problem id.
    If a build fails later because of such a problem, its error message includes that error.
    """
    finder.after_import = partial(_patch_triton, cache, import_errors)
    finder.after_inductor = partial(_patch_inductor, cache)
    if finder not in sys.meta_path:  # The hook is off, or has not run.
        sys.meta_path.insert(0, finder)
    _patch_triton(cache, import_errors, None)
    if _INDUCTOR_BUILDER in sys.modules:
        _patch_inductor(cache)


def _patch_inductor(cache: Cache) -> None:
    """Apply the repairs that only Inductor needs: its kernel format, and its own C++ builds."""
    with _log.guard("Checking ocloc"):
        ocloc.check_for_inductor()
    with _log.guard("Patching Inductor"):
        if _settings.repair(os.environ):
            from . import inductor  # Not imported by a program that uses only Triton.

            inductor.wrap_builder(sys.modules[_INDUCTOR_BUILDER], cache)


def _patch_triton(
    cache: Cache, import_errors: dict[str, SdkError], error: Exception | None
) -> None:
    """Patch the imported modules of Intel's backend. If their import raised `error`, explain it."""
    with _log.guard("Patching Triton"):
        if not _settings.repair(os.environ):
            return
        if error:
            from . import failure

            failure.annotate_import_error(error)
            return

        namespaces = _list_intel_namespaces()
        for driver in filter(is_unpatched_driver, namespaces):
            # Other backends still use the original `_build`, from triton.runtime.build.
            driver["_build"] = wrap_build(driver["_build"])
            original = driver[COMPILE]
            wrapper = _wrap_compile(original, cache, import_errors)
            for namespace in namespaces:  # Other modules have imported the function by name.
                if namespace.get(COMPILE) is original:
                    namespace[COMPILE] = wrapper
        repair_code_page(namespaces)


def is_unpatched_driver(namespace: Namespace) -> bool:
    """Return whether a module has `_build` and the original `compile_module_from_src`."""
    function: Any = namespace.get(COMPILE)
    if getattr(function, "__globals__", None) is not namespace:
        return False
    takes_source_first = function.__code__.co_varnames[:2] == ("src", "name")
    return takes_source_first and callable(namespace.get("_build"))


def _wrap_compile(original: Function, cache: Cache, import_errors: dict[str, SdkError]) -> Function:
    """Add the repairs to `compile_module_from_src`. If our code fails, the original is called."""

    @wraps(original)
    def compile_module(*args: object, **kwargs: object) -> object:
        attempt = None
        with _log.guard("Getting a helper"):
            # Inside the guard, because this package may have been uninstalled since the import.
            from . import job

            attempt = job.get_helper(partial(original, *args, **kwargs), cache, import_errors)
        if attempt is None:
            return original(*args, **kwargs)
        if attempt.error:
            raise attempt.error
        return attempt.helper

    return compile_module


def _list_intel_namespaces() -> list[Namespace]:
    """List the globals of each module of Intel's backend that has been loaded."""
    namespaces = []
    for name, module in list(sys.modules.items()):
        if name.startswith("triton.backends.intel.") and isinstance(module, ModuleType):
            namespaces.append(vars(module))

    # Triton 3.3 also loads copies of driver.py and compiler.py that are not in sys.modules. Only
    # the classes in its table of backends lead to those copies.
    table = getattr(sys.modules.get("triton.backends"), "backends", None)
    backend = table.get("intel") if isinstance(table, dict) else None
    for role in ("driver", "compiler"):
        backend_class = getattr(backend, role, None)
        methods = vars(backend_class).values() if isinstance(backend_class, type) else ()
        for method in methods:
            if COMPILE in getattr(method, "__globals__", {}):
                namespaces.append(method.__globals__)
    return list({id(namespace): namespace for namespace in namespaces}.values())


def repair_code_page(namespaces: list[Namespace]) -> None:
    """Make these modules read their C files as UTF-8, if the system's encoding cannot read them."""
    if codecs.lookup(locale.getpreferredencoding(False)).name == "utf-8":
        return
    files = [namespace.get("__file__") for namespace in namespaces]
    folders = {Path(file).parent for file in files if file}
    if any(packages.find_unreadable_source(folder) for folder in folders):
        from . import code_page

        code_page.use_utf8(namespaces)
