"""Shows on a terminal that a slow step is still going on."""

import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from .._errors import printable

# There may be no stderr, or it is closed, or its terminal has hung up.
_UNHEARD = (AttributeError, OSError, ValueError)


class Ticker:
    """Keeps a line with a label and the seconds gone by below all else on stderr."""

    def __init__(self, label: str) -> None:
        self.label = label
        self._start = time.monotonic()
        self._drawn = 0  # The length of the line that is on the screen.
        self._is_asking = False
        self._lock = threading.Lock()

    def write(self, text: str) -> None:
        """Print text above the line. After one with no line end, such as a question, draw none."""
        with self._lock:
            self._erase()
            _write(text)
            self._is_asking = not text.endswith("\n")

    def draw(self) -> None:
        """Bring the line up to date."""
        with self._lock:
            if self._is_asking:
                return
            line = printable(f"{self.label}, {time.monotonic() - self._start:.0f} s")
            _write(f"\r{line.ljust(self._drawn)}")
            self._drawn = len(line)

    def _erase(self) -> None:
        if self._drawn:
            _write(f"\r{' ' * self._drawn}\r")
            self._drawn = 0


@contextmanager
def ticking(label: str) -> Iterator[Ticker]:
    """Draw a Ticker's line every second while the block runs, if stderr is a terminal."""
    ticker = Ticker(label)
    if not _is_terminal():
        yield ticker
        return
    has_ended = threading.Event()

    def tick() -> None:
        while not has_ended.wait(1):
            ticker.draw()

    thread = threading.Thread(target=tick, daemon=True)
    ticker.draw()
    thread.start()
    try:
        yield ticker
    finally:
        has_ended.set()
        thread.join()
        ticker.write("")


def _is_terminal() -> bool:
    with suppress(*_UNHEARD):
        return sys.stderr.isatty()
    return False


def _write(text: str) -> None:
    with suppress(*_UNHEARD):
        sys.stderr.write(text)
        sys.stderr.flush()
