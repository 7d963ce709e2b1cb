"""Finds signs in a log of any size."""

import re
from collections.abc import Collection
from functools import cache
from typing import IO, NamedTuple

from .._errors import redact
from .signs import REACH, Context, Sign
from .text import blocks, excerpt, squash

_STRETCH = 20_000
_RAISE = re.compile(rb"raise[\w.]+\(f?'$")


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
        for block in blocks(log):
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
    return Evidence(redact(excerpt(block, start, end)), groups.get("result", b"").decode())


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
