"""Runs one of doctor's tasks in a child process, because a task can crash or hang.

The arguments are `hook` or `no-hook`, the task's name in `_TASKS`, and the task's arguments. With
`hook`, the startup hook prepares this process exactly as it prepares the user's program. The task's
result is printed as JSON, which child_runner.py reads.
"""

import ctypes
import importlib.util
import json
import logging
import os
import sys
import traceback
import warnings
from collections.abc import Callable
from contextlib import suppress
from ctypes import byref, c_uint32, c_void_p
from pathlib import Path
from typing import Any

import _level_zero_sdk_hook as hook

from .. import _log
from .._cache import Cache
from .._gpu_runtime import load as gpu_runtime
from .._system import WINDOWS, sycl

# The GPU features to report, each with the other names that some releases of torch use for it.
_CAPABILITIES = {
    "has_subgroup_matrix_multiply_accumulate": [],
    "has_subgroup_matrix_multiply_accumulate_tensor_float32": [
        "has_subgroup_matrix_multiply_accumulate_tf32"
    ],
    "has_subgroup_2d_block_io": [],
    "has_bfloat16_conversions": [],
}
_DEVICE_PROPERTIES = 3  # ze_structure_type_t
_LOADED_HELPERS: list[object] = []  # Unloading a helper before the process ends can crash.


class _DeviceProperties(ctypes.Structure):
    """The C struct ze_device_properties_t. The fields that we do not read are padding."""

    _fields_ = (
        ("stype", c_uint32),
        ("next", c_void_p),
        ("type", c_uint32),
        ("padding", ctypes.c_byte * 92),
        ("name", ctypes.c_char * 256),
    )


def _list_devices(loader_path: str) -> dict[str, Any]:
    """Return the result code of zeInit, and the devices that this Level Zero loader lists."""
    loader = ctypes.CDLL(loader_path)
    result = loader.zeInit(0) & 0xFFFFFFFF
    if result:
        return {"result": result, "devices": []}

    def get_handles(function: Any, *owner: c_void_p) -> list[c_void_p]:
        """Call a Level Zero function twice: to count its handles, and then to get them."""
        count = c_uint32(0)
        function(*owner, byref(count), None)
        array = (c_void_p * count.value)()
        function(*owner, byref(count), array)
        return [c_void_p(handle) for handle in array]

    devices = []
    for driver in get_handles(loader.zeDriverGet):
        version = c_uint32(0)
        loader.zeDriverGetApiVersion(driver, byref(version))
        api = f"{version.value >> 16}.{version.value & 0xFFFF}"
        for device in get_handles(loader.zeDeviceGet, driver):
            properties = _DeviceProperties(stype=_DEVICE_PROPERTIES)
            loader.zeDeviceGetProperties(device, byref(properties))
            name = properties.name.decode(errors="replace")
            devices.append({"api": api, "name": name, "type": properties.type})
    return {"result": 0, "devices": devices}


def _import_modules(*modules: str) -> dict[str, Any]:
    """Import these modules, to see whether that raises. For "triton", import Intel's backend."""
    for module in modules:
        if module == "triton":
            _import_torch_first()
            importlib.import_module("triton.backends.intel.driver")
        else:
            importlib.import_module(module)
    return {}


def _import_torch_first() -> None:
    """Import torch if it is installed. It loads the SYCL runtime that Triton's helpers need."""
    if importlib.util.find_spec("torch"):
        import torch  # noqa: F401


def _list_capabilities() -> dict[str, Any]:
    """Report the features of each GPU that torch sees. None means that torch does not say."""
    warnings.simplefilter("default")  # The parent process looks for a warning in the output.
    import torch

    if not torch.xpu.is_available():
        return {"devices": []}
    devices = []
    for index in range(torch.xpu.device_count()):
        reported = torch.xpu.get_device_capability(index)
        features = {}
        for name, other_names in _CAPABILITIES.items():
            values = [reported[key] for key in (name, *other_names) if key in reported]
            features[name] = bool(values[0]) if values else None
        devices.append(features)
    return {"devices": devices}


def _load_libraries(*paths: str) -> dict[str, Any]:
    """Load these libraries in order. Under "errors", map each that fails to its error message."""
    errors = {}
    for path in paths:
        try:
            ctypes.CDLL(path)
        except OSError as error:
            errors[path] = str(error)
    return {"errors": errors}


def _load_libraries_with_sycl(*paths: str) -> dict[str, Any]:
    """Load the SYCL runtime and then these libraries, as a program would. Return the errors."""
    sycl.load_runtime()
    answer = _load_libraries(*paths)
    if any("sycl" in error or WINDOWS for error in answer["errors"].values()):
        with suppress(Exception):  # Another check reports a broken torch.
            import torch  # noqa: F401 - it may find its SYCL runtime elsewhere

            answer = _load_libraries(*paths)
    return answer


