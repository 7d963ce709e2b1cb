"""What only the tool asks of this Python and this machine."""

import importlib
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Sequence
from importlib.machinery import PathFinder
from importlib.metadata import MetadataPathFinder
from pathlib import Path

from .._machine import packages, sycl
from .._machine.wheels import distribution
from .._settings import Environ

UNKNOWN = "unknown"
FAMILY = ("torch", "torchvision", "torchaudio")
WITH_STDERR = -100  # As `stdout`: the program's two outputs become one.


def own_package() -> Path | None:
    """The level_zero_sdk that its programs would import."""
    spec = PathFinder.find_spec("level_zero_sdk")
    return Path(spec.origin).parent if spec and spec.origin else None


def forget() -> None:
    """After an installer has run."""
    importlib.invalidate_caches()
    MetadataPathFinder().invalidate_caches()
    sycl.from_pip.cache_clear()


def torch_version() -> str:
    """Empty if there is no torch."""
    if packages.folder("torch") is None:
        return ""
    wheel = distribution("torch")
    recorded = wheel.version if wheel else UNKNOWN
    return packages.assigned_string("torch", "version.py", "__version__") or recorded


def torch_has_xpu() -> bool:
    return "+xpu" in torch_version() or packages.assigned_string("torch", "version.py", "xpu") != ""


def run_in_terminal(
    command: Sequence[str],
    environ: Environ,
    stdout: int | None = None,
    on_stderr: Callable[[bytes], None] | None = None,
) -> int:
    """The program shares the terminal. Ctrl-C takes effect here only once it has ended.

    `on_stderr` is given each line of that output, in place of the terminal.
    """
    stderr = subprocess.PIPE if on_stderr else None
    if stdout == WITH_STDERR:
        stdout, stderr = subprocess.PIPE, subprocess.STDOUT
    interruptions: list[threading.Timer] = []

    def wait_for_child(*_: object) -> None:
        # The signal may have come to this process alone. A second one could stop a clean-up.
        timer = threading.Timer(2, child.send_signal, [signal.SIGINT])
        interruptions.append(timer)
        if len(interruptions) == 1 and sys.platform != "win32":
            timer.start()

    with subprocess.Popen(command, env=environ, stdout=stdout, stderr=stderr) as child:
        handler = signal.signal(signal.SIGINT, wait_for_child)
        try:
            for line in child.stdout or child.stderr or ():
                if on_stderr:
                    on_stderr(line)
            child.wait()
        finally:
            signal.signal(signal.SIGINT, handler)
    if interruptions:
        interruptions[0].cancel()
        raise KeyboardInterrupt
    return child.returncode
