"""Checks that torch and Triton are the right builds, and that they import."""

import sys

from packaging.requirements import Requirement

from .._advice import FIX, advise
from .._explain.known.wheels import TORCH_DLL
from .._system import distributions, installed_torch, installed_triton, packages
from .._torch_install import earlier_releases, environment, owners, recovery, requirements
from . import install_steps, sycl_dlls
from .child_runner import CannotCheck, ChildFailed
from .facts import Facts, Result, Step, ok

_UNFINISHED = "An earlier `lz-sdk fix` has not finished changing this environment's packages."


def check_torch(facts: Facts) -> Result:
    """Check that torch is built for Intel GPUs, and that it imports."""
    interrupted = recovery.find_interrupted()
    if interrupted:
        return _report_interrupted(interrupted, facts)
    if earlier_releases.read_goal():
        return Result("failure", _UNFINISHED).with_step(install_steps.plan_xpu_torch(facts))

    version = installed_torch.read_version()
    if not version:
        return _report_missing_torch(facts)
    if version == installed_torch.UNKNOWN:
        advice = advise("Print `torch.__version__` to find out")
        raise CannotCheck("The files of torch do not say which build it is.", advice)
    if not installed_torch.has_xpu():
        result = Result("failure", f"The installed torch {version} has no XPU support.")
        return _add_xpu_torch_step(result, facts)

    error = _try_import(facts, "torch")
    older_sycl = sycl_dlls.find_older_copy(facts)
    if error is None:
        detail = f"Found torch {version}."
        if older_sycl:  # An older DLL may still have everything that torch needs.
            return Result("warning", f"{detail} {older_sycl.problem}", older_sycl.advice)
        return ok(detail)
    detail = f"The installed torch {version} does not import."
    if older_sycl and error.cause == TORCH_DLL.id:
        return Result(
            "failure", f"{detail} {older_sycl.problem} {error.problem}", older_sycl.advice
        )
    torch = distributions.find("torch")
    if torch is None or distributions.is_intact(torch):
        return Result("failure", f"{detail} {error.problem}", error.advice)
    result = Result(
        "failure", f"{detail} Some of its files are missing or changed. {error.problem}"
    )
    return result.with_step(install_steps.plan_xpu_torch(facts))


def _report_interrupted(interrupted: recovery.Interrupted, facts: Facts) -> Result:
    """Create the failure for a `fix` that was killed, with the step that recovers from it."""
    detail = _UNFINISHED
    if interrupted.problem is None:
        detail += f" Its journal {interrupted.journal} is empty or damaged."
    return Result("failure", detail).with_step(install_steps.plan_recovery(facts, interrupted))


def _report_missing_torch(facts: Facts) -> Result:
    """Warn that there is no torch. If `fix` should install torch and cannot, that is a failure."""
    is_tool_environment = owners.is_tool_environment()
    detail = f"There is no torch in {sys.prefix}."
    result = _add_xpu_torch_step(Result("warning", detail), facts)
    if not is_tool_environment:  # In that case, the step's own advice names --python.
        tip = "Add --python PATH to the command, if your torch is in another Python"
        result = result._replace(fix=result.fix + advise(tip, audience="python"))
    is_skipped = result.step is not None and result.step.is_skipped
    # Without an Intel GPU, `fix` has no reason to install torch, and the GPU checks already fail.
    has_no_gpu = facts.intel_gpus == [] and facts.checks_the_gpu
    if facts.may_use_network and (is_tool_environment or (is_skipped and not has_no_gpu)):
        return result._replace(status="failure")
    return result


def _add_xpu_torch_step(result: Result, facts: Facts) -> Result:
    """Add the step that installs the XPU build. An older SYCL DLL makes that step skipped."""
    step = install_steps.plan_xpu_torch(facts)
    older_sycl = sycl_dlls.find_older_copy(facts)
    if older_sycl is None:
        return result.with_step(step)
    if not step.is_skipped:  # A skipped step is kept, because it may hold a project's edit.
        step = Step(step.problem, step.summary, skip_advice=advise("Install the XPU build", FIX))
    next_tip, *other_tips = step.skip_advice
    step = step._replace(
        skip_reason=f"An older SYCL runtime would break the XPU build. {step.skip_reason}".strip(),
        skip_advice=(*older_sycl.advice, next_tip._replace(then=True), *other_tips),
    )
    return result._replace(detail=f"{result.detail} {older_sycl.problem}").with_step(step)


