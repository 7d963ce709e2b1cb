"""Searches a log for signs and contexts, and quotes the line in which each sign was found."""

import bisect
import re
import string
from collections.abc import Collection
from functools import cache
from typing import IO, NamedTuple

from .._errors import make_printable, redact
from . import blocks
from .signs import Context, Sign

_FOLD = bytes.maketrans(
    (string.ascii_uppercase + '"`').encode(), (string.ascii_lowercase + "''").encode()
)
_DROPPED = bytes([*range(0x21), *range(0x7F, 0x100)])
_STRETCH = 20_000  # One search covers all occurrences of a keyword in this many characters.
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
_MARGIN = 2048  # The number of bytes on each side of a match that are read for its evidence.
# A URL's user name and password that a console has wrapped over several lines.
_WRAPPED_LOGIN = re.compile(rb"://[^\s/@]{0,400}(?:\n {0,8}[^\s/@]{0,400}){1,20}@")


class Evidence(NamedTuple):
    """Where a sign was found in a log."""

    line: str  # It is short, has no secrets, and is safe to print.
    value: str  # The text that the pattern's group `value` matched.


def scan(
    log: IO[bytes],
    signs: Collection[Sign],
    contexts: Collection[Context],
    nearby_contexts: Collection[Context],
) -> tuple[dict[Sign, Evidence], set[Context]]:
    """Read a log once. Return the first evidence of each sign in it, and the contexts in it.

    The search covers `contexts`, and the contexts that the signs require or forbid.
    `nearby_contexts` count only if they are in the same block of the log as a sign.
    """
    wanted = {*contexts, *(each for sign in signs for each in (*sign.given, *sign.without))}
    unique_signs = set(signs)
    evidence: dict[Sign, Evidence] = {}
    seen: set[Context] = set()
    for block, is_last in blocks.read(log):
        squashed = Squashed(block)
        seen.update(filter(squashed.has, wanted - seen))

        # Leave a match near the end of the block to the next block, which overlaps this one.
        # Here its line may be cut short, and half of a URL cannot be redacted.
        limit = len(squashed.text) - (0 if is_last else len(squash(block[-_MARGIN:])))
        has_new_sign = False
        for sign in unique_signs - evidence.keys():
            match = squashed.search(sign)
            if match and match.end() <= limit:
                evidence[sign] = _extract_evidence(block + b"\n" if is_last else block, match)
                has_new_sign = True
        if has_new_sign:
            seen.update(filter(squashed.has, set(nearby_contexts) - seen))
    return evidence, seen


def squash(text: bytes) -> bytes:
    """Return text in lower case, without white space, and with uniform quotes and backslashes.

    Non-ASCII characters are also removed. Patterns are matched against this form.
    """
    text = text.translate(_FOLD, _DROPPED)
    while b"\\\\" in text:
        text = text.replace(b"\\\\", b"\\")
    return text.replace(b"\\'", b"'")


class Squashed:
    """The squashed form of a text, which can be searched for signs and contexts."""

    def __init__(self, text: bytes) -> None:
        self.text = squash(text)
        self._find_first = cache(self.text.find)  # Many signs share a keyword.

    def has(self, context: Context) -> bool:
        """Return whether the context's pattern occurs in the text."""
        return self.search(Sign(context.keywords, context.pattern)) is not None

    def search(self, sign: Sign) -> re.Match[bytes] | None:
        """Return a match of the sign's pattern. It is slow, so it is tried only near a keyword."""
        keywords = self._find_keywords(sign.keywords)
        if not keywords or (sign.companions and not self._find_keywords(sign.companions)):
            return None
        for keyword in keywords:
            match = self._search_near(keyword, sign)
            if match is None:
                continue
            # A traceback quotes the `raise` statement first. Prefer the message that follows it.
            if _RAISE_STATEMENT.search(self.text[max(match.start() - 50, 0) : match.start()]):
                return match.re.search(self.text, match.end()) or match
            return match
        return None

    def _find_keywords(self, keywords: str) -> list[bytes]:
        """Return those of the `|`-separated keywords that occur in the text."""
        return [each for each in _split_keywords(keywords) if self._find_first(each) >= 0]

    def _search_near(self, keyword: bytes, sign: Sign) -> re.Match[bytes] | None:
        """Return the first match of the sign's pattern near any occurrence of this keyword."""
        pattern = _compile_pattern(sign.pattern)
        start = self._find_first(keyword)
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


@cache
def _split_keywords(keywords: str) -> list[bytes]:
    """Split a string of keywords at each `|`, and squash them like the log."""
    return squash(keywords.encode()).split(b"|")


@cache
def _compile_pattern(pattern: str) -> re.Pattern[bytes]:
    """Compile a sign's pattern, in which spaces are ignored and quotes are optional."""
    return re.compile(pattern.replace(" ", "").replace("'", "'{0,3}").encode())


def _was_handled(match: re.Match[bytes]) -> bool:
    """Return whether the text around a matched error says that the program continued after it."""
    start, end = match.span()
    has_frame = b",line" in match[0]  # Then the text before it is code, and not a message.
    if not has_frame and _HANDLED_BEFORE.search(match.string, start - _HANDLED_BEFORE_REACH, start):
        return True
    return _HANDLED_AFTER.match(match.string, end, end + _HANDLED_AFTER_REACH) is not None


def _extract_evidence(block: bytes, match: re.Match[bytes]) -> Evidence:
    """Quote the original text of `block` for a match that was found in its squashed form."""
    groups = match.groupdict(b"")
    start, end = match.span("show") if groups.get("show") else match.span()
    # Unwrap logins so that they can be redacted. This does not change the squashed positions.
    text = _WRAPPED_LOGIN.sub(lambda login: b"".join(login[0].split()), block)
    first = _find_original_position(text, start + 1) - 1
    last = _find_original_position(text, end)
    return Evidence(_quote_lines(text, first, last), groups.get("value", b"").decode())


def _find_original_position(text: bytes, position: int) -> int:
    """Convert a position in `squash(text)` to the position in `text`, with a binary search."""
    return bisect.bisect_left(range(len(text)), position, key=lambda end: len(squash(text[:end])))


def _quote_lines(text: bytes, first: int, last: int) -> str:
    """Return the lines that contain `text[first:last]` as one short line without secrets."""
    # Extend the range to complete lines. Cut a very long line between two words.
    before = text[max(first - _MARGIN, 0) : first]
    if b"\n" in before:
        before = before.rpartition(b"\n")[2]
    else:
        before = b"..." + b"".join(before.partition(b" ")[1:])
    after = text[last : last + _MARGIN]
    if b"\n" in after:
        after = after.partition(b"\n")[0]
    else:
        after = b"".join(after.rpartition(b" ")[:2]) + b"..."

    # Remove secrets before shortening, because a part of a URL may not be recognized as a URL.
    line = _make_safe_line(before + text[first:last] + after).strip()
    if len(line) <= _MAX_EVIDENCE:
        return line

    # Keep the part around the match.
    start = len(_make_safe_line(before).lstrip())
    end = len(_make_safe_line(before + text[first:last]).lstrip())
    left = max(min(start, end - _MAX_EVIDENCE // 2) - _MAX_EVIDENCE // 4, 0)
    right = left + _MAX_EVIDENCE
    opening = "..." if left > 0 else ""
    closing = "..." if right < len(line) else ""
    return opening + line[left:right].strip() + closing


def _make_safe_line(lines: bytes) -> str:
    """Join wrapped lines into one, and remove URL credentials and control characters."""
    return redact(make_printable(lines.replace(b"\n", b"").decode(errors="replace")))
