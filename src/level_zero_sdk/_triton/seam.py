"""The seam: it stands around `compile_module_from_src` and `_build` in Intel's driver.py.

Both are private to Triton. So arguments pass through whatever they are, and where Triton looks
different from what is expected here, nothing is touched. There is no lock, which a fork could
copy while it is held.
"""

import codecs
import locale
import os
import sys
from collections.abc import Callable
from functools import partial, wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any

from _level_zero_sdk_hook import finder

from .. import _log, _settings
from .._errors import SdkError
from .._machine.packages import unreadable_source
from .._store import Store
from . import attempt, failure
from .job import Job

COMPILE = "compile_module_from_src"
BACKENDS = "triton.backends"
DRIVER = "triton.backends.intel.driver"
Namespace = dict[str, Any]
_SOURCES = (".c", ".cpp")


def arm(store: Store, unrepaired: dict[str, SdkError]) -> None:
    """Wrap Intel's backend, now or once it is imported. `unrepaired` is for an error's note."""
    finder.after_import = partial(_attach, store, unrepaired)
    if finder not in sys.meta_path:  # The hook is off, or has not run.
        sys.meta_path.insert(0, finder)
    _attach(store, unrepaired)


def _attach(store: Store, unrepaired: dict[str, SdkError], error: Exception | None = None) -> None:
    with _log.guard("wrapping Triton"):
        if not _settings.repair(os.environ):
            return
        if error:
            failure.annotate_import(error)
            return
        namespaces = _intel_namespaces()
        for namespace in namespaces:
            original = namespace.get(COMPILE)
            if is_expected(original, namespace):
                namespace["_build"] = attempt.wrap_build(namespace["_build"])
                wrapped = _wrap(namespace[COMPILE], store, unrepaired)
                for importer in namespaces:  # Some have imported it by name.
                    if importer.get(COMPILE) is original:
                        importer[COMPILE] = wrapped
        repair_code_page(namespaces)


def _wrap(
    original: Callable[..., object], store: Store, unrepaired: dict[str, SdkError]
) -> Callable[..., object]:
    @wraps(original)
    def compile_module(*args: object, **kwargs: object) -> object:
        result = None
        with _log.guard("getting a helper"):
            result = Job(attempt.Call(original, args, kwargs), store).run(unrepaired)
        if result is None:
            return original(*args, **kwargs)
        if result.error:
            raise result.error
        return result.helper

    return compile_module


def is_expected(function: Any, namespace: Namespace) -> bool:
    """Whether it is defined here, as Triton's is, and not yet wrapped."""
    if getattr(function, "__globals__", None) is not namespace:
        return False
    takes_source_first = function.__code__.co_varnames[:2] == ("src", "name")
    return takes_source_first and callable(namespace.get("_build"))


def _intel_namespaces() -> list[Namespace]:
    """Triton 3.3 also runs two of the files by path. Only its table of backends leads to those."""
    holders: list[Any] = []
    for name, module in list(sys.modules.items()):
        if name.startswith(f"{BACKENDS}.intel.") and module:
            holders.append(module)
    table = getattr(sys.modules.get(BACKENDS), "backends", None)
    intel = table.get("intel") if isinstance(table, dict) else None
    holders += [intel, getattr(intel, "driver", None), getattr(intel, "compiler", None)]
    found = {}
    for holder in holders:
        if isinstance(holder, type(sys)):
            found[id(vars(holder))] = vars(holder)
        elif isinstance(holder, type):
            for method in vars(holder).values():
                namespace = getattr(method, "__globals__", {})
                if COMPILE in namespace:
                    found[id(namespace)] = namespace
    return list(found.values())


# Triton 3.7.1 to 3.8 read their UTF-8 source, and write it again, in the system's code page.
if TYPE_CHECKING:
    _SystemPath = Path
else:
    _SystemPath = type(Path())  # Before Python 3.12, Path itself takes no subclass.


def repair_code_page(namespaces: list[dict[str, Any]]) -> None:
    """Only where Triton is certain to fail, and only for the files of Intel's backend."""
    if codecs.lookup(locale.getpreferredencoding(False)).name == "utf-8":
        return
    namespaces = [each for each in namespaces if each.get("open") is not _open_as_utf8]
    folders = {Path(each["__file__"]).parent for each in namespaces if each.get("__file__")}
    if not any(map(unreadable_source, folders)):
        return
    _log.info("Triton cannot read its source in this code page; it now reads it as UTF-8")
    for namespace in namespaces:
        namespace.setdefault("open", _open_as_utf8)
        if namespace.get("Path") is Path:
            namespace["Path"] = _Utf8Path


class _Utf8Path(_SystemPath):
    def read_text(self, encoding: str | None = None, *args: Any, **kwargs: Any) -> str:
        if self.suffix in _SOURCES:
            encoding = encoding or "utf-8"
        return super().read_text(encoding, *args, **kwargs)


def _open_as_utf8(file: Any, mode: str = "r", *args: Any, **kwargs: Any) -> Any:
    if str(file).endswith(_SOURCES) and "b" not in mode and not args:
        kwargs.setdefault("encoding", "utf-8")
    return open(file, mode, *args, **kwargs)
