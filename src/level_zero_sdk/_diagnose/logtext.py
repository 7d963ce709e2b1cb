"""Reads a log as people save it, in blocks of bounded size."""

from __future__ import annotations

import bisect
import codecs
import locale
import re
import string
from collections.abc import Iterator
from typing import BinaryIO

from .._errors import printable

_BLOCK = 1 << 20
# More than the longest match, a failed command line, takes up before it is squashed.
_OVERLAP = 1 << 15
_MAX_EVIDENCE = 300

_ESCAPES = re.compile(rb"\x1b(?:\[[0-?]{0,40}[ -/]?[@-~]|\][^\x07\x1b\n]{0,500}(?:\x07|\x1b\\))")
# What CI, Docker, torchrun and PyTorch's logger put in front of each line, wrapped ones too.
_PREFIXES = re.compile(
    rb"\n(?:[^\t\n]{0,80}\t[^\t\n]{0,80}\t(?=\d{4}-))?(?:(?:"
    rb"\[?(?:\d{4}-\d\d-\d\d[T ])?\d\d:\d\d:\d\d(?:[.,]\d{1,9})?(?:Z|[+-]\d\d:?\d\d)?\]?"
    rb"|\#\d{1,4} \d{1,6}\.\d{1,3}|\[rank\d{1,5}\]:|[\w.-]{1,40}-\d{1,3} {1,20}\|"
    rb"|[EWI]\d{4} [\d:.]{8,20} {1,8}\d{1,10} [^\]\s]{1,200}\](?: \[[\d/_]{1,12}\])?"
    rb") ?){1,4}"
)
_NARROW_RUN = re.compile(rb"[^\0]{60,}")
_FOLD = bytes.maketrans(
    (string.ascii_uppercase + '"`').encode(), (string.ascii_lowercase + "''").encode()
)
_DROPPED = bytes([*range(0x21), *range(0x7F, 0x100)])


def squash(text: bytes) -> bytes:
    """The form that causes.py describes."""
    text = text.translate(_FOLD, _DROPPED)
    while b"\\\\" in text:
        text = text.replace(b"\\\\", b"\\")
    return text.replace(b"\\'", b"'")


def blocks(log: BinaryIO) -> Iterator[bytes]:
    """The log without colours and line prefixes, ASCII-compatible. Neighbouring blocks overlap."""
    tail = b"\n"
    for chunk in _transcoded(log):
        # NULs are what is left of UTF-16 that has no mark, as when `>>` appended it.
        block = tail + chunk.replace(b"\0", b"")
        tail = block[-_OVERLAP:]
        yield _PREFIXES.sub(b"\n", _ESCAPES.sub(b"", block))


def excerpt(block: bytes, start: int, end: int) -> str:
    """The lines of the block that hold this span of its squashed form, fit for a terminal."""

    def position(length: int) -> int:
        return bisect.bisect_left(range(len(block)), length, key=lambda i: len(squash(block[:i])))

    first, last = position(start + 1) - 1, position(end)
    line_start = max(block.rfind(b"\n", 0, first), block.rfind(b"\r", 0, first)) + 1
    line_end = last + len(re.split(rb"[\r\n]", block[last:], maxsplit=1)[0])
    left = max(line_start, min(first, last - _MAX_EVIDENCE // 2) - _MAX_EVIDENCE // 4)
    left = line_start if line_end - line_start <= _MAX_EVIDENCE else left
    right = min(line_end, left + _MAX_EVIDENCE)
    text = printable(_decode(re.sub(rb"[\r\n]", b"", block[left:right]))).strip()
    return "..." * (left > line_start) + text + "..." * (right < line_end)


def _transcoded(log: BinaryIO) -> Iterator[bytes]:
    """UTF-16 with its mark becomes UTF-8. Any other encoding keeps its ASCII as it is."""
    chunk = log.read(_BLOCK).removeprefix(codecs.BOM_UTF8)
    wide = chunk.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    decoder = codecs.getincrementaldecoder("utf-16")("replace")
    while chunk:
        # cmd's `>>` adds narrow text to a file that PowerShell began. UTF-16 has no such long runs.
        narrow = b"\n".join(_NARROW_RUN.findall(chunk)) if wide else chunk
        yield decoder.decode(chunk).encode() + narrow if wide else narrow
        chunk = log.read(_BLOCK)


def _decode(text: bytes) -> str:
    """A legacy code page cannot be told from its bytes, unless it is this machine's."""
    for encoding in ("utf-8", locale.getpreferredencoding()):
        try:
            return text.decode(encoding)
        except UnicodeError:
            continue
    return text.decode("utf-8", "replace")
