"""The GPU as programs see it."""

import os
from contextlib import suppress
from pathlib import Path
from typing import Any

from ..._errors import SdkError
from ..._findings import Status
from ..._machine import WINDOWS, distribution, packages
from ..._problems import ze_results
from ..._problems.device import DRIVER_KERNEL, JOIN_RENDER, NO_DEVICE
from ..facts import Facts
from ..result import CannotCheck, Result, found, ok, only_on
from .driver import NO_GPU, NO_GPU_FIX, NO_LOADER, about_gpu, with_packages

_OTHER_DEVICE_TYPES = (2, 3, 4, 5)  # ze_device_type_t: CPU, FPGA, copy accelerator, NPU
_DRIVER_LIBRARY = "libze_intel_gpu.so.1"
_REINSTALL = "reinstall the GPU driver, and remove any second copy of the loader"
_DRIVER_SEES_NONE = (
    "mend the gpu-access check if it fails; else the driver may be older than the GPU: "
    "get a newer one from Intel's repository"
)
_NO_NODE = "give a container `--device /dev/dri` (WSL: /dev/dxg), or load the GPU's kernel module"


def check_access(facts: Facts) -> Result:
    if WINDOWS:
        return only_on("Linux")
    if facts.intel_gpus == []:
        return Result("failure", NO_GPU, NO_GPU_FIX)
    nodes = sorted(map(str, [*Path("/dev/dri").glob("renderD*"), *Path("/dev").glob("dxg")]))
    usable = [node for node in nodes if os.access(node, os.R_OK | os.W_OK)]
    if usable:
        return ok(f"can open {', '.join(usable)}; {about_gpu(facts)}")
    if nodes:
        return found(NO_DEVICE, "failure", f"no permission to open {', '.join(nodes)}", JOIN_RENDER)
    detail = f"there is no /dev/dri/renderD* or /dev/dxg; {about_gpu(facts)}"
    return found(NO_DEVICE, "failure", detail, _NO_NODE)


def check_devices(facts: Facts) -> Result:
    if facts.loader is None:
        return NO_LOADER
    try:
        answer = _ask_loader(facts)
    except CannotCheck:
        raise
    except SdkError as error:
        return Result("failure", f"asking the loader for devices: {error.problem}", error.fix)
    if answer["result"]:
        detail = f"zeInit returned {ze_results.describe(answer['result'])}"
        if answer["result"] == ze_results.UNINITIALIZED:
            return _no_device(facts, detail)
        return found(DRIVER_KERNEL, "failure", detail)
    listed = [f"driver with API {each['api']}: {each['name']}" for each in answer["devices"]]
    if not has_gpu(facts):
        return _no_device(facts, f"no GPU ({'; '.join(listed) or 'no device'})")
    return ok("; ".join(listed))


def _no_device(facts: Facts, detail: str) -> Result:
    result = Result("failure", f"{detail}; {about_gpu(facts)}")
    if not WINDOWS and facts.intel_gpus != []:
        error = facts.ask("load", _DRIVER_LIBRARY, fix=_REINSTALL).get(_DRIVER_LIBRARY)
        if error is None:  # The package is there, and installing it again would change nothing.
            return result._replace(fix=_DRIVER_SEES_NONE)
        result = result._replace(detail=f"{result.detail}; its driver does not load: {error}")
    names = [distribution.GPU_DRIVER, distribution.OPENCL]
    return with_packages(result, facts, NO_DEVICE, "install the GPU's driver", names)


def check_capabilities(facts: Facts) -> Result:
    if packages.folder("torch") is None:
        return Result("skipped", "torch is not installed", "mend the torch check first")
    devices = facts.ask("capabilities", fix="mend the torch and devices checks first")["devices"]
    if not devices:
        status: Status = "failure" if has_gpu(facts) else "skipped"
        return found(NO_DEVICE, status, "torch sees no XPU device", "mend the torch check first")
    return ok("; ".join(f"xpu:{index} {words}" for index, words in enumerate(devices)))


def has_gpu(facts: Facts) -> bool:
    with suppress(SdkError):
        devices = _ask_loader(facts)["devices"] if facts.loader else []
        return any(device["type"] not in _OTHER_DEVICE_TYPES for device in devices)
    return False


def _ask_loader(facts: Facts) -> dict[str, Any]:
    assert facts.loader is not None
    return facts.ask("devices", str(facts.loader.path), fix=_REINSTALL)
