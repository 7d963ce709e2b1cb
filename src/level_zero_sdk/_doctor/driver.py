"""Checks the GPU driver's files, and access to the GPU."""

import json
import os
from pathlib import Path

from .._advice import Advice, advise
from .._explain.known.device import (
    DRIVER_KERNEL,
    KERNEL_COMPILER_MISSING,
    NO_DEVICE,
    OCLOC_MISSING,
    OPENCL_MISSING,
)
from .._gpu_runtime import find_driver, find_loader, state
from .._results import Status
from .._settings import text
from .._system import WINDOWS, hardware, installed_torch, libraries, packages, sycl
from .._system.hardware import parse_version
from .._system.loader import Loader, has_known_patch, list_loaders
from .._system.paths import list_folder
from .._triton import ocloc
from .._triton.ocloc import KERNEL_FORMAT
from . import gpu_runtime
from .driver_advice import (
    OLDEST_LOADER,
    OPENCL_PACKAGE,
    PROVIDE_DEVICE_FILE,
    USE_INTEL_GPU,
    advise_gpu_access,
)
from .driver_fixes import add_driver_fix, add_install_fix, add_loader_fix
from .facts import AN_EARLIER_CHECK, Facts, Result, ok, report_only_for, report_problem

# Windows drivers with a known bug, worst first. An entry lists `versions`, or says that some
# versions `before` a given one have the bug. `triton` limits an entry to that version of Triton.
BAD_DRIVERS = Path(__file__).with_name("bad_drivers.json")
NO_LOADER = Result("skipped", "No Level Zero loader is installed.", AN_EARLIER_CHECK)
_BY_PATH = "/dev/dri/by-path"  # udev creates it on a host, and `--device /dev/dri` leaves it out.
_MOUNT_BY_PATH = advise(
    f"Start the container with `-v {_BY_PATH}:{_BY_PATH}`. "
    "To share data between GPUs, also add `--cap-add SYS_PTRACE`"
)
_MESA_OPENCL_DRIVERS = ("libRusticlOpenCL", "libMesaOpenCL")
_FIRST_SYCL_THAT_NEEDS_NEW_LOADER = (2025,)  # Older releases are not known to need OLDEST_LOADER.


def describe_gpus(facts: Facts) -> str:
    """Return a sentence that says which Intel GPUs the PCI bus shows."""
    if facts.intel_gpus is None:
        return "It is unknown whether this machine has an Intel GPU, because the PCI bus is hidden."
    if not facts.intel_gpus:
        return "This machine has no Intel GPU."
    return f"This machine has Intel GPU {' and '.join(map(str, facts.intel_gpus))}."


def check_access(facts: Facts) -> Result:
    """Check that Linux has an Intel GPU, and that this user may open its device file."""
    if WINDOWS:
        return report_only_for("Linux")
    gpus = facts.intel_gpus
    if gpus == []:
        return Result("failure", describe_gpus(facts), USE_INTEL_GPU)
    nodes = hardware.list_render_nodes(gpus)
    if not nodes:
        detail = (
            f"There is no GPU device file (/dev/dri/renderD* or /dev/dxg). {describe_gpus(facts)}"
        )
        return report_problem(NO_DEVICE, "failure", detail, PROVIDE_DEVICE_FILE)
    usable = [node for node in nodes if hardware.can_open(node)]
    if not usable:
        detail = f"You do not have permission to open the GPU ({', '.join(nodes)})."
        return report_problem(NO_DEVICE, "failure", detail, advise_gpu_access(nodes[0]))

    detail = f"You can open {', '.join(usable)}. {describe_gpus(facts)}"
    gpu_count = sum("renderD" in node for node in usable)
    if gpus is not None:  # Do not count other vendors' GPUs, or GPUs that PyTorch cannot use.
        supported = [gpu for gpu in gpus if gpu.is_reachable() and not gpu.is_older_than_arc]
        gpu_count = min(gpu_count, len(supported))
    if gpu_count > 1 and not list_folder(_BY_PATH):
        detail = f"{_BY_PATH} is missing, and oneCCL needs it to use several GPUs. {detail}"
        return Result("warning", detail, _MOUNT_BY_PATH)
    return ok(detail)


