"""Writes results to stdout, and messages, errors and questions to stderr.

Either stream may be None, closed, full, or any object with `write`. A command still finishes its
job, and fails only at the end if a result was lost.
"""

import json
import logging
import os
import sys
from contextlib import suppress

from .. import _log
from .._errors import SdkError, describe_error, make_printable
from .._system import WINDOWS

_BOLD, _RED, _GREEN, _YELLOW, _CYAN = 1, 31, 32, 33, 36  # ANSI codes.
# The color of each label that can start a line.
_COLORS = {
    **dict.fromkeys(("ok", "passed", "done", "Ready:"), _GREEN),
    **dict.fromkeys(("repair", "plan"), _CYAN),
    **dict.fromkeys(("failure", "failed", "Not ready:"), _RED),
    **dict.fromkeys(("next", "run"), _BOLD),
    "warning": _YELLOW,
}
_stdout_error: Exception | None = None  # The error after which stdout is no longer used.
_result_is_lost = False


class _StderrHandler(logging.Handler):
    """Prints log records as this program's own messages."""

    def emit(self, record: logging.LogRecord) -> None:
        label = "warning: " if record.levelno >= logging.WARNING else ""
        print_message(label + record.getMessage())


def show_log(*, verbose: bool, quiet: bool) -> None:
    """Send the log to stderr: all of it if verbose, and only the warnings if quiet."""
    _log.on_command_line = True
    _log.logger.handlers = [_StderrHandler()]
    _log.logger.propagate = False
    if verbose:
        _log.logger.setLevel(logging.DEBUG)
    elif quiet:
        _log.logger.setLevel(logging.WARNING)
    else:
        _log.logger.setLevel(logging.INFO)


def print_value(text: str) -> None:
    """Print a result for a script to read, unchanged."""
    write_result(_encode_line(text))


def print_json(content: object) -> None:
    """Print a command's complete result as JSON. Raise an error at once if that fails."""
    print_value(json.dumps(content, indent=2))
    require_results_written()


def print_text(line: str) -> None:
    """Print a line of a result for a person to read."""
    print_value(_add_color(line))


def print_progress(line: str) -> None:
    """Print a line about what is happening. It goes to stderr if stdout does not work."""
    if not _write_to_stdout(_encode_line(_add_color(line))):
        print_to_stderr(line)


def print_message(message: str) -> None:
    """Print a message or an error on stderr, after the program's name."""
    print_to_stderr(f"lz-sdk: {message}")


def print_to_stderr(text: str, end: str = "\n") -> None:
    """Print on stderr, and ignore any failure to do so."""
    text = make_printable(text) + end
    with suppress(Exception):  # stderr may be any object.
        try:
            text.encode(sys.stderr.encoding)
        except UnicodeEncodeError:  # Python would write `\u5f20`, even inside a command to paste.
            sys.stderr.reconfigure(encoding="utf-8", errors="backslashreplace")  # type: ignore[union-attr]
    _log.write(text)


def write_result(content: bytes) -> None:
    """Write these bytes to stdout. `require_results_written` reports a failure later."""
    global _result_is_lost
    if not _write_to_stdout(content):
        _result_is_lost = True


def require_results_written() -> None:
    """Raise an error if a result was not written: BrokenPipeError if stdout's reader has exited."""
    if not _result_is_lost:
        return
    if isinstance(_stdout_error, BrokenPipeError):
        raise _stdout_error
    reason = describe_error(_stdout_error) if _stdout_error else "standard output is closed"
    advice = "Send the output to a terminal, a pipe, or a file on a disk with free space"
    raise SdkError(f"Cannot write the result: {reason}.", advice)


def _add_color(line: str) -> str:
    """Remove control characters from a line. On a terminal, color a label such as `failure`."""
    line = make_printable(line)
    is_turned_off = os.environ.get("NO_COLOR") or os.environ.get("TERM") == "dumb"
    is_old_console = WINDOWS and "WT_SESSION" not in os.environ  # Windows Terminal sets this.
    if is_turned_off or is_old_console or not _log.is_terminal("stdout"):
        return line
    for label, color in _COLORS.items():
        if line.startswith(f"{label} "):
            return f"\x1b[{color}m{label}\x1b[0m{line.removeprefix(label)}"
    return line


def _get_stdout_encoding() -> str:
    return getattr(sys.stdout, "encoding", None) or "utf-8"


def _encode_line(text: str) -> bytes:
    """Encode a line for stdout, or as UTF-8 if stdout's encoding lacks one of its characters."""
    try:
        return f"{text}\n".encode(_get_stdout_encoding(), "surrogateescape")
    except UnicodeEncodeError:  # A pipe on Windows has a legacy code page.
        return f"{text}\n".encode("utf-8", "surrogatepass")


def _write_to_stdout(content: bytes) -> bool:
    """Write to stdout, and return whether that worked. A failure sets `sys.stdout` to None."""
    global _stdout_error
    if sys.stdout is None:
        return False
    try:
        if hasattr(sys.stdout, "buffer"):
            sys.stdout.flush()
            sys.stdout.buffer.write(content)
        else:
            sys.stdout.write(content.decode(_get_stdout_encoding(), "replace"))
        sys.stdout.flush()
    except Exception as error:  # noqa: BLE001 - stdout may be any object
        _stdout_error = error
        sys.stdout = None  # Python would try again when it exits, and print that error too.
        return False
    return True


def drop_broken_streams() -> None:
    """Set stdout or stderr to None if it cannot be flushed.

    argparse and Python's exit code handle None, but fail on a stream that is closed or full.
    """
    _write_to_stdout(b"")
    try:
        sys.stderr.flush()
    except Exception:  # noqa: BLE001 - stderr may be any object
        sys.stderr = None


def can_ask() -> bool:
    """Return whether a user can answer. A notebook's `!command` has a terminal, but no input."""
    return _log.is_terminal("stdin") and "JPY_PARENT_PID" not in os.environ


def ask(question: str) -> bool:
    """Ask a question on the terminal, and return whether the answer is yes."""
    print_to_stderr(f"{question} [y/N] ", end="")
    answer = sys.stdin.buffer.readline()
    _log.write("")  # The user's Enter has ended the line, so progress can be drawn again.
    return answer.strip().lower() in (b"y", b"yes")
