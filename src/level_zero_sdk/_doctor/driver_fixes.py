"""Chooses the fix for a failed GPU check: the system's packages, or a newer GPU runtime.

One rule, in `_plan_runtime`, decides when `fix` tries the GPU runtime: a GPU check fails on Linux,
the system's packages cannot fix it, and a pinned part is newer than the one in use. A test run then
decides whether the runtime is used.
"""

from collections.abc import Sequence

from .._advice import Advice, advise
from .._explain.known.device import (
    DEVICE_CRASH,
    DRIVER_FEATURE,
    DRIVER_KERNEL,
    GPU_SHARING,
    KERNEL_COMPILER_MISSING,
    NO_DEVICE,
    OPENCL_MISSING,
    TRITON_INACTIVE,
)
from .._explain.known.loading import LOADER_MISSING, LOADER_OLD, WINDOWS_DRIVER
from .._gpu_runtime import find_driver
from .._system import WINDOWS
from . import gpu_runtime
from .driver_advice import (
    DRIVER_PACKAGE,
    LOADER_PACKAGE,
    OPENCL_PACKAGE,
    USE_INTEL_GPU,
    advise_newer_driver,
    explain_old_system,
    explain_unsupported_gpus,
)
from .facts import AN_EARLIER_CHECK, Facts, Result, Step
from .system_packages import plan_apt_install

_DRIVER_PACKAGES = [DRIVER_PACKAGE, OPENCL_PACKAGE]
# The summary of the step that uses apt, by the id of its problem.
_SUMMARIES = {
    LOADER_MISSING.id: "Install the GPU driver",
    LOADER_OLD.id: "Install a newer Level Zero loader",
    NO_DEVICE.id: "Install the GPU driver",
    KERNEL_COMPILER_MISSING.id: "Install the driver's kernel compiler",
    OPENCL_MISSING.id: "Install Intel's OpenCL driver",
}
# Any other known cause, such as a variable that hides the GPU, has its own fix.
_RUNTIME_PROBLEMS = (
    *(LOADER_OLD, NO_DEVICE, DEVICE_CRASH, OPENCL_MISSING, KERNEL_COMPILER_MISSING),
    *(DRIVER_KERNEL, DRIVER_FEATURE, GPU_SHARING, TRITON_INACTIVE),
)
_CHECKS_IN_ORDER = ("loader", "kernel-compiler", "devices", "capabilities", "matrix-product")


def add_loader_fix(result: Result, facts: Facts) -> Result:
    """Add the fix for a missing or old loader. It includes the driver if that is needed too."""
    if facts.loader is None and facts.intel_gpus == [] and not WINDOWS:
        # A container image is often built on one machine and run on another.
        names = ", ".join([LOADER_PACKAGE, *_DRIVER_PACKAGES])
        install = (
            "If this is a container image for a machine with an Intel GPU, install Intel's GPU "
            f"packages. On Debian, they are {names}"
        )
        return result._replace(fix=advise(install))

    packages, parts = [LOADER_PACKAGE], [gpu_runtime.LOADER]
    if not WINDOWS and _needs_driver(facts):
        packages += _DRIVER_PACKAGES
        # If apt has a driver but no loader, a later step installs that driver.
        if plan_apt_install(facts, _DRIVER_PACKAGES).skip_reason:
            parts.append(gpu_runtime.DRIVER)
    problem = LOADER_OLD if facts.loader else LOADER_MISSING
    return add_install_fix(result, facts, "loader", problem.id, packages, parts)


def _needs_driver(facts: Facts) -> bool:
    """Return whether the Linux driver is missing, or is known to be too old for every Intel GPU."""
    driver = find_driver(facts.environ)
    if driver is None:
        return True
    gpus = facts.intel_gpus or []
    return bool(gpus) and all(gpu.is_too_new_for(driver.version) for gpu in gpus)


def add_driver_fix(result: Result, facts: Facts, check: str) -> Result:
    """Add the fix for a driver that is missing, or too old for the GPU, to this check's result."""
    parts = [gpu_runtime.DRIVER]
    return add_install_fix(result, facts, check, NO_DEVICE.id, _DRIVER_PACKAGES, parts)


