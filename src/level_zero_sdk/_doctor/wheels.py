"""Checks that torch and Triton are the right builds, and that they import."""

import sys
from importlib.metadata import Distribution

from packaging.requirements import Requirement

from .._explain.known.helper_packages import NO_NUMPY
from .._explain.known.wheels import TORCH_DLL
from .._results import Status
from .._system import advice, host, packages, wheels
from .._torch_install import earlier_releases, environment, owners, recovery, requirements
from . import sycl_dlls, wheel_remedies
from .facts import CannotCheck, ChildFailed, Facts, Remedy, Result, ok

_UNFINISHED = "`lz-sdk fix` has not finished changing this environment's packages"


def check_torch(facts: Facts) -> Result:
    """Check that torch is built for Intel's GPUs, and that it imports."""
    stopped = recovery.stopped()
    if stopped:
        return _after_a_kill(stopped, facts)
    if earlier_releases.goal():
        return Result("failure", _UNFINISHED).with_remedy(wheel_remedies.xpu_torch(facts))

    version = host.torch_version()
    if not version:
        return _no_torch(facts)
    if version == host.UNKNOWN:
        raise CannotCheck("torch's files do not say which build it is", "print `torch.__version__`")
    if not host.torch_has_xpu():
        return _with_xpu_torch(Result("failure", f"torch {version} has no XPU support"), facts)

    error = _import_error(facts, "torch")
    older_sycl = sycl_dlls.find_older_copy(facts)
    if error is None and older_sycl:  # An older DLL may still have all that torch needs.
        return Result("warning", f"torch {version}; {older_sycl.problem}", older_sycl.fix)
    if error is None:
        return ok(f"torch {version}")
    detail = f"torch {version} does not import: {error.problem}"
    if older_sycl and error.cause == TORCH_DLL.id:
        return Result("failure", f"{detail}; {older_sycl.problem}", older_sycl.fix)
    torch = wheels.distribution("torch")
    if torch is None or environment.is_whole(torch):
        return Result("failure", detail, error.fix)
    result = Result("failure", f"some of its files are lost, and {detail}")
    return result.with_remedy(wheel_remedies.xpu_torch(facts))


def _after_a_kill(stopped: recovery.Stopped, facts: Facts) -> Result:
    detail = _UNFINISHED
    if stopped.problem is None:
        detail += f", and its record {stopped.record} is empty or damaged"
    return Result("failure", detail).with_remedy(wheel_remedies.recover(stopped, facts))


def _no_torch(facts: Facts) -> Result:
    """Warn that there is no torch. If `fix` should install torch and cannot, that is a failure."""
    is_astray = owners.is_the_tools_own()  # As under uvx and pipx.
    detail = f"torch is not installed in {sys.prefix}"
    if not is_astray:
        detail += advice.unless_frozen("; for another Python, use `--python PATH`", "")
    result = _with_xpu_torch(Result("warning", detail), facts)
    is_skipped = result.remedy is not None and bool(result.remedy.refusal)
    # Without an Intel GPU `fix` has no reason to install torch, and the GPU checks fail already.
    has_no_gpu = facts.intel_gpus == [] and facts.checks_the_gpu
    if facts.may_use_network and (is_astray or (is_skipped and not has_no_gpu)):
        return result._replace(status="failure")
    return result


def _with_xpu_torch(result: Result, facts: Facts) -> Result:
    """Add the step that installs the XPU build. Skip it if that build could not be imported."""
    remedy = wheel_remedies.xpu_torch(facts)
    older_sycl = sycl_dlls.find_older_copy(facts)
    if older_sycl is None:
        return result.with_remedy(remedy)
    result = result._replace(detail=f"{result.detail}; {older_sycl.problem}")
    first = f"an older SYCL runtime would break the XPU build, so first {older_sycl.fix}"
    if remedy.refusal:  # It may hold the change to a project's file.
        return result.with_remedy(remedy._replace(refusal=f"{first}. Then: {remedy.refusal}"))
    then = advice.unless_frozen(f"run {advice.lz_sdk('fix')}")
    skipped = Remedy(remedy.problem, remedy.summary, refusal=f"{first}. Then {then}")
    return result.with_remedy(skipped)


