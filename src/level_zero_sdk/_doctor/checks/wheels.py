"""torch and Triton, as pip installed them. Neither is imported."""

import sys

from ..._findings import Status
from ..._machine import packages, wheels
from ..._problems.wheels import NO_NUMPY
from ..facts import Facts
from ..remedies import journal
from ..remedies import wheels as remedies
from ..result import CannotCheck, Result, ok


def check_torch(facts: Facts) -> Result:
    version = wheels.torch_version()
    if journal.unfinished():
        result = Result("failure", "`lz-sdk fix` was stopped while it changed torch's build")
    elif not version:
        result = Result("warning", f"torch is not installed in {sys.prefix}")
        result = result.with_remedy(remedies.xpu_torch(facts))
        # As under uvx and pipx, which give this package an environment of its own.
        elsewhere = "if your torch is in another Python, name that with `--python PATH`"
        return result._replace(fix=f"{elsewhere}; else {result.fix}")
    elif version == wheels.UNKNOWN:
        raise CannotCheck("torch's files do not say which build it is", "print `torch.__version__`")
    elif not wheels.torch_has_xpu():
        result = Result("failure", f"torch {version} has no XPU support")
    else:
        return ok(f"torch {version}")
    return result.with_remedy(remedies.xpu_torch(facts))


def check_triton(facts: Facts) -> Result:
    result = _judge_triton()
    if result.status == "ok":
        if wheels.triton_imports_numpy() and packages.folder("numpy") is None:
            return Result("failure", NO_NUMPY.summary).with_remedy(remedies.numpy(facts))
        return result
    if not wheels.torch_has_xpu() or journal.unfinished():
        return result._replace(fix="mend the torch check first: torch brings its own Triton")
    wanted = wheels.wanted_triton()
    if wanted is None:
        return result._replace(
            fix="this torch names no Triton: install the one that it was built for"
        )
    return result.with_remedy(remedies.own_triton(facts, *wanted))


def _judge_triton() -> Result:
    intels = wheels.installed(wheels.INTEL_TRITONS)
    installed = intels + wheels.installed(wheels.OTHER_TRITONS)
    names = " and ".join(f"{wheel.name} {wheel.version}" for wheel in installed)
    backend = packages.intel_backend()
    if not intels:
        if backend and any(backend.glob("*.py")):
            return ok(f"Intel's backend is in {backend}")
        if installed:
            return Result("failure", f"Intel's Triton is not installed, only {names}")
        status: Status = "failure" if wheels.torch_has_xpu() else "warning"
        return Result(status, "Intel's Triton is not installed")
    if not backend or not wheels.is_intact(intels[0]):
        return Result("failure", f"the files of {intels[0].name} are overwritten or gone ({names})")
    if len(installed) > 1:
        return Result("failure", f"{names} share the folder `triton`")
    wanted = wheels.wanted_triton()
    if wanted and wheels.torch_has_xpu():
        version = wanted[1].removesuffix(".*")
        have = packages.numbers(intels[0].version)
        want = packages.numbers(version)[:3]
        if have[: len(want)] != want:
            detail = f"torch {wheels.torch_version()} needs Triton {version}, not {names}"
            return Result("warning" if have[:2] == want[:2] else "failure", detail)
    return ok(names)