def _load_driver_libraries(driver: str, *names: str) -> dict[str, Any]:
    """Load each library from the folder of `driver`, or else by name. Return the errors."""
    not_in_folder = [
        name for name in names if _load_libraries(str(Path(driver).with_name(name)))["errors"]
    ]
    return _load_libraries(*not_in_folder)


def _load_spirv_utils() -> dict[str, Any]:
    """Make Triton build (or find) and load its main helper, spirv_utils. A failure raises."""
    _import_torch_first()
    from triton.backends.intel import driver
    from triton.runtime import build

    build.is_xpu = lambda: True  # The build needs no device.
    # Read the file as Triton does: with no encoding, and with its Path, which we may have patched.
    source = getattr(driver, "Path", Path)(driver.__file__).with_name("driver.c").read_text()
    _LOADED_HELPERS.append(driver.compile_module_from_src(source, "spirv_utils"))
    return {}


def _list_helper_labels() -> dict[str, Any]:
    """List the cache label of each variant of each helper that Triton may need."""
    from .._triton import helper_calls

    return {"labels": helper_calls.list_labels()}


def _prebuild_helpers() -> dict[str, Any]:
    """Build Triton's missing helpers into the scratch cache, and return all helpers' labels."""
    from .. import _build_helpers

    helpers = _build_helpers.build_missing(Cache())
    return {"labels": [helper.entry.label for helper in helpers]}


def _multiply_matrices() -> dict[str, Any]:
    """Multiply two matrices on the GPU, and report whether the product is correct.

    The values are small integers, so the product is exact in every precision.
    """
    import torch

    size = range(16)
    values = [[(3 * row + column) % 7 for column in size] for row in size]
    expected = [[sum(values[i][k] * values[k][j] for k in size) for j in size] for i in size]
    matrix = torch.tensor(values, dtype=torch.float32, device="xpu")
    return {"correct": (matrix @ matrix).cpu().tolist() == expected}


def _run_kernel(device: str) -> dict[str, Any]:
    """Run a small Triton kernel on this device, and report whether its values are correct."""
    from .kernel import masked_copy

    return masked_copy(device)


def _run_compiled_graph(*devices: str) -> dict[str, Any]:
    """Run one `torch.compile` graph with a tensor on each device. Report whether it is correct."""
    import torch

    def compute(*parts: Any) -> Any:
        return [(values * 2 + 1).relu() for values in parts]

    sources = [torch.arange(-32, 32, dtype=torch.float32, device=device) for device in devices]
    # With `fullgraph`, a failure cannot fall back to eager mode.
    results = torch.compile(compute, fullgraph=True)(*sources)
    expected = [max(2 * number + 1, 0) for number in range(-32, 32)]
    return {"correct": all(result.cpu().tolist() == expected for result in results)}


_TASKS: dict[str, Callable[..., dict[str, Any]]] = {
    "devices": _list_devices,
    "load": _load_libraries_with_sycl,
    "load_beside": _load_driver_libraries,
    "load_in_turn": _load_libraries,
    "imports": _import_modules,
    "capabilities": _list_capabilities,
    "spirv_utils": _load_spirv_utils,
    "helper_labels": _list_helper_labels,
    "prebuild": _prebuild_helpers,
    "matrix_product": _multiply_matrices,
    "kernel": _run_kernel,
    "compiled": _run_compiled_graph,
}
# These tasks do not import torch, but need the GPU runtime that `import torch` would load.
_NEED_GPU_RUNTIME = ("devices", "load", "load_beside")


def _main() -> None:
    """Run the task that the command line names, and print its result or exception as JSON."""
    # A crash must not open a dialog or leave a core file.
    if sys.platform == "win32":
        ctypes.WinDLL("kernel32").SetErrorMode(0x8003)
    else:
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))

    mode, task, *args = sys.argv[1:]
    try:
        if mode == "hook":  # Do what the .pth file does when the user's program starts.
            del os.environ["LZ_SDK_DISABLE"]
            hook.install()
            # The hook would warn about downloads that only doctor forbids.
            _log.logger.addHandler(logging.NullHandler())
            _log.logger.propagate = False
            if task in _NEED_GPU_RUNTIME:
                gpu_runtime.on_import()
        answer = _TASKS[task](*args)
    except Exception as error:  # noqa: BLE001 - the parent process reports it
        traceback.print_exc()
        message = str(error).partition("\nSet TORCHDYNAMO_VERBOSE=1")[0].strip()
        answer = {"exception": f"{type(error).__name__}: {message}"}
    sys.stdout.write(f"\nlz-sdk-answer:{json.dumps(answer)}\n")
    sys.exit("exception" in answer)


if __name__ == "__main__":
    _main()
