"""The proof that a helper builds and loads, and that a kernel runs."""

from functools import partial
from pathlib import Path

from ..._explain.build import LOADER_LINK
from ..._explain.device import HELPER_LOAD
from ..._explain.loading import LOADER_MISSING
from ..._machine import WINDOWS, interpreter, packages, toolchain, which
from ..._repairs import gxx, python_headers
from ..._settings import Changes
from . import gpu
from .facts import AN_EARLIER_CHECK, ChildFailed, Facts, Result, ok
from .sdk import NO_SDK

_REPORT_TO_TORCH = "update torch and the GPU driver; if it persists, report it to PyTorch"
_NO_TRITON = Result("skipped", "Intel's Triton is not installed", AN_EARLIER_CHECK)
_NO_COMPILER = Result("skipped", "there is no C++ compiler", AN_EARLIER_CHECK)
_NO_PYTHON_FILES = Result("skipped", "Python's headers are not here yet", AN_EARLIER_CHECK)
_CLASH = "try `lz-sdk run --without-oneapi -- python YOUR_SCRIPT`"


def check_probe(facts: Facts) -> Result:
    if facts.sdk is None:
        return NO_SDK
    cxx = toolchain.in_use(facts.activated).cxx
    if cxx is None:
        return _NO_COMPILER
    source = Path(__file__).with_name("probe.cpp")
    library = facts.scratch / ("probe.dll" if WINDOWS else "probe.so")
    if toolchain.gets_msvc_flags(cxx):
        flags = [
            "/nologo",
            "/MD",
            "/LD",
            f"/I{facts.sdk.include_dir}",
            f"/Fo{library}.obj",
            "/link",
        ]
        flags += [f"/OUT:{library}", f"/IMPLIB:{library}.lib"]
        flags += [f"/LIBPATH:{facts.sdk.library_dir}", "ze_loader.lib"]
    else:
        flags = ["-shared", f"-I{facts.sdk.include_dir}", "-lze_loader", "-o", str(library)]
        # As Triton does: the SDK's lib folder on Windows only, and a run path to icpx's runtime.
        flags.append(f"-L{facts.sdk.library_dir}" if WINDOWS else "-fPIC")
        icpx = which(facts.activated, "icpx")
        if icpx and not WINDOWS:
            flags.append(f"-Wl,-rpath,{Path(icpx).parents[1] / 'lib'}")
    try:
        facts.run([cxx, str(source), *flags])
    except ChildFailed as failure:
        return _failed(facts, failure)
    if _leaves_loader_out(facts):
        return ok(f"compiled and linked with {cxx}")
    for error in facts.ask("load", str(library))["errors"].values():
        fix = _CLASH if facts.loader else AN_EARLIER_CHECK
        return Result("failure", f"it compiles and links, but does not load: {error}", fix)
    return ok(f"compiled, linked and loaded with {cxx}")


def check_spirv_utils(facts: Facts) -> Result:
    skipped = _not_installed(facts) or _awaited(facts)
    if skipped:
        return skipped
    try:
        facts.ask("spirv_utils")
    except ChildFailed as failure:
        return _failed(facts, failure)
    return ok(f"Triton {'got' if facts.prebuilt else 'built'} and loaded it in an empty cache")


def check_kernel(facts: Facts) -> Result:
    skipped = _not_installed(facts)
    if skipped:
        return skipped
    is_interpreted = facts.environ.get("TRITON_INTERPRET") == "1"
    if packages.folder("torch") is None or not (is_interpreted or gpu.torch_sees_gpu(facts)):
        return Result("skipped", "it needs torch and a GPU that torch sees", AN_EARLIER_CHECK)
    awaited = _awaited(facts)
    if awaited and (not is_interpreted or awaited is _NO_COMPILER):
        return awaited
    if is_interpreted:
        return _run_kernels(facts, "cpu", "in Triton's interpreter, not on a GPU", {})
    on_gpu = partial(_run_kernels, facts, "xpu", "on the GPU")
    if facts.has_failed("spirv-utils", "kernel-compiler"):  # Another GPU would fare no better.
        return on_gpu({})
    return gpu.with_other_selection(facts, on_gpu)


def _run_kernels(facts: Facts, device: str, where: str, changes: Changes) -> Result:
    drivers_fault = f"the driver or the GPU is at fault: {gpu.UPDATE_DRIVER}"
    fix = AN_EARLIER_CHECK if facts.has_failed("spirv-utils") else _REPORT_TO_TORCH
    answer = facts.ask("kernel", device, fix=fix, changes=changes)
    if not answer["correct"]:
        return Result("failure", f"a masked load gave wrong values {where}", drivers_fault)
    if not facts.ask("compiled", device, fix=fix, changes=changes)["correct"]:
        return Result("failure", f"torch.compile gave wrong values {where}", drivers_fault)
    if not answer["masked_are_zero"]:
        fix = "pass `other=0` to tl.load; update torch if Inductor asserts `index out of bounds`"
        return Result("warning", f"a masked load left its masked lanes non-zero {where}", fix)
    return ok(f"a masked load and torch.compile gave the right values {where}")


def _leaves_loader_out(facts: Facts) -> bool:
    """As in a container build under `--skip gpu`, which gets its driver only when it runs."""
    return facts.loader is None and not facts.checks_the_gpu


def _failed(facts: Facts, failure: ChildFailed) -> Result:
    after_compiling = (LOADER_LINK.id, LOADER_MISSING.id, HELPER_LOAD.id)
    if _leaves_loader_out(facts) and failure.cause in after_compiling:
        return ok("it compiles; there is no loader here to go further")
    return Result("failure", failure.problem, failure.fix)


def _not_installed(facts: Facts) -> Result | None:
    if packages.intel_backend() is None:
        return _NO_TRITON
    return NO_SDK if facts.sdk is None and not facts.prebuilt else None


def _awaited(facts: Facts) -> Result | None:
    """What the first build would fetch. doctor does not, so a build here would prove nothing."""
    if facts.prebuilt and packages.triton_version() >= packages.NO_LAUNCHERS_FROM:
        return None
    is_needed = facts.repairs and gxx.is_needed(facts.activated)
    if is_needed and not gxx.obstacle(facts.environ, facts.cache):
        return _NO_COMPILER
    if facts.prebuilt or python_headers.stored(facts.cache):
        return None
    return _NO_PYTHON_FILES if interpreter.lacking(facts.activated) else None
