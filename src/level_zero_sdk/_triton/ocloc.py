"""Lets Inductor work without Intel's `ocloc` program, by choosing SPIR-V as the kernel format.

The GPU driver then compiles the kernels itself.
"""

import os
import sys

from .. import _log, _settings
from .._gpu_runtime import find_private_driver
from .._settings import Changes, Environ
from .._system.paths import which

KERNEL_FORMAT = "TORCHINDUCTOR_XPU_KERNEL_FORMAT"
# The options that Triton passes for Inductor. ocloc reads them in order, and then --help ends it
# before it opens a file or loads the kernel compiler.
_TEST_ARGS = "compile -file kernel.spv -o kernel.o -spirv_input -device pvc --help"
_TEST_SECONDS = 20
_USING_SPIRV = f"Setting {KERNEL_FORMAT}=spv, so that Inductor does not need it."


def find_program(environ: Environ) -> str | None:
    """Return the ocloc on PATH, unless the private GPU driver is in use, which it may not match."""
    if sys.platform != "win32" and find_private_driver(environ):
        return None
    return which(environ, "ocloc")


def find_problem(path: str, environ: Environ) -> str | None:
    """Run this ocloc with Inductor's options. Return why it failed, or None if it accepts them."""
    from .._system import process  # A warm import of Triton starts no program.

    outcome = process.run([path, *_TEST_ARGS.split()], environ, _TEST_SECONDS)
    if outcome.code == 0 or b"Usage: ocloc" in outcome.stdout:  # Older versions exit with 212.
        return None
    return f"{path} {outcome.ending} ({outcome.lines[0]})."


def choose_kernel_format(environ: Environ, *, during_import: bool) -> Changes:
    """Choose SPIR-V on Linux, unless ocloc works or the user has chosen a format.

    During the import of Triton, ocloc is only looked for. `check_for_inductor` runs it later.
    """
    if not _may_choose_format(environ):
        return {}
    path = find_program(environ)
    if path and during_import:
        return {}
    fault = find_problem(path, environ) if path else "ocloc is not installed."
    if not fault:
        return {}
    log = _log.info if during_import else _log.debug  # `env` and `run` are called often.
    log(f"{fault} {_USING_SPIRV}")
    return {KERNEL_FORMAT: "spv"}


def check_for_inductor() -> None:
    """Switch this process and its children to SPIR-V if Inductor cannot use the ocloc on PATH.

    This runs when Inductor is imported, which is before it starts its compile workers.
    """
    path = find_program(os.environ) if _may_choose_format(os.environ) else None
    fault = find_problem(path, os.environ) if path else None
    if fault:
        _log.info(f"{fault} {_USING_SPIRV}")
        os.environ[KERNEL_FORMAT] = "spv"
        tell_inductor({KERNEL_FORMAT: "spv"})


def _may_choose_format(environ: Environ) -> bool:
    """Return whether this is Linux, repairs are on, and the user has not chosen a kernel format."""
    return sys.platform != "win32" and _settings.repair(environ) and not environ.get(KERNEL_FORMAT)


def tell_inductor(changes: Changes) -> None:
    """If `changes` selects SPIR-V, apply that to Inductor's already imported modules too."""
    if changes.get(KERNEL_FORMAT) != "spv":
        return
    for name, module in list(sys.modules.items()):
        if not name.startswith("torch._inductor."):
            continue
        namespace = getattr(module, "__dict__", {})
        if namespace.get("XPU_KERNEL_FORMAT") == "zebin":
            namespace["XPU_KERNEL_FORMAT"] = "spv"
            namespace.get("GPU_KERNEL_BIN_EXTS", {})["xpu"] = ".spv"
