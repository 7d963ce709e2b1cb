"""Triton 3.7.1 to 3.8 read their UTF-8 source, and write it again, in the system's code page."""

import codecs
import locale
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .. import _log
from .._machine.packages import unreadable_source

_SOURCES = (".c", ".cpp")
if TYPE_CHECKING:
    _SystemPath = Path
else:
    _SystemPath = type(Path())  # Before Python 3.12, Path itself takes no subclass.


def repair(namespaces: list[dict[str, Any]]) -> None:
    """Only where Triton is certain to fail, and only for the files of Intel's backend."""
    if codecs.lookup(locale.getpreferredencoding(False)).name == "utf-8":
        return
    namespaces = [each for each in namespaces if each.get("open") is not _open]
    folders = {Path(each["__file__"]).parent for each in namespaces if each.get("__file__")}
    if not any(map(unreadable_source, folders)):
        return
    _log.info("Triton cannot read its source in this code page; it now reads it as UTF-8")
    for namespace in namespaces:
        namespace.setdefault("open", _open)
        if namespace.get("Path") is Path:
            namespace["Path"] = _Utf8Path


class _Utf8Path(_SystemPath):
    def read_text(self, encoding: str | None = None, *args: Any, **kwargs: Any) -> str:
        if self.suffix in _SOURCES:
            encoding = encoding or "utf-8"
        return super().read_text(encoding, *args, **kwargs)


def _open(file: Any, mode: str = "r", *args: Any, **kwargs: Any) -> Any:
    if str(file).endswith(_SOURCES) and "b" not in mode and not args:
        kwargs.setdefault("encoding", "utf-8")
    return open(file, mode, *args, **kwargs)
