"""Checks where Triton takes SYCL from: pip's runtime, or a system oneAPI that may clash with it."""

from pathlib import Path

from .._explain.known.build import SYCL_HEADERS
from .._explain.known.helper_packages import CLASH
from .._settings import path_list, text
from .._system import WINDOWS, packages, sycl
from .._system.paths import which
from .._triton import oneapi
from .facts import Facts, Result, found, ok

_HEADER = f"include/{sycl.HEADER}"


def check_clash(facts: Facts) -> Result:
    """Check that no system oneAPI gets in the way of pip's SYCL runtime."""
    runtime = sycl.from_pip()
    if runtime is None:
        return ok("pip has installed no SYCL runtime to clash with")
    beside = f"beside pip's intel-sycl-rt {runtime.version}"
    on_search_path = _another_on_the_search_path(runtime, facts)
    if on_search_path:
        return found(CLASH, "warning", f"{beside}, {on_search_path} has another SYCL runtime")
    root = _used_oneapi(facts)
    if root is None or root.resolve() == runtime.prefix:
        return ok(f"only pip's intel-sycl-rt {runtime.version} is in use")

    clash = oneapi.certain_clash(root, facts.environ)
    if clash:
        repair = "Triton's helpers are built against torch's own SYCL runtime"
        return facts.repaired(CLASH, clash, repair)
    detail = f"{beside}, Triton builds against {root}"
    if facts.repairs:
        return ok(f"{detail}, or against pip's if that does not load")
    return found(CLASH, "warning", detail)


def _another_on_the_search_path(runtime: sycl.Runtime, facts: Facts) -> str:
    """Name a folder from which torch itself may load another runtime, before our code runs."""
    variable = "PATH" if WINDOWS else "LD_LIBRARY_PATH"
    library = "sycl[0-9]*.dll" if WINDOWS else "libsycl.so*"
    for folder in map(Path, path_list(facts.environ, variable)):
        if any(folder.glob(library)) and folder.resolve().parent != runtime.prefix:
            return f"{folder} on {variable}"
    return ""


def check_headers(facts: Facts) -> Result:
    """Check that SYCL's headers are where Triton looks, or where a repair makes it look."""
    chosen = text(facts.environ, "TRITON_INTEL_SYCL_COMPILER")
    if chosen.startswith("dpclang") and packages.triton_version() >= (3, 8):
        return Result("skipped", f"Triton asks pkg-config for those of {chosen}")
    runtime = sycl.from_pip()
    if runtime and runtime.version.startswith("2024"):  # Triton refuses these.
        runtime = None
    root = _used_oneapi(facts)
    is_repaired = runtime is not None and facts.repairs
    if root and ((root / _HEADER).is_file() or not is_repaired):
        return _in_oneapi(root, facts, has_pips=runtime is not None)

    if runtime is None:
        detail = "there is no icpx, ONEAPI_ROOT, or intel-sycl-rt of 2025 or later"
        return found(SYCL_HEADERS, "failure" if packages.intel_backend() else "warning", detail)
    if not (runtime.prefix / _HEADER).is_file():
        return found(SYCL_HEADERS, "failure", f"{runtime.prefix / _HEADER} is missing")
    return ok(f"{runtime.prefix / _HEADER}, from intel-sycl-rt {runtime.version}")


def _in_oneapi(root: Path, facts: Facts, *, has_pips: bool) -> Result:
    """Judge the headers of the system oneAPI that Triton builds against."""
    if which(facts.environ, "icpx"):
        where, way_out = "beside icpx", "take icpx off PATH"
    else:
        where, way_out = "under ONEAPI_ROOT", "unset ONEAPI_ROOT"
    if (root / _HEADER).is_file():
        return ok(f"{root / _HEADER}, {where}")
    detail = f"Triton looks {where}, but {root / _HEADER} is missing"
    if has_pips:
        return found(CLASH, "failure", detail)
    return found(CLASH, "failure", detail, f"{way_out}, or repair that oneAPI")


def _used_oneapi(facts: Facts) -> Path | None:
    """Find the system oneAPI that the installed Triton takes SYCL from."""
    root = sycl.named_oneapi(facts.environ)
    if root is None or which(facts.environ, "icpx"):
        return root
    # After 3.8.0 Triton passes over a ONEAPI_ROOT that holds no compiler.
    looks_inside = packages.intel_backend() and packages.triton_version() > (3, 8, 0)
    if looks_inside and not (root / _HEADER).is_file():
        return None
    return root
