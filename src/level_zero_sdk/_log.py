"""Writes messages to the `level_zero_sdk` logger or to stderr.

A GUI program may set stderr to None, or to any object that has `write`. A failure to write a
message never stops the work.
"""

import logging
import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from functools import cache

from ._errors import make_printable

logger = logging.getLogger("level_zero_sdk")
on_command_line = False  # True in the `lz-sdk` program, and False inside other people's programs.
_status_width = 0  # The length of the progress line on the screen, or 0 if there is none.
_lock = threading.RLock()  # The timer's thread draws while the main thread writes.
_is_mid_line = False  # The last text had no line end. It may be a question.


def debug(message: str) -> None:
    """Log a detail about what was tried."""
    _emit(logging.DEBUG, message)


def info(message: str) -> None:
    """Log a message about progress."""
    _emit(logging.INFO, message)


def warning(message: str) -> None:
    """Log a problem. It goes to stderr unless the program has configured logging."""
    _emit(logging.WARNING, message)


def _emit(level: int, message: str) -> None:
    prefix = "" if on_command_line else "level-zero-sdk: "
    # A failing handler reports its failure on stderr, and raises if stderr fails too.
    with suppress(Exception):
        if _status_width and logger.isEnabledFor(level):
            write("")
        logger.log(level, "%s%s", prefix, make_printable(message))


def shows_info() -> bool:
    """Return whether messages at the INFO level are shown."""
    return logger.isEnabledFor(logging.INFO)


def announce(message: str) -> None:
    """Tell the user why an import or a build is slow, even if INFO messages are not shown."""
    if on_command_line or shows_info():
        info(message)
    else:
        write(f"level-zero-sdk: {make_printable(message)}\n")


announce_once = cache(announce)


def write(text: str) -> None:
    """Write text to stderr, after erasing the progress line if one is shown."""
    global _status_width, _is_mid_line
    with _lock if on_command_line else nullcontext():  # A fork must not copy a held lock.
        erase = f"\r{' ' * _status_width}\r" if _status_width else ""
        _status_width = 0
        _is_mid_line = bool(text) and not text.endswith("\n")
        _write_raw(erase + text)


def show_status(line: str, *, keep: bool = False) -> None:
    """Draw the progress line over the previous one. With `keep`, it stays on the screen."""
    global _status_width
    with _lock if on_command_line else nullcontext():
        if not _is_mid_line:
            text = f"\r{line:<{_status_width}}"
            _status_width = 0 if keep else len(line)
            _write_raw(text + "\n" if keep else text)


def _write_raw(text: str) -> None:
    with suppress(Exception):
        sys.stderr.write(text)
        sys.stderr.flush()


def is_terminal(stream: str = "stderr") -> bool:
    """Return whether the stream with this name in `sys` is a terminal."""
    try:
        return bool(getattr(sys, stream).isatty())
    except Exception:  # noqa: BLE001
        return False


def stderr_for_children() -> int:
    """Return the file descriptor of stderr for a child process, or DEVNULL if there is none."""
    import subprocess  # Slow to import, and not needed when everything is cached.

    try:
        descriptor = sys.stderr.fileno()
        os.fstat(descriptor)  # The descriptor may be closed while the object is still open.
    except Exception:  # noqa: BLE001
        return subprocess.DEVNULL
    return descriptor


@contextmanager
def guard(what: str) -> Iterator[None]:
    """Log and swallow any error in the block, so that our code cannot break torch or Triton."""
    try:
        yield
    except Exception as error:  # noqa: BLE001
        debug(f"{what} failed: {error!r}")
