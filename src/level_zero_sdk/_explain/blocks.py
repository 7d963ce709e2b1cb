"""Splits a log of any size and encoding into blocks of plain text.

Anything that a console, a logger or a web page has added is removed: colors, line prefixes and
non-breaking spaces. Tracebacks in other formats are rewritten in Python's format.
"""

import re
from collections.abc import Iterator
from typing import IO

from .._system.text import guess_encoding
from . import tracebacks

SIZE = 1 << 18
# Neighboring blocks share this many bytes. That is enough for the longest match (a failed command
# line) and the text around it.
OVERLAP = 1 << 15
_LONGEST_CUT_LINE = 1000

_BYTE_ORDER_MARK = "\ufeff".encode()
_NON_BREAKING_SPACES = ("\xa0".encode(), "\u2007".encode(), "\u202f".encode())
_ESCAPES = re.compile(rb"\x1b(?:\[[0-?]{0,40}[ -/]?[@-~]|\][^\x07\x1b\n]{0,500}(?:\x07|\x1b\\))")
# After an ASCII byte that ends a pair of bytes, no encoding is in the middle of a character.
_COMPLETE_CHARACTERS = re.compile(rb"(?:..)*.[\0-\x7f]", re.DOTALL)

# What well-known programs put in front of each line, wrapped ones too. To save time, each is
# looked for only in a block that contains its key.
_PREFIXES = {
    # `gh run view`: the job and the step.
    b"\t20": rb"[^\t\n]{0,80}\t[^\t\n]{0,80}\t(?=\d{4}-)",
    # CI: a time.
    b":": rb"\[?(?:\d{4}-\d\d-\d\d[T ])?\d\d:\d\d:\d\d(?:[.,]\d{1,9})?(?:Z|[+-]\d\d:?\d\d)?\]?",
    # `docker build`: the step and its seconds.
    b"#": rb"\#\d{1,4} \d{1,6}\.\d{1,3}",
    # torchrun: the rank.
    b"[": rb"\[rank\d{1,5}\]:",
    # `docker compose`: the service.
    b"|": rb"[\w.-]{1,40}-\d{1,3} {1,20}\|",
    # PyTorch's logger.
    b"]": rb"[EWI]\d{4} [\d:.]{8,20} {1,8}\d{1,10} [^\]\s]{1,200}\](?: \[[\d/_]{1,12}\])?",
}
# Any other logger's prefix is the start of a line that repeats the start of the line above.
_REPEATED_PREFIX = re.compile(
    rb"\n(?=[^\n\]|=A-Z]{0,120}[\]|=A-Z])"  # For speed: a prefix has a capital or one of `]|=`.
    rb"(?P<prefix>"
    rb"(?:(?!Error|error:|warning:)[^\n]){1,160}(?:[\]):|] ?| - )"  # Not a message's own start.
    rb"|[A-Z]{4,8} )"  # A bare level, such as INFO.
    rb"[^\n]*(?=\n(?P<repeat>(?P=prefix)))"
)
_LOW_LEVEL = re.compile(rb"WARN(?:ING)?|DEBUG")
_LINE_WITH_AN_ERROR = re.compile(rb"[^\n]{0,300}?[a-z]Error: ")
_DIGITS_ALIKE = bytes.maketrans(b"123456789", b"000000000")


def read(log: IO[bytes]) -> Iterator[tuple[bytes, bool]]:
    """Yield each block of the log as cleaned UTF-8 text, and whether it is the last block.

    If the log is not in UTF-8, each block is yielded twice: decoded, and as raw bytes without NULs.
    Two programs may have written the log in two encodings, and the raw form has the ASCII of both.
    """
    chunk = log.read(SIZE)
    sample = _COMPLETE_CHARACTERS.match(chunk[:OVERLAP])
    encoding = guess_encoding(sample[0] if sample else b"")
    overlap = b""
    while chunk:
        raw = overlap + chunk
        is_first = not overlap
        overlap = raw[-OVERLAP:]
        chunk = log.read(SIZE)
        if encoding not in ("ascii", "utf_8"):
            decoded = raw.decode(encoding, "replace").encode(errors="replace")
            yield _clean_block(decoded, is_first), not chunk
        yield _clean_block(raw.replace(b"\0", b""), is_first), not chunk


def _clean_block(text: bytes, is_first: bool) -> bytes:
    """Remove colors, line prefixes and other additions from a block of a log."""
    text = text.removeprefix(_BYTE_ORDER_MARK)
    text = _ESCAPES.sub(b"", text)
    if not text.isascii():
        for space in _NON_BREAKING_SPACES:
            text = text.replace(space, b" ")
    text = text.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    if not is_first:  # Half a line can mislead, and the previous block has the complete line.
        text = text[text.find(b"\n", 0, _LONGEST_CUT_LINE) + 1 :]
    text = b"\n" + text  # The patterns look for a prefix after a newline.
    prefixes = [prefix for key, prefix in _PREFIXES.items() if key in text]
    if prefixes:
        text = re.sub(rb"\n(?:(?:%s) ?){1,5}" % b"|".join(prefixes), b"\n", text)
    # Do this first: the lines of a report start alike, and would be mistaken for a logger's prefix.
    text = tracebacks.standardize(text)
    return _remove_repeated_prefixes(text)


def _remove_repeated_prefixes(text: bytes) -> bytes:
    """Remove a logger's prefix from each line that starts like the line above, ignoring digits."""
    pieces = []
    kept_from = 0
    for match in _REPEATED_PREFIX.finditer(text.translate(_DIGITS_ALIKE)):
        pieces.append(text[kept_from : match.start("repeat")])
        kept_from = match.end("repeat")
        # The level stays in front of an error, because it shows that the error was handled.
        level = _LOW_LEVEL.search(match["prefix"])
        if level and _LINE_WITH_AN_ERROR.match(text, kept_from):
            pieces.append(level[0] + b" ")
    pieces.append(text[kept_from:])
    return b"".join(pieces)
