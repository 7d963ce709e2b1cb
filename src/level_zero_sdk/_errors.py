"""Defines the errors, and keeps secrets and control characters out of messages."""

import re
import sys

# What stands before the host. The second form is a password whose `/` was not percent-encoded.
_CREDENTIALS = r"://(?:[^\s/?#]*@|[^\s/:@\[]+:(?!\d+[/?#])\S*?@)"
# A query may hold a key under any name. The quotes and brackets that close around a URL stay.
_QUERY = r"(://[^\s?]*)\?\S+?(?=(?:[`'\")]+[,;:.]?)?(?:\s|$))"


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


class RefusedError(SourceError):
    """A server wants a login, or another one."""


class UnfitError(SourceError):
    """A file is refused for what it is, so it would be refused from any other source too."""


class CacheError(SdkError):
    """This machine's disk failed. Another offer would fare no better."""


class BusyError(CacheError):
    """Another process holds a lock."""


def as_sdk_error(error: Exception) -> SdkError:
    """Return an SdkError as it is. Any other is a fault in this package, or in its installation."""
    if isinstance(error, SdkError):
        return error
    fix = "reinstall level-zero-sdk, or set LZ_SDK_DISABLE=1"
    if getattr(sys, "frozen", False):
        fix = "reinstall this application, or set LZ_SDK_DISABLE=1"
    return SdkError(f"cannot prepare Triton: {error!r}", fix)


def reason(error: BaseException) -> str:
    """Return the system's words for an error, without the number and the path."""
    return getattr(error, "strerror", None) or str(error) or type(error).__name__


def redact(text: str) -> str:
    """Remove the user name, password and query from each URL in the text."""
    text = re.sub(_CREDENTIALS, "://", text)
    return re.sub(_QUERY, r"\1", text)


def shown(url: str) -> str:
    """Return one URL without its secrets."""
    return redact(url.replace(" ", "%20"))


def printable(text: str) -> str:
    """Replace the characters that would steer a terminal."""
    if text.isprintable():
        return text
    return "".join(_printable_character(character) for character in text)


def _printable_character(character: str) -> str:
    if character.isprintable() or character == "\n":
        return character
    if character.isspace():
        return " "
    return "?"
