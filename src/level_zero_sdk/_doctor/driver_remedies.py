"""Chooses the fix for a failed GPU check: the system's packages, or a newer GPU runtime.

One rule decides when `fix` tries the runtime, and `_plan_trial` holds it: a GPU check fails on
Linux, the system's packages cannot fix it, and a pinned part is newer than the one in use. The
test run decides whether the runtime is then used.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from .._errors import SdkError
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
from .._explain.known.loading import LOADER_MISSING, LOADER_OLD
from .._gpu_runtime import find_private_driver
from .._system import WINDOWS, advice, hardware
from . import gpu_runtime, system_packages
from .facts import AN_EARLIER_CHECK, Facts, Remedy, Result
from .system_packages import GPU_DRIVER, LOADER, OPENCL, advise_newer_driver

NO_GPU_FIX = "use a machine that has one, or turn the processor's graphics on in the firmware"
_WHOLE_DRIVER = [GPU_DRIVER, OPENCL]
# Any other known cause, such as a variable that hides the GPU, has a fix of its own.
_RUNTIME_PROBLEMS = (
    *(LOADER_OLD, NO_DEVICE, DEVICE_CRASH, OPENCL_MISSING, KERNEL_COMPILER_MISSING),
    *(DRIVER_KERNEL, DRIVER_FEATURE, GPU_SHARING, TRITON_INACTIVE),
)
_CHECKS_IN_ORDER = ("loader", "kernel-compiler", "devices", "capabilities", "matrix-product")


class Lack(NamedTuple):
    """What one check finds missing or too old."""

    check: str
    problem: str  # The id of the step.
    summary: str  # Of the step that uses apt.
    packages: Sequence[str]  # By Debian's names.
    parts: Sequence[str]  # Of the GPU runtime, where that may take their place.


def for_missing_loader(result: Result, facts: Facts) -> Result:
    """Add the remedy for a machine with no loader, which as a rule has no driver either."""
    if facts.intel_gpus == [] and not WINDOWS:
        # A container is often built on one machine and run on another.
        install = advice.described([LOADER, *_WHOLE_DRIVER])
        fix = f"{install}, if this is an image for a machine with an Intel GPU"
        return result._replace(fix=fix)
    return _add_loader_remedy(result, facts, LOADER_MISSING.id, "install the GPU's driver")


def for_old_loader(result: Result, facts: Facts) -> Result:
    """Add the remedy for a loader that is known to be too old."""
    return _add_loader_remedy(result, facts, LOADER_OLD.id, "install a newer loader")


def _add_loader_remedy(result: Result, facts: Facts, problem: str, summary: str) -> Result:
    """Plan a loader, together with a driver if the loader would be of no use without one."""
    packages, parts = [LOADER], [gpu_runtime.LOADER]
    if not WINDOWS and _is_driver_unfit(facts):
        packages += _WHOLE_DRIVER
        # Where apt has only the driver, a later step installs that.
        if system_packages.systems_way(facts, _WHOLE_DRIVER).commands is None:
            parts.append(gpu_runtime.DRIVER)
    return add_remedy(result, facts, Lack("loader", problem, summary, packages, parts))


def for_driver(result: Result, facts: Facts, check: str, problem: str) -> Result:
    """Add the remedy for a driver that is missing, or older than the GPU."""
    lack = Lack(check, problem, "install the GPU's driver", _WHOLE_DRIVER, [gpu_runtime.DRIVER])
    return add_remedy(result, facts, lack)


def _is_driver_unfit(facts: Facts) -> bool:
    """Say whether the driver is missing, or is known to predate every GPU."""
    driver = hardware.linux_driver(facts.environ, find_private_driver(facts.environ))
    if driver is None:
        return True
    gpus = facts.intel_gpus or []
    return bool(gpus) and all(gpu.is_too_new_for(driver.version) for gpu in gpus)


def add_remedy(result: Result, facts: Facts, lack: Lack) -> Result:
    """Plan a part that is known to be missing or too old: from apt, or else from the runtime."""
    if facts.intel_gpus == []:
        return result._replace(fix=NO_GPU_FIX)
    if WINDOWS:
        return result._replace(fix=advice.WINDOWS_DRIVER)
    from_apt = Remedy(lack.problem, lack.summary, changes_the_system=True)
    if _has_only_legacy_gpus(facts):
        refusal = "use a newer GPU: torch needs Arc or newer, and no driver changes that"
        return result.with_remedy(from_apt._replace(refusal=refusal))

    way = system_packages.systems_way(facts, lack.packages)
    trial = None
    if lack.parts:
        trial = _plan_trial(facts, lack.check, lack.problem, way.by_hand, lack.parts)
    if way.commands is not None:
        fallback = trial if trial and not trial.refusal else None
        remedy = from_apt._replace(commands=way.commands, by_hand=way.by_hand, fallback=fallback)
        return result.with_remedy(remedy)
    if _awaits_an_earlier_step(facts, lack.check):
        return result._replace(fix=AN_EARLIER_CHECK)

    remedy = trial or from_apt._replace(refusal=way.by_hand)
    too_old = system_packages.explain_old_system()
    if too_old and list(lack.packages) != [LOADER]:
        if not remedy.refusal:
            too_old += " A later step installs the distribution's own driver with apt."
        remedy = remedy._replace(notes=[too_old, *remedy.notes])
    return result.with_remedy(remedy)


def try_newer_runtime(result: Result, facts: Facts, check: str, problem: str) -> Result:
    """Plan a newer runtime for a GPU check that fails though no part is known to be missing.

    Installing the system's packages again would change nothing. If no newer runtime can be
    downloaded, the result keeps its advice.
    """
    has_other_cause = result.cause not in ("", *(each.id for each in _RUNTIME_PROBLEMS))
    if has_other_cause or result.fix == AN_EARLIER_CHECK:
        return result
    trial = _plan_trial(facts, check, problem, result.fix or advise_newer_driver(facts))
    if trial is None or trial.refusal:
        return result
    return result.with_remedy(trial)


def _plan_trial(
    facts: Facts, check: str, problem: str, by_hand: str, missing: Sequence[str] = ()
) -> Remedy | None:
    """Plan a test run of the pinned parts that are newer than the ones in use, if there are any.

    `missing` names the parts that the check knows to be absent, incomplete or too old.
    """
    if WINDOWS or facts.intel_gpus == [] or _has_only_legacy_gpus(facts):
        return None
    if _awaits_an_earlier_step(facts, check):
        return None
    driver = hardware.linux_driver(facts.environ, find_private_driver(facts.environ))
    in_use = {
        gpu_runtime.LOADER: facts.loader.version if facts.loader else "",
        gpu_runtime.DRIVER: driver.version if driver else "",
    }
    newer = missing or [part for part in in_use if gpu_runtime.has_newer(part, in_use[part])]
    parts = [part for part in newer if not gpu_runtime.is_in_use(facts, part)]
    if not parts:
        return None
    remedy = gpu_runtime.remedy(facts, problem, check, parts, by_hand)
    if missing or len(parts) == 1:
        return remedy

    # Either part may be at fault, and the loader is the much smaller download and change.
    loader = gpu_runtime.remedy(facts, problem, check, [gpu_runtime.LOADER], by_hand)
    if loader.action is None or remedy.action is None:
        return loader
    return remedy._replace(
        action=partial(_try_in_turn, loader.action, remedy.action),
        notes=[*remedy.notes, "the driver is downloaded only if the loader alone does not help"],
    )


def _try_in_turn(first: Callable[[], object], second: Callable[[], object]) -> object:
    with suppress(SdkError):
        return first()
    return second()


def _has_only_legacy_gpus(facts: Facts) -> bool:
    gpus = facts.intel_gpus or []
    return bool(gpus) and all(gpu.is_legacy for gpu in gpus)


def _awaits_an_earlier_step(facts: Facts, check: str) -> bool:
    """Say whether an earlier check has a step planned, after which this one may pass."""
    for name in _CHECKS_IN_ORDER:
        result = facts.results.get(name)
        if name == check or result is None or result.remedy is None or result.remedy.refusal:
            continue
        # The step for a second GPU that is not listed may fail, and must not hold the others up.
        if name != "devices" or result.status == "failure":
            return True
    return False
