"""Finds signs in a log of any size, as people save it. It knows no problem by name."""

import bisect
import re
import string
from collections.abc import Collection, Iterator
from functools import cache
from typing import IO, NamedTuple

from .. import _text
from .._errors import printable, redact
from .signs import REACH, Context, Sign

BLOCK = 1 << 18
# More than the longest match, a failed command line, takes up before it is squashed.
OVERLAP = 1 << 15
_MAX_EVIDENCE = 300
_ESCAPES = re.compile(rb"\x1b(?:\[[0-?]{0,40}[ -/]?[@-~]|\][^\x07\x1b\n]{0,500}(?:\x07|\x1b\\))")
# What CI, Docker, torchrun and PyTorch's logger put in front of each line, wrapped ones too.
# Each is looked for only in a block that holds its key.
_PREFIXES = {
    b"\t20": rb"[^\t\n]{0,80}\t[^\t\n]{0,80}\t(?=\d{4}-)",
    b":": rb"\[?(?:\d{4}-\d\d-\d\d[T ])?\d\d:\d\d:\d\d(?:[.,]\d{1,9})?(?:Z|[+-]\d\d:?\d\d)?\]?",
    b"#": rb"\#\d{1,4} \d{1,6}\.\d{1,3}",
    b"[": rb"\[rank\d{1,5}\]:",
    b"|": rb"[\w.-]{1,40}-\d{1,3} {1,20}\|",
    b"]": rb"[EWI]\d{4} [\d:.]{8,20} {1,8}\d{1,10} [^\]\s]{1,200}\](?: \[[\d/_]{1,12}\])?",
}
# Any other logger's prefix: the start of a line that repeats the line above but for its digits.
# Its line has a capital or one of `]|=`. It stops short of a message's own `Error` or `error:`.
_REPEATED = re.compile(
    rb"\n(?=[^\n\]|=A-Z]{0,120}[\]|=A-Z])"
    rb"((?:(?!Error|error:|warning:)[^\n]){1,160}(?:[\]):|] ?| - )|[A-Z]{4,8} )[^\n]*(?=\n(\1))"
)
_DIGITS_ALIKE = bytes.maketrans(b"123456789", b"0" * 9)
_FOLD = bytes.maketrans(
    (string.ascii_uppercase + '"`').encode(), (string.ascii_lowercase + "''").encode()
)
_DROPPED = bytes([*range(0x21), *range(0x7F, 0x100)])
_STRETCH = 20_000
_RAISE = re.compile(rb"raise[\w.]+\(f?'$")


def squash(text: bytes) -> bytes:
    """The form that signs.py describes."""
    text = text.translate(_FOLD, _DROPPED)
    while b"\\\\" in text:
        text = text.replace(b"\\\\", b"\\")
    return text.replace(b"\\'", b"'")


def _blocks(log: IO[bytes]) -> Iterator[bytes]:
    """The log in UTF-8, without colours and line prefixes. Neighbouring blocks overlap."""
    chunk = log.read(BLOCK)
    # After an ASCII byte at an even place, no encoding is in the middle of a character.
    sample = re.match(rb"(?s)(?:(?:..)*.[\0-\x7f])?", chunk[:OVERLAP])
    encoding = _text.encoding_of(sample[0] if sample else b"")
    tail = b""
    while chunk:
        raw = tail + chunk
        if encoding not in ("ascii", "utf_8"):
            yield _undecorated(raw.decode(encoding, "replace").encode(errors="replace"))
        # A log that two programs wrote has two encodings. Without NULs, its ASCII reads the same.
        yield _undecorated(raw.replace(b"\0", b""))
        tail = raw[-OVERLAP:]
        chunk = log.read(BLOCK)


def _undecorated(block: bytes) -> bytes:
    block = b"\n" + _ESCAPES.sub(b"", block.removeprefix(b"\xef\xbb\xbf"))
    block = block.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    prefixes = b"|".join(prefix for key, prefix in _PREFIXES.items() if key in block)
    if prefixes:
        block = re.sub(rb"\n(?:(?:%s) ?){1,5}" % prefixes, b"\n", block)
    return _without_repeated_prefixes(block)