def check_triton(facts: Facts) -> Result:
    """Check that Triton is Intel's, is intact, is the version that torch needs, and imports."""
    interrupted = recovery.find_interrupted()
    if interrupted:
        return _report_interrupted(interrupted, facts)
    result = _check_triton_files()
    if result.status != "ok":
        return _add_triton_step(result, facts)

    folder = packages.find_folder("triton")
    if folder and packages.find_folder("numpy") is None:
        build = folder / "runtime/build.py"  # Some Tritons import numpy here without requiring it.
        if build.is_file() and b"import numpy" in build.read_bytes():
            detail = "This Triton imports numpy to build, and numpy is not installed."
            return Result("failure", detail).with_step(install_steps.plan_numpy(facts))

    error = _try_import(facts, "triton")
    if error is None:
        return result
    result = Result("failure", f"Triton does not import. {error.problem}", error.advice)
    if all(map(distributions.is_intact, installed_triton.list_distributions())):
        return result
    return _add_triton_step(result, facts)


def _add_triton_step(result: Result, facts: Facts) -> Result:
    """Add the step that installs the Triton that torch needs, or advice if that is impossible."""
    has_working_torch = installed_torch.has_xpu() and _try_import(facts, "torch") is None
    if not has_working_torch or earlier_releases.read_goal():
        advice = advise("First get a working XPU build of torch, which installs Intel's Triton")
        return result._replace(fix=advice)
    required = _find_required_triton()
    if required is None:
        advice = advise("Install the Triton that this torch was built for (torch names none)")
        return result._replace(fix=advice)
    return result.with_step(install_steps.plan_triton(facts, required))


def _check_triton_files() -> Result:
    """Check the installed Tritons by their files and versions, without importing Triton."""
    installed = installed_triton.list_distributions()
    names = " and ".join(f"{each.name} {each.version}" for each in installed)
    backend = packages.find_intel_backend()
    intel = next(filter(installed_triton.is_from_intel, installed), None)
    if intel is None:
        if backend and backend.parents[2].resolve() in environment.SITES:
            return Result("failure", f"Intel's Triton in {backend} is only partly installed.")
        if backend and any(backend.glob("*.py")):  # This is a checkout of Triton's source.
            return ok(f"Intel's backend is in {backend}.")
        if installed:
            return Result("failure", f"Intel's Triton is not installed, only {names}.")
        detail = "Intel's Triton is not installed."
        return Result("failure" if installed_torch.has_xpu() else "warning", detail)
    if not backend or not installed_triton.has_needed_files(intel):
        detail = f"The files of {intel.name} were overwritten or deleted (found {names})."
        return Result("failure", detail)
    if len(installed) > 1:
        return Result("failure", f"The packages {names} share the folder `triton`.")

    required = _find_required_triton() if installed_torch.has_xpu() else None
    if required is None or requirements.is_met(required, intel.version):
        return ok(f"Found {names}.")
    required_minors = {requirements.parse_minor(bound.version) for bound in required.specifier}
    differs_only_in_patch = requirements.parse_minor(intel.version) in required_minors
    detail = f"The installed torch {installed_torch.read_version()} needs {required}, not {names}."
    return Result("warning" if differs_only_in_patch else "failure", detail)


def _find_required_triton() -> Requirement | None:
    """Return the installed torch's requirement on Intel's Triton, or None if it is unknown."""
    torch = distributions.find("torch")
    declared = requirements.read(torch) if torch else []
    required = requirements.choose_triton(installed_torch.read_version(), declared)
    return required if required.specifier or required in declared else None


def _try_import(facts: Facts, module: str) -> ChildFailed | None:
    """Import a module in a child process, and return the error if that fails.

    With --quick this does nothing, because the import takes seconds.
    """
    if facts.quick:
        return None
    advice = advise(f"Reinstall {module} and its dependencies in a new environment")
    try:
        facts.ask("imports", module, fix=advice)
    except ChildFailed as error:
        return error
    return None
