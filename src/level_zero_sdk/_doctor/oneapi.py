"""Checks where Triton gets SYCL from: pip's runtime, or a system oneAPI that may conflict."""

from pathlib import Path

from .._advice import advise
from .._explain.known.build import SYCL_HEADERS
from .._explain.known.loading import CLASH
from .._settings import path_list, text
from .._system import WINDOWS, packages, sycl
from .._system.paths import which
from .._triton import oneapi
from .facts import Facts, Result, ok, report_problem

_HEADER = f"include/{sycl.HEADER}"


def check_clash(facts: Facts) -> Result:
    """Check that no system oneAPI conflicts with the SYCL runtime that pip installed for torch."""
    runtime = sycl.find_pip_runtime()
    if runtime is None:
        return ok("There is no conflict, because pip has not installed a SYCL runtime.")
    pips_runtime = f"intel-sycl-rt {runtime.version} from pip"

    # torch itself may load a runtime from the search path, before any of our code runs.
    variable = "PATH" if WINDOWS else "LD_LIBRARY_PATH"
    library = "sycl[0-9]*.dll" if WINDOWS else "libsycl.so*"
    for folder in map(Path, path_list(facts.environ, variable)):
        if any(folder.glob(library)) and folder.resolve().parent != runtime.prefix:
            detail = (
                f"The folder {folder} on {variable} has another SYCL runtime. "
                f"torch may load that runtime instead of {pips_runtime}."
            )
            return report_problem(CLASH, "warning", detail)

    root = _find_tritons_oneapi(facts)
    if root is None or root.resolve() == runtime.prefix:
        return ok(f"The only SYCL runtime in use is {pips_runtime}.")
    clash = oneapi.find_certain_clash(root, facts.environ)
    if clash:
        repair = "Triton's helpers will be built with torch's own SYCL runtime."
        return facts.report_repairable(CLASH, clash, repair)
    detail = f"Triton builds with the oneAPI in {root}, but torch uses {pips_runtime}."
    if facts.repairs:
        return ok(f"{detail} If a helper does not load, it will be rebuilt with torch's runtime.")
    return report_problem(CLASH, "warning", detail)


def check_headers(facts: Facts) -> Result:
    """Check that the SYCL headers are where Triton will look for them."""
    chosen = text(facts.environ, "TRITON_INTEL_SYCL_COMPILER")
    if chosen.startswith("dpclang") and packages.read_triton_version() >= (3, 8):
        return Result("skipped", f"Triton finds the SYCL headers of {chosen} with pkg-config.")
    runtime = sycl.find_pip_runtime()
    if runtime and runtime.version.startswith("2024"):  # Triton rejects these versions.
        runtime = None

    root = _find_tritons_oneapi(facts)
    if root:
        has_icpx = bool(which(facts.environ, "icpx"))
        where = "next to icpx" if has_icpx else "under ONEAPI_ROOT"
        if (root / _HEADER).is_file():
            return ok(f"Triton finds the SYCL headers {where} ({root / _HEADER}).")
        detail = f"Triton looks for the SYCL headers {where}, but {root / _HEADER} is missing."
        if runtime is None:
            fix = advise("Remove the folder of icpx from PATH" if has_icpx else "Unset ONEAPI_ROOT")
            return report_problem(CLASH, "failure", detail, fix + advise("Reinstall oneAPI"))
        if not facts.repairs:  # The repair would make Triton use pip's runtime instead.
            return report_problem(CLASH, "failure", detail)

    if runtime is None:
        detail = (
            "The SYCL headers were not found. Triton needs intel-sycl-rt 2025 or newer, "
            "icpx on PATH, or ONEAPI_ROOT."
        )
        has_triton = packages.find_intel_backend() is not None
        return report_problem(SYCL_HEADERS, "failure" if has_triton else "warning", detail)
    header = runtime.prefix / _HEADER
    if not header.is_file():
        return report_problem(SYCL_HEADERS, "failure", f"The SYCL header {header} is missing.")
    return ok(f"Triton uses the SYCL headers of intel-sycl-rt {runtime.version} ({header}).")


def _find_tritons_oneapi(facts: Facts) -> Path | None:
    """Return the folder of the system oneAPI that the installed Triton takes SYCL from, if any."""
    root = sycl.find_named_oneapi(facts.environ)
    if root is None or which(facts.environ, "icpx"):
        return root
    # After 3.8.0, Triton ignores a ONEAPI_ROOT that has no SYCL headers.
    checks_the_folder = packages.find_intel_backend() and packages.read_triton_version() > (3, 8, 0)
    if checks_the_folder and not (root / _HEADER).is_file():
        return None
    return root
