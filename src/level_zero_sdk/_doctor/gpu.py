"""Checks the GPU as programs see it: through the loader, then torch, then a matrix product.

Each test runs in a child process, because a bad driver can crash or hang.
"""

from functools import partial
from typing import Any

from .._advice import advise
from .._errors import SdkError
from .._explain.known import ze_results
from .._explain.known.device import (
    DEVICE_CRASH,
    DRIVER_KERNEL,
    ENABLE_RESIZABLE_BAR,
    NO_DEVICE,
    OPENCL_MISSING,
    find_small_bar_warning,
)
from .._explain.known.loading import LOADER_OLD
from .._gpu_runtime import find_driver
from .._settings import Changes, text
from .._system import WINDOWS, hardware, installed_torch, libraries, packages
from . import gpu_runtime, selection
from .child_runner import ChildFailed
from .driver import NO_LOADER, describe_gpus
from .driver_advice import LOADER_RELEASES, OPENCL_PACKAGE, advise_newer_driver
from .driver_fixes import add_driver_fix, add_install_fix, try_newer_runtime
from .facts import AN_EARLIER_CHECK, Facts, Result, ok
from .selection import GpuTest

_OTHER_DEVICE_TYPES = (2, 3, 4, 5)  # ze_device_type_t: CPU, FPGA, copy accelerator, NPU
_REINSTALL = advise("Reinstall the GPU driver, and remove any second copy of the loader")
_UPDATE_TORCH = advise("Update torch", audience="python")
_UNSUPPORTED = "not officially supported by PyTorch XPU"
# Every GPU of these families has matrix engines.
_WITH_CAPABILITIES = ("Alchemist", "Battlemage", "Lunar Lake", "Panther Lake", "Ponte Vecchio")
_FLAG_VALUES = {True: "yes", False: "no", None: "unknown"}


def run_gpu_test(facts: Facts, test: GpuTest, crash_message: str = "") -> Result:
    """Run a test on the GPU. If it fails, find out whether a variable or a second GPU is to blame.

    `crash_message` is the first sentence of the result if the test's child process fails.
    """
    result = selection.run_test(test, {}, crash_message)
    if result.status != "failure":
        return result
    gpu_count = max(len(facts.intel_gpus or ()), _count_loader_gpus(facts, {}))
    return selection.diagnose_failure(result, test, facts, gpu_count)


def check_devices(facts: Facts) -> Result:
    """Check that the Level Zero loader lists each Intel GPU, and find the cause if it does not."""
    if facts.loader is None:
        return NO_LOADER
    result = run_gpu_test(facts, partial(_test_loader, facts), "The loader cannot list the GPUs.")
    if result.status == "ok":
        return _check_for_unlisted_gpus(result, facts)
    if result.status == "warning":
        return result
    if not result.fix:
        return _diagnose_no_gpu(result, facts)
    return try_newer_runtime(result, facts, "devices", NO_DEVICE.id)


def _test_loader(facts: Facts, changes: Changes) -> Result:
    """Test whether the loader lists a GPU. If it only finds none, the failure has no advice."""
    answer = _ask_loader(facts, changes)
    if answer["result"]:
        detail = (
            f"The loader found no GPU: zeInit returned {ze_results.describe(answer['result'])}."
        )
        is_no_gpu = answer["result"] == ze_results.UNINITIALIZED
        return Result("failure", detail, () if is_no_gpu else _REINSTALL)
    devices = ", ".join(f"{each['name']} (API {each['api']})" for each in answer["devices"])
    if _count_loader_gpus(facts, changes):
        return ok(f"The loader lists {devices}.")
    others = f", only {devices}" if devices else ""
    return Result("failure", f"The loader lists no GPU{others}.")


def _check_for_unlisted_gpus(result: Result, facts: Facts) -> Result:
    """Turn the ok result of `devices` into a warning if the loader leaves out a usable GPU."""
    gpus = facts.intel_gpus or []
    listed = _count_loader_gpus(facts, {})
    if listed >= len(gpus):
        return result
    detail = f"The loader finds only {listed} of {len(gpus)} Intel GPUs. {result.detail}"
    small_bar = _explain_small_bar(facts)
    if small_bar:
        return Result("warning", f"{detail} {small_bar}", ENABLE_RESIZABLE_BAR)

    # The GPUs that a current driver would list here. The Windows registry also has removed GPUs.
    expected = [gpu for gpu in gpus if gpu.oldest_driver and gpu.is_reachable()]
    if WINDOWS or text(facts.environ, "ZE_AFFINITY_MASK"):
        expected = []
    too_old_for_expected = _explain_old_driver(facts, expected)
    too_old = too_old_for_expected or _explain_old_driver(facts, gpus)
    detail = f"{detail} {too_old or describe_gpus(facts)}"
    warning = Result("warning", detail, advise_newer_driver(facts), cause=NO_DEVICE.id)
    if too_old_for_expected:
        return add_driver_fix(warning, facts, "devices")
    if listed < len(expected):
        return try_newer_runtime(warning, facts, "devices", NO_DEVICE.id)
    return warning if too_old else result


