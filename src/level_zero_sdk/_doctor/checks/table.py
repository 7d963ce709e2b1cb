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


class CheckDefinition(NamedTuple):
    id: str
    group: str
    run: Callable[[Facts], Result]
    slow: bool = False  # It asks a device or runs a compiler.
    follows: Sequence[str] = ()  # Where one of these checks fails, this one's failure is no news.


CHECKS = [
    CheckDefinition("torch", "wheels", wheels.check_torch),
    CheckDefinition("triton", "wheels", wheels.check_triton, follows=["torch"]),
    CheckDefinition("msvc-runtime", "wheels", msvc_runtime.check_msvc_runtime),
    CheckDefinition("oneapi", "compiler", sycl.check_clash, follows=["hook"]),
    CheckDefinition("code-page", "compiler", compiler.check_code_page, follows=["hook"]),
    CheckDefinition("compiler", "compiler", compiler.check_compiler),
    CheckDefinition("prebuilt", "compiler", compiler.check_prebuilt, follows=["compiler"]),
    CheckDefinition(
        "sycl-headers", "compiler", sycl.check_headers, follows=["torch", "triton", "oneapi"]
    ),
    CheckDefinition("settings", "sdk", installation.check_settings),
    CheckDefinition("hook", "sdk", installation.check_hook),
    CheckDefinition("sdk-integrity", "sdk", sdk.check_integrity),
    CheckDefinition("variables", "sdk", sdk.check_variables),
    CheckDefinition("python-dev", "compiler", compiler.check_dev_files, follows=["hook"]),
    CheckDefinition("loader", "gpu", driver.check_loader, follows=["driver"]),
    CheckDefinition("loader-copies", "gpu", driver.check_copies),
    CheckDefinition("triton-cache", "compiler", cache.check_cache),
    CheckDefinition("long-paths", "compiler", compiler.check_long_paths),
    CheckDefinition("gpu-access", "gpu", device.check_access),
    CheckDefinition(
        "devices", "gpu", device.check_devices, slow=True, follows=["driver", "gpu-access"]
    ),
    CheckDefinition(
        "capabilities",
        "gpu",
        device.check_capabilities,
        slow=True,
        follows=["torch", "msvc-runtime", "loader", "gpu-access", "devices"],
    ),
    # After the driver, which decides which SDK is fetched.
    CheckDefinition("sdk", "sdk", sdk.check_sdk, follows=["hook", "sdk-integrity"]),
    CheckDefinition("opencl", "gpu", opencl.check_opencl, follows=["gpu-access", "devices"]),
    CheckDefinition("ocloc", "gpu", driver.check_ocloc, follows=["hook"]),
    CheckDefinition("driver", "gpu", driver.check_driver),
    CheckDefinition(
        "probe", "compiler", proof.check_probe, slow=True, follows=["compiler", "loader"]
    ),
    CheckDefinition(
        "spirv-utils", "compiler", proof.check_spirv_utils, slow=True, follows=[*_NEEDED_BY_A_BUILD]
    ),
    CheckDefinition(
        "kernel",
        "gpu",
        proof.check_kernel,
        slow=True,
        follows=[*_NEEDED_BY_A_BUILD, "spirv-utils", "driver", "capabilities", "ocloc"],
    ),
]
# The checks that can find each problem, so that a step of `fix` can be named by its own id.
CHECKS_FOR = {
    **{"torch-without-xpu": ["torch"], "torch-dll": ["torch"], "wrong-triton": ["triton"]},
    **{"oneapi-clash": ["oneapi"], "no-compiler": ["compiler"], "compiler-flags": ["compiler"]},
    **{"msvc-environment": ["compiler"], "bad-setting": ["settings"], "sdk-old": ["sdk"]},
    **{"sdk-missing": ["sdk", "sdk-integrity"], "python-dev-files": ["python-dev"]},
    **{"loader-link": ["probe"], "loader-missing": ["loader"], "loader-old": ["loader"]},
    **{"stale-cache": ["triton-cache"], "long-path": ["long-paths"], "ocloc-missing": ["ocloc"]},
    **{"no-device": ["gpu-access", "devices"], "opencl-missing": ["opencl"]},
    **{"driver-kernel": ["driver", "kernel"], "helper-load": ["spirv-utils"]},
    **{"device-crash": ["devices", "capabilities"], "device-selector": ["capabilities"]},
}
