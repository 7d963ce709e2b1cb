"""Shows progress on stderr: a bar for a download, and a timer for any other slow step."""

import shutil
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from . import _log
from ._errors import make_printable

_REDRAW_SECONDS_ON_TERMINAL = 0.1
_REDRAW_SECONDS_IN_LOG = 5.0
_WIDTH_WITHOUT_NAME = 56  # The percentage, sizes, times and speed, and ten characters of bar.
_MIN_NAME_WIDTH = 11


class Bar:
    """A progress bar, for use in a `with` block. A bar with an empty name is never drawn.

    If stderr is not a terminal, the bar is drawn only every five seconds.
    tqdm only formats the line. Its own bars would start a thread in the user's program, and raise
    an error if stderr is not a normal file.
    """

    def __init__(self, name: str) -> None:
        self._name = make_printable(name)
        self._started = time.monotonic()
        self._done_at_start: int | None = None  # A resumed download does not start at zero.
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
        """Set the number of bytes received, and the total (0 if it is unknown)."""
        if self._done_at_start is None or done < self._done_at_start:
            self._done_at_start = done
        self._done = done
        self._total = total
        if self._name and (done or total) and time.monotonic() >= self._next_draw:
            _log.show_status(self._format())
            self._is_drawn = True
            self._next_draw = time.monotonic() + self._pause

    def __enter__(self) -> "Bar":
        return self

    def __exit__(self, *exception: object) -> None:
        """Leave the final state on the screen, if the bar was drawn at all."""
        if self._is_drawn:
            _log.show_status(self._format(), keep=True)

    def _format(self) -> str:
        from tqdm import tqdm  # This import takes longer than a download on a local network.

        width = _measure_width()
        return tqdm.format_meter(
            self._done,
            self._total,
            time.monotonic() - self._started,
            ncols=width,
            prefix=_shorten(self._name, max(width - _WIDTH_WITHOUT_NAME, _MIN_NAME_WIDTH)),
            ascii=True,  # Works in every code page.
            unit="B",
            unit_scale=True,
            initial=self._done_at_start or 0,
        )


@dataclass
class Timer:
    """The text of a running timer. Change `label` to show the next step."""

    label: str


@contextmanager
def show_timer(label: str) -> Iterator[Timer]:
    """Show a label and the elapsed seconds while the block runs, if stderr is a terminal."""
    timer = Timer(label)
    if not _log.is_terminal():
        yield timer
        return
    started = time.monotonic()
    has_ended = threading.Event()

    def draw_every_second() -> None:
        while True:
            line = make_printable(f"{timer.label} ({time.monotonic() - started:.0f} s)")
            _log.show_status(_shorten(line, _measure_width()))
            if has_ended.wait(1):
                return

    thread = threading.Thread(target=draw_every_second, daemon=True)
    thread.start()
    try:
        yield timer
    finally:
        has_ended.set()
        thread.join()
        _log.write("")


def _measure_width() -> int:
    """Return the longest line that the terminal shows without wrapping."""
    return shutil.get_terminal_size().columns - 1


def _shorten(text: str, width: int) -> str:
    """Replace the middle of a text with `...` if the text is longer than `width`."""
    if len(text) <= width:
        return text
    tail = (width - 3) * 3 // 5  # A file's version is near the end of its name.
    return f"{text[: width - 3 - tail]}...{text[-tail:]}"