def _diagnose_no_gpu(result: Result, facts: Facts) -> Result:
    """Add the cause and the fix to the failure of a loader that runs, but finds no GPU."""
    small_bar = _explain_small_bar(facts)
    if small_bar:
        return Result("failure", f"{result.detail} {small_bar}", ENABLE_RESIZABLE_BAR)
    too_old = _explain_old_driver(facts, facts.intel_gpus or [])
    result = result._replace(detail=f"{result.detail} {too_old or describe_gpus(facts)}")
    if WINDOWS or facts.intel_gpus == [] or too_old:
        return add_driver_fix(result, facts, "devices")

    errors = facts.ask("load", libraries.DRIVER, fix=_REINSTALL)["errors"]
    if errors:
        detail = f"{result.detail} The GPU driver does not load: {errors[libraries.DRIVER]}."
        return add_driver_fix(result._replace(detail=detail), facts, "devices")
    # The driver is installed, so installing it again would change nothing.
    if facts.has_failed("gpu-access", "kernel-compiler"):
        return result._replace(fix=AN_EARLIER_CHECK)
    fix = advise("Check that this GPU uses the kernel driver i915 or xe")
    result = result._replace(fix=fix + advise_newer_driver(facts))
    return try_newer_runtime(result, facts, "devices", NO_DEVICE.id)


def _explain_small_bar(facts: Facts) -> str | None:
    """Return a message if the driver warns that Resizable BAR is off, and that can hide a GPU."""
    gpus = facts.intel_gpus or []
    if gpus and all(gpu.kernel_driver == "i915" for gpu in gpus):
        return None  # With this kernel driver, the GPU works anyway.
    warning = find_small_bar_warning("\n".join(_ask_loader(facts, {})["output"]))
    return f"Resizable BAR is turned off. The driver says: {warning}" if warning else None


def _explain_old_driver(facts: Facts, gpus: list[hardware.Gpu]) -> str | None:
    """Return a message if the installed driver is known to be too old for one of these GPUs."""
    driver = find_driver(facts.environ)
    for gpu in gpus:
        if driver and gpu.is_too_new_for(driver.version):
            return (
                f"Driver {driver.version} is too old for GPU {gpu}, "
                f"which needs {gpu.oldest_driver} or newer."
            )
    return None


def _ask_loader(facts: Facts, changes: Changes) -> dict[str, Any]:
    """Call the loader in a child process. Return zeInit's `result` and the list of `devices`."""
    assert facts.loader is not None
    return facts.ask("devices", str(facts.loader.path), fix=_REINSTALL, changes=changes)


def _count_loader_gpus(facts: Facts, changes: Changes) -> int:
    """Count the GPUs that the loader lists. Return 0 if there is no loader, or if it crashes."""
    if facts.loader is None:
        return 0
    try:
        devices = _ask_loader(facts, changes)["devices"]
    except ChildFailed:
        return 0
    return sum(device["type"] not in _OTHER_DEVICE_TYPES for device in devices)


def check_capabilities(facts: Facts) -> Result:
    """Check that torch sees a GPU, and that it knows which features the GPU has."""
    if packages.find_folder("torch") is None:
        return Result("skipped", "torch is not installed.", AN_EARLIER_CHECK)
    if installed_torch.read_version() != installed_torch.UNKNOWN and not installed_torch.has_xpu():
        return Result("skipped", "This torch has no XPU support.", AN_EARLIER_CHECK)
    if not _count_loader_gpus(facts, {}):
        return Result("skipped", "The loader lists no GPU.", AN_EARLIER_CHECK)
    crash_message = "The loader lists the GPU, but torch cannot use it."
    result = run_gpu_test(facts, partial(_test_torch, facts), crash_message)
    if result.status != "failure":
        return result
    problem = DEVICE_CRASH
    if facts.loader and gpu_runtime.has_newer(gpu_runtime.LOADER, facts.loader.version):
        problem = LOADER_OLD
    return try_newer_runtime(result, facts, "capabilities", problem.id)


