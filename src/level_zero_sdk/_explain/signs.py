r"""Defines a problem, and the signs by which it shows in a log.

A pattern is matched against the *squashed* log: in lower case, without white space and non-ASCII
characters, with every quote made `'` and every run of backslashes made one. So it holds however a
console wrapped the line and whatever language the compiler speaks.

In a pattern, spaces are ignored and a `'` is optional; write `\x27` for a quote that must be there.
Two groups have a meaning: `show` narrows the evidence, and `value` goes to the sign's `advise`.
"""

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from .wording import Advice, reader_of_this_process, render

REACH = 1000  # As a rule, no match goes further than this from its keyword.
LONG_REACH = 7000


class Context(NamedTuple):
    """Recognises something that a log is about. The fields are those of a sign."""

    keywords: str
    pattern: str


class Sign(NamedTuple):
    """Recognises one way in which a problem shows."""

    # Every match holds one of these `|`-separated strings. The pattern is slow and is tried only
    # near them, so they should be rare in a healthy log.
    keywords: str
    pattern: str
    companions: str = ""  # Where the keywords are common: every match holds one of these too.
    reach: int = REACH

    given: tuple[Context, ...] = ()  # All of these must occur somewhere in the log.
    without: tuple[Context, ...] = ()  # None of these may.
    unless: tuple[str, ...] = ()  # It yields where one of these problems is certain.
    is_last_resort: bool = False  # It yields where any problem is certain.
    is_detail: bool = False  # It counts only beside another sign of its problem.
    must_be_fatal: bool = False  # It does not count where nearby words say that it was handled.

    # Where the sign tells more than its problem's own words do.
    summary: str = ""
    advice: Advice = ""
    advise: Callable[[str], Advice] | None = None  # It makes advice from the group `value`.

    @property
    def is_certain(self) -> bool:
        """Tell whether the sign proves its problem, whatever else the log shows."""
        return not (self.unless or self.is_last_resort or self.is_detail)


class Problem(NamedTuple):
    """Declares one cause of failure: what it is, what to do, and how it shows."""

    id: str
    summary: str
    advice: Advice
    symptom: str  # A line of a log that shows it, for the manual.
    signs: Sequence[Sign]  # The first that a log shows gives the evidence and the advice.
    any_vendor: bool = False  # In a log about another vendor's GPU, it is not ours to name.
    explains: tuple[str, ...] = ()  # Beside this one, the signs of these problems mean nothing.

    @property
    def fix_here(self) -> str:
        """Write the advice for the user of this process."""
        return render(self.advice, reader_of_this_process())


def mention(*texts: str) -> Context:
    """Make a context that any of these literal texts shows."""
    literals = [re.escape(text.replace(" ", "")) for text in texts]
    return Context("|".join(texts), "|".join(literals))


def phrase(*texts: str, given: tuple[Context, ...] = ()) -> Sign:
    """Make a sign that any of these literal texts shows."""
    literal = mention(*texts)
    return Sign(literal.keywords, literal.pattern, given=given)


def any_of(*contexts: Context) -> Context:
    """Make a context that any of these shows."""
    keywords = [context.keywords for context in contexts]
    patterns = [context.pattern for context in contexts]
    return Context("|".join(keywords), "|".join(patterns))
