"""Tells what only the tool asks of this Python, and handles the signals that stop the tool."""

import importlib
import signal
import subprocess
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from importlib.machinery import PathFinder
from importlib.metadata import MetadataPathFinder
from pathlib import Path

from .._settings import Environ
from . import WINDOWS, packages, sycl, wheels

UNKNOWN = "unknown"
FAMILY = ("torch", "torchvision", "torchaudio")
_STOP_SIGNALS = [
    number
    for number in signal.Signals
    if number.name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK")
]
_CLEAN_UP_SECONDS = 2


def own_package() -> Path | None:
    """Find the level_zero_sdk that this Python's programs would import."""
    spec = PathFinder.find_spec("level_zero_sdk")
    if spec is None or spec.origin is None:
        return None
    return Path(spec.origin).parent


def forget() -> None:
    """Drop what this process remembers of the installed packages, since they have changed."""
    importlib.invalidate_caches()
    MetadataPathFinder().invalidate_caches()
    sycl.from_pip.cache_clear()


def torch_version() -> str:
    """Read torch's version from its files. It is empty if there is no torch."""
    if packages.folder("torch") is None:
        return ""
    version = packages.assigned_string("torch", "version.py", "__version__")
    if version:
        return version
    wheel = wheels.distribution("torch")
    return wheel.version if wheel else UNKNOWN


def torch_has_xpu() -> bool:
    """Tell from torch's files whether it is built for Intel's GPUs."""
    return "+xpu" in torch_version() or packages.assigned_string("torch", "version.py", "xpu") != ""


def family() -> dict[str, str]:
    """Return the installed versions of torch and its companions, by name."""
    return {wheel.name.lower(): wheel.version for wheel in wheels.installed(FAMILY)}


def builds_in_place() -> str:
    """Say which torch and which Triton are installed now."""
    forget()
    builds = [*wheels.installed(FAMILY), *wheels.tritons()]
    names = ", ".join(f"{wheel.name} {wheel.version}" for wheel in builds)
    return f"this environment has {names or 'no torch and no Triton'}"


class Stopped(KeyboardInterrupt):
    """Ctrl-C or another signal has asked the tool to stop."""

    def __init__(self, number: int) -> None:
        super().__init__()
        self.number = number
        self.exit_code = 128 + number


@contextmanager
def stopped_by_signals() -> Iterator[None]:
    """Raise Stopped in the block at the first signal to stop.

    Later ones are ignored, so that they cannot cut the clean-up short.
    """
    is_stopping = False

    def stop(number: int, _frame: object) -> None:
        nonlocal is_stopping
        if not is_stopping:
            is_stopping = True
            raise Stopped(number)

    with _signals_handled_by(stop):
        yield


@contextmanager
def signals_held_back() -> Iterator[None]:
    """Let the block finish before a signal to stop takes effect."""
    received: list[int] = []
    with _signals_handled_by(lambda number, _frame: received.append(number)):
        yield
    if received:
        signal.raise_signal(received[0])


@contextmanager
def _signals_handled_by(handler: Callable[[int, object], None]) -> Iterator[None]:
    """Handle the signals to stop in the block. One that is ignored, as under nohup, stays so."""
    heeded = [number for number in _STOP_SIGNALS if signal.getsignal(number) != signal.SIG_IGN]
    earlier = {number: signal.signal(number, handler) for number in heeded}
    try:
        yield
    finally:
        for number, earlier_handler in earlier.items():
            signal.signal(number, earlier_handler)


def run_in_terminal(command: Sequence[str], environ: Environ, stdout: int | None = None) -> int:
    """Run a program that shares the terminal. If the tool is stopped, the program ends first."""
    with subprocess.Popen(command, env=environ, stdout=stdout) as child:
        try:
            return child.wait()
        except Stopped as stop:
            _pass_on(stop.number, child)
            child.wait()
            raise


def _pass_on(number: int, child: "subprocess.Popen[bytes]") -> None:
    """Send the child a signal that may have come to this process alone."""
    if WINDOWS:  # There, every process of the console gets it.
        return
    if number == signal.SIGINT:
        # A terminal sends Ctrl-C to both, and a second one could stop the child's clean-up.
        with suppress(subprocess.TimeoutExpired):
            child.wait(_CLEAN_UP_SECONDS)
    with suppress(PermissionError):  # It runs as root.
        child.send_signal(number)
