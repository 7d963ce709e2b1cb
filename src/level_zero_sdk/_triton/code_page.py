"""Makes Intel's backend read and write its C files as UTF-8.

Triton 3.7.1 to 3.8 open these files without an encoding. The files contain em dashes, which the
code pages of Chinese, Japanese and Korean Windows cannot decode.
"""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from .. import _log

_SOURCES = (".c", ".cpp")

if TYPE_CHECKING:
    _SystemPath = Path
else:
    _SystemPath = type(Path())  # Before Python 3.12, Path itself cannot be subclassed.


def use_utf8(namespaces: list[dict[str, Any]]) -> None:
    """Replace `open` and `Path` in these modules with versions that treat C files as UTF-8."""
    unpatched = [each for each in namespaces if each.get("open") is not _open_as_utf8]
    if not unpatched:
        return
    _log.info("Triton cannot read its C files in this code page, so they are read as UTF-8.")
    for namespace in unpatched:
        namespace.setdefault("open", _open_as_utf8)
        if namespace.get("Path") is Path:
            namespace["Path"] = _Utf8Path


class _Utf8Path(_SystemPath):
    """A path that reads a C file as UTF-8, unless the caller passes an encoding."""

    def read_text(self, encoding: str | None = None, *args: Any, **kwargs: Any) -> str:
        if self.suffix in _SOURCES and encoding is None:
            encoding = "utf-8"
        return super().read_text(encoding, *args, **kwargs)


def _open_as_utf8(file: Any, mode: str = "r", *args: Any, **kwargs: Any) -> Any:
    """Call `open`, with UTF-8 as the default encoding for a C or C++ source file."""
    is_text = "b" not in mode
    if str(file).endswith(_SOURCES) and is_text and not args:
        kwargs.setdefault("encoding", "utf-8")
    return open(file, mode, *args, **kwargs)
