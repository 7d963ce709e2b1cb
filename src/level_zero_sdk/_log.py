"""Remarks, on the `level_zero_sdk` logger: what was tried, notices, and trouble."""

import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache

from ._errors import printable
from ._machine.interpreter import pasteable

logger = logging.getLogger("level_zero_sdk")
on_command_line = False


def debug(message: str) -> None:
    _emit(logging.DEBUG, message)


def info(message: str) -> None:
    _emit(logging.INFO, message)


def warning(message: str) -> None:
    _emit(logging.WARNING, message)


def _emit(level: int, message: str) -> None:
    prefix = "" if on_command_line else "level-zero-sdk: "
    logger.log(level, "%s%s", prefix, printable(pasteable(message)))


def shows_notices() -> bool:
    return logger.isEnabledFor(logging.INFO)


def announce(message: str) -> None:
    """Say why an import or a build takes seconds, even to someone who has asked for no notices."""
    if on_command_line or shows_notices():
        info(message)
        return
    with suppress(AttributeError, OSError, ValueError):  # There may be no stderr.
        sys.stderr.write(f"level-zero-sdk is {printable(message)}\n")


announce_once = cache(announce)


@contextmanager
def guard(what: str) -> Iterator[None]:
    """For our code inside Triton's: a fault of any kind ends the block, and nothing else."""
    try:
        yield
    except Exception as error:  # noqa: BLE001
        debug(f"{what} failed: {error!r}")
