"""Checks the GPU driver's files, and access to the GPU."""

import json
import os
from pathlib import Path
from typing import Any

from .._explain.known.device import (
    DRIVER_KERNEL,
    KERNEL_COMPILER_MISSING,
    NO_DEVICE,
    OCLOC_MISSING,
    OPENCL_MISSING,
)
from .._gpu_runtime import find_loader, find_private_driver, state
from .._results import Status
from .._settings import text
from .._system import WINDOWS, advice, hardware, host, libraries, packages, sycl
from .._system.loader import Loader, has_known_patch, list_loaders
from .._system.paths import list_folder
from .._triton import ocloc
from .._triton.ocloc import KERNEL_FORMAT
from . import driver_remedies, gpu_runtime
from .driver_remedies import NO_GPU_FIX, Lack
from .facts import AN_EARLIER_CHECK, Facts, Result, found, ok, only_on
from .system_packages import OLDEST_LOADER, OPENCL

# Windows drivers with a known fault, the worst first. An entry names `versions`, or the version
# `before` which some have it; `triton` is the only Triton that meets the fault, if just one does.
BAD_DRIVERS = Path(__file__).with_name("bad_drivers.json")
NO_LOADER = Result("skipped", "there is no loader", AN_EARLIER_CHECK)
_NO_GPU = "this machine has no Intel GPU"
_NO_NODE = "give a container `--device /dev/dri` (WSL: /dev/dxg), or load the GPU's kernel module"
_BY_PATH = "/dev/dri/by-path"  # udev makes it on a host, and `--device /dev/dri` leaves it out.
_MOUNT_BY_PATH = (
    f"start the container with `-v {_BY_PATH}:{_BY_PATH}`. "
    "To share data between GPUs, it also needs `--cap-add SYS_PTRACE`"
)
_MESAS_OPENCL = ("libRusticlOpenCL", "libMesaOpenCL")
_SYCL_WITH_THE_BOUND = 2025  # Older ones are not known to need so new a loader.


def about_gpu(facts: Facts) -> str:
    """Say what the PCI bus shows of Intel's GPUs."""
    if facts.intel_gpus is None:
        return "whether there is an Intel GPU is unknown, as the PCI bus is hidden"
    if not facts.intel_gpus:
        return _NO_GPU
    return f"there is Intel GPU {' and '.join(map(str, facts.intel_gpus))}"


def check_access(facts: Facts) -> Result:
    """Check that there is a GPU, and that this user may open it."""
    if WINDOWS:
        return only_on("Linux")
    if facts.intel_gpus == []:
        return Result("failure", _NO_GPU, NO_GPU_FIX)
    nodes = hardware.render_nodes(facts.intel_gpus)
    usable = [node for node in nodes if hardware.can_open(node)]
    if usable:
        detail = f"can open {', '.join(usable)}; {about_gpu(facts)}"
        if _has_several_gpus(facts, usable) and not list_folder(_BY_PATH):
            detail = f"{_BY_PATH} is missing, and oneCCL needs it to use several GPUs; {detail}"
            return Result("warning", detail, _MOUNT_BY_PATH)
        return ok(detail)
    if nodes:
        detail = f"no permission to open {', '.join(nodes)}"
        return found(
            NO_DEVICE, "failure", detail, advice.explain_gpu_access(nodes[0], facts.environ)
        )
    detail = f"there is no /dev/dri/renderD* or /dev/dxg; {about_gpu(facts)}"
    return found(NO_DEVICE, "failure", detail, _NO_NODE)


def _has_several_gpus(facts: Facts, nodes: list[str]) -> bool:
    """Tell whether these nodes give access to more than one GPU that PyTorch supports."""
    if sum("renderD" in node for node in nodes) < 2:
        return False
    if facts.intel_gpus is None:
        return True
    return sum(gpu.is_reachable() and not gpu.is_older_than_arc for gpu in facts.intel_gpus) > 1


