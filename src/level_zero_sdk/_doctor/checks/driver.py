"""The GPU driver's files."""

import json
import os
import sys
from pathlib import Path

from ..._cures.ocloc import KERNEL_FORMAT
from ..._findings import Status
from ..._machine import WINDOWS, packages, system, which
from ..._problems.device import DRIVER_KERNEL, NO_DEVICE, OCLOC_MISSING
from ..._problems.loading import LOADER_MISSING
from ..facts import Facts
from ..result import Result, found, ok, only_on

# Windows drivers with a known fault, the worst first. An entry names `versions`, or the version
# `before` which some have it; `triton` is the only Triton that meets the fault, if just one does.
BAD_DRIVERS = Path(__file__).parent.with_name("bad_drivers.json")
NO_LOADER = found(LOADER_MISSING, "skipped", "there is no loader")


def check_loader(facts: Facts) -> Result:
    if facts.loader is None:
        return found(LOADER_MISSING, "failure", "no Level Zero loader is installed")
    return ok(str(facts.loader))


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
    return judge_adapters(system.intel_adapters(), packages.triton_version())


def judge_adapters(adapters: list[tuple[str, str]], triton: tuple[int, ...]) -> Result:
    if not adapters:
        return found(NO_DEVICE, "failure", "no Intel display adapter is installed")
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
