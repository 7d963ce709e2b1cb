"""Chooses how a missing or old part of the GPU's driver is mended: by apt, or from the cache."""

from collections.abc import Sequence
from typing import NamedTuple

from ..._explain.loading import LOADER_MISSING, LOADER_OLD
from ..._machine import WINDOWS, advice
from .. import hardware
from . import gpu_runtime, system_packages
from .facts import AN_EARLIER_CHECK, Facts, Remedy, Result
from .system_packages import DRIVERS, GPU_DRIVER, LOADER, LOADERS, OPENCL

NO_GPU_FIX = "use a machine that has one, or turn the processor's graphics on in the firmware"
UPDATE_DRIVER = advice.WINDOWS_DRIVER if WINDOWS else f"get a newer driver from {DRIVERS}"
_WHOLE_DRIVER = [GPU_DRIVER, OPENCL]


class Lack(NamedTuple):
    """What one check finds missing or too old."""

    check: str
    problem: str  # The id of the step.
    summary: str  # Of the step that uses apt.
    packages: Sequence[str]  # By Debian's names.
    parts: Sequence[str]  # Of the GPU runtime, where that may take their place.


def for_missing_loader(result: Result, facts: Facts) -> Result:
    """Add the remedy for a machine with no loader, which as a rule has no driver either."""
    packages = [LOADER, *_WHOLE_DRIVER]
    if facts.intel_gpus == [] and not WINDOWS:
        # A container is often built on one machine and run on another.
        fix = f"{advice.described(packages)}, if this is an image for a machine with an Intel GPU"
        return result._replace(fix=fix)
    if not _is_driver_unfit(facts):
        packages = [LOADER]
    summary = "install the GPU's driver"
    return mend(result, facts, Lack("loader", LOADER_MISSING.id, summary, packages, _parts(facts)))


def for_old_loader(result: Result, facts: Facts) -> Result:
    """Add the remedy for a loader that is known to be too old."""
    lack = Lack("loader", LOADER_OLD.id, "install a newer loader", [LOADER], [gpu_runtime.LOADER])
    return mend(result, facts, lack)


def for_driver(result: Result, facts: Facts, check: str, problem: str) -> Result:
    """Add the remedy for a driver that is missing, or older than the GPU."""
    lack = Lack(check, problem, "install the GPU's driver", _WHOLE_DRIVER, [gpu_runtime.DRIVER])
    return mend(result, facts, lack)


def _is_driver_unfit(facts: Facts) -> bool:
    """Say whether the driver is missing, or is known to predate every GPU."""
    driver = hardware.linux_driver(facts.environ)
    if driver is None:
        return True
    gpus = facts.intel_gpus or []
    return bool(gpus) and all(gpu.is_too_new_for(driver.version) for gpu in gpus)


def _parts(facts: Facts) -> list[str]:
    """Choose as little of the runtime as will do where there is no loader."""
    if WINDOWS or not _is_driver_unfit(facts):
        return [gpu_runtime.LOADER]
    if system_packages.systems_way(facts, _WHOLE_DRIVER).commands is not None:
        return [gpu_runtime.LOADER]  # A later step installs the distribution's driver.
    return [gpu_runtime.LOADER, gpu_runtime.DRIVER]


def mend(result: Result, facts: Facts, lack: Lack) -> Result:
    """Add the distribution's packages as the remedy where they can serve, and else the runtime."""
    if facts.intel_gpus == []:
        return result._replace(fix=NO_GPU_FIX)
    if WINDOWS:
        return result._replace(fix=advice.WINDOWS_DRIVER)
    from_apt = Remedy(lack.problem, lack.summary, changes_the_system=True)
    if facts.intel_gpus and all(gpu.is_legacy for gpu in facts.intel_gpus):
        refusal = "use a newer GPU: torch needs Arc, and no driver changes that"
        return result.with_remedy(from_apt._replace(refusal=refusal))

    way = system_packages.systems_way(facts, lack.packages)
    from_cache = _from_the_cache(facts, lack, way.by_hand)
    if way.commands is not None:
        fallback = from_cache if from_cache and not from_cache.refusal else None
        remedy = from_apt._replace(commands=way.commands, by_hand=way.by_hand, fallback=fallback)
        return result.with_remedy(remedy)
    if from_cache:
        return result.with_remedy(from_cache)
    if _awaits_an_earlier_step(facts, lack.check):
        return result._replace(fix=AN_EARLIER_CHECK)
    return result.with_remedy(from_apt._replace(refusal=way.by_hand))


def _from_the_cache(facts: Facts, lack: Lack, by_hand: str) -> Remedy | None:
    """Plan the parts of the runtime that torch does not use already, if there are any."""
    parts = [part for part in lack.parts if not gpu_runtime.is_in_use(facts, part)]
    if not parts or _awaits_an_earlier_step(facts, lack.check):
        return None
    return gpu_runtime.remedy(facts, lack.problem, lack.check, parts, by_hand)


def _awaits_an_earlier_step(facts: Facts, check: str) -> bool:
    """Say whether an earlier check has a step planned, after which this one may pass."""
    earlier = [name for name in ("loader", "kernel-compiler", "devices") if name != check]
    remedies = [facts.results[name].remedy for name in earlier if name in facts.results]
    return any(remedy and not remedy.refusal for remedy in remedies)


def try_newer_loader(result: Result, facts: Facts, check: str) -> Result:
    """Offer a newer loader for a failure that it may mend. If none can be had, advise only."""
    version = facts.loader.version if facts.loader else ""
    if WINDOWS or not gpu_runtime.has_newer(gpu_runtime.LOADER, version):
        return result
    lack = Lack(check, LOADER_OLD.id, "", [], [gpu_runtime.LOADER])
    return _if_it_can_be_had(result, facts, lack)


def try_newer_driver(result: Result, facts: Facts, check: str, problem: str) -> Result:
    """Offer a newer driver for a failure that it may mend. If none can be had, advise only."""
    driver = hardware.linux_driver(facts.environ)
    if driver is None or not gpu_runtime.has_newer(gpu_runtime.DRIVER, driver.version):
        return result
    lack = Lack(check, problem, "", [], [gpu_runtime.DRIVER])
    return _if_it_can_be_had(result, facts, lack)


def _if_it_can_be_had(result: Result, facts: Facts, lack: Lack) -> Result:
    remedy = _from_the_cache(facts, lack, result.fix or UPDATE_DRIVER)
    if remedy is None or remedy.refusal:
        return result
    return result.with_remedy(remedy)


def newer_software() -> str:
    """List what to try where the loader lists a GPU and torch does not."""
    if WINDOWS:
        return f"the loader lists the GPU, so try a newer torch; then {UPDATE_DRIVER}"
    return (
        f"the loader lists the GPU, so try a newer loader from {LOADERS}, then a newer torch; "
        f"then {UPDATE_DRIVER}"
    )
