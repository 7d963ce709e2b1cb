"""Checks the GPU as programs see it. Each link of the chain runs in a child process."""

from functools import partial
from typing import Any

from .._errors import SdkError
from .._explain.known import ze_results
from .._explain.known.device import (
    DEVICE_CRASH,
    DRIVER_KERNEL,
    NO_DEVICE,
    OPENCL_MISSING,
    enable_resizable_bar,
    small_bar_warning,
)
from .._explain.known.loading import LOADER_OLD
from .._gpu_runtime import find_private_driver
from .._settings import Changes, text
from .._system import WINDOWS, hardware, host, libraries, packages
from . import driver_remedies, gpu_runtime, selection
from .driver import NO_LOADER, about_gpu
from .driver_remedies import Lack
from .facts import AN_EARLIER_CHECK, ChildFailed, Facts, Result, ok
from .selection import Link
from .system_packages import LOADERS, OPENCL, advise_newer_driver

_OTHER_DEVICE_TYPES = (2, 3, 4, 5)  # ze_device_type_t: CPU, FPGA, copy accelerator, NPU
_REINSTALL = "reinstall the GPU driver, and remove any second copy of the loader"
_UNSUPPORTED = "not officially supported by PyTorch XPU"
# Every GPU of these families has matrix engines.
_WITH_CAPABILITIES = ("Alchemist", "Battlemage", "Lunar Lake", "Panther Lake", "Ponte Vecchio")
_IN_WORDS = {True: "yes", False: "no", None: "unknown"}


def run_link(facts: Facts, link: Link) -> Result:
    """Run one link, and if it fails see whether another selection of devices is the cure."""

    def gpu_count() -> int:
        return max(len(facts.intel_gpus or ()), len(_gpus_of_loader(facts, {})))

    return selection.with_other_selection(facts, link, gpu_count)


def check_devices(facts: Facts) -> Result:
    """Check that the loader lists each Intel GPU, and say why if it does not."""
    if facts.loader is None:
        return NO_LOADER
    result = run_link(facts, partial(_list_devices, facts))
    if result.status == "ok":
        return _look_for_unlisted_gpus(result, facts)
    if result.status == "warning":
        return result
    if result.fix is None:
        return _why_no_gpu(result, facts)
    return driver_remedies.try_newer_runtime(result, facts, "devices", NO_DEVICE.id)


def _look_for_unlisted_gpus(result: Result, facts: Facts) -> Result:
    """Warn where the loader lists one GPU, and leaves out another that it should list."""
    gpus = facts.intel_gpus or []
    listed = len(_gpus_of_loader(facts, {}))
    if listed >= len(gpus):
        return result
    detail = f"the loader lists only {listed} of {len(gpus)} Intel GPUs ({result.detail})"
    small_bar = _small_bar(facts)
    if small_bar:
        return Result("warning", f"{detail}; {small_bar}", enable_resizable_bar())

    # The GPUs that a current driver would list here. Windows' registry also has removed ones.
    expected = [gpu for gpu in gpus if gpu.oldest_driver and gpu.is_reachable()]
    if WINDOWS or text(facts.environ, "ZE_AFFINITY_MASK"):
        expected = []
    too_old = _driver_too_old(facts, expected) or _driver_too_old(facts, gpus)
    detail = f"{detail}; {too_old or about_gpu(facts)}"
    warning = Result("warning", detail, advise_newer_driver(facts), cause=NO_DEVICE.id)
    if _driver_too_old(facts, expected):
        return driver_remedies.for_driver(warning, facts, "devices", NO_DEVICE.id)
    if listed < len(expected):
        return driver_remedies.try_newer_runtime(warning, facts, "devices", NO_DEVICE.id)
    return warning if too_old else result


