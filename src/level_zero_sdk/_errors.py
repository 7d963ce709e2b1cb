"""The errors, and keeping secrets out of them."""

from __future__ import annotations

import re


class SdkError(Exception):
    """Something failed. `problem` says what, and `fix` says what to do next."""

    def __init__(self, problem: str, fix: str = "") -> None:
        super().__init__(problem, fix)
        self.problem = problem
        self.fix = fix

    def __str__(self) -> str:
        return f"{self.problem}\nfix: {self.fix}" if self.fix else self.problem


class SourceError(SdkError):
    """One source or offer failed. The search goes on to the next."""


class MissingError(SourceError):
    """A source does not have the file."""


class CacheError(SdkError):
    """This machine's disk failed. Another offer would fare no better."""


def reason(error: BaseException) -> str:
    """The system's words for an error, without the number and the path."""
    return getattr(error, "strerror", None) or str(error) or type(error).__name__


def redact(text: str) -> str:
    """Remove the user name, password and query from each URL in the text."""
    return re.sub(r"(://[^\s?]*)\?\S+", r"\1", re.sub(r"://\S*@", "://", text))


def printable(text: str) -> str:
    """Replace the characters that would steer a terminal."""
    return "".join(c if c.isprintable() or c == "\n" else " " if c.isspace() else "?" for c in text)
