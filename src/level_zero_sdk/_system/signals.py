"""Handles Ctrl-C and the other signals that stop `lz-sdk`, so that its cleanup always finishes."""

import signal
import subprocess
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress

from .._settings import Environ
from . import WINDOWS

_STOP_SIGNALS = [
    number
    for number in signal.Signals
    if number.name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK")
]
_CLEANUP_SECONDS = 2


class Stopped(KeyboardInterrupt):
    """Ctrl-C or another signal has asked this process to stop."""

    def __init__(self, number: int) -> None:
        super().__init__()
        self.number = number
        self.exit_code = 128 + number


@contextmanager
def raise_on_stop() -> Iterator[None]:
    """Raise Stopped inside the block when the first stop signal arrives.

    Later signals are ignored, so that they cannot interrupt the cleanup.
    """
    is_stopping = False

    def stop(number: int, _frame: object) -> None:
        nonlocal is_stopping
        if not is_stopping:
            is_stopping = True
            raise Stopped(number)

    with _handle_stop_signals(stop):
        yield


@contextmanager
def delay_stop() -> Iterator[None]:
    """Delay Ctrl-C, SIGTERM and similar signals until the block ends. An error takes priority."""
    received: list[int] = []
    with _handle_stop_signals(lambda number, _frame: received.append(number)):
        yield
    if received:
        signal.raise_signal(received[0])


@contextmanager
def _handle_stop_signals(handler: Callable[[int, object], None]) -> Iterator[None]:
    """Send stop signals to `handler` inside the block. An ignored signal (nohup) stays ignored."""
    numbers = [number for number in _STOP_SIGNALS if signal.getsignal(number) != signal.SIG_IGN]
    previous = {number: signal.signal(number, handler) for number in numbers}
    try:
        yield
    finally:
        for number, previous_handler in previous.items():
            signal.signal(number, previous_handler)


def run_in_terminal(command: Sequence[str], environ: Environ, stdout: int | None = None) -> int:
    """Run a program in this terminal, and return its exit code.

    If this process gets a stop signal, pass the signal on and wait for the program to end.
    """
    with subprocess.Popen(command, env=environ, stdout=stdout) as child:
        try:
            return child.wait()
        except Stopped as stop:
            if not WINDOWS:  # On Windows, every process of the console gets the signal.
                # A terminal sends Ctrl-C to both, and a second one could stop the child's cleanup.
                if stop.number == signal.SIGINT:
                    with suppress(subprocess.TimeoutExpired):
                        child.wait(_CLEANUP_SECONDS)
                with suppress(PermissionError):  # The child runs as root.
                    child.send_signal(stop.number)
            child.wait()
            raise