def check_loader(facts: Facts) -> Result:
    """Check that there is a loader, and that it is not known to be too old for torch."""
    if facts.loader is None:
        result = Result("failure", f"no Level Zero loader is installed; {about_gpu(facts)}")
        return driver_remedies.for_missing_loader(result, facts)
    if not _is_too_old(facts.loader) or _has_old_sycl():
        return ok(str(facts.loader))

    detail = f"the loader is too old for torch, which needs {OLDEST_LOADER}: {facts.loader}"
    if host.torch_has_xpu() and sycl.from_pip() is None:  # Its SYCL may be an old oneAPI's.
        detail = f"SYCL 2025 and later need loader {OLDEST_LOADER}, and this is {facts.loader}"
        return driver_remedies.for_old_loader(Result("warning", detail), facts)
    systems = _systems_loader(facts)
    if systems and not _is_too_old(systems):
        return Result("failure", detail, f"take it off LD_LIBRARY_PATH, so that {systems} serves")
    return driver_remedies.for_old_loader(Result("failure", detail), facts)


def _is_too_old(loader: Loader) -> bool:
    if loader.release is None:
        return False
    if has_known_patch(loader.release):
        return loader.release < OLDEST_LOADER
    return loader.release[:2] < OLDEST_LOADER[:2]


def _has_old_sycl() -> bool:
    runtime = sycl.from_pip()
    version = hardware.read_version(runtime.version) if runtime else None
    return version is not None and version.major < _SYCL_WITH_THE_BOUND


def _systems_loader(facts: Facts) -> Loader | None:
    """Find the loader that came with the driver, past any on the user's own search path."""
    return find_loader({**facts.environ, "LD_LIBRARY_PATH": ""})


def check_copies(facts: Facts) -> Result:
    """Check that no second loader can take the place of the driver's."""
    if facts.loader is None:
        return NO_LOADER
    if facts.loader.is_private:
        return ok("torch loads the one in the cache before any other")
    drivers = _systems_loader(facts)
    # On Windows a copy on PATH comes after System32, but some programs search PATH first.
    others = {}
    for copy in list_loaders(facts.environ):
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
    """Report the driver's version. On Windows, check that there is one with no known fault."""
    adapters = hardware.intel_adapters()
    if adapters:
        return judge_adapters(adapters, packages.triton_version())
    if WINDOWS:
        result = Result("failure", f"no Intel display driver is installed; {about_gpu(facts)}")
        return driver_remedies.for_driver(result, facts, "driver", NO_DEVICE.id)
    driver = hardware.linux_driver(facts.environ, find_private_driver(facts.environ))
    if driver is None:
        return Result("skipped", f"there is no {libraries.DRIVER}")
    return ok(f"{driver.path}, version {driver.version or 'unknown'}; {about_gpu(facts)}")


def judge_adapters(adapters: list[tuple[str, str]], triton: tuple[int, ...]) -> Result:
    """Report the worst known fault of these adapters' drivers, beside this release of Triton."""
    for bad in json.loads(BAD_DRIVERS.read_bytes()):
        if "triton" in bad and bad["triton"] != ".".join(map(str, triton)):
            continue
        for name, version in adapters:
            if _has_fault(version, bad):
                detail = f"{name} has driver {version}: {bad['symptom']}"
                fix = f"{bad['remedy']} (source: {bad['source']})"
                return found(DRIVER_KERNEL, bad["status"], detail, fix)
    return ok("; ".join(f"{name}, driver {version}" for name, version in adapters))


def _has_fault(version: str, bad: dict[str, Any]) -> bool:
    installed = hardware.read_version(version)
    first_good = hardware.read_version(bad.get("before", ""))
    if installed and first_good:
        return installed < first_good
    return version in bad.get("versions", ())


def check_kernel_compiler(facts: Facts) -> Result:
    """Check that IGC loads. Without it the driver lists the GPU, and fails at the first kernel."""
    if WINDOWS:
        return only_on("Linux")
    driver = hardware.linux_driver(facts.environ, find_private_driver(facts.environ))
    if driver is None or not driver.kernel_compiler:
        return Result("skipped", "there is no driver that names one", AN_EARLIER_CHECK)
    errors = facts.ask("load_beside", str(driver.path), *driver.kernel_compiler)["errors"]
    if not errors:
        return ok(f"the driver can load {' and '.join(driver.kernel_compiler)}")

    detail = f"the driver's kernel compiler, IGC, is missing: {next(iter(errors.values()))}"
    lack = Lack(
        "kernel-compiler",
        KERNEL_COMPILER_MISSING.id,
        "install the driver's kernel compiler",
        packages=[library.replace(".so.", "") for library in errors],
        parts=[gpu_runtime.DRIVER],
    )
    return driver_remedies.add_remedy(Result("failure", detail), facts, lack)


