"""Finds signs in a log, and quotes the line that shows each. It knows no problem by name."""

import bisect
import re
import string
from collections.abc import Collection, Iterable
from functools import cache
from typing import IO, NamedTuple

from .._errors import make_printable, redact
from . import blocks
from .signs import Context, Sign

_FOLD = bytes.maketrans(
    (string.ascii_uppercase + '"`').encode(), (string.ascii_lowercase + "''").encode()
)
_DROPPED = bytes([*range(0x21), *range(0x7F, 0x100)])
_STRETCH = 20_000  # One try of a pattern covers all its keywords within this many characters.
_RAISE_STATEMENT = re.compile(rb"raise[\w.]+\(f?'$")
# What a program writes before and after an error that it has handled, in squashed form. A frame
# or a verdict such as FAILED in between shows that the earlier word belongs to another message.
_HANDLED_BEFORE = re.compile(
    rb"(warn|debug|optional|ignor|caught|skip|disabl)"
    rb"(?:(?!,line\d|traceback|fatal|failed(?!to|with|:|\()).)*$"
)
_HANDLED_AFTER = re.compile(
    rb"(?:(?!traceback|error:).)*?"
    rb"(fall(ing|s)?back|continuing|skipping|ignor(ed|ing)|using(the)?default|disabl(ed|ing))"
)
_HANDLED_BEFORE_REACH = 100
_HANDLED_AFTER_REACH = 200

_MAX_EVIDENCE = 300
_MARGIN = 2048  # So many bytes on each side of a match are read for its evidence.
# A URL's user name and password, which a console has wrapped.
_WRAPPED_LOGIN = re.compile(rb"://[^\s/@]{0,400}(?:\n {0,8}[^\s/@]{0,400}){1,20}@")


class Evidence(NamedTuple):
    """Holds what a log showed of a sign."""

    line: str  # It is short, has no secrets, and is fit for a terminal.
    value: str  # What the pattern's group of that name holds.


def squash(text: bytes) -> bytes:
    """Bring text into the form that patterns are matched against, which signs.py describes."""
    text = text.translate(_FOLD, _DROPPED)
    while b"\\\\" in text:
        text = text.replace(b"\\\\", b"\\")
    return text.replace(b"\\'", b"'")


class Scan:
    """Records the signs and the contexts that a log shows.

    The contexts in `nearby` count only in a block that holds a sign.
    """

    def __init__(
        self, signs: Collection[Sign], contexts: Iterable[Context], nearby: Collection[Context]
    ) -> None:
        self._signs = set(signs)
        self._contexts = set(contexts)
        self._nearby = nearby
        for sign in signs:
            self._contexts.update(sign.given, sign.without)
        self.seen: set[Context] = set()
        self.evidence: dict[Sign, Evidence] = {}

    def read(self, log: IO[bytes]) -> None:
        """Go through the log once, and keep the first evidence of each sign."""
        for block in blocks.read(log):
            squashed = Squashed(block.text)
            self._note_contexts(self._contexts, squashed)
            new_evidence = self._new_evidence(block, squashed)
            if new_evidence:
                self.evidence.update(new_evidence)
                self._note_contexts(self._nearby, squashed)

    def shows(self, sign: Sign) -> bool:
        """Tell whether the log has the sign, with all that it needs and nothing that it forbids."""
        if sign not in self.evidence:
            return False
        return self.seen.issuperset(sign.given) and self.seen.isdisjoint(sign.without)

    def _note_contexts(self, contexts: Iterable[Context], squashed: "Squashed") -> None:
        for context in contexts:
            if context not in self.seen and squashed.has(context):
                self.seen.add(context)

    def _new_evidence(self, block: blocks.Block, squashed: "Squashed") -> dict[Sign, Evidence]:
        """Look for the signs that have not been found yet.

        A match near the block's end is left to the next block, which overlaps this one. Here its
        line may be cut short, and half a URL cannot be redacted.
        """
        limit = len(squashed.text)
        if not block.is_last:
            limit -= len(squash(block.text[-_MARGIN:]))
        found = {}
        for sign in self._signs - self.evidence.keys():
            match = squashed.search(sign)
            if match and match.end() <= limit:
                found[sign] = _evidence(block, match)
        return found


