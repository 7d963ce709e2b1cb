"""Checks that builds really work: a test library, Triton's helper, a kernel and `torch.compile`."""

from functools import partial
from pathlib import Path

from .._advice import advise, advise_packages
from .._compiler import gxx, python_headers, sample_build, toolchain
from .._explain.known.build import LOADER_LINK, SDK_MISSING
from .._explain.known.device import DRIVER_KERNEL
from .._explain.known.loading import HELPER_LOAD, LOADER_MISSING, RUN_WITHOUT_ONEAPI
from .._settings import Changes
from .._system import WINDOWS, interpreter, packages
from .._system.paths import which
from . import driver_fixes, fix_helpers, gpu
from .child_runner import ChildFailed
from .driver_advice import advise_newer_driver
from .facts import AN_EARLIER_CHECK, Facts, Result, ok
from .sdk import NO_SDK

_UPDATE_TORCH = advise("Update torch and the GPU driver. If it still fails, report it to PyTorch")
_NO_TRITON = Result("skipped", "Intel's Triton is not installed.", AN_EARLIER_CHECK)
_NO_COMPILER = Result("skipped", "There is no C++ compiler.", AN_EARLIER_CHECK)
_NO_PYTHON_HEADERS = Result("skipped", "Python's headers are not installed yet.", AN_EARLIER_CHECK)
_NOT_LOADED = "It was not loaded, because there is no Level Zero loader."


def check_probe(facts: Facts) -> Result:
    """Compile a small test library against the SDK, link it with the loader, and load it."""
    if facts.sdk is None:
        return NO_SDK
    cxx = toolchain.find_compiler(facts.activated).cxx
    if cxx is None:
        return _NO_COMPILER

    icpx = which(facts.activated, "icpx")
    probe = sample_build.Library(  # With the folders that Triton would give its compiler.
        Path(__file__).with_name("probe.cpp").read_text(),
        include_dirs=[facts.sdk.include_dir],
        library_dirs=[facts.sdk.library_dir] if WINDOWS else [],
        libraries=["ze_loader"],
        run_paths=[Path(icpx).parents[1] / "lib"] if icpx else [],
    )
    try:
        command, library = sample_build.prepare(cxx, probe, facts.scratch)
        facts.run(command)
    except ChildFailed as error:
        return _report_failed_build(facts, "A test library", error)
    if _is_loader_optional(facts):
        return ok(f"A test library was compiled and linked with {cxx}. {_NOT_LOADED}")

    load_error = facts.ask("load", str(library))["errors"].get(str(library))
    if load_error is None:
        return ok(f"A test library was compiled with {cxx}, and it loads.")
    detail = f"A test library compiles and links, but does not load: {load_error}"
    if facts.loader is None:
        return Result("failure", detail, AN_EARLIER_CHECK)
    return Result("failure", detail, advise("Try your program without oneAPI", RUN_WITHOUT_ONEAPI))


def check_spirv_utils(facts: Facts) -> Result:
    """Check that Triton can build and load its main helper, spirv_utils, with an empty cache."""
    skipped = _skip_without_triton_or_sdk(facts) or _skip_if_triton_needs_downloads(facts)
    if skipped:
        return skipped
    fix_helpers.prebuild(facts)
    is_prebuilt = "spirv_utils" in facts.coverage.prebuilt
    # If a prebuilt helper cannot load, Triton compiles it again, which would show nothing new.
    if facts.helpers or is_prebuilt:
        if _is_loader_optional(facts):
            return ok(f"Triton's main helper is prebuilt. {_NOT_LOADED}")
        if facts.has_failed("loader"):
            detail = "Triton's main helper is prebuilt, but it needs a working Level Zero loader."
            return Result("skipped", detail, AN_EARLIER_CHECK)
    try:
        facts.ask("spirv_utils")
    except ChildFailed as error:
        return _report_failed_build(facts, "Triton's main helper", error)
    if is_prebuilt:
        return ok("Triton loaded its prebuilt main helper.")
    return ok("Triton built and loaded its main helper.")


def check_kernel(facts: Facts) -> Result:
    """Run a Triton kernel and a `torch.compile` graph, and check the values that they compute."""
    skipped = _skip_without_triton_or_sdk(facts)
    if skipped:
        return skipped
    is_interpreted = facts.environ.get("TRITON_INTERPRET") == "1"
    if packages.find_folder("torch") is None or not (is_interpreted or gpu.torch_sees_gpu(facts)):
        detail = "This check needs torch, and a GPU that torch can see."
        return Result("skipped", detail, AN_EARLIER_CHECK)
    if is_interpreted:  # Triton then builds no helper, and Inductor compiles the graph as C++.
        return _skip_if_inductor_cannot_build(facts) or _run_kernels(facts, "cpu", {})
    skipped = _skip_if_triton_needs_downloads(facts)
    if skipped:
        return skipped

    fix_helpers.prebuild(facts)
    if facts.has_failed("spirv-utils", "kernel-compiler"):  # Trying other GPUs would not help.
        return _run_kernels(facts, "xpu", {})
    result = gpu.run_gpu_test(facts, partial(_run_kernels, facts, "xpu"))
    if result.status != "failure":
        return _run_graph_with_cpu_part(facts, result)
    has_wrong_values = not result.cause and result.fix == advise_newer_driver(facts)
    if has_wrong_values:  # The kernels compiled, so Inductor's C++ build can still be tested.
        result = _run_graph_with_cpu_part(facts, result)
    return driver_fixes.try_newer_runtime(result, facts, "kernel", DRIVER_KERNEL.id)


