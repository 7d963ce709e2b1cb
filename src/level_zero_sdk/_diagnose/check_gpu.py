"""Checks of the loader, the driver and the devices."""

from __future__ import annotations

import glob
import os
import sys

from .. import _host
from .._errors import SdkError
from .._host import toolchain
from . import ze_results
from .causes import FIXES
from .drivers import BAD_DRIVERS
from .facts import BUILD_SECONDS, QUICK, Facts, Result, only_on, package_folder

_NO_LOADER = Result("skipped", "there is no loader", FIXES["loader-missing"])
_OTHER_DEVICE_TYPES = (2, 3, 4, 5)  # ze_device_type_t: CPU, FPGA, copy accelerator, NPU


def loader(facts: Facts) -> Result:
    found = facts.search.loader
    if found is None:
        return Result("failure", "no Level Zero loader is installed", FIXES["loader-missing"])
    return Result("ok", found.describe())


def loader_copies(facts: Facts) -> Result:
    if facts.search.loader is None:
        return _NO_LOADER
    copies: dict[str, _host.Loader] = {}
    for copy in _host.loaders(facts.environ):
        copies.setdefault(os.path.normcase(os.path.realpath(copy.path)), copy)
    drivers = _host.find_loader({**facts.environ, "LD_LIBRARY_PATH": ""})
    own = drivers and copies.get(os.path.normcase(os.path.realpath(drivers.path)))
    # On Windows a copy on PATH comes after System32, but some programs search PATH first.
    others = [copy for copy in copies.values() if own and copy != own]
    if own is None or not others:
        return Result("ok", "no second copy shadows the driver's")
    shadows = "; ".join(copy.describe() for copy in others)
    return Result(
        "warning",
        f"{shadows} can shadow the driver's {own.describe()}",
        "remove the second copy, or take it off the search path: "
        "a loader newer than the driver can hide the GPU",
    )


def driver(facts: Facts) -> Result:
    if sys.platform == "win32":
        from .._host.windows import intel_adapters

        return judge_adapters(intel_adapters(), facts.triton_version)
    return only_on("Windows")


def judge_adapters(adapters: list[tuple[str, str]], triton_version: str) -> Result:
    if not adapters:
        return Result("failure", "no Intel display adapter is installed", FIXES["no-device"])
    faults = [
        (f"{name} has driver {version}: {bad.symptom}", bad)
        for name, version in adapters
        for bad in BAD_DRIVERS
        if bad.affects(version, triton_version)
    ]
    if not faults:
        return Result("ok", "; ".join(f"{name}, driver {version}" for name, version in adapters))
    return Result(
        "failure" if any(bad.status == "failure" for _, bad in faults) else "warning",
        "; ".join(text for text, _ in faults),
        "; ".join(dict.fromkeys(f"{bad.remedy} (source: {bad.source})" for _, bad in faults)),
    )


def gpu_access(facts: Facts) -> Result:
    if sys.platform == "win32":
        return only_on("Linux")
    nodes = sorted(glob.glob("/dev/dri/renderD*") + glob.glob("/dev/dxg"))
    if usable := [node for node in nodes if os.access(node, os.R_OK | os.W_OK)]:
        return Result("ok", f"can open {', '.join(usable)}")
    if nodes:
        fix = "run `sudo usermod -aG render $USER` and log in again; in Docker use --group-add"
        return Result("failure", f"no permission to open {', '.join(nodes)}", fix)
    return Result("failure", "there is no /dev/dri/renderD* or /dev/dxg", FIXES["no-device"])


def ocloc(facts: Facts) -> Result:
    if sys.platform == "win32":
        return only_on("Linux")
    if found := toolchain.which(facts.environ, "ocloc"):
        return Result("ok", found)
    return Result("warning", "ocloc, which Inductor runs, is not on PATH", FIXES["ocloc-missing"])


def devices(facts: Facts) -> Result:
    if facts.quick:
        return QUICK
    if facts.search.loader is None:
        return _NO_LOADER
    answer = facts.devices
    if isinstance(answer, SdkError):
        return Result("failure", f"asking the loader for devices: {answer.problem}", answer.fix)
    if code := answer["result"]:
        cause = "no-device" if code == ze_results.UNINITIALIZED else "driver-kernel"
        return Result("failure", f"zeInit returned {ze_results.describe(code)}", FIXES[cause])
    detail = "; ".join(
        f"driver with API {found['api']}: "
        + (", ".join(device["name"] for device in found["devices"]) or "no device")
        for found in answer["drivers"]
    )
    if not has_gpu(facts):
        return Result("failure", f"no GPU ({detail or 'no driver'})", FIXES["no-device"])
    return Result("ok", detail)


def has_gpu(facts: Facts) -> bool:
    if facts.search.loader is None or isinstance(facts.devices, SdkError):
        return False
    found = (device for driver in facts.devices["drivers"] for device in driver["devices"])
    return any(device["type"] not in _OTHER_DEVICE_TYPES for device in found)


def capabilities(facts: Facts) -> Result:
    if facts.quick:
        return QUICK
    if package_folder("torch") is None:
        return Result("skipped", "torch is not installed", FIXES["torch-without-xpu"])
    # Importing torch can take a while; the limit is for a hang.
    found = facts.ask(["capabilities"], BUILD_SECONDS / 3, FIXES["torch-dll"])["devices"]
    if not found:
        fix = "mend the devices and torch checks first"
        return Result("failure" if has_gpu(facts) else "skipped", "torch sees no XPU device", fix)
    detail = "; ".join(
        f"xpu:{index} "
        + ", ".join(f"{name}={'yes' if has else 'no'}" for name, has in known.items())
        for index, known in enumerate(found)
    )
    return Result("ok", detail)
