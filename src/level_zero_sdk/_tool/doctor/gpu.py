"""The GPU: its driver's files, and how programs see it."""

import json
import os
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

from ..._errors import SdkError
from ..._explain import ze_results
from ..._explain.device import DRIVER_KERNEL, JOIN_RENDER, NO_DEVICE, OCLOC_MISSING, OPENCL_MISSING
from ..._explain.loading import LOADER_MISSING
from ..._explain.signs import Problem
from ..._machine import WINDOWS, advice, packages, system, which
from ..._machine.advice import WINDOWS_DRIVER
from ..._repairs.ocloc import KERNEL_FORMAT
from ..._settings import path_list, text
from ..._values import Status
from .facts import CannotCheck, Facts, Result, found, ok, only_on
from .system_packages import with_apt

# Windows drivers with a known fault, the worst first. An entry names `versions`, or the version
# `before` which some have it; `triton` is the only Triton that meets the fault, if just one does.
BAD_DRIVERS = Path(__file__).with_name("bad_drivers.json")
NO_LOADER = Result("skipped", "there is no loader", "mend the loader check first")
NO_GPU = "this machine has no Intel GPU"
NO_GPU_FIX = "use a machine that has one, or turn the processor's graphics on in the firmware"
_OTHER_DEVICE_TYPES = (2, 3, 4, 5)  # ze_device_type_t: CPU, FPGA, copy accelerator, NPU
_DRIVER_LIBRARY = "libze_intel_gpu.so.1"
_REINSTALL = "reinstall the GPU driver, and remove any second copy of the loader"
_DRIVER_SEES_NONE = (
    "mend the gpu-access check if it fails; else the driver may be older than the GPU: "
    "get a newer one from Intel's repository"
)
_NO_NODE = "give a container `--device /dev/dri` (WSL: /dev/dxg), or load the GPU's kernel module"
_VENDORS = "/etc/OpenCL/vendors"
_INTELS = "libigdrcl"
_MESAS = ("libRusticlOpenCL", "libMesaOpenCL")


def check_loader(facts: Facts) -> Result:
    if facts.loader:
        return ok(str(facts.loader))
    result = Result("failure", f"no Level Zero loader is installed; {about_gpu(facts)}")
    names = [advice.LOADER, advice.GPU_DRIVER, advice.OPENCL]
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
        by_hand = advice.install_advice(names, facts.environ)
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
    names = [advice.GPU_DRIVER, advice.OPENCL]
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


def check_opencl(facts: Facts) -> Result:
    if WINDOWS:
        return only_on("Linux")
    vendors = text(facts.environ, "OCL_ICD_VENDORS") or _VENDORS
    drivers = " ".join([*_libraries(vendors), *path_list(facts.environ, "OCL_ICD_FILENAMES")])
    has_mesa = any(name in drivers for name in _MESAS)
    selector = text(facts.environ, "ONEAPI_DEVICE_SELECTOR")
    if _INTELS in drivers and has_mesa and not selector.startswith("level_zero"):
        detail = (
            "Mesa's OpenCL driver is installed beside Intel's, which can crash Triton's kernels"
        )
        fix = "if they crash, run `export ONEAPI_DEVICE_SELECTOR=level_zero:0`"
        return Result("warning", detail, f"{fix} (source: intel-xpu-backend-for-triton issue 7617)")
    if _INTELS in drivers:
        return ok("Intel's OpenCL driver is installed")
    if facts.loader is None:
        return NO_LOADER
    if _INTELS in " ".join(_libraries(_VENDORS)):
        detail = f"OCL_ICD_VENDORS={vendors} hides Intel's OpenCL driver"
        return Result("warning", detail, "run `unset OCL_ICD_VENDORS`")
    result = Result(
        "warning", f"{vendors} has no OpenCL driver for an Intel GPU, which oneDNN needs"
    )
    summary = "install Intel's OpenCL driver"
    return with_packages(result, facts, OPENCL_MISSING, summary, [advice.OPENCL])


def _libraries(vendors: str) -> list[str]:
    """The variable may name a folder of .icd files, one such file, or a library."""
    names = [vendors]
    for file in [Path(vendors)] if vendors.endswith(".icd") else Path(vendors).glob("*.icd"):
        with suppress(OSError):
            names.append(file.read_text("latin-1"))
    return names
