"""The tasks that can crash or hang, which doctor runs in a child process.

The arguments are `hook` or `no-hook`, the task's name, and the task's arguments. With `hook`, the
start-up hook prepares this process exactly as it prepares the user's program.
"""

import ctypes
import importlib.util
import json
import logging
import os
import sys
import traceback
import warnings
from collections.abc import Callable, Sequence
from contextlib import suppress
from ctypes import byref, c_uint32, c_void_p
from pathlib import Path
from typing import Any

import _level_zero_sdk_hook as hook

from .. import _log
from .._cache import Cache
from .._gpu_runtime import load as gpu_runtime
from .._system import WINDOWS, sycl

# Each with the other names that releases of torch give it.
_CAPABILITIES = {
    "has_subgroup_matrix_multiply_accumulate": [],
    "has_subgroup_matrix_multiply_accumulate_tensor_float32": [
        "has_subgroup_matrix_multiply_accumulate_tf32"
    ],
    "has_subgroup_2d_block_io": [],
    "has_bfloat16_conversions": [],
}
_DEVICE_PROPERTIES = 3  # ze_structure_type_t
_KEPT: list[object] = []  # Unloading a helper early can crash.


class _DeviceProperties(ctypes.Structure):
    """Lays out ze_device_properties_t, with the fields that we do not read as padding."""

    _fields_ = (
        ("stype", c_uint32),
        ("next", c_void_p),
        ("type", c_uint32),
        ("padding", ctypes.c_byte * 92),
        ("name", ctypes.c_char * 256),
    )


def devices(path: str) -> dict[str, Any]:
    """List the devices of the loader at this path."""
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
    """Import torch if there is one, as programs do. It loads the SYCL runtime."""
    if importlib.util.find_spec("torch"):
        import torch  # noqa: F401


def capabilities() -> dict[str, Any]:
    """List the flags of each GPU that torch sees."""
    warnings.simplefilter("default")  # The parent looks for one.
    import torch

    if not torch.xpu.is_available():
        return {"devices": []}
    reports = map(torch.xpu.get_device_capability, range(torch.xpu.device_count()))
    return {"devices": [{name: _flag(name, each) for name in _CAPABILITIES} for each in reports]}


def _flag(name: str, reported: dict[str, Any]) -> bool | None:
    """Read one flag, or return None if this torch does not report it."""
    for spelling in [name, *_CAPABILITIES[name]]:
        if spelling in reported:
            return bool(reported[spelling])
    return None


def load(*paths: str) -> dict[str, Any]:
    """Give the error of each library that does not load, as a real run would try it."""
    sycl.load_runtime()
    errors = _load_errors(paths)
    if any("sycl" in error or WINDOWS for error in errors.values()):
        with suppress(Exception):  # Another check reports a broken torch.
            import torch  # noqa: F401 - it may find its SYCL runtime elsewhere

            errors = _load_errors(paths)
    return {"errors": errors}


def load_beside(driver: str, *names: str) -> dict[str, Any]:
    """Give the errors of the libraries that load neither from the driver's folder nor by name."""
    elsewhere = [name for name in names if _load_errors([str(Path(driver).with_name(name))])]
    return {"errors": _load_errors(elsewhere)}


def load_in_turn(*paths: str) -> dict[str, Any]:
    """Give the error of each library that does not load, with nothing else loaded before."""
    return {"errors": _load_errors(paths)}


def _load_errors(paths: Sequence[str]) -> dict[str, str]:
    errors = {}
    for path in paths:
        try:
            ctypes.CDLL(path)
        except OSError as error:
            errors[path] = str(error)
    return errors


def spirv_utils() -> dict[str, Any]:
    """Have Triton get and load its main helper."""
    _import_torch_first()
    from triton.backends.intel import driver
    from triton.runtime import build

    build.is_xpu = lambda: True  # The build needs no device.
    # With Triton's own Path and no encoding, as Triton reads it.
    source = getattr(driver, "Path", Path)(driver.__file__).with_name("driver.c").read_text()
    _KEPT.append(driver.compile_module_from_src(source, "spirv_utils"))
    return {}


def helper_labels() -> dict[str, Any]:
    """List the label of each variant of each helper that Triton may ask for."""
    from .._triton import helper_calls

    return {"labels": helper_calls.labels()}


def prebuild() -> dict[str, Any]:
    """Build the missing helpers as `lz-sdk prebuild` does. They go to the scratch folder."""
    from .. import _build_helpers

    stored = _build_helpers.build_missing(Cache())
    return {"labels": [helper.entry.label for helper in stored]}


def matrix_product() -> dict[str, Any]:
    """Multiply two matrices of small whole numbers, which are exact in every precision."""
    import torch

    size = range(16)
    values = [[(3 * row + column) % 7 for column in size] for row in size]
    expected = [[sum(values[i][k] * values[k][j] for k in size) for j in size] for i in size]
    matrix = torch.tensor(values, dtype=torch.float32, device="xpu")
    return {"correct": (matrix @ matrix).cpu().tolist() == expected}


def kernel(device: str) -> dict[str, Any]:
    """Run a masked load on this device."""
    from .kernel import masked_copy

    return masked_copy(device)


def compiled(*devices: str) -> dict[str, Any]:
    """Compile one graph with a part on each of these devices, and run it."""
    import torch

    def function(*parts: Any) -> Any:
        return [(values * 2 + 1).relu() for values in parts]

    sources = [torch.arange(-32, 32, dtype=torch.float32, device=device) for device in devices]
    # With `fullgraph`, a failure cannot fall back to eager mode.
    results = torch.compile(function, fullgraph=True)(*sources)
    expected = [max(2 * number + 1, 0) for number in range(-32, 32)]
    return {"correct": all(result.cpu().tolist() == expected for result in results)}


def _install_hook() -> None:
    """Do what the .pth file does when the user's program starts."""
    del os.environ["LZ_SDK_DISABLE"]
    hook.install()
    # The hook would warn about downloads that only doctor forbids. Other checks report those.
    _log.logger.addHandler(logging.NullHandler())
    _log.logger.propagate = False


def _crash_quietly() -> None:
    """Keep a crash from opening a dialog, or leaving a core file."""
    if sys.platform == "win32":
        ctypes.WinDLL("kernel32").SetErrorMode(0x8003)
    else:
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))


_Task = Callable[..., dict[str, Any]]
# These do not import torch, but need the GPU libraries that torch would get.
_LIBRARY_TASKS: list[_Task] = [devices, load, load_beside]
_TASKS: list[_Task] = [
    *_LIBRARY_TASKS,
    *(load_in_turn, imports, capabilities, spirv_utils, helper_labels, prebuild),
    *(matrix_product, kernel, compiled),
]


def _main() -> None:
    _crash_quietly()
    mode, name, *arguments = sys.argv[1:]
    [task] = [each for each in _TASKS if each.__name__ == name]
    try:
        if mode == "hook":
            _install_hook()
            if task in _LIBRARY_TASKS:
                gpu_runtime.on_import()  # What the hook calls at `import torch`.
        answer = task(*arguments)
    except Exception as error:  # noqa: BLE001 - the parent reports it
        traceback.print_exc()
        message = str(error).partition("\nSet TORCHDYNAMO_VERBOSE=1")[0].strip()
        answer = {"exception": f"{type(error).__name__}: {message}"}
    sys.stdout.write(f"\nlz-sdk-answer:{json.dumps(answer)}\n")
    sys.exit("exception" in answer)


if __name__ == "__main__":
    _main()
