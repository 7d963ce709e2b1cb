"""The GPU driver's files, and access to the GPU."""

import json
import os
from contextlib import suppress
from pathlib import Path

from ... import _gpu_libraries
from ..._explain.device import (
    DRIVER_KERNEL,
    JOIN_RENDER,
    KERNEL_COMPILER_MISSING,
    NO_DEVICE,
    OCLOC_MISSING,
    OPENCL_MISSING,
)
from ..._explain.loading import LOADER_MISSING, LOADER_OLD
from ..._explain.signs import Problem
from ..._machine import WINDOWS, advice, packages, sycl, system, which
from ..._repairs.ocloc import KERNEL_FORMAT
from ..._settings import path_list, text
from ..._values import Status
from .. import hardware
from . import system_packages
from .facts import AN_EARLIER_CHECK, Facts, Result, found, ok, only_on
from .system_packages import GPU_DRIVER, LOADER, OPENCL

# Windows drivers with a known fault, the worst first. An entry names `versions`, or the version
# `before` which some have it; `triton` is the only Triton that meets the fault, if just one does.
BAD_DRIVERS = Path(__file__).with_name("bad_drivers.json")
NO_LOADER = Result("skipped", "there is no loader", AN_EARLIER_CHECK)
_NO_GPU = "this machine has no Intel GPU"
_NO_GPU_FIX = "use a machine that has one, or turn the processor's graphics on in the firmware"
_NO_NODE = "give a container `--device /dev/dri` (WSL: /dev/dxg), or load the GPU's kernel module"
_VENDORS = "/etc/OpenCL/vendors"
_INTELS_OPENCL = "libigdrcl"
_MESAS_OPENCL = ("libRusticlOpenCL", "libMesaOpenCL")


def about_gpu(facts: Facts) -> str:
    if facts.intel_gpus is None:
        return "whether there is an Intel GPU is unknown, as the PCI bus is hidden"
    names = " and ".join(map(str, facts.intel_gpus))
    return f"there is Intel GPU {names}" if names else _NO_GPU


def with_packages(
    result: Result, facts: Facts, problem: Problem, summary: str, names: list[str]
) -> Result:
    """The remedy is a driver, unless there is no GPU to drive."""
    if facts.intel_gpus == [] and problem is LOADER_MISSING and not WINDOWS:
        # A container is often built on one machine and run on another.
        by_hand = advice.described(names)
        return result._replace(fix=f"only for an image that runs on another machine, {by_hand}")
    if facts.intel_gpus == []:
        return result._replace(fix=_NO_GPU_FIX)
    if WINDOWS:
        return result._replace(fix=advice.WINDOWS_DRIVER)
    return result.with_remedy(system_packages.with_apt(facts, problem.id, summary, names))


def check_access(facts: Facts) -> Result:
    if WINDOWS:
        return only_on("Linux")
    if facts.intel_gpus == []:
        return Result("failure", _NO_GPU, _NO_GPU_FIX)
    nodes = sorted(map(str, [*Path("/dev/dri").glob("renderD*"), *Path("/dev").glob("dxg")]))
    usable = [node for node in nodes if os.access(node, os.R_OK | os.W_OK)]
    if usable:
        return ok(f"can open {', '.join(usable)}; {about_gpu(facts)}")
    if nodes:
        return found(NO_DEVICE, "failure", f"no permission to open {', '.join(nodes)}", JOIN_RENDER)
    detail = f"there is no /dev/dri/renderD* or /dev/dxg; {about_gpu(facts)}"
    return found(NO_DEVICE, "failure", detail, _NO_NODE)


