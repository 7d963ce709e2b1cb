"""Results go to stdout; notices and errors go to stderr."""

import json
import logging
import os
import sys
from contextlib import suppress

from ... import _log
from ..._errors import SdkError, printable, reason
from ..._machine import WINDOWS, interpreter

# As a terminal numbers them: green, cyan, yellow, red and bold.
_COLOURS = {"ok": 32, "passed": 32, "repair": 36, "warning": 33, "failure": 31, "next": 1}
_COLOURS.update(done=32, plan=36, failed=31, run=1)


class _ToStderr(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        label = "warning: " if record.levelno >= logging.WARNING else ""
        remark(label + record.getMessage())


def show_log(*, verbose: bool, quiet: bool) -> None:
    _log.on_command_line = True
    _log.logger.handlers = [_ToStderr()]
    _log.logger.propagate = False
    _log.logger.setLevel(logging.DEBUG if verbose else logging.WARNING if quiet else logging.INFO)


def value(text: str, errors: str = "surrogateescape") -> None:
    """Print what a script will read, unchanged."""
    try:
        write(f"{text}\n".encode(sys.stdout.encoding if sys.stdout else "utf-8", errors))
    except UnicodeEncodeError:  # A pipe on Windows has a legacy code page.
        write(f"{text}\n".encode("utf-8", "surrogatepass"))


def data(content: object) -> None:
    value(json.dumps(content, indent=2))


def prose(line: str) -> None:
    """Print what a person will read. A first word such as `failure` gets its colour."""
    label, space, rest = printable(line).partition(" ")
    if label in _COLOURS and _shows_colour():
        label = f"\x1b[{_COLOURS[label]}m{label}\x1b[0m"
    value(label + space + rest, "backslashreplace")


def _shows_colour() -> bool:
    is_wanted = not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
    is_understood = not WINDOWS or "WT_SESSION" in os.environ  # Windows Terminal sets that.
    return is_wanted and is_understood and bool(sys.stdout and sys.stdout.isatty())


def write(content: bytes) -> None:
    fix = "send it to a terminal, a pipe, or a file on a disk with room"
    if sys.stdout is None:
        raise SdkError("cannot write the result: the output is closed", fix)
    try:
        sys.stdout.flush()
        sys.stdout.buffer.write(content)
        sys.stdout.buffer.flush()
    except OSError as error:
        # Python would try again as it exits, and print that error too.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if isinstance(error, BrokenPipeError):
            raise
        raise SdkError(f"cannot write the result: {reason(error)}", fix) from None


def remark(message: str) -> None:
    aside(f"lz-sdk: {interpreter.pasteable(message)}")


def aside(text: str, end: str = "\n") -> None:
    """A command does not fail because nobody can hear this."""
    with suppress(AttributeError):
        try:
            sys.stderr.write(printable(text) + end)
            sys.stderr.flush()
        except OSError:
            sys.stderr = None


def can_ask() -> bool:
    """A notebook's `!command` gets a terminal, but nobody can type in it."""
    return bool(sys.stdin and sys.stdin.isatty()) and "JPY_PARENT_PID" not in os.environ


def ask(question: str) -> bool:
    aside(question, end="")
    return sys.stdin.buffer.readline().strip().lower() in (b"y", b"yes")
