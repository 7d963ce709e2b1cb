"""torch and Triton: what pip has recorded of them, and whether a child process imports them."""

import sys

from ..._findings import Status
from ..._machine import packages, wheels
from ..._problems.wheels import NO_NUMPY
from ..children import ChildFailed
from ..facts import Facts
from ..remedies import owners, swap
from ..remedies import wheels as remedies
from ..result import CannotCheck, Result, ok

_UNFINISHED = "`lz-sdk fix` has not finished changing this environment's packages"
_REINSTALL = "reinstall it, and what it needs, in a new environment"


def check_torch(facts: Facts) -> Result:
    record = swap.unfinished()
    if record:
        return Result("failure", _UNFINISHED).with_remedy(remedies.put_back(record))
    version = wheels.torch_version()
    if remedies.journalled():
        result = Result("failure", _UNFINISHED)
    elif not version:
        return _no_torch(facts)
    elif version == wheels.UNKNOWN:
        raise CannotCheck("torch's files do not say which build it is", "print `torch.__version__`")
    elif not wheels.torch_has_xpu():
        result = Result("failure", f"torch {version} has no XPU support")
    else:
        error = _import_error(facts, "torch")
        if error is None:
            return ok(f"torch {version}")
        result = Result("failure", f"torch {version} does not import: {error.problem}", error.fix)
        torch = wheels.distribution("torch")
        if torch is None or swap.is_whole(torch):
            return result
        result = result._replace(detail=f"some of its files are lost, and {result.detail}")
    return result.with_remedy(remedies.xpu_torch(facts))


def _no_torch(facts: Facts) -> Result:
    # Under uvx and pipx, `fix` has then mended nothing that the user cares about.
    is_astray = facts.may_use_network and owners.is_the_tools_own()
    result = Result(
        "failure" if is_astray else "warning", f"torch is not installed in {sys.prefix}"
    )
    result = result.with_remedy(remedies.xpu_torch(facts))
    if owners.is_the_tools_own():
        return result
    elsewhere = "if your torch is in another Python, name that with `--python PATH`"
    return result._replace(fix=f"{elsewhere}; else {result.fix}")


def check_triton(facts: Facts) -> Result:
    record = swap.unfinished()
    if record:
        return Result("failure", _UNFINISHED).with_remedy(remedies.put_back(record))
    result = _judge_triton()
    is_torch_sound = wheels.torch_has_xpu() and not _import_error(facts, "torch")
    if result.status == "ok":
        if _imports_numpy() and packages.folder("numpy") is None:
            return Result("failure", NO_NUMPY.summary).with_remedy(remedies.numpy(facts))
        error = _import_error(facts, "triton")
        if error is None:
            return result
        result = Result("failure", f"Triton does not import: {error.problem}", error.fix)
        if all(map(swap.is_whole, wheels.tritons())):
            return result
    if not is_torch_sound or remedies.journalled():
        return result._replace(fix="mend torch first: it brings its own Triton")
    wanted = remedies.wanted_triton()
    if wanted is None:
        fix = "this torch names no Triton: install the one that it was built for"
        return result._replace(fix=fix)
    return result.with_remedy(remedies.own_triton(facts, wanted))


def _judge_triton() -> Result:
    installed = wheels.tritons()
    intels = list(filter(wheels.is_intels, installed))
    names = " and ".join(f"{wheel.name} {wheel.version}" for wheel in installed)
    backend = packages.intel_backend()
    if not intels:
        if backend and backend.parents[2].resolve() in swap.SITES:
            return Result("failure", f"no installer finished writing Intel's Triton in {backend}")
        if backend and any(backend.glob("*.py")):  # A checkout of its source.
            return ok(f"Intel's backend is in {backend}")
        if installed:
            return Result("failure", f"Intel's Triton is not installed, only {names}")
        status: Status = "failure" if wheels.torch_has_xpu() else "warning"
        return Result(status, "Intel's Triton is not installed")
    if not backend or not wheels.is_intact_triton(intels[0]):
        return Result("failure", f"the files of {intels[0].name} are overwritten or gone ({names})")
    if len(installed) > 1:
        return Result("failure", f"{names} share the folder `triton`")
    wanted = remedies.wanted_triton() if wheels.torch_has_xpu() else None
    if wanted and not wanted.specifier.contains(intels[0].version, prereleases=True):
        minors = {packages.numbers(each.version)[:2] for each in wanted.specifier}
        is_near = packages.numbers(intels[0].version)[:2] in minors
        detail = f"torch {wheels.torch_version()} needs {wanted}, not {names}"
        return Result("warning" if is_near else "failure", detail)
    return ok(names)


def _import_error(facts: Facts, module: str) -> ChildFailed | None:
    """--quick goes by the files alone, since the import takes seconds."""
    try:
        if not facts.quick:
            facts.ask("imports", module, fix=_REINSTALL)
    except ChildFailed as error:
        return error
    return None


def _imports_numpy() -> bool:
    triton = packages.folder("triton")
    builder = triton and triton / "runtime/build.py"
    return bool(builder and builder.is_file() and b"import numpy" in builder.read_bytes())
