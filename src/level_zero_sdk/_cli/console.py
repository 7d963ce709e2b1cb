"""Results go to stdout; notices and errors go to stderr."""

import json
import logging
import os
import sys
from contextlib import suppress
from typing import TextIO

from .. import _log
from .._errors import SdkError, printable, reason
from .._machine import system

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


def value(text: str) -> None:
    """Print what a script will read, unchanged."""
    try:
        write(f"{text}\n".encode(_encoding(sys.stdout), "surrogateescape"))
    except UnicodeEncodeError:  # A pipe on Windows has a legacy code page.
        write(f"{text}\n".encode("utf-8", "surrogatepass"))


def prose(text: str) -> None:
    """Print what a person will read."""
    write(f"{printable(text)}\n".encode(_encoding(sys.stdout), "backslashreplace"))


def labelled(line: str) -> None:
    """Print a line of a report. On a terminal, a first word such as `failure` gets its colour."""
    label, space, rest = line.partition(" ")
    if label in _COLOURS and _shows_colour():
        write(f"\x1b[{_COLOURS[label]}m{label}\x1b[0m".encode())
        line = space + rest
    prose(line)


def _shows_colour() -> bool:
    if os.environ.get("NO_COLOR") or os.environ.get("TERM") == "dumb":
        return False
    if not (sys.stdout and sys.stdout.isatty()):
        return False
    if sys.platform == "win32":
        return system.enable_escapes(sys.stdout.fileno())
    return True


def data(content: object) -> None:
    value(json.dumps(content, indent=2))


def write(content: bytes) -> None:
    try:
        _send(sys.stdout, content)
    except BrokenPipeError:
        raise
    except OSError as error:
        fix = "send it to a terminal, a pipe, or a file on a disk with room"
        raise SdkError(f"cannot write the result: {reason(error)}", fix) from None


def remark(message: str) -> None:
    aside(f"lz-sdk: {message}")


def aside(text: str, end: str = "\n") -> None:
    """A command does not fail because nobody can hear this."""
    with suppress(OSError):
        _send(sys.stderr, (printable(text) + end).encode(_encoding(sys.stderr), "backslashreplace"))


def ask(question: str) -> bool:
    aside(question, end="")
    return sys.stdin.buffer.readline().strip().lower() in (b"y", b"yes")


def _send(stream: TextIO | None, content: bytes) -> None:
    if stream is None:
        raise OSError("the output is closed")
    try:
        stream.flush()
        stream.buffer.write(content)
        stream.buffer.flush()
    except OSError:
        # Python would try again as it exits, and print that error too.
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
        raise


def _encoding(stream: TextIO | None) -> str:
    return stream.encoding if stream else "utf-8"
