"""Proves that a helper builds and loads, and that a kernel and a compiled graph run."""

from functools import partial
from pathlib import Path

from .._compiler import gxx, python_headers, sample_build, toolchain
from .._explain.known.build import LOADER_LINK, SDK_MISSING
from .._explain.known.device import DRIVER_KERNEL
from .._explain.known.loading import HELPER_LOAD, LOADER_MISSING
from .._sdk import Sdk
from .._settings import Changes
from .._system import WINDOWS, advice, interpreter, packages
from .._system.paths import which
from . import driver_remedies, fix_helpers, gpu
from .facts import AN_EARLIER_CHECK, ChildFailed, Facts, Result, ok
from .sdk import NO_SDK
from .system_packages import advise_newer_driver

_REPORT_TO_TORCH = "update torch and the GPU driver; if it persists, report it to PyTorch"
_NO_TRITON = Result("skipped", "Intel's Triton is not installed", AN_EARLIER_CHECK)
_NO_COMPILER = Result("skipped", "there is no C++ compiler", AN_EARLIER_CHECK)
_NO_PYTHON_FILES = Result("skipped", "Python's headers are not here yet", AN_EARLIER_CHECK)


def check_probe(facts: Facts) -> Result:
    """Compile a small library against the SDK, link it with the loader, and load it."""
    if facts.sdk is None:
        return NO_SDK
    cxx = toolchain.in_use(facts.activated).cxx
    if cxx is None:
        return _NO_COMPILER
    try:
        command, library = sample_build.prepare(cxx, _probe(facts.sdk, facts), facts.scratch)
        facts.run(command)
    except ChildFailed as failure:
        return _failed(facts, failure)
    if _leaves_loader_out(facts):
        return ok(f"compiled and linked with {cxx}")

    error = facts.ask("load", str(library))["errors"].get(str(library))
    if error is None:
        return ok(f"compiled, linked and loaded with {cxx}")
    fix = f"try {advice.lz_sdk('run', '--without-oneapi', '--', 'python', 'YOUR_SCRIPT')}"
    if facts.loader is None:
        fix = AN_EARLIER_CHECK
    return Result("failure", f"it compiles and links, but does not load: {error}", fix)


def _probe(sdk: Sdk, facts: Facts) -> sample_build.Library:
    """Describe the library with the folders that Triton would give its compiler."""
    icpx = which(facts.activated, "icpx")
    return sample_build.Library(
        Path(__file__).with_name("probe.cpp").read_text(),
        include_dirs=[sdk.include_dir],
        library_dirs=[sdk.library_dir] if WINDOWS else [],
        libraries=["ze_loader"],
        run_paths=[Path(icpx).parents[1] / "lib"] if icpx else [],
    )


def check_spirv_utils(facts: Facts) -> Result:
    """Have Triton get its main helper in an empty cache, and load it."""
    skipped = _not_installed(facts) or _awaited(facts)
    if skipped:
        return skipped
    fix_helpers.prebuild(facts)
    # A prebuilt helper that cannot load is followed by a compile, which would show nothing new.
    if facts.helpers or "spirv_utils" in facts.cover.served:
        if _leaves_loader_out(facts):
            return ok("it is prebuilt; there is no loader here to go further")
        if facts.has_failed("loader"):
            return Result("skipped", "it is prebuilt, but needs a working loader", AN_EARLIER_CHECK)
    try:
        facts.ask("spirv_utils")
    except ChildFailed as failure:
        return _failed(facts, failure)
    verb = "got" if "spirv_utils" in facts.cover.served else "built"
    return ok(f"Triton {verb} and loaded it in an empty cache")


def check_kernel(facts: Facts) -> Result:
    """Run a Triton kernel and `torch.compile`, and compare their values with the host's."""
    skipped = _not_installed(facts)
    if skipped:
        return skipped
    is_interpreted = facts.environ.get("TRITON_INTERPRET") == "1"
    if packages.folder("torch") is None or not (is_interpreted or gpu.torch_sees_gpu(facts)):
        return Result("skipped", "it needs torch and a GPU that torch sees", AN_EARLIER_CHECK)
    if is_interpreted:  # Then no helper is built, and the whole graph is Inductor's C++.
        where = "in Triton's interpreter, not on a GPU"
        return _awaited_by_inductor(facts) or _run_kernels(facts, "cpu", where, {})
    awaited = _awaited(facts)
    if awaited:
        return awaited

    fix_helpers.prebuild(facts)
    on_gpu = partial(_run_kernels, facts, "xpu", "on the GPU")
    if facts.has_failed("spirv-utils", "kernel-compiler"):  # Another GPU would fare no better.
        return on_gpu({})
    result = gpu.run_link(facts, on_gpu)
    if result.status != "failure":
        return _with_a_part_on_the_cpu(result, facts)
    if result.fix == _blame_the_driver(facts):  # Wrong values. The C++ build can still be tried.
        result = _with_a_part_on_the_cpu(result, facts)
    return driver_remedies.try_newer_runtime(result, facts, "kernel", DRIVER_KERNEL.id)