def _without_repeated_prefixes(block: bytes) -> bytes:
    pieces, start = [], 0
    for match in _REPEATED.finditer(block.translate(_DIGITS_ALIKE)):
        pieces.append(block[start : match.start(2)])
        start = match.end(2)
    return b"".join([*pieces, block[start:]])


def _excerpt(block: bytes, start: int, end: int) -> str:
    """The lines of the block that hold this span of its squashed form, fit for a terminal."""

    def position(length: int) -> int:
        return bisect.bisect_left(range(len(block)), length, key=lambda i: len(squash(block[:i])))

    first = position(start + 1) - 1
    last = position(end)
    lines = block + b"\n"
    line_start = lines.rfind(b"\n", 0, first) + 1
    line_end = lines.find(b"\n", last)
    left = line_start
    if line_end - line_start > _MAX_EVIDENCE:
        left = max(left, min(first, last - _MAX_EVIDENCE // 2) - _MAX_EVIDENCE // 4)
    right = min(line_end, left + _MAX_EVIDENCE)
    text = printable(lines[left:right].replace(b"\n", b"").decode(errors="replace")).strip()
    before = "..." if left > line_start else ""
    after = "..." if right < line_end else ""
    return before + text + after


class Evidence(NamedTuple):
    line: str
    result: str  # What the pattern's group of that name holds.


class Scan:
    """What has been seen of a log so far. `nearby` contexts count only in a block with a sign."""

    def __init__(
        self, signs: Collection[Sign], contexts: Collection[Context], nearby: Collection[Context]
    ) -> None:
        self._signs = set(signs)
        self._contexts = set(contexts)
        self._nearby = nearby
        for sign in signs:
            self._contexts.update(sign.given, sign.without)
        self.seen: set[Context] = set()
        self.evidence: dict[Sign, Evidence] = {}

    def add(self, log: IO[bytes]) -> None:
        for block in _blocks(log):
            text = squash(block)
            for context in self._contexts - self.seen:
                if search(context, text):
                    self.seen.add(context)
            for sign in self._signs - self.evidence.keys():
                match = search(sign, text)
                if match:
                    self.evidence[sign] = _evidence(block, match)
                    self.seen.update(each for each in self._nearby if search(each, text))

    def shows(self, sign: Sign) -> bool:
        has_context = self.seen.issuperset(sign.given) and self.seen.isdisjoint(sign.without)
        return sign in self.evidence and has_context


def _evidence(block: bytes, match: re.Match[bytes]) -> Evidence:
    groups = match.groupdict()
    start, end = match.span("show" if groups.get("show") else 0)
    return Evidence(redact(_excerpt(block, start, end)), groups.get("result", b"").decode())


def search(sign: Sign | Context, text: bytes) -> re.Match[bytes] | None:
    """The pattern is slow, so it is tried only on stretches that start at one of its keywords."""
    keywords, *companions = _keywords(sign)
    reach = sign.reach if isinstance(sign, Sign) else REACH
    for keyword in keywords:
        start = text.find(keyword)
        if start >= 0 and not all(any(word in text for word in group) for group in companions):
            return None
        while start >= 0:
            end = start + _STRETCH
            # A match may begin up to `reach` from its keyword, and must not be cut short.
            match = _pattern(sign).search(text, start - reach, end + 2 * reach)
            if match and match.start() <= end + reach:
                return _message_of(match)
            start = text.find(keyword, end)
    return None


def _message_of(match: re.Match[bytes]) -> re.Match[bytes]:
    """A traceback quotes the `raise` statement before the message. The message is the evidence."""
    if _RAISE.search(match.string, max(match.start() - 50, 0), match.start()):
        return match.re.search(match.string, match.end()) or match
    return match


@cache
def _pattern(sign: Sign | Context) -> re.Pattern[bytes]:
    return re.compile(sign.pattern.replace(" ", "").replace("'", "'{0,3}").encode())


@cache
def _keywords(sign: Sign | Context) -> list[list[bytes]]:
    groups = squash(sign.keywords.encode()).split(b"&")
    return [re.findall(rb"[^|]+", group) for group in groups]
