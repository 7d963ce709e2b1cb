"""Draws a download's progress on stderr."""

import shutil
import time

from .. import _log
from .._errors import printable

_REDRAW_SECONDS_ON_TERMINAL = 0.1
_REDRAW_SECONDS_IN_LOG = 5.0


class Bar:
    """Draws one line again and again. In a log it starts late, and is redrawn seldom.

    tqdm only formats the line. Its own bars start a thread in the user's program, and raise where
    stderr is odd.
    """

    def __init__(self, name: str) -> None:
        self._name = printable(name)
        self._started = time.monotonic()
        self._done_at_start: int | None = None  # A resumed download does not start at nothing.
        self._done = 0
        self._total = 0
        self._is_drawn = False
        if _log.is_terminal():
            self._pause = _REDRAW_SECONDS_ON_TERMINAL
            self._next_draw = self._started
        else:
            self._pause = _REDRAW_SECONDS_IN_LOG
            self._next_draw = self._started + self._pause

    def update(self, done: int, total: int) -> None:
        """Take note of the bytes so far, and of the total, which is 0 if it is not known."""
        if self._done_at_start is None or done < self._done_at_start:
            self._done_at_start = done
        self._done = done
        self._total = total
        if time.monotonic() >= self._next_draw:
            self._draw()

    def close(self) -> None:
        """Draw the last state and end the line, if there is one."""
        if self._is_drawn:
            self._draw()
            _log.write("\n")

    def _draw(self) -> None:
        from tqdm import tqdm  # Its import takes longer than a download from nearby.

        width = shutil.get_terminal_size().columns - 1
        line = tqdm.format_meter(
            self._done,
            self._total,
            time.monotonic() - self._started,
            ncols=width,
            prefix=self._name[: width // 2],
            ascii=True,  # Every code page has that.
            unit="B",
            unit_scale=True,
            initial=self._done_at_start or 0,
        )
        _log.write(f"\r{line:<{width}}")
        self._is_drawn = True
        self._next_draw = time.monotonic() + self._pause
