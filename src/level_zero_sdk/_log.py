"""Sends remarks to the `level_zero_sdk` logger or to stderr, whatever state that is in.

A GUI may have put any object with `write` there, or None. No job stops because nobody can hear.
"""

import logging
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache

from ._errors import printable

logger = logging.getLogger("level_zero_sdk")
on_command_line = False


def debug(message: str) -> None:
    """Log what was tried."""
    _emit(logging.DEBUG, message)


def info(message: str) -> None:
    """Log a notice."""
    _emit(logging.INFO, message)


def warning(message: str) -> None:
    """Log trouble. Unless the program has set up logging, it goes to stderr."""
    _emit(logging.WARNING, message)


def _emit(level: int, message: str) -> None:
    prefix = "" if on_command_line else "level-zero-sdk: "
    # A handler that fails reports that on stderr, and raises if stderr fails too.
    with suppress(Exception):
        logger.log(level, "%s%s", prefix, printable(message))


def shows_notices() -> bool:
    return logger.isEnabledFor(logging.INFO)


def announce(message: str) -> None:
    """Say why an import or a build takes seconds, even to someone who has asked for no notices."""
    if on_command_line or shows_notices():
        info(message)
    else:
        write(f"level-zero-sdk is {printable(message)}\n")


announce_once = cache(announce)


def write(text: str) -> None:
    """Write the text to stderr as it is, or drop it if stderr does not take it."""
    with suppress(Exception):
        sys.stderr.write(text)
        sys.stderr.flush()


def is_terminal(stream: str = "stderr") -> bool:
    """Say whether the stream of this name in `sys` is a terminal. One that cannot say is not."""
    try:
        return bool(getattr(sys, stream).isatty())
    except Exception:  # noqa: BLE001
        return False


def stderr_for_children() -> int:
    """Return what to give `subprocess` so that a child's output joins our stderr, if it can."""
    import subprocess  # A warm start needs it for nothing else.

    try:
        descriptor = sys.stderr.fileno()
        os.fstat(descriptor)  # It may have been closed beneath the object.
    except Exception:  # noqa: BLE001
        return subprocess.DEVNULL
    return descriptor


@contextmanager
def guard(what: str) -> Iterator[None]:
    """Run our code inside Triton's: a fault of any kind ends the block, and nothing else."""
    try:
        yield
    except Exception as error:  # noqa: BLE001
        debug(f"{what} failed: {error!r}")
