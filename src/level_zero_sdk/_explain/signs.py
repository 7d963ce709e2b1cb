r"""Defines a known problem, and the signs by which it is recognized in a log.

Keywords and patterns are matched against the *squashed* log. That is the log in lower case, without
white space and non-ASCII characters, with `'` for every quote and one backslash for every run of
backslashes. So a pattern matches however a console wrapped the line, and in any compiler language.

In a pattern, spaces are ignored and a `'` is optional. Write `\x27` for a required quote. Two named
groups have a meaning: `show` is the part to quote as evidence, and `value` replaces `{value}` in
the sign's summary and advice.
"""

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from .._advice import Advice

LONG_REACH = 7000  # The `reach` of a sign that can span a whole command line.


class Context(NamedTuple):
    """Recognizes what a log is about, such as an Intel GPU. The fields are the same as in Sign."""

    keywords: str
    pattern: str


class Sign(NamedTuple):
    """Recognizes one way in which a problem appears in a log."""

    # Every match contains one of these `|`-separated strings. The pattern is slow and is tried only
    # near them, so they should be rare in the log of a successful run.
    keywords: str
    pattern: str
    companions: str = ""  # If the keywords are common: every match also contains one of these.
    reach: int = 1000  # The most characters that a match extends from its keyword.

    given: tuple[Context, ...] = ()  # All of these must occur somewhere in the log.
    without: tuple[Context, ...] = ()  # None of these may occur.
    unless: tuple[str, ...] = ()  # Ignore the sign if a problem with one of these ids is certain.
    is_last_resort: bool = False  # Ignore the sign if any problem is certain.
    is_detail: bool = False  # Ignore the sign unless the log has another sign of its problem.
    must_be_fatal: bool = False  # Ignore the sign if nearby text says that the error was handled.

    # If these are set, they replace the summary and the advice of the problem.
    summary: str = ""
    advice: Advice = ()
    advice_without_package: Advice = ()
    format_value: Callable[[str], str] = str  # Turns the group `value` into the text of `{value}`.

    @property
    def is_certain(self) -> bool:
        """Whether the sign proves its problem, whatever else is in the log."""
        return not (self.unless or self.is_last_resort or self.is_detail)


class Problem(NamedTuple):
    """One cause of failure: what is wrong, what to do, and how to recognize it."""

    id: str
    summary: str  # One or more sentences that say what is wrong.
    advice: Advice
    symptom: str  # An example line from a log, for docs/troubleshooting.md.
    signs: Sequence[Sign]  # The first sign that is found supplies the evidence.
    # If this is set, it replaces `advice` for a Python that may not have level-zero-sdk.
    advice_without_package: Advice = ()
    any_vendor: bool = False  # Other GPUs have this problem too. It is not reported in their logs.
    explains: tuple[str, ...] = ()  # If this problem is found, these ids are not reported.


def mention(*texts: str) -> Context:
    """Create a context that matches a log containing any of these literal texts."""
    literals = [re.escape(text.replace(" ", "")) for text in texts]
    return Context("|".join(texts), "|".join(literals))


def match_text(*texts: str, given: tuple[Context, ...] = ()) -> Sign:
    """Create a sign that matches any of these literal texts, in a log with the `given` contexts."""
    literal = mention(*texts)
    return Sign(literal.keywords, literal.pattern, given=given)


def join_contexts(*contexts: Context) -> Context:
    """Create a context that matches a log if any of these contexts does."""
    keywords = [context.keywords for context in contexts]
    patterns = [context.pattern for context in contexts]
    return Context("|".join(keywords), "|".join(patterns))