def _why_no_gpu(result: Result, facts: Facts) -> Result:
    """Add the cause and the remedy where the loader runs, and finds no GPU."""
    small_bar = _small_bar(facts)
    if small_bar:
        return Result("failure", f"{result.detail}; {small_bar}", enable_resizable_bar())
    too_old = _driver_too_old(facts, facts.intel_gpus or [])
    result = result._replace(detail=f"{result.detail}; {too_old or about_gpu(facts)}")
    if WINDOWS or facts.intel_gpus == [] or too_old:
        return driver_remedies.for_driver(result, facts, "devices", NO_DEVICE.id)

    errors = facts.ask("load", libraries.DRIVER, fix=_REINSTALL)["errors"]
    if errors:
        detail = f"{result.detail}; its driver does not load: {errors[libraries.DRIVER]}"
        result = result._replace(detail=detail)
        return driver_remedies.for_driver(result, facts, "devices", NO_DEVICE.id)
    # The package is there, and installing it again would change nothing.
    if facts.has_failed("gpu-access", "kernel-compiler"):
        return result._replace(fix=AN_EARLIER_CHECK)
    module = "see whether the kernel's i915 or xe module drives this GPU"
    fix = f"{module}; if it does, the driver is at fault: {advise_newer_driver(facts)}"
    return driver_remedies.try_newer_runtime(
        result._replace(fix=fix), facts, "devices", NO_DEVICE.id
    )


def _small_bar(facts: Facts) -> str:
    """Quote the driver's warning that Resizable BAR is off. With i915 that does no harm."""
    gpus = facts.intel_gpus or []
    if gpus and all(gpu.kernel_driver == "i915" for gpu in gpus):
        return ""
    warning = small_bar_warning("\n".join(_ask_loader(facts, {})["output"]))
    return f"the driver says that Resizable BAR is off: {warning}" if warning else ""


def _driver_too_old(facts: Facts, gpus: list[hardware.Gpu]) -> str:
    """Say which of these GPUs the driver is known to predate, if any."""
    driver = hardware.linux_driver(facts.environ, find_private_driver(facts.environ))
    for gpu in gpus:
        if driver and gpu.is_too_new_for(driver.version):
            return f"driver {driver.version} is older than {gpu}, which needs {gpu.oldest_driver}"
    return ""


def _list_devices(facts: Facts, changes: Changes) -> Result:
    """Ask the loader for its devices. A failure has no fix where it merely finds no GPU."""
    try:
        answer = _ask_loader(facts, changes)
    except ChildFailed as failure:
        detail = f"asking the loader for devices: {failure.problem}"
        return Result("failure", detail, failure.fix, cause=failure.cause)
    if answer["result"]:
        fix = None if answer["result"] == ze_results.UNINITIALIZED else _REINSTALL
        return Result("failure", f"zeInit returned {ze_results.describe(answer['result'])}", fix)
    listed = [f"driver with API {each['api']}: {each['name']}" for each in answer["devices"]]
    if not _gpus_of_loader(facts, changes):
        return Result("failure", f"the loader lists no GPU ({'; '.join(listed) or 'no device'})")
    return ok("; ".join(listed))


def _ask_loader(facts: Facts, changes: Changes) -> dict[str, Any]:
    assert facts.loader is not None
    return facts.ask("devices", str(facts.loader.path), fix=_REINSTALL, changes=changes)


def _gpus_of_loader(facts: Facts, changes: Changes) -> list[dict[str, Any]]:
    """List the GPUs among the loader's devices. There are none if it cannot be asked."""
    if facts.loader is None:
        return []
    try:
        devices = _ask_loader(facts, changes)["devices"]
    except ChildFailed:
        return []
    return [device for device in devices if device["type"] not in _OTHER_DEVICE_TYPES]


def check_capabilities(facts: Facts) -> Result:
    """Check that torch sees a GPU, and that it knows what that GPU can do."""
    if packages.folder("torch") is None:
        return Result("skipped", "torch is not installed", AN_EARLIER_CHECK)
    if host.torch_version() != host.UNKNOWN and not host.torch_has_xpu():
        return Result("skipped", "this torch has no XPU support", AN_EARLIER_CHECK)
    if not _gpus_of_loader(facts, {}):
        return Result("skipped", "the loader lists no GPU", AN_EARLIER_CHECK)
    result = run_link(facts, partial(_ask_torch, facts))
    if result.status != "failure":
        return result
    has_newer_loader = facts.loader and gpu_runtime.has_newer(
        gpu_runtime.LOADER, facts.loader.version
    )
    problem = LOADER_OLD if has_newer_loader else DEVICE_CRASH
    return driver_remedies.try_newer_runtime(result, facts, "capabilities", problem.id)


