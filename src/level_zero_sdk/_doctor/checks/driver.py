"""The GPU driver's files."""

import json
import os
import sys
from pathlib import Path

from ..._cures.ocloc import KERNEL_FORMAT
from ..._findings import Status
from ..._machine import WINDOWS, distribution, packages, system, which
from ..._machine.advice import WINDOWS_DRIVER
from ..._problems.device import DRIVER_KERNEL, OCLOC_MISSING
from ..._problems.loading import LOADER_MISSING
from ..._problems.problem import Problem
from ..facts import Facts
from ..remedies.system import with_apt
from ..result import Result, found, ok, only_on

# Windows drivers with a known fault, the worst first. An entry names `versions`, or the version
# `before` which some have it; `triton` is the only Triton that meets the fault, if just one does.
BAD_DRIVERS = Path(__file__).parent.with_name("bad_drivers.json")
NO_LOADER = Result("skipped", "there is no loader", "mend the loader check first")
NO_GPU = "this machine has no Intel GPU"
NO_GPU_FIX = "use a machine that has one, or turn the processor's graphics on in the firmware"


def check_loader(facts: Facts) -> Result:
    if facts.loader:
        return ok(str(facts.loader))
    result = Result("failure", f"no Level Zero loader is installed; {about_gpu(facts)}")
    names = [distribution.LOADER, distribution.GPU_DRIVER, distribution.OPENCL]
    return with_packages(result, facts, LOADER_MISSING, "install the GPU's driver", names)


def about_gpu(facts: Facts) -> str:
    if facts.intel_gpus is None:
        return "whether there is an Intel GPU is unknown, as the PCI bus is hidden"
    return f"there is {' and '.join(facts.intel_gpus)}" if facts.intel_gpus else NO_GPU


def with_packages(
    result: Result, facts: Facts, problem: Problem, summary: str, names: list[str]
) -> Result:
    """The remedy is a driver, unless there is no GPU to drive."""
    if facts.intel_gpus == [] and problem is LOADER_MISSING and not WINDOWS:
        # A container is often built on one machine and run on another.
        by_hand = distribution.advice(names, facts.environ)
        return result._replace(fix=f"only for an image that runs on another machine, {by_hand}")
    if facts.intel_gpus == []:
        return result._replace(fix=NO_GPU_FIX)
    if WINDOWS:
        return result._replace(fix=WINDOWS_DRIVER)
    return result.with_remedy(with_apt(facts, problem.id, summary, names))


def check_copies(facts: Facts) -> Result:
    if facts.loader is None:
        return NO_LOADER
    drivers = system.find_loader({**facts.environ, "LD_LIBRARY_PATH": ""})
    # On Windows a copy on PATH comes after System32, but some programs search PATH first.
    others = {}
    for copy in system.loaders(facts.environ):
        if drivers and not os.path.samefile(copy.path, drivers.path):
            others[copy.path.resolve()] = str(copy)
    if not others:
        return ok("no second copy shadows the driver's")
    return Result(
        "warning",
        f"{'; '.join(others.values())} can shadow the driver's {drivers}",
        "remove the second copy, or take it off the search path: "
        "a loader newer than the driver can hide the GPU",
    )


def check_ocloc(facts: Facts) -> Result:
    if WINDOWS:
        return only_on("Linux")
    program = which(facts.environ, "ocloc")
    if program:
        return ok(program)
    chosen = facts.environ.get(KERNEL_FORMAT)
    if chosen == "spv":
        return ok(f"there is no ocloc, and {KERNEL_FORMAT}=spv needs none")
    torch = packages.folder("torch")
    inductor = torch and torch / "_inductor/utils.py"
    if inductor and inductor.is_file() and b"zebin" not in inductor.read_bytes():
        return ok("there is no ocloc, and this torch does not run it")
    detail = "ocloc, which Inductor runs, is not on PATH"
    status: Status = "failure" if torch or packages.intel_backend() else "warning"
    if chosen:
        return found(OCLOC_MISSING, status, f"{detail}, and {KERNEL_FORMAT} is {chosen}")
    repair = f"{KERNEL_FORMAT}=spv lets Inductor do without it"
    return facts.repaired(OCLOC_MISSING, detail, repair, status)


def check_driver(facts: Facts) -> Result:
    if sys.platform != "win32":
        return only_on("Windows")
    if not system.intel_adapters():
        detail = f"no Intel display driver is installed; {about_gpu(facts)}"
        return Result("failure", detail, NO_GPU_FIX if facts.intel_gpus == [] else WINDOWS_DRIVER)
    return judge_adapters(system.intel_adapters(), packages.triton_version())


def judge_adapters(adapters: list[tuple[str, str]], triton: tuple[int, ...]) -> Result:
    for bad in json.loads(BAD_DRIVERS.read_bytes()):
        if "triton" in bad and packages.numbers(bad["triton"]) != triton:
            continue
        for name, version in adapters:
            is_older = () < packages.numbers(version) < packages.numbers(bad.get("before", ""))
            if is_older or version in bad.get("versions", ()):
                detail = f"{name} has driver {version}: {bad['symptom']}"
                fix = f"{bad['remedy']} (source: {bad['source']})"
                return found(DRIVER_KERNEL, bad["status"], detail, fix)
    return ok("; ".join(f"{name}, driver {version}" for name, version in adapters))
