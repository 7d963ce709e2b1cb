"""The error types, and functions that keep secrets and control characters out of messages."""

import re

from ._advice import REINSTALL, Advice, advise

# The part of a URL before the host. The second form is a password with an unescaped `/`.
_CREDENTIALS = r"://(?:[^\s/?#]*@|[^\s/:@\[]+:(?!\d+[/?#])\S*?@)"
# A query can hold a key under any name. Quotes and brackets after the URL are not part of it.
_QUERY = r"(://[^\s?]*)\?\S+?(?=(?:[`'\")]+[,;:.]?)?(?:\s|$))"


class SdkError(Exception):
    """Something failed. `problem` says what failed, and `fix` says what to do next."""

    def __init__(self, problem: str, fix: Advice | str = "") -> None:
        super().__init__(problem, fix)
        self.problem = problem
        # A string is short for advice that has no commands.
        self.advice = (advise(fix) if fix else ()) if isinstance(fix, str) else fix

    @property
    def fix(self) -> str:
        """The advice, as one line of text."""
        from ._advice import render

        given = self.args[1]
        return given if isinstance(given, str) else render.render_inline(self.advice)

    def __str__(self) -> str:
        from ._advice import render

        advice = render.render(self.advice)
        return f"{self.problem}\n{render.add_label(advice)}" if advice else self.problem


class SourceError(SdkError):
    """A download source failed. The search continues with the next candidate."""


class NotFoundError(SourceError):
    """A download source does not have the file."""


class LoginError(SourceError):
    """A server needs a login, or rejected the login that was sent."""


class BadFileError(SourceError):
    """A file's content is not acceptable, so getting the same file elsewhere would not help."""


class CacheError(SdkError):
    """The local disk failed, so trying another download source would not help."""


class BusyError(CacheError):
    """Another process holds a lock."""


def as_sdk_error(error: Exception) -> SdkError:
    """Return an SdkError unchanged, and report any other error as a fault in this package."""
    if isinstance(error, SdkError):
        return error
    turn_off = advise("Set LZ_SDK_DISABLE=1 to turn level-zero-sdk off")
    return SdkError(f"Cannot prepare Triton: {error!r}", REINSTALL + turn_off)


def describe_error(error: BaseException) -> str:
    """Return the message of an error, without the errno and the path that OSError adds."""
    return getattr(error, "strerror", None) or str(error) or type(error).__name__


def redact(text: str) -> str:
    """Remove the user name, password and query from each URL in the text."""
    text = re.sub(_CREDENTIALS, "://", text)
    return re.sub(_QUERY, r"\1", text)


def redact_url(url: str) -> str:
    """Remove the user name, password and query from one URL, which may contain spaces."""
    return redact(url.replace(" ", "%20"))


def make_printable(text: str) -> str:
    """Replace the control characters in a text, which could otherwise control a terminal."""
    if text.isprintable():
        return text
    return "".join(
        each if each.isprintable() or each == "\n" else " " if each.isspace() else "?"
        for each in text
    )
