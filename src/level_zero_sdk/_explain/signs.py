"""How a problem shows in a log.

A pattern is matched against the log in lower case, without white space and non-ASCII characters,
with every quote made `'` and every run of backslashes made one. So it holds however a console
wrapped the line and whatever language the compiler speaks. In a pattern, spaces are ignored and
a `'` is optional; write `\x27` for a quote that must be there.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

from .._machine.advice import Advice, for_system

REACH = 1000  # As a rule, no match goes further than this from its keyword.
LONG_REACH = 7000


class Context(NamedTuple):
    """Something that a log is about."""

    keywords: str
    pattern: str


class Sign(NamedTuple):
    # Every match holds one of these `|`-separated strings, and one of those after an `&`. The
    # pattern is slow and is tried only near them, so they should be rare in a healthy log.
    keywords: str
    pattern: str
    given: tuple[Context, ...] = ()  # All of these must occur somewhere in the log.
    without: tuple[Context, ...] = ()  # None of these may.
    # For a wrapper or an inference: it yields to these problems, or with "*" to any other.
    unless: tuple[str, ...] = ()
    # Where the sign tells more than its problem's own words do.
    summary: str = ""
    fix: Advice = ""
    reach: int = REACH


def phrase(*texts: str, given: tuple[Context, ...] = ()) -> Sign:
    return Sign(*mention(*texts), given=given)


def mention(*words: str) -> Context:
    return Context("|".join(words), "|".join(re.escape(word.replace(" ", "")) for word in words))


def any_of(*contexts: Context) -> Context:
    keywords, patterns = zip(*contexts, strict=True)
    return Context("|".join(keywords), "|".join(patterns))


class Problem(NamedTuple):
    id: str
    summary: str
    fix: Advice
    symptom: str  # A line of a log that shows it.
    signs: Sequence[Sign]
    any_vendor: bool = False  # In a log about another vendor's GPU, it is not ours to name.
    explains: tuple[str, ...] = ()  # Beside this one, the signs of these problems mean nothing.

    @property
    def fix_here(self) -> str:
        return for_system(self.fix)
