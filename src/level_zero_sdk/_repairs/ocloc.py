"""Lets Inductor do without `ocloc`: with SPIR-V as the kernels' format, the driver compiles."""

import sys

from .. import _log, _settings
from .._machine import WINDOWS, which
from .._settings import Changes, Environ
from .repair import Activation

KERNEL_FORMAT = "TORCHINDUCTOR_XPU_KERNEL_FORMAT"


def do_without(environ: Environ, activation: Activation) -> Changes:
    if WINDOWS or environ.get(KERNEL_FORMAT) or not _settings.repair(environ):
        return {}
    if which(environ, "ocloc"):
        return {}
    say = _log.info if activation.implicit else _log.debug  # `env` and `run` are called often.
    say(f"there is no ocloc; {KERNEL_FORMAT}=spv lets Inductor do without it")
    return {KERNEL_FORMAT: "spv"}


def tell_inductor(changes: Changes) -> None:
    """Inductor reads the variable once. If that was before Triton's import, it has the default."""
    if changes.get(KERNEL_FORMAT) != "spv":
        return
    for name, module in list(sys.modules.items()):
        namespace = getattr(module, "__dict__", {}) if name.startswith("torch._inductor.") else {}
        if namespace.get("XPU_KERNEL_FORMAT") == "zebin":
            namespace["XPU_KERNEL_FORMAT"] = "spv"
            namespace.get("GPU_KERNEL_BIN_EXTS", {})["xpu"] = ".spv"