def add_install_fix(
    result: Result,
    facts: Facts,
    check: str,
    problem: str,
    packages: Sequence[str],
    parts: Sequence[str],
) -> Result:
    """Add the fix for something that is known to be missing or too old to a check's result.

    The step installs `packages` with apt. If apt cannot be used or fails, it downloads these
    `parts` of the GPU runtime instead. `problem` is the id of the step.
    """
    if facts.intel_gpus == []:
        return result._replace(fix=USE_INTEL_GPU)
    if WINDOWS:
        return result._replace(fix=WINDOWS_DRIVER)
    step = Step(problem, _SUMMARIES[problem], changes_the_system=True)
    if _has_only_legacy_gpus(facts):
        reason = explain_unsupported_gpus(facts.intel_gpus or [])
        step = step._replace(skip_reason=reason, skip_advice=advise("Use a newer GPU"))
        return result.with_step(step)

    apt = plan_apt_install(facts, packages)
    runtime = _plan_runtime(facts, check, problem, apt.by_hand, parts) if parts else None
    if not apt.skip_reason:
        fallback = runtime if runtime and not runtime.is_skipped else None
        step = step._replace(commands=apt.commands, by_hand=apt.by_hand, fallback=fallback)
        return result.with_step(step)
    if _has_earlier_step(facts, check):
        return result._replace(fix=AN_EARLIER_CHECK)

    step = runtime or step._replace(skip_advice=apt.by_hand)
    too_old = explain_old_system("driver") if list(packages) != [LOADER_PACKAGE] else None
    if step.is_skipped:
        reasons = dict.fromkeys(filter(None, [apt.skip_reason, step.skip_reason, too_old]))
        step = step._replace(skip_reason=" ".join(reasons))
    elif too_old:
        note = f"{too_old} A later step installs the distribution's own driver with apt."
        step = step._replace(notes=[note, *step.notes])
    return result.with_step(step)


def try_newer_runtime(result: Result, facts: Facts, check: str, problem: str) -> Result:
    """Add a step that tests a newer GPU runtime, for a check that fails though nothing is missing.

    Reinstalling the system's packages would not help there. The result is returned unchanged if it
    has another known cause, or if no newer runtime can be downloaded.
    """
    has_other_cause = result.cause not in ("", *(each.id for each in _RUNTIME_PROBLEMS))
    if has_other_cause or result.fix == AN_EARLIER_CHECK:
        return result
    step = _plan_runtime(facts, check, problem, result.fix or advise_newer_driver(facts))
    if step is None or step.is_skipped:
        return result
    return result.with_step(step)


def _plan_runtime(
    facts: Facts, check: str, problem: str, by_hand: Advice, missing: Sequence[str] = ()
) -> Step | None:
    """Plan to download and test the parts of the GPU runtime that might fix a check, if any.

    These are the `missing` parts, which the check found absent, incomplete or too old. Without
    `missing`, they are the parts whose pinned version is newer than the version in use.
    """
    if WINDOWS or facts.intel_gpus == [] or _has_only_legacy_gpus(facts):
        return None
    if _has_earlier_step(facts, check):
        return None
    driver = find_driver(facts.environ)
    versions = {
        gpu_runtime.LOADER: facts.loader.version if facts.loader else "",
        gpu_runtime.DRIVER: driver.version if driver else "",
    }
    wanted = missing or [part for part in versions if gpu_runtime.has_newer(part, versions[part])]
    parts = [part for part in wanted if not gpu_runtime.is_newest_in_use(facts, part)]
    if not parts:
        return None
    if missing or len(parts) == 1:
        return gpu_runtime.plan_download(facts, problem, check, parts, by_hand)

    # Either part may be at fault, and the loader is a much smaller download and change.
    both = gpu_runtime.plan_download(facts, problem, check, parts, by_hand, loader_first=True)
    if both.is_skipped:
        return gpu_runtime.plan_download(facts, problem, check, [gpu_runtime.LOADER], by_hand)
    return both


def _has_only_legacy_gpus(facts: Facts) -> bool:
    """Return whether this machine has Intel GPUs, and the current driver supports none of them."""
    gpus = facts.intel_gpus or []
    return bool(gpus) and all(gpu.is_legacy for gpu in gpus)


def _has_earlier_step(facts: Facts, check: str) -> bool:
    """Return whether a GPU check that ran before `check` has a step that may fix `check` too."""
    for name in _CHECKS_IN_ORDER:
        result = facts.results.get(name)
        if name == check or result is None or result.step is None or result.step.is_skipped:
            continue
        # The step for an unlisted second GPU (a warning) may fail, and must not block other steps.
        if name != "devices" or result.status == "failure":
            return True
    return False
