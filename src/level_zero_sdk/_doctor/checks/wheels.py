"""torch and Triton, as pip installed them. Neither is imported."""

import sys

from ..._findings import Status
from ..._machine import packages, wheels
from ..._machine.advice import INSTALL_TORCH
from ..._problems.wheels import NO_NUMPY, WITHOUT_XPU, WRONG_TRITON
from ..facts import Facts
from ..result import CannotCheck, Result, found, ok


def check_torch(facts: Facts) -> Result:
    if not wheels.torch_version():
        # As under uvx and pipx, which give this package an environment of its own.
        fix = "if your torch is in another Python, run `lz-sdk doctor --python PATH`; "
        fix += f"else run {INSTALL_TORCH}"
        return Result("warning", f"torch is not installed in {sys.prefix}", fix)
    if wheels.torch_version() == wheels.UNKNOWN:
        raise CannotCheck("torch's files do not say which build it is", "print `torch.__version__`")
    if not wheels.torch_has_xpu():
        return found(WITHOUT_XPU, "failure", f"torch {wheels.torch_version()} has no XPU support")
    return ok(f"torch {wheels.torch_version()}")


def check_triton(facts: Facts) -> Result:
    intels = wheels.installed(wheels.INTEL_TRITONS)
    installed = intels + wheels.installed(wheels.OTHER_TRITONS)
    names = " and ".join(f"{wheel.name} {wheel.version}" for wheel in installed)
    backend = packages.intel_backend()
    if not intels:
        if backend:
            return ok(f"Intel's backend is in {backend}")
        if installed:
            return found(WRONG_TRITON, "failure", f"Intel's Triton is not installed, only {names}")
        status: Status = "failure" if wheels.torch_has_xpu() else "warning"
        return found(WRONG_TRITON, status, "Intel's Triton is not installed")
    if not backend or not wheels.is_intact(intels[0]):
        detail = f"the files of {intels[0].name} are overwritten or gone ({names})"
        return found(WRONG_TRITON, "failure", detail)
    if len(installed) > 1:
        return found(WRONG_TRITON, "failure", f"{names} share the folder `triton`")
    wanted = wheels.wanted_triton()
    if wanted and wheels.torch_has_xpu():
        have = packages.numbers(intels[0].version)
        want = packages.numbers(wanted)[:3]
        if have[: len(want)] != want:
            detail = f"torch {wheels.torch_version()} needs Triton {wanted}, not {names}"
            return found(WRONG_TRITON, "warning" if have[:2] == want[:2] else "failure", detail)
    if wheels.triton_imports_numpy() and packages.folder("numpy") is None:
        return found(WRONG_TRITON, "failure", NO_NUMPY.summary, NO_NUMPY.fix)
    return ok(names)
