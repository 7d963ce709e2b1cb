"""The OpenCL drivers, which oneDNN and Triton use beside Level Zero."""

from contextlib import suppress
from pathlib import Path

from ..._machine import WINDOWS, distribution
from ..._problems.device import OPENCL_MISSING
from ..._settings import path_list, text
from ..facts import Facts
from ..result import Result, ok, only_on
from .driver import NO_LOADER, with_packages

_VENDORS = "/etc/OpenCL/vendors"
_INTELS = "libigdrcl"
_MESAS = ("libRusticlOpenCL", "libMesaOpenCL")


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
    return with_packages(result, facts, OPENCL_MISSING, summary, [distribution.OPENCL])


def _libraries(vendors: str) -> list[str]:
    """The variable may name a folder of .icd files, one such file, or a library."""
    names = [vendors]
    for file in [Path(vendors)] if vendors.endswith(".icd") else Path(vendors).glob("*.icd"):
        with suppress(OSError):
            names.append(file.read_text("latin-1"))
    return names
