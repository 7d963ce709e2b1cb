"""Writes results to stdout, and notices, errors and questions to stderr.

Either stream may be None, closed, full, or any object with `write`. A command finishes its job all
the same, and fails only at its end if a result was lost.
"""

import json
import logging
import os
import sys

from .. import _log
from .._errors import SdkError, describe_error, make_printable
from .._system import WINDOWS

_BOLD, _RED, _GREEN, _YELLOW, _CYAN = 1, 31, 32, 33, 36  # As a terminal numbers them.
_COLOURS = {
    **dict.fromkeys(("ok", "passed", "done"), _GREEN),
    **dict.fromkeys(("repair", "plan"), _CYAN),
    **dict.fromkeys(("failure", "failed"), _RED),
    **dict.fromkeys(("next", "run"), _BOLD),
    "warning": _YELLOW,
}
_stdout_error: Exception | None = None  # Why stdout was given up.
_result_is_lost = False


class _ToStderr(logging.Handler):
    """Prints the log as this program's own remarks."""

    def emit(self, record: logging.LogRecord) -> None:
        label = "warning: " if record.levelno >= logging.WARNING else ""
        remark(label + record.getMessage())


def show_log(*, verbose: bool, quiet: bool) -> None:
    """Send the log to stderr: all of it if verbose, and only the warnings if quiet."""
    _log.on_command_line = True
    _log.logger.handlers = [_ToStderr()]
    _log.logger.propagate = False
    if verbose:
        _log.logger.setLevel(logging.DEBUG)
    elif quiet:
        _log.logger.setLevel(logging.WARNING)
    else:
        _log.logger.setLevel(logging.INFO)


def value(text: str, errors: str = "surrogateescape") -> None:
    """Print what a script will read, unchanged."""
    write(_encoded(f"{text}\n", errors))


def data(content: object) -> None:
    """Print the whole result as JSON. The job is done by then, so a failure is raised at once."""
    value(json.dumps(content, indent=2))
    require_results_written()


def prose(line: str) -> None:
    """Print a result that a person will read."""
    value(_styled(line), "backslashreplace")


def narrate(line: str) -> None:
    """Tell a person what is going on. It is no result, so stderr serves if stdout does not."""
    if not _to_stdout(_encoded(f"{_styled(line)}\n", "backslashreplace")):
        aside(line)


def write(content: bytes) -> None:
    """Print a result's very bytes."""
    global _result_is_lost
    if not _to_stdout(content):
        _result_is_lost = True


def require_results_written() -> None:
    """Raise an error if stdout has not taken every result: BrokenPipeError if its reader left."""
    if not _result_is_lost:
        return
    if isinstance(_stdout_error, BrokenPipeError):
        raise _stdout_error
    why = describe_error(_stdout_error) if _stdout_error else "the output is closed"
    fix = "send it to a terminal, a pipe, or a file on a disk with room"
    raise SdkError(f"cannot write the result: {why}", fix)


def _styled(line: str) -> str:
    """Make a line safe for a terminal, and give a first word such as `failure` its colour."""
    label, space, rest = make_printable(line).partition(" ")
    if label in _COLOURS and _shows_colour():
        label = f"\x1b[{_COLOURS[label]}m{label}\x1b[0m"
    return label + space + rest


def _shows_colour() -> bool:
    if os.environ.get("NO_COLOR") or os.environ.get("TERM") == "dumb":
        return False
    if WINDOWS and "WT_SESSION" not in os.environ:  # Windows Terminal sets that.
        return False
    return _log.is_terminal("stdout")


def _stdout_encoding() -> str:
    return getattr(sys.stdout, "encoding", None) or "utf-8"


def _encoded(text: str, errors: str) -> bytes:
    try:
        return text.encode(_stdout_encoding(), errors)
    except UnicodeEncodeError:  # A pipe on Windows has a legacy code page.
        return text.encode("utf-8", "surrogatepass")


def _to_stdout(content: bytes) -> bool:
    """Write to stdout, and say whether that worked. After a failure there is no stdout."""
    global _stdout_error
    if sys.stdout is None:
        return False
    try:
        if hasattr(sys.stdout, "buffer"):
            sys.stdout.flush()
            sys.stdout.buffer.write(content)
        else:
            sys.stdout.write(content.decode(_stdout_encoding(), "replace"))
        sys.stdout.flush()
    except Exception as error:  # noqa: BLE001 - it may be anybody's object
        _stdout_error = error
        sys.stdout = None  # Python would try again as it exits, and print that error too.
        return False
    return True


def remark(message: str) -> None:
    """Print a notice or an error on stderr, under the program's name."""
    aside(f"lz-sdk: {message}")


def aside(text: str, end: str = "\n") -> None:
    """Print on stderr. A command does not fail because nobody can hear this."""
    _log.write(make_printable(text) + end)


def drop_broken_streams() -> None:
    """Set stdout or stderr to None if it cannot be flushed.

    argparse and Python's own exit expect that, and would fail on a stream that is closed or full.
    """
    _to_stdout(b"")
    try:
        sys.stderr.flush()
    except Exception:  # noqa: BLE001 - it may be anybody's object
        sys.stderr = None


def can_ask() -> bool:
    """Say whether someone can answer. Nobody can in the terminal of a notebook's `!command`."""
    return _log.is_terminal("stdin") and "JPY_PARENT_PID" not in os.environ


def ask(question: str) -> bool:
    """Ask on the terminal, and say whether the answer is yes."""
    aside(question, end="")
    return sys.stdin.buffer.readline().strip().lower() in (b"y", b"yes")