def check_loader(facts: Facts) -> Result:
    """Check that a Level Zero loader is installed, and is not known to be too old for torch."""
    if facts.loader is None:
        result = Result("failure", f"{NO_LOADER.detail} {describe_gpus(facts)}")
        return add_loader_fix(result, facts)
    found = f"The Level Zero loader is {facts.loader}."
    if not _is_too_old(facts.loader):
        return ok(found)
    pip_sycl = sycl.find_pip_runtime()
    sycl_version = parse_version(pip_sycl.version) if pip_sycl else ()
    if sycl_version and sycl_version < _FIRST_SYCL_THAT_NEEDS_NEW_LOADER:
        return ok(found)

    if (
        installed_torch.has_xpu() and pip_sycl is None
    ):  # This torch may use the SYCL of an old oneAPI.
        detail = f"SYCL 2025 and newer need loader {OLDEST_LOADER} or newer. {found}"
        return add_loader_fix(Result("warning", detail), facts)
    detail = f"The loader is too old for torch, which needs {OLDEST_LOADER} or newer. {found}"
    system_loader = find_loader({**facts.environ, "LD_LIBRARY_PATH": ""})
    if system_loader and not _is_too_old(system_loader):
        fix = f"Remove the old loader's folder from LD_LIBRARY_PATH, to use {system_loader}"
        return Result("failure", detail, advise(fix))
    return add_loader_fix(Result("failure", detail), facts)


def _is_too_old(loader: Loader) -> bool:
    """Return whether a loader is known to be older than the oldest one that torch can use."""
    if loader.release is None:
        return False
    if has_known_patch(loader.release):
        return loader.release < OLDEST_LOADER
    return loader.release[:2] < OLDEST_LOADER[:2]


def check_copies(facts: Facts) -> Result:
    """Check that the search path has no second loader that could replace the driver's loader."""
    if facts.loader is None:
        return NO_LOADER
    if facts.loader.is_private:
        return ok("torch loads the GPU runtime's loader before any other copy.")
    system_loader = find_loader({**facts.environ, "LD_LIBRARY_PATH": ""})
    # On Windows a copy on PATH comes after System32, but some programs search PATH first.
    others = {}
    for copy in list_loaders(facts.environ):
        if system_loader and not os.path.samefile(copy.path, system_loader.path):
            others[copy.path.resolve()] = str(copy)
    if not others:
        return ok("No second copy of the loader is on the search path.")
    return Result(
        "warning",
        f"A second loader ({'; '.join(others.values())}) can be loaded instead of the driver's "
        f"loader ({system_loader}). A loader that is newer than the driver can hide the GPU.",
        advise("Delete the second loader, or remove its folder from the search path"),
    )


def check_driver(facts: Facts) -> Result:
    """Report the driver's version. On Windows, also check that it exists and has no known bug."""
    adapters = hardware.list_intel_adapters()
    if adapters:
        return check_adapters(adapters, packages.read_triton_version())
    if WINDOWS:
        result = Result("failure", f"No Intel graphics driver is installed. {describe_gpus(facts)}")
        return add_driver_fix(result, facts, "driver")
    driver = find_driver(facts.environ)
    if driver is None:
        return Result("skipped", f"The GPU driver ({libraries.DRIVER}) is not installed.")
    version = driver.version or "unknown"
    return ok(f"The GPU driver is {driver.path}, version {version}. {describe_gpus(facts)}")


def check_adapters(adapters: list[tuple[str, str]], triton: tuple[int, ...]) -> Result:
    """Report the worst known bug in the drivers of these Windows display adapters, if any.

    Each adapter is a name and a driver version. `triton` is the installed version of Triton.
    """
    for bug in json.loads(BAD_DRIVERS.read_bytes()):
        if "triton" in bug and parse_version(bug["triton"]) != triton:
            continue
        for name, version in adapters:
            installed = parse_version(version)
            is_before = installed and installed < parse_version(bug.get("before", ""))
            if is_before or version in bug.get("versions", ()):
                detail = f"{name} has driver {version}. {bug['symptom']} (see {bug['source']})."
                return report_problem(DRIVER_KERNEL, bug["status"], detail, advise(bug["fix"]))
    return ok(" ".join(f"{name} has driver {version}." for name, version in adapters))