def check_triton(facts: Facts) -> Result:
    """Check that Triton is Intel's, is whole, suits torch, and imports."""
    stopped = recovery.stopped()
    if stopped:
        return _after_a_kill(stopped, facts)
    result = _judge_tritons_files()
    if result.status != "ok":
        return _with_a_new_triton(result, facts)
    if _imports_numpy() and packages.folder("numpy") is None:
        return Result("failure", NO_NUMPY.summary).with_remedy(wheel_remedies.numpy(facts))

    error = _import_error(facts, "triton")
    if error is None:
        return result
    result = Result("failure", f"Triton does not import: {error.problem}", error.fix)
    if all(map(environment.is_whole, wheels.tritons())):
        return result
    return _with_a_new_triton(result, facts)


def _with_a_new_triton(result: Result, facts: Facts) -> Result:
    """Add the remedy that installs torch's own Triton, or say why there is none."""
    is_torch_sound = host.torch_has_xpu() and _import_error(facts, "torch") is None
    if not is_torch_sound or earlier_releases.goal():
        return result._replace(fix="first get a working XPU build of torch, which brings it")
    wanted = _wanted_triton()
    if wanted is None:
        fix = "this torch names no Triton: install the one that it was built for"
        return result._replace(fix=fix)
    return result.with_remedy(wheel_remedies.own_triton(facts, wanted))


def _judge_tritons_files() -> Result:
    """Judge the installed Tritons by their files and their versions."""
    installed = wheels.tritons()
    names = " and ".join(f"{wheel.name} {wheel.version}" for wheel in installed)
    intels = next(filter(wheels.is_intels, installed), None)
    if intels is None:
        return _without_intels_wheel(names)
    if not packages.intel_backend() or not wheels.is_intact_triton(intels):
        return Result("failure", f"the files of {intels.name} are overwritten or gone ({names})")
    if len(installed) > 1:
        return Result("failure", f"{names} share the folder `triton`")
    return _beside_torch(intels) or ok(names)


def _without_intels_wheel(other_tritons: str) -> Result:
    """Judge an environment in which no installer has recorded Intel's Triton."""
    backend = packages.intel_backend()
    if backend and backend.parents[2].resolve() in environment.SITES:
        return Result("failure", f"no installer finished writing Intel's Triton in {backend}")
    if backend and any(backend.glob("*.py")):  # A checkout of its source.
        return ok(f"Intel's backend is in {backend}")
    if other_tritons:
        return Result("failure", f"Intel's Triton is not installed, only {other_tritons}")
    status: Status = "failure" if host.torch_has_xpu() else "warning"
    return Result(status, "Intel's Triton is not installed")


def _beside_torch(triton: Distribution) -> Result | None:
    """Report a Triton that is not torch's own. Another patch release is only worth a warning."""
    wanted = _wanted_triton() if host.torch_has_xpu() else None
    if wanted is None or requirements.is_met(wanted, triton.version):
        return None
    wanted_minors = {requirements.minor_release(bound.version) for bound in wanted.specifier}
    is_near = requirements.minor_release(triton.version) in wanted_minors
    detail = f"torch {host.torch_version()} needs {wanted}, not {triton.name} {triton.version}"
    return Result("warning" if is_near else "failure", detail)


def _wanted_triton() -> Requirement | None:
    """Return what the installed torch asks for on this system, if that is known."""
    torch = wheels.distribution("torch")
    own_requirements = requirements.of(torch) if torch else []
    wanted = requirements.triton_for(host.torch_version(), own_requirements)
    if wanted.specifier or wanted in own_requirements:
        return wanted
    return None


def _import_error(facts: Facts, module: str) -> ChildFailed | None:
    """Import the module in a child. --quick goes by the files alone, since this takes seconds."""
    if facts.quick:
        return None
    try:
        facts.ask("imports", module, fix="reinstall it, and what it needs, in a new environment")
    except ChildFailed as error:
        return error
    return None


def _imports_numpy() -> bool:
    """Say whether this Triton imports numpy to build, as some do without requiring it."""
    triton = packages.folder("triton")
    if triton is None:
        return False
    builder = triton / "runtime/build.py"
    return builder.is_file() and b"import numpy" in builder.read_bytes()