def check_opencl(facts: Facts) -> Result:
    """Check that OpenCL is told of Intel's driver, which oneDNN needs."""
    if WINDOWS:
        return only_on("Linux")
    listed = " ".join(libraries.list_opencl_drivers(facts.environ))
    is_private = libraries.OPENCL_DRIVER in state.in_use(facts.environ)
    if is_private or libraries.OPENCL_DRIVER in listed:
        return _beside_mesa(listed, facts) or ok("Intel's OpenCL driver is installed")
    if facts.loader is None:
        return NO_LOADER

    vendors = text(facts.environ, "OCL_ICD_VENDORS") or libraries.OPENCL_VENDORS
    if libraries.OPENCL_DRIVER in " ".join(libraries.list_opencl_drivers({})):
        detail = f"OCL_ICD_VENDORS={vendors} hides Intel's OpenCL driver"
        return Result("warning", detail, "run `unset OCL_ICD_VENDORS`")
    detail = f"{vendors} has no OpenCL driver for an Intel GPU, which oneDNN needs"
    # The whole runtime is fetched for this only once a matrix product is seen to fail.
    lack = Lack("opencl", OPENCL_MISSING.id, "install Intel's OpenCL driver", [OPENCL], parts=[])
    return driver_remedies.add_remedy(Result("warning", detail), facts, lack)


def _beside_mesa(listed: str, facts: Facts) -> Result | None:
    """Warn of Mesa's OpenCL driver, unless SYCL is kept to Level Zero."""
    has_mesa = any(name in listed for name in _MESAS_OPENCL)
    if not has_mesa or text(facts.environ, "ONEAPI_DEVICE_SELECTOR").startswith("level_zero"):
        return None
    detail = "Mesa's OpenCL driver is installed beside Intel's, and can crash Triton's kernels"
    fix = "if they crash, run `export ONEAPI_DEVICE_SELECTOR=level_zero:0`"
    return Result("warning", detail, f"{fix} (source: intel-xpu-backend-for-triton issue 7617)")


def check_ocloc(facts: Facts) -> Result:
    """Check that Inductor has the offline compiler, or does not need it."""
    if WINDOWS:
        return only_on("Linux")
    program = ocloc.program(facts.environ)
    fault = ocloc.find_fault(program, facts.environ) if program else "there is no ocloc"
    if fault is None:
        return ok(str(program))
    chosen = facts.environ.get(KERNEL_FORMAT)
    if chosen == "spv":
        return ok(f"{fault}, and {KERNEL_FORMAT}=spv needs none")
    torch = packages.folder("torch")
    if torch and _never_runs_ocloc(torch):
        return ok(f"{fault}, and this torch does not run it")

    detail, fix = "ocloc, which Inductor runs, is not on PATH", ""
    if program:  # The usual advice, to install the distribution's ocloc, would give the same one.
        detail = f"Inductor cannot use this ocloc: {fault}"
        fix = f"run {advice.command(['export', f'{KERNEL_FORMAT}=spv'])}, which needs no ocloc"
    status: Status = "failure" if torch or packages.intel_backend() else "warning"
    if chosen:
        return found(OCLOC_MISSING, status, f"{detail}, and {KERNEL_FORMAT} is {chosen}", fix)
    if not facts.repairs:
        return found(OCLOC_MISSING, status, detail, fix)
    repair = f"{KERNEL_FORMAT}=spv lets Inductor do without it"
    return facts.repaired(OCLOC_MISSING, detail, repair)


def _never_runs_ocloc(torch: Path) -> bool:
    inductor = torch / "_inductor/utils.py"
    return inductor.is_file() and b"zebin" not in inductor.read_bytes()