def _ask_torch(facts: Facts, changes: Changes) -> Result:
    first = "a newer torch" if WINDOWS else f"a newer loader from {LOADERS}, then a newer torch"
    fix = f"the loader lists the GPU, so try {first}; then {advise_newer_driver(facts)}"
    if facts.has_failed("torch", "loader"):
        fix = AN_EARLIER_CHECK
    answer = facts.ask("capabilities", fix=fix, changes=changes)
    devices: list[dict[str, bool | None]] = answer["devices"]
    if not devices:
        return Result("failure", "torch sees no XPU device", fix)

    detail = "; ".join(f"xpu:{index} {_flags(flags)}" for index, flags in enumerate(devices))
    for line in answer["output"]:
        if _UNSUPPORTED in line:
            warning = line.rpartition("Warning: ")[2]
            fix = "expect failures on that GPU: torch supports Arc (Alchemist) and later"
            return Result("warning", f"torch warns: {warning} ({detail})", fix)
    if _are_wrongly_false(devices, facts):
        detail = f"torch reports none of this GPU's capabilities, so Triton is slow: {detail}"
        return Result("warning", detail, _how_to_get_capabilities(facts))
    return ok(detail)


def _flags(flags: dict[str, bool | None]) -> str:
    return ", ".join(f"{name}={_IN_WORDS[value]}" for name, value in flags.items())


def _are_wrongly_false(devices: list[dict[str, bool | None]], facts: Facts) -> bool:
    """Say whether every flag is false, though one of these devices must be a GPU that has some."""
    values = {value for flags in devices for value in flags.values()}
    if True in values or False not in values or not facts.intel_gpus:
        return False
    others = [gpu for gpu in facts.intel_gpus if gpu.family not in _WITH_CAPABILITIES]
    return len(others) < min(len(devices), len(facts.intel_gpus))


def _how_to_get_capabilities(facts: Facts) -> str:
    if WINDOWS:
        return advise_newer_driver(facts)
    return (
        "install the driver's libocloc, without which torch cannot ask: it is in intel-ocloc, or "
        f"on older systems in intel-opencl-icd; if it is there, {advise_newer_driver(facts)}"
    )


def torch_sees_gpu(facts: Facts) -> bool:
    """Say whether torch lists an XPU device."""
    try:
        if packages.folder("torch") is None or not _gpus_of_loader(facts, {}):
            return False
        return bool(facts.ask("capabilities")["devices"])
    except SdkError:
        return False


def check_matrix_product(facts: Facts) -> Result:
    """Check a matrix product. It goes through oneDNN, which can fail where the rest works."""
    if not torch_sees_gpu(facts):
        return Result("skipped", "torch sees no GPU", AN_EARLIER_CHECK)
    result = run_link(facts, partial(_multiply, facts))
    if result.status != "failure":
        return result
    opencl = facts.results.get("opencl")
    # Where apt can install OpenCL's driver, that check's own step does.
    if result.cause == OPENCL_MISSING.id and opencl and opencl.remedy and opencl.remedy.refusal:
        summary = opencl.remedy.summary
        lack = Lack("matrix-product", OPENCL_MISSING.id, summary, [OPENCL], [gpu_runtime.DRIVER])
        return driver_remedies.add_remedy(result, facts, lack)
    return driver_remedies.try_newer_runtime(result, facts, "matrix-product", DRIVER_KERNEL.id)


def _multiply(facts: Facts, changes: Changes) -> Result:
    older = f"torch {host.torch_version()} may be older than this GPU: try the newest torch"
    fix = f"{older}; if that fails too, the driver is at fault: {advise_newer_driver(facts)}"
    opencl = facts.results.get("opencl")
    if facts.has_failed("kernel-compiler") or (opencl and opencl.remedy):
        fix = AN_EARLIER_CHECK
    if facts.ask("matrix_product", fix=fix, changes=changes)["correct"]:
        return ok("a matrix product gave the same values as on the host")
    fix = f"the driver or the GPU is at fault: {advise_newer_driver(facts)}"
    return Result("failure", "a matrix product gave wrong values on the GPU", fix)
