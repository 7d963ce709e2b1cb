"""Lets Inductor do without `ocloc`: with SPIR-V as the kernels' format, the driver compiles."""

import sys

from .. import _log, _settings
from .._machine import system, which
from .._settings import Changes, Environ
from .activation import Activation

KERNEL_FORMAT = "TORCHINDUCTOR_XPU_KERNEL_FORMAT"


def program(environ: Environ) -> str | None:
    """Find an ocloc that suits the driver. The system's does not suit the GPU runtime's."""
    if sys.platform != "win32" and system.has_private_driver(environ):
        return None
    return which(environ, "ocloc")


def do_without(environ: Environ, activation: Activation) -> Changes:
    """Choose SPIR-V on Linux, unless there is an ocloc or the user has chosen a format."""
    if sys.platform == "win32" or not _settings.repair(environ):
        return {}
    if environ.get(KERNEL_FORMAT) or program(environ):
        return {}
    say = _log.info if activation.implicit else _log.debug  # `env` and `run` are called often.
    say(f"there is no ocloc; {KERNEL_FORMAT}=spv lets Inductor do without it")
    return {KERNEL_FORMAT: "spv"}


def tell_inductor(changes: Changes) -> None:
    """Correct the format in Inductor's modules that read the variable before it was set."""
    if changes.get(KERNEL_FORMAT) != "spv":
        return
    for name, module in list(sys.modules.items()):
        if not name.startswith("torch._inductor."):
            continue
        namespace = getattr(module, "__dict__", {})
        if namespace.get("XPU_KERNEL_FORMAT") == "zebin":
            namespace["XPU_KERNEL_FORMAT"] = "spv"
            namespace.get("GPU_KERNEL_BIN_EXTS", {})["xpu"] = ".spv"