def _run_kernels(facts: Facts, device: str, changes: Changes) -> Result:
    """Run a Triton kernel and a `torch.compile` graph on `device`, and report their values.

    Each runs in a child process, with `changes` applied to its environment variables.
    """
    where = "on the GPU" if device == "xpu" else "in Triton's interpreter, not on a GPU"
    fix = AN_EARLIER_CHECK if facts.has_failed("spirv-utils") else _UPDATE_TORCH
    answers = {}
    for name, task in [("a Triton kernel", "kernel"), ("torch.compile", "compiled")]:
        try:
            answers[name] = facts.ask(task, device, fix=fix, changes=changes)
        except ChildFailed as error:
            detail = f"A test of {name} failed {where}. {error.problem}"
            return Result("failure", detail, error.advice, cause=error.cause)

    wrong = " and ".join(name for name, answer in answers.items() if not answer["correct"])
    if wrong:
        detail = (
            f"In a test, {wrong} gave wrong values {where}. The GPU or its driver is the cause."
        )
        return Result("failure", detail, advise_newer_driver(facts))
    if not answers["a Triton kernel"]["masked_are_zero"]:
        detail = f"In a test, tl.load returned non-zero values for masked elements {where}."
        fix = advise(
            "In your own Triton kernels, pass other=0 to tl.load. "
            "If torch.compile fails with 'index out of bounds', update torch"
        )
        return Result("warning", detail, fix)
    return ok(f"A Triton kernel and torch.compile gave the right values {where}.")


def _run_graph_with_cpu_part(facts: Facts, gpu_result: Result) -> Result:
    """Test a graph that runs partly on the CPU, and add the outcome to the GPU test's result.

    Inductor compiles such a part with a C++ compiler. One scalar on the CPU is enough to need it.
    """
    detail = f"{gpu_result.detail} A graph with a part on the CPU"
    has_gpu_failed = gpu_result.status == "failure"  # Then the GPU's advice is kept.
    skipped = _skip_if_inductor_cannot_build(facts)
    if skipped:
        return gpu_result._replace(detail=f"{detail} was not tested. {skipped.detail}")
    try:
        answer = facts.ask("compiled", "xpu", "cpu", fix=_UPDATE_TORCH)
    except ChildFailed as error:
        detail += f" fails. {error.problem}"
        if has_gpu_failed:
            return gpu_result._replace(detail=detail)
        # Inductor runs this program to compute the checksum of its precompiled header.
        if "'openssl'" in error.problem and not which(facts.environ, "openssl"):
            return Result("failure", detail, advise_packages("Install openssl", "openssl"))
        return Result("failure", detail, error.advice, cause=error.cause)
    if answer["correct"]:
        return gpu_result._replace(detail=f"{detail} works.")
    if has_gpu_failed:
        return gpu_result._replace(detail=f"{detail} compiled, and also gave wrong values.")
    return Result("failure", f"{detail} gave wrong values.", _UPDATE_TORCH)


def _is_loader_optional(facts: Facts) -> bool:
    """Return whether the Level Zero loader is missing, but the user skipped the GPU checks.

    That is normal while a container image is built with `--skip gpu`.
    """
    return facts.loader is None and not facts.checks_the_gpu


def _report_failed_build(facts: Facts, library: str, error: ChildFailed) -> Result:
    """Report that `library` did not build or load. A missing optional loader is no failure."""
    after_compiling = (LOADER_LINK.id, LOADER_MISSING.id, HELPER_LOAD.id)
    if _is_loader_optional(facts) and error.cause in after_compiling:
        return ok(f"{library} compiles. {_NOT_LOADED}")
    fix = error.advice
    hook = facts.results.get("hook")
    if hook and hook.fix and error.cause in (SDK_MISSING.id, LOADER_LINK.id):
        fix = hook.fix  # A working hook would set the variables that the build lacks.
    return Result("failure", f"{library} could not be built or loaded. {error.problem}", fix)


def _skip_without_triton_or_sdk(facts: Facts) -> Result | None:
    """Return a skipped result if Triton is missing, or the SDK that it needs. Else return None."""
    if packages.find_intel_backend() is None:
        return _NO_TRITON
    if facts.sdk is None and not facts.coverage.is_complete:
        return NO_SDK
    return None


def _skip_if_triton_needs_downloads(facts: Facts) -> Result | None:
    """Return a skipped result if Triton's first build must download g++ or Python's headers.

    doctor downloads nothing, so its test build would fail although the user's build may work.
    """
    if facts.triton_builds_nothing:
        return None
    needs_gxx = facts.repairs and gxx.is_needed(facts.activated)
    if needs_gxx and not gxx.find_skip_reason(facts.environ, facts.cache):
        return _NO_COMPILER
    if not facts.coverage.is_complete and _lacks_python_headers(facts):
        return _NO_PYTHON_HEADERS
    return None


def _skip_if_inductor_cannot_build(facts: Facts) -> Result | None:
    """Return a skipped result if Inductor lacks a C++ compiler or Python's headers, else None."""
    if WINDOWS:
        has_compiler = not toolchain.find_compiler(facts.activated).needs_msvc
    else:
        has_cached_gxx = facts.repairs and gxx.find_cached(facts.cache) is not None
        has_compiler = has_cached_gxx or not gxx.is_needed_by_inductor(facts.activated)
    if not has_compiler:
        return _NO_COMPILER
    return _NO_PYTHON_HEADERS if _lacks_python_headers(facts) else None


def _lacks_python_headers(facts: Facts) -> bool:
    """Return whether Python's headers are neither installed nor in the cache."""
    is_incomplete = bool(interpreter.list_missing_files(facts.activated))
    return is_incomplete and not python_headers.find_cached(facts.cache)