def _test_torch(facts: Facts, changes: Changes) -> Result:
    """Test whether torch lists an XPU device, supports it, and reports its capabilities."""
    fix = advise(f"Install a newer loader from {LOADER_RELEASES}", audience="linux")
    fix += _UPDATE_TORCH + advise_newer_driver(facts)
    if facts.has_failed("torch", "loader"):
        fix = AN_EARLIER_CHECK
    answer = facts.ask("capabilities", fix=fix, changes=changes)
    devices: list[dict[str, bool | None]] = answer["devices"]
    if not devices:
        return Result("failure", "The loader lists the GPU, but torch sees no XPU device.", fix)

    sentences = []
    for index, flags in enumerate(devices):
        values = ", ".join(f"{name}={_FLAG_VALUES[value]}" for name, value in flags.items())
        sentences.append(f"torch sees xpu:{index} with {values}.")
    detail = " ".join(sentences)
    for line in answer["output"]:
        if _UNSUPPORTED in line:
            warning = line.rpartition("Warning: ")[2]
            fix = advise("Use an Intel Arc GPU or newer. Older GPUs may fail")
            return Result("warning", f"torch warns: {warning} {detail}", fix)
    if _lacks_expected_capabilities(devices, facts.intel_gpus or []):
        detail = f"torch reports none of this GPU's capabilities, so Triton will be slow. {detail}"
        fix = advise(
            "Install the driver's libocloc, which torch needs to read the capabilities. "
            "It is in the package intel-ocloc, or intel-opencl-icd on older systems",
            audience="linux",
        )
        return Result("warning", detail, fix + advise_newer_driver(facts))
    return ok(detail)


def _lacks_expected_capabilities(
    devices: list[dict[str, bool | None]], gpus: list[hardware.Gpu]
) -> bool:
    """Return whether torch says "no" to every capability, though one of its GPUs must have some.

    `devices` has torch's capability flags for each device, and `gpus` is what the PCI bus shows.
    """
    values = {value for flags in devices for value in flags.values()}
    if True in values or False not in values:
        return False
    may_have_none = [gpu for gpu in gpus if gpu.family not in _WITH_CAPABILITIES]
    return len(may_have_none) < min(len(devices), len(gpus))


def torch_sees_gpu(facts: Facts) -> bool:
    """Return whether torch is installed and lists an XPU device."""
    try:
        if packages.find_folder("torch") is None or not _count_loader_gpus(facts, {}):
            return False
        return bool(facts.ask("capabilities")["devices"])
    except SdkError:
        return False


def check_matrix_product(facts: Facts) -> Result:
    """Check a matrix product on the GPU. It uses oneDNN, which can fail while the rest works."""
    if not torch_sees_gpu(facts):
        return Result("skipped", "torch sees no GPU.", AN_EARLIER_CHECK)
    test = partial(_test_matrix_product, facts)
    result = run_gpu_test(facts, test, "A matrix product failed on the GPU.")
    if result.status != "failure":
        return result
    opencl = facts.results.get("opencl")
    # If apt can install the OpenCL driver, the step of the opencl check does that.
    if result.cause == OPENCL_MISSING.id and opencl and opencl.step and opencl.step.is_skipped:
        parts = [gpu_runtime.DRIVER]
        return add_install_fix(
            result, facts, "matrix-product", OPENCL_MISSING.id, [OPENCL_PACKAGE], parts
        )
    return try_newer_runtime(result, facts, "matrix-product", DRIVER_KERNEL.id)


def _test_matrix_product(facts: Facts, changes: Changes) -> Result:
    """Test whether a matrix product gives the same values on the GPU as on the CPU."""
    update = (
        f"Update torch, because version {installed_torch.read_version()} may be older than this GPU"
    )
    fix = advise(update, audience="python") + advise_newer_driver(facts)
    opencl = facts.results.get("opencl")
    if facts.has_failed("kernel-compiler") or (opencl and opencl.step):
        fix = AN_EARLIER_CHECK
    if facts.ask("matrix_product", fix=fix, changes=changes)["correct"]:
        return ok("A matrix product gave the same values on the GPU as on the CPU.")
    detail = "A matrix product gave wrong values on the GPU. The driver or the GPU is at fault."
    return Result("failure", detail, advise_newer_driver(facts))