def check_loader(facts: Facts) -> Result:
    if facts.loader is None:
        result = Result("failure", f"no Level Zero loader is installed; {about_gpu(facts)}")
        names = [LOADER, GPU_DRIVER, OPENCL]
        return with_packages(result, facts, LOADER_MISSING, "install the GPU's driver", names)
    runtime, release = sycl.from_pip(), facts.loader.release
    is_unusable = release and release <= system_packages.NEWEST_UNUSABLE_LOADER
    if not (is_unusable and runtime and packages.numbers(runtime.version) >= (2025,)):
        return ok(str(facts.loader))
    detail = f"the loader is too old for this torch's SYCL {runtime.version}: {facts.loader}"
    systems = system.find_loader({**facts.environ, "LD_LIBRARY_PATH": ""})
    if systems and systems.release and systems.release > system_packages.NEWEST_UNUSABLE_LOADER:
        return Result("failure", detail, f"take it off LD_LIBRARY_PATH, so that {systems} serves")
    result = Result("failure", detail)
    return with_packages(result, facts, LOADER_OLD, "install a newer loader", [LOADER])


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


def check_driver(facts: Facts) -> Result:
    if hardware.intel_adapters():
        return judge_adapters(hardware.intel_adapters(), packages.triton_version())
    if WINDOWS:
        detail = f"no Intel display driver is installed; {about_gpu(facts)}"
        return with_packages(Result("failure", detail), facts, NO_DEVICE, "", [])
    driver = hardware.linux_driver(facts.environ)
    if driver is None:
        return Result("skipped", f"there is no {_gpu_libraries.DRIVER}")
    return ok(f"{driver.path}, version {driver.version or 'unknown'}; {about_gpu(facts)}")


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


def check_kernel_compiler(facts: Facts) -> Result:
    """Without it the driver still lists the GPU, and fails at the first kernel."""
    if WINDOWS:
        return only_on("Linux")
    driver = hardware.linux_driver(facts.environ)
    if driver is None or not driver.kernel_compiler:
        return Result("skipped", "there is no driver that names one", AN_EARLIER_CHECK)
    errors = facts.ask("load_beside", str(driver.path), *driver.kernel_compiler)["errors"]
    if not errors:
        return ok(f"the driver can load {' and '.join(driver.kernel_compiler)}")
    detail = f"the driver's kernel compiler, IGC, is missing: {next(iter(errors.values()))}"
    names = [library.replace(".so.", "") for library in errors]
    summary = "install the driver's kernel compiler"
    return with_packages(Result("failure", detail), facts, KERNEL_COMPILER_MISSING, summary, names)


def check_opencl(facts: Facts) -> Result:
    if WINDOWS:
        return only_on("Linux")
    vendors = text(facts.environ, "OCL_ICD_VENDORS") or _VENDORS
    drivers = " ".join([*_libraries(vendors), *path_list(facts.environ, "OCL_ICD_FILENAMES")])
    has_mesa = any(name in drivers for name in _MESAS_OPENCL)
    selector = text(facts.environ, "ONEAPI_DEVICE_SELECTOR")
    if _INTELS_OPENCL in drivers and has_mesa and not selector.startswith("level_zero"):
        detail = "Mesa's OpenCL driver is installed beside Intel's, and can crash Triton's kernels"
        fix = "if they crash, run `export ONEAPI_DEVICE_SELECTOR=level_zero:0`"
        return Result("warning", detail, f"{fix} (source: intel-xpu-backend-for-triton issue 7617)")
    if _INTELS_OPENCL in drivers:
        return ok("Intel's OpenCL driver is installed")
    if facts.loader is None:
        return NO_LOADER
    if _INTELS_OPENCL in " ".join(_libraries(_VENDORS)):
        detail = f"OCL_ICD_VENDORS={vendors} hides Intel's OpenCL driver"
        return Result("warning", detail, "run `unset OCL_ICD_VENDORS`")
    detail = f"{vendors} has no OpenCL driver for an Intel GPU, which oneDNN needs"
    summary = "install Intel's OpenCL driver"
    return with_packages(Result("warning", detail), facts, OPENCL_MISSING, summary, [OPENCL])


def _libraries(vendors: str) -> list[str]:
    """The variable may name a folder of .icd files, one such file, or a library."""
    names = [vendors]
    for file in [Path(vendors)] if vendors.endswith(".icd") else Path(vendors).glob("*.icd"):
        with suppress(OSError):
            names.append(file.read_text("latin-1"))
    return names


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
