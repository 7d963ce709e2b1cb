"""The tasks that can crash or hang. A child process runs this with TASK and its arguments."""

import ctypes
import importlib.util
import json
import os
import sys
import traceback
import warnings
from collections.abc import Sequence
from contextlib import suppress
from ctypes import byref, c_uint32, c_void_p
from pathlib import Path
from typing import Any

from ..._machine import WINDOWS, sycl
from ..._store import Store
from ..._triton import seam

CAPABILITIES = (
    "has_subgroup_matrix_multiply_accumulate",
    "has_subgroup_matrix_multiply_accumulate_tensor_float32",
    "has_subgroup_2d_block_io",
    "has_bfloat16_conversions",
)
_DEVICE_PROPERTIES = 3  # ze_structure_type_t


class _DeviceProperties(ctypes.Structure):
    """ze_device_properties_t, with the fields that we do not read as padding."""

    _fields_ = (
        ("stype", c_uint32),
        ("next", c_void_p),
        ("type", c_uint32),
        ("padding", ctypes.c_byte * 92),
        ("name", ctypes.c_char * 256),
    )


def devices(path: str) -> dict[str, Any]:
    loader = ctypes.CDLL(path)
    result = loader.zeInit(0) & 0xFFFFFFFF
    if result:
        return {"result": result, "devices": []}

    def handles(function: Any, *owner: c_void_p) -> list[c_void_p]:
        count = c_uint32(0)
        function(*owner, byref(count), None)
        array = (c_void_p * count.value)()
        function(*owner, byref(count), array)
        return [c_void_p(handle) for handle in array]

    found = []
    for driver in handles(loader.zeDriverGet):
        version = c_uint32(0)
        loader.zeDriverGetApiVersion(driver, byref(version))
        api = f"{version.value >> 16}.{version.value & 0xFFFF}"
        for device in handles(loader.zeDeviceGet, driver):
            properties = _DeviceProperties(stype=_DEVICE_PROPERTIES)
            loader.zeDeviceGetProperties(device, byref(properties))
            name = properties.name.decode(errors="replace")
            found.append({"api": api, "name": name, "type": properties.type})
    return {"result": 0, "devices": found}


def imports(*modules: str) -> dict[str, Any]:
    """Import these modules. Of Triton, that is Intel's backend."""
    for module in modules:
        if module == "triton":
            _import_torch_first()
            importlib.import_module("triton.backends.intel.driver")
        else:
            importlib.import_module(module)
    return {}


def _import_torch_first() -> None:
    """As programs do. It loads the SYCL runtime."""
    if importlib.util.find_spec("torch"):
        import torch  # noqa: F401


def capabilities() -> dict[str, Any]:
    warnings.simplefilter("default")  # The parent looks for one.
    import torch

    found = []
    for index in range(torch.xpu.device_count() if torch.xpu.is_available() else 0):
        known = torch.xpu.get_device_capability(index)
        words = [f"{name}={'yes' if known.get(name) else 'no'}" for name in CAPABILITIES]
        found.append(", ".join(words))
    return {"devices": found}


def load(*paths: str) -> dict[str, Any]:
    """The error for each library that does not load, as a real run would try it."""
    sycl.load_runtime()
    errors = _load_errors(paths)
    if any("sycl" in error or WINDOWS for error in errors.values()):
        with suppress(Exception):  # Another check reports a broken torch.
            import torch  # noqa: F401 - it may find its SYCL runtime elsewhere

            errors = _load_errors(paths)
    return {"errors": errors}


def load_beside(driver: str, *names: str) -> dict[str, Any]:
    """A driver that is not the system's may find its libraries through its own run path."""
    elsewhere = [name for name in names if _load_errors([str(Path(driver).with_name(name))])]
    return {"errors": _load_errors(elsewhere)}


def _load_errors(paths: Sequence[str]) -> dict[str, str]:
    errors = {}
    for path in paths:
        try:
            ctypes.CDLL(path)
        except OSError as error:
            errors[path] = str(error)
    return errors


def spirv_utils() -> dict[str, Any]:
    _import_torch_first()
    _arm_repairs()
    from triton.backends.intel import driver
    from triton.runtime import build

    build.is_xpu = lambda: True  # The build needs no device.
    # With Triton's own Path and no encoding, as Triton reads it.
    source = getattr(driver, "Path", Path)(driver.__file__).with_name("driver.c").read_text()
    _KEPT.append(driver.compile_module_from_src(source, "spirv_utils"))
    return {}


def matrix_product() -> dict[str, Any]:
    """Small whole numbers are exact in every precision that a GPU may use."""
    import torch

    size = range(16)
    values = [[(3 * row + column) % 7 for column in size] for row in size]
    expected = [[sum(values[i][k] * values[k][j] for k in size) for j in size] for i in size]
    matrix = torch.tensor(values, dtype=torch.float32, device="xpu")
    return {"correct": (matrix @ matrix).cpu().tolist() == expected}


def kernel(device: str) -> dict[str, Any]:
    _arm_repairs()
    from .kernel import masked_copy

    return masked_copy(device)


def compiled(device: str) -> dict[str, Any]:
    """As a user's code does. With `fullgraph`, a failure cannot fall back to eager mode."""
    import torch

    _arm_repairs()

    def function(values: Any) -> Any:
        return (values * 2 + 1).relu()

    source = torch.arange(-32, 32, dtype=torch.float32, device=device)
    result = torch.compile(function, fullgraph=True)(source)
    return {"correct": result.cpu().tolist() == [max(2 * n + 1, 0) for n in range(-32, 32)]}


def _arm_repairs() -> None:
    """The hook is off here. Whatever a repair stores goes to doctor's scratch folder."""
    seam.arm(Store(Path(os.environ["TRITON_CACHE_DIR"], "store")), {})


_KEPT: list[object] = []  # Unloading a helper early can crash.

if __name__ == "__main__":
    if sys.platform == "win32":
        ctypes.WinDLL("kernel32").SetErrorMode(0x8003)  # A crash must not open a dialog.
    else:
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # Nor leave a core file.
    task, *arguments = sys.argv[1:]
    try:
        answer = globals()[task](*arguments)
    except Exception as error:  # noqa: BLE001 - the parent reports it
        traceback.print_exc()
        answer = {"exception": f"{type(error).__name__}: {error}"}
    sys.stdout.write(f"\nlz-sdk-answer:{json.dumps(answer)}\n")
    sys.exit("exception" in answer)