def check_kernel_compiler(facts: Facts) -> Result:
    """Check that IGC loads. Without it the driver lists the GPU, but fails at the first kernel."""
    if WINDOWS:
        return report_only_for("Linux")
    driver = find_driver(facts.environ)
    if driver is None or not driver.kernel_compiler:
        return Result(
            "skipped", "No driver that uses a kernel compiler was found.", AN_EARLIER_CHECK
        )
    errors = facts.ask("load_beside", str(driver.path), *driver.kernel_compiler)["errors"]
    if not errors:
        return ok(f"The driver can load {' and '.join(driver.kernel_compiler)}.")

    detail = f"The driver's kernel compiler, IGC, is missing: {next(iter(errors.values()))}."
    return add_install_fix(
        Result("failure", detail),
        facts,
        "kernel-compiler",
        KERNEL_COMPILER_MISSING.id,
        packages=[library.replace(".so.", "") for library in errors],
        parts=[gpu_runtime.DRIVER],
    )


def check_opencl(facts: Facts) -> Result:
    """Check that OpenCL can find Intel's driver, which oneDNN needs for matrix products."""
    if WINDOWS:
        return report_only_for("Linux")
    listed = " ".join(libraries.list_opencl_drivers(facts.environ))
    is_private = libraries.OPENCL_DRIVER in state.find_libraries_in_use(facts.environ)
    if is_private or libraries.OPENCL_DRIVER in listed:
        has_mesa = any(name in listed for name in _MESA_OPENCL_DRIVERS)
        if not has_mesa or text(facts.environ, "ONEAPI_DEVICE_SELECTOR").startswith("level_zero"):
            return ok("Intel's OpenCL driver is installed.")
        detail = (
            "Mesa's OpenCL driver is installed next to Intel's, and can crash Triton's kernels "
            "(see intel-xpu-backend-for-triton issue 7617)."
        )
        select = ["export", "ONEAPI_DEVICE_SELECTOR=level_zero:0"]
        return Result("warning", detail, advise("If kernels crash, use only Level Zero", select))
    if facts.loader is None:
        return NO_LOADER

    vendors = text(facts.environ, "OCL_ICD_VENDORS") or libraries.OPENCL_VENDORS
    if libraries.OPENCL_DRIVER in " ".join(libraries.list_opencl_drivers({})):
        detail = f"Setting OCL_ICD_VENDORS={vendors} hides Intel's OpenCL driver."
        return Result(
            "warning", detail, advise("Remove the variable", ["unset", "OCL_ICD_VENDORS"])
        )
    result = Result("warning", f"Intel's OpenCL driver, which oneDNN needs, is not in {vendors}.")
    # The GPU runtime is downloaded for this only after a matrix product has failed.
    return add_install_fix(result, facts, "opencl", OPENCL_MISSING.id, [OPENCL_PACKAGE], parts=[])


def check_ocloc(facts: Facts) -> Result:
    """Check that Inductor has a working ocloc (Intel's offline compiler), or does not need it."""
    if WINDOWS:
        return report_only_for("Linux")
    program = ocloc.find_program(facts.environ)
    detail = "ocloc is not installed, or is not on PATH."
    fix: Advice = ()
    if program:
        fault = ocloc.find_problem(program, facts.environ)
        if fault is None:
            return ok(f"Inductor can use {program}.")
        detail = f"Inductor cannot use this ocloc. {fault}"
        # The usual advice is to install the distribution's ocloc, which would be the same one.
        fix = advise("Let Inductor work without ocloc", ["export", f"{KERNEL_FORMAT}=spv"])

    chosen = facts.environ.get(KERNEL_FORMAT)
    if chosen == "spv":
        return ok(f"{detail} It is not needed, because {KERNEL_FORMAT} is spv.")
    torch = packages.find_folder("torch")
    inductor = torch / "_inductor/utils.py" if torch else None
    if inductor and inductor.is_file() and b"zebin" not in inductor.read_bytes():
        return ok(f"{detail} This torch does not run it.")

    status: Status = "failure" if torch or packages.find_intel_backend() else "warning"
    if chosen:
        detail += f" Inductor needs it, because {KERNEL_FORMAT} is {chosen}."
    if chosen or not facts.repairs:
        return report_problem(OCLOC_MISSING, status, detail, fix)
    repair = f"Inductor will work without ocloc ({KERNEL_FORMAT}=spv)."
    return facts.report_repairable(OCLOC_MISSING, detail, repair)
