"""The public functions. Each one imports only the modules that it needs."""

import io
import os
from collections.abc import Iterable
from contextlib import suppress

from ._errors import SdkError
from ._results import Check, Finding
from ._sdk import Sdk


def find(version: str | None = None) -> Sdk | None:
    """Return the SDK that is already on this machine, or None. Download and write nothing."""
    from ._cache import open_cache
    from ._gpu_runtime import find_loader
    from ._sdk import search

    return search.find(os.environ, open_cache(), find_loader(os.environ), version)


def ensure(version: str | None = None) -> Sdk:
    """Return an SDK, and download it if needed. `version` asks for that release and no other."""
    from ._cache import open_cache
    from ._gpu_runtime import find_loader
    from ._sdk import search

    return search.ensure(os.environ, open_cache(), find_loader(os.environ), version)


def activate(version: str | None = None) -> Sdk:
    """Find or download an SDK, point `os.environ` at it, and turn on the automatic repairs."""
    from . import _activate

    return _activate.activate(version)


def arm() -> None:
    """Do what the `.pth` file does, if that file has not run. Call this before importing torch.

    It downloads nothing and never raises. If all GPUs are from other vendors, it does nothing.
    """
    with suppress(Exception):  # It runs before an application's own code, for every user.
        import _level_zero_sdk_hook as hook

        if hook.SUPPORTED and not hook.armed and not _has_only_another_gpu():
            hook.install()


def _has_only_another_gpu() -> bool:
    from ._system import hardware

    vendors = {gpu.vendor for gpu in hardware.list_gpus() or ()}
    return bool(vendors & {hardware.NVIDIA, hardware.AMD}) and has_intel_gpu() is False


def has_intel_gpu() -> bool | None:
    """Return whether this machine has an Intel GPU, with or without a driver.

    Return None if the PCI bus cannot be seen, as in WSL and on a Mac. It starts no process,
    uses no network and never raises.
    """
    try:
        from ._system import hardware

        gpus = hardware.list_intel_gpus()
    except Exception:  # noqa: BLE001 - applications ask this on every system, even one unknown to us
        return None
    if gpus is None:
        return None
    return bool(gpus)


def doctor(
    *, quick: bool = False, only: Iterable[str] = (), skip: Iterable[str] = ()
) -> list[Check]:
    """Check this Python and this machine. `only` and `skip` take ids of checks, and groups."""
    from ._doctor import checking

    results = checking.examine(os.environ, checking.select(only, skip), quick=quick)
    return checking.as_checks(dict(results))


def explain(log: str | bytes) -> list[Finding]:
    """Return each known cause that the text of a log shows, root cause first."""
    from ._explain.diagnosis import diagnose_log

    if not isinstance(log, str | bytes | bytearray | memoryview):
        problem = f"explain() takes the text of a log, not a {type(log).__name__}."
        raise SdkError(problem, "Pass a str or bytes, such as `path.read_bytes()`")
    if isinstance(log, str):
        log = log.encode("utf-8-sig", "replace")  # The mark saves guessing the encoding.
    return [diagnosis.to_finding() for diagnosis in diagnose_log(io.BytesIO(log))]
