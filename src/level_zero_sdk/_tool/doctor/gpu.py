"""The GPU as programs see it. Each link of the chain runs in a child process."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from ... import _gpu_libraries
from ..._errors import SdkError
from ..._explain import ze_results
from ..._explain.device import NO_DEVICE
from ..._machine import WINDOWS, advice, packages
from ..._settings import Changes
from .. import hardware, host
from . import system_packages
from .driver import NO_LOADER, about_gpu, with_packages
from .facts import AN_EARLIER_CHECK, ChildFailed, Facts, Result, ok
from .system_packages import DRIVERS, GPU_DRIVER, OPENCL

# One link. It is run with these changes to the variables, and may raise ChildFailed.
Link = Callable[[Changes], Result]
UPDATE_DRIVER = advice.WINDOWS_DRIVER if WINDOWS else f"get a newer driver from {DRIVERS}"
_SELECTORS = (
    *("ZE_AFFINITY_MASK", "ZE_ENABLE_ALT_DRIVERS", "ONEAPI_DEVICE_SELECTOR"),
    *("SYCL_DEVICE_FILTER", "SYCL_DEVICE_ALLOWLIST"),
)
_OTHER_DEVICE_TYPES = (2, 3, 4, 5)  # ze_device_type_t: CPU, FPGA, copy accelerator, NPU
_REINSTALL = "reinstall the GPU driver, and remove any second copy of the loader"
_UNSUPPORTED = "not officially supported by PyTorch XPU"


def with_other_selection(facts: Facts, link: Link) -> Result:
    """Where the link fails, it is tried without the variables that select, and a GPU at a time."""

    def outcome(changes: Changes) -> Result:
        try:
            return link(changes)
        except ChildFailed as failure:
            return Result("failure", failure.problem, failure.fix)

    result = outcome({})
    if result.status != "failure":
        return result
    selectors = [name for name in _SELECTORS if name in facts.activated]
    trials = [[name] for name in selectors] + ([selectors] if len(selectors) > 1 else [])
    for names in trials:
        if outcome(dict.fromkeys(names)).status != "failure":
            values = " and ".join(f"{name}={facts.activated[name]}" for name in names)
            how = f"remove {' and '.join(names)}" if WINDOWS else f"run `unset {' '.join(names)}`"
            detail = f"{values} hides the GPU: it works without that, and with it {result.detail}"
            return Result("failure", detail, how)
    count = max(len(facts.intel_gpus or ()), len(_gpus_of_loader(facts, {})))
    for index in range(count if count > 1 else 0):
        for name, value in [(_SELECTORS[0], f"{index}"), (_SELECTORS[2], f"level_zero:{index}")]:
            if outcome({name: value}).status != "failure":
                how = f"set {name} to {value}" if WINDOWS else f"run `export {name}={value}`"
                detail = f"GPU {index} works alone, but with all {count} GPUs {result.detail}"
                return Result("failure", detail, how)
    return result


def check_devices(facts: Facts) -> Result:
    if facts.loader is None:
        return NO_LOADER
    result = with_other_selection(facts, partial(_list_devices, facts))
    driver = hardware.linux_driver(facts.environ)
    unknown = system_packages.too_new_for(driver.version if driver else "", facts.intel_gpus)
    # The table only explains why a GPU is not seen. Beside an older GPU, the rest may work.
    is_one_unseen = len(_gpus_of_loader(facts, {})) < len(facts.intel_gpus or ())
    too_old = ""
    if driver and unknown and is_one_unseen:
        gpu = unknown[0]
        too_old = f"driver {driver.version} is older than {gpu}, which needs {gpu.oldest_driver}"
    if result.status == "ok":
        return (
            Result("warning", f"{result.detail}; {too_old}", UPDATE_DRIVER) if too_old else result
        )
    if result.fix is not None:
        return result

    result = result._replace(detail=f"{result.detail}; {too_old or about_gpu(facts)}")
    if not WINDOWS and facts.intel_gpus != [] and not too_old:
        errors = facts.ask("load", _gpu_libraries.DRIVER, fix=_REINSTALL)["errors"]
        if not errors:  # The package is there, and installing it again would change nothing.
            module = "see whether the kernel's i915 or xe module drives this GPU"
            fix = f"{module}; if it does, the driver is at fault: {UPDATE_DRIVER}"
            is_explained = facts.has_failed("gpu-access", "kernel-compiler")
            return result._replace(fix=AN_EARLIER_CHECK if is_explained else fix)
        detail = f"{result.detail}; its driver does not load: {errors[_gpu_libraries.DRIVER]}"
        result = result._replace(detail=detail)
    return with_packages(result, facts, NO_DEVICE, "install the GPU's driver", [GPU_DRIVER, OPENCL])


def _list_devices(facts: Facts, changes: Changes) -> Result:
    """A failure has no fix where the loader merely finds no GPU."""
    try:
        answer = _ask_loader(facts, changes)
    except ChildFailed as failure:
        return Result("failure", f"asking the loader for devices: {failure.problem}", failure.fix)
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
    with suppress(ChildFailed):
        devices = _ask_loader(facts, changes)["devices"] if facts.loader else []
        return [device for device in devices if device["type"] not in _OTHER_DEVICE_TYPES]
    return []


def check_capabilities(facts: Facts) -> Result:
    if packages.folder("torch") is None:
        return Result("skipped", "torch is not installed", AN_EARLIER_CHECK)
    if host.torch_version() != host.UNKNOWN and not host.torch_has_xpu():
        return Result("skipped", "this torch has no XPU support", AN_EARLIER_CHECK)
    if not _gpus_of_loader(facts, {}):
        return Result("skipped", "the loader lists no GPU", AN_EARLIER_CHECK)
    return with_other_selection(facts, partial(_ask_torch, facts))


def _ask_torch(facts: Facts, changes: Changes) -> Result:
    fix = f"the loader lists the GPU, so try a newer torch; then {UPDATE_DRIVER}"
    release = facts.loader and facts.loader.release
    if facts.has_failed("torch", "loader"):
        fix = AN_EARLIER_CHECK
    elif release and release < system_packages.OLDEST_PROVEN_LOADER and not WINDOWS:
        fix = f"the loader {release} may be too old for torch: {system_packages.NEWER_LOADER}"
    answer = facts.ask("capabilities", fix=fix, changes=changes)
    if not answer["devices"]:
        return Result("failure", "torch sees no XPU device", fix)
    detail = "; ".join(f"xpu:{index} {words}" for index, words in enumerate(answer["devices"]))
    warnings = [line for line in answer["output"] if _UNSUPPORTED in line]
    if warnings:
        words = warnings[0].rpartition("Warning: ")[2]
        fix = "expect failures on that GPU: torch supports Arc (Alchemist) and later"
        return Result("warning", f"torch warns: {words} ({detail})", fix)
    return ok(detail)


def torch_sees_gpu(facts: Facts) -> bool:
    with suppress(SdkError):
        is_worth_asking = packages.folder("torch") and _gpus_of_loader(facts, {})
        return bool(is_worth_asking and facts.ask("capabilities")["devices"])
    return False


def check_matrix_product(facts: Facts) -> Result:
    """It goes through oneDNN, which can fail where element-wise operations work."""
    if not torch_sees_gpu(facts):
        return Result("skipped", "torch sees no GPU", AN_EARLIER_CHECK)
    return with_other_selection(facts, partial(_multiply, facts))


def _multiply(facts: Facts, changes: Changes) -> Result:
    older = f"torch {host.torch_version()} may be older than this GPU: try the newest torch"
    fix = f"{older}; if that fails too, the driver is at fault: {UPDATE_DRIVER}"
    opencl = facts.results.get("opencl")
    if facts.has_failed("kernel-compiler") or (opencl and opencl.remedy):
        fix = AN_EARLIER_CHECK
    if facts.ask("matrix_product", fix=fix, changes=changes)["correct"]:
        return ok("a matrix product gave the same values as on the host")
    fix = f"the driver or the GPU is at fault: {UPDATE_DRIVER}"
    return Result("failure", "a matrix product gave wrong values on the GPU", fix)