class Squashed:
    """Searches one text for signs and contexts."""

    def __init__(self, text: bytes) -> None:
        self.text = squash(text)
        self._first_place = cache(self.text.find)  # Many signs share a keyword.

    def has(self, context: Context) -> bool:
        return self.search(Sign(context.keywords, context.pattern)) is not None

    def search(self, sign: Sign) -> re.Match[bytes] | None:
        """Find the sign's pattern. It is slow, so it is tried only near the sign's keywords."""
        keywords = self._present(sign.keywords)
        if not keywords:
            return None
        if sign.companions and not self._present(sign.companions):
            return None
        for keyword in keywords:
            match = self._search_near(keyword, sign)
            if match:
                return _message_of(match)
        return None

    def _present(self, keywords: str) -> list[bytes]:
        return [keyword for keyword in _split(keywords) if self._first_place(keyword) >= 0]

    def _search_near(self, keyword: bytes, sign: Sign) -> re.Match[bytes] | None:
        """Try the pattern on each stretch of the text that starts at this keyword."""
        pattern = _compiled(sign.pattern)
        start = self._first_place(keyword)
        while start >= 0:
            end = start + _STRETCH
            # A match may begin up to `reach` from its keyword, and must not be cut short.
            for match in pattern.finditer(self.text, start - sign.reach, end + 2 * sign.reach):
                if match.start() > end + sign.reach:
                    break
                if not (sign.must_be_fatal and _was_handled(match)):
                    return match
            start = self.text.find(keyword, end)
        return None


def occurs_in(context: Context, line: str) -> bool:
    """Tell whether one line shows a context."""
    return Squashed(line.encode()).has(context)


@cache
def _split(keywords: str) -> list[bytes]:
    return squash(keywords.encode()).split(b"|")


@cache
def _compiled(pattern: str) -> re.Pattern[bytes]:
    """Compile a pattern by the rules of signs.py: spaces are ignored, and quotes are optional."""
    return re.compile(pattern.replace(" ", "").replace("'", "'{0,3}").encode())


def _was_handled(match: re.Match[bytes]) -> bool:
    """Tell whether the words around an error say that the program went on after it."""
    start, end = match.span()
    has_frame = b",line" in match[0]  # Then the text before it is code, and not a message.
    if not has_frame and _HANDLED_BEFORE.search(match.string, start - _HANDLED_BEFORE_REACH, start):
        return True
    return _HANDLED_AFTER.match(match.string, end, end + _HANDLED_AFTER_REACH) is not None


def _message_of(match: re.Match[bytes]) -> re.Match[bytes]:
    """Go on from a `raise` statement that a traceback quotes to the message, if that follows."""
    text_before = match.string[max(match.start() - 50, 0) : match.start()]
    if not _RAISE_STATEMENT.search(text_before):
        return match
    return match.re.search(match.string, match.end()) or match


def _evidence(block: blocks.Block, match: re.Match[bytes]) -> Evidence:
    """Make the evidence of a match in the squashed form of this block."""
    groups = match.groupdict(b"")
    start, end = match.span("show") if groups.get("show") else match.span()
    # Squashing drops white space, so taking some out leaves the match where it is.
    text = _WRAPPED_LOGIN.sub(lambda login: b"".join(login[0].split()), block.text)
    if block.is_last:
        text += b"\n"
    first = _bytes_that_squash_to(text, start + 1) - 1
    last = _bytes_that_squash_to(text, end)
    return Evidence(_quote(text, first, last), groups.get("value", b"").decode())


def _bytes_that_squash_to(text: bytes, length: int) -> int:
    """Count the bytes at the start of the text whose squashed form has this length."""
    return bisect.bisect_left(range(len(text)), length, key=lambda size: len(squash(text[:size])))


def _quote(text: bytes, first: int, last: int) -> str:
    """Quote the lines that hold `text[first:last]`, as one line.

    Secrets go before the line is shortened: what a cut leaves of a URL may not look like one.
    """
    before = _line_before(text, first)
    matched = text[first:last]
    line = _shown(before + matched + _line_after(text, last)).strip()
    start = len(_shown(before).lstrip())
    end = len(_shown(before + matched).lstrip())
    return _shortened(line, start, end)


def _line_before(text: bytes, place: int) -> bytes:
    """Return the line up to this place. Of a very long one, return only its last whole words."""
    window = text[max(place - _MARGIN, 0) : place]
    if b"\n" in window:
        return window.rpartition(b"\n")[2]
    _, space, whole_words = window.partition(b" ")
    return b"..." + space + whole_words


def _line_after(text: bytes, place: int) -> bytes:
    """Return the line from this place on. Of a very long one, return only its first whole words."""
    window = text[place : place + _MARGIN]
    if b"\n" in window:
        return window.partition(b"\n")[0]
    whole_words, space, _ = window.rpartition(b" ")
    return whole_words + space + b"..."


def _shown(lines: bytes) -> str:
    """Join wrapped lines, and take out secrets and what would steer a terminal."""
    return redact(make_printable(lines.replace(b"\n", b"").decode(errors="replace")))


def _shortened(line: str, start: int, end: int) -> str:
    """Cut a long line down to the part around `line[start:end]`."""
    if len(line) <= _MAX_EVIDENCE:
        return line
    focus = min(start, end - _MAX_EVIDENCE // 2)
    left = max(focus - _MAX_EVIDENCE // 4, 0)
    right = left + _MAX_EVIDENCE
    part = line[left:right].strip()
    if left > 0:
        part = f"...{part}"
    if right < len(line):
        part = f"{part}..."
    return part