def _run_kernels(facts: Facts, device: str, where: str, changes: Changes) -> Result:
    fix = AN_EARLIER_CHECK if facts.has_failed("spirv-utils") else _REPORT_TO_TORCH
    kernel = facts.ask("kernel", device, fix=fix, changes=changes)
    graph = facts.ask("compiled", device, fix=fix, changes=changes)
    answers = {"a masked load": kernel, "torch.compile": graph}
    wrong = " and ".join(name for name, answer in answers.items() if not answer["correct"])
    if wrong:
        return Result("failure", f"{wrong} gave wrong values {where}", _blame_the_driver(facts))
    if not kernel["masked_are_zero"]:
        fix = "pass `other=0` to tl.load; update torch if Inductor asserts `index out of bounds`"
        return Result("warning", f"a masked load left its masked lanes non-zero {where}", fix)
    return ok(f"a masked load and torch.compile gave the right values {where}")


def _blame_the_driver(facts: Facts) -> str:
    return f"the driver or the GPU is at fault: {advise_newer_driver(facts)}"


def _with_a_part_on_the_cpu(result: Result, facts: Facts) -> Result:
    """Add a graph for which Inductor builds C++ of its own, as one scalar on the CPU makes it."""
    subject = f"{result.detail}; a graph with a part on the CPU"
    awaited = _awaited_by_inductor(facts)
    if awaited:
        return result._replace(detail=f"{subject} was not tried, as {awaited.detail}")
    try:
        answer = facts.ask("compiled", "xpu", "cpu", fix=_REPORT_TO_TORCH)
    except ChildFailed as failure:
        detail = f"{subject} fails: {failure.problem}"
        if result.status == "failure":  # The advice stays that for the GPU's wrong values.
            return result._replace(detail=detail)
        # Inductor runs this program to compute the checksum of its precompiled header.
        if "'openssl'" in failure.problem and not which(facts.environ, "openssl"):
            return Result("failure", detail, advice.install_advice(["openssl"], facts.environ))
        return Result("failure", detail, failure.fix, cause=failure.cause)
    if answer["correct"]:
        return result._replace(detail=f"{subject} works")
    if result.status == "failure":
        return result._replace(detail=f"{subject} compiled, and gave wrong values too")
    return Result("failure", f"{subject} gave wrong values", _REPORT_TO_TORCH)


def _leaves_loader_out(facts: Facts) -> bool:
    """Say whether no loader is expected, as in a container's build under `--skip gpu`."""
    return facts.loader is None and not facts.checks_the_gpu


def _failed(facts: Facts, failure: ChildFailed) -> Result:
    after_compiling = (LOADER_LINK.id, LOADER_MISSING.id, HELPER_LOAD.id)
    if _leaves_loader_out(facts) and failure.cause in after_compiling:
        return ok("it compiles; there is no loader here to go further")
    hook = facts.results.get("hook")
    if hook and hook.fix and failure.cause in (SDK_MISSING.id, LOADER_LINK.id):
        return Result("failure", failure.problem, hook.fix)  # The hook would set the variables.
    return Result("failure", failure.problem, failure.fix)


def _not_installed(facts: Facts) -> Result | None:
    if packages.intel_backend() is None:
        return _NO_TRITON
    if facts.sdk is None and not facts.cover.is_whole:
        return NO_SDK
    return None


def _awaited(facts: Facts) -> Result | None:
    """Name what Triton's first build would fetch. doctor does not, so a build would only fail."""
    if facts.triton_builds_nothing:
        return None
    is_needed = facts.repairs and gxx.is_needed(facts.activated)
    if is_needed and not gxx.find_skip_reason(facts.environ, facts.cache):
        return _NO_COMPILER
    if facts.cover.is_whole:
        return None
    return _awaited_python_files(facts)


def _awaited_by_inductor(facts: Facts) -> Result | None:
    """Name what Inductor's C++ lacks. The compiler's and Python's own checks report that."""
    if WINDOWS:
        has_compiler = not toolchain.in_use(facts.activated).needs_msvc
    else:
        has_fetched = facts.repairs and gxx.find_cached(facts.cache) is not None
        has_compiler = has_fetched or not gxx.is_needed_by_inductor(facts.activated)
    if not has_compiler:
        return _NO_COMPILER
    return _awaited_python_files(facts)


def _awaited_python_files(facts: Facts) -> Result | None:
    if interpreter.lacking(facts.activated) and not python_headers.find_cached(facts.cache):
        return _NO_PYTHON_FILES
    return None
