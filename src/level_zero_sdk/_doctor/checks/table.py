"""Every check, root causes first."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from ..facts import Facts
from ..result import Result
from . import (
    cache,
    compiler,
    device,
    driver,
    installation,
    msvc_runtime,
    opencl,
    proof,
    sdk,
    sycl,
    wheels,
)

GROUPS = ("sdk", "compiler", "wheels", "gpu")
_NEEDED_BY_A_BUILD = (
    *("sdk", "compiler", "loader", "torch", "triton", "msvc-runtime"),
    *("python-dev", "sycl-headers", "oneapi", "code-page", "probe"),
)


class CheckEntry(NamedTuple):
    id: str
    group: str
    run: Callable[[Facts], Result]
    slow: bool = False  # It asks a device or runs a compiler.
    follows: Sequence[str] = ()  # Where one of these checks fails, this one's failure is no news.


CHECKS = [
    CheckEntry("torch", "wheels", wheels.check_torch),
    CheckEntry("triton", "wheels", wheels.check_triton, follows=["torch"]),
    CheckEntry("msvc-runtime", "wheels", msvc_runtime.check_msvc_runtime),
    CheckEntry("oneapi", "compiler", sycl.check_clash, follows=["hook"]),
    CheckEntry("code-page", "compiler", compiler.check_code_page, follows=["hook"]),
    CheckEntry("compiler", "compiler", compiler.check_compiler),
    CheckEntry("prebuilt", "compiler", compiler.check_prebuilt, follows=["compiler"]),
    CheckEntry(
        "sycl-headers", "compiler", sycl.check_headers, follows=["torch", "triton", "oneapi"]
    ),
    CheckEntry("settings", "sdk", installation.check_settings),
    CheckEntry("hook", "sdk", installation.check_hook),
    CheckEntry("sdk-integrity", "sdk", sdk.check_integrity),
    CheckEntry("variables", "sdk", sdk.check_variables),
    CheckEntry("python-dev", "compiler", compiler.check_dev_files, follows=["hook"]),
    CheckEntry("loader", "gpu", driver.check_loader, follows=["driver"]),
    CheckEntry("loader-copies", "gpu", driver.check_copies),
    CheckEntry("triton-cache", "compiler", cache.check_cache),
    CheckEntry("long-paths", "compiler", compiler.check_long_paths),
    CheckEntry("gpu-access", "gpu", device.check_access),
    CheckEntry("devices", "gpu", device.check_devices, slow=True, follows=["driver", "gpu-access"]),
    CheckEntry(
        "capabilities",
        "gpu",
        device.check_capabilities,
        slow=True,
        follows=["torch", "msvc-runtime", "loader", "gpu-access", "devices"],
    ),
    # After the driver, which decides which SDK is fetched.
    CheckEntry("sdk", "sdk", sdk.check_sdk, follows=["hook", "sdk-integrity"]),
    CheckEntry("opencl", "gpu", opencl.check_opencl, follows=["gpu-access", "devices"]),
    CheckEntry("ocloc", "gpu", driver.check_ocloc, follows=["hook"]),
    CheckEntry("driver", "gpu", driver.check_driver),
    CheckEntry("probe", "compiler", proof.check_probe, slow=True, follows=["compiler", "loader"]),
    CheckEntry(
        "spirv-utils", "compiler", proof.check_spirv_utils, slow=True, follows=[*_NEEDED_BY_A_BUILD]
    ),
    CheckEntry(
        "kernel",
        "gpu",
        proof.check_kernel,
        slow=True,
        follows=[*_NEEDED_BY_A_BUILD, "spirv-utils", "driver", "capabilities", "ocloc"],
    ),
]

# Programs may go by a check's place in the JSON report. So these keep theirs, and new ones follow.
_RELEASED = [
    *("settings", "hook", "sdk", "sdk-integrity", "variables", "loader", "loader-copies"),
    *("driver", "gpu-access", "ocloc", "devices", "capabilities", "compiler", "python-dev"),
    *("sycl-headers", "oneapi", "code-page", "long-paths", "torch", "triton", "triton-cache"),
    *("probe", "spirv-utils", "kernel", "prebuilt"),
]
REPORT_ORDER = _RELEASED + [check.id for check in CHECKS if check.id not in _RELEASED]
