"""The SYCL runtime: pip's, and a system oneAPI beside it."""

from pathlib import Path

from ..._cures import oneapi
from ..._machine import WINDOWS, packages, sycl, which
from ..._problems.build import SYCL_HEADERS
from ..._problems.oneapi import CLASH
from ..._settings import path_list, text
from ..facts import Facts
from ..result import Result, found, ok

_HEADER = "include/sycl/sycl.hpp"


def check_clash(facts: Facts) -> Result:
    runtime = sycl.from_pip()
    if runtime is None:
        return ok("pip has installed no SYCL runtime to clash with")
    beside = f"beside pip's intel-sycl-rt {runtime.version}"
    # This one comes before our code: torch itself may load it.
    variable = "PATH" if WINDOWS else "LD_LIBRARY_PATH"
    library = "sycl[0-9]*.dll" if WINDOWS else "libsycl.so*"
    for folder in map(Path, path_list(facts.environ, variable)):
        if any(folder.glob(library)) and folder.resolve().parent != runtime.prefix:
            detail = f"{beside}, {folder} on {variable} has another SYCL runtime"
            return found(CLASH, "warning", detail)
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


def check_headers(facts: Facts) -> Result:
    chosen = text(facts.environ, "TRITON_INTEL_SYCL_COMPILER")
    if chosen.startswith("dpclang") and packages.triton_version() >= (3, 8):
        return Result("skipped", f"Triton asks pkg-config for those of {chosen}", "nothing to do")
    root = _used_oneapi(facts)
    runtime = sycl.from_pip()
    if runtime and runtime.version.startswith("2024"):  # Triton refuses these.
        runtime = None
    if root and (root / _HEADER).is_file():
        why = "beside icpx" if which(facts.environ, "icpx") else "under ONEAPI_ROOT"
        return ok(f"{root / _HEADER}, {why}")
    if root and not (runtime and facts.repairs):
        why = "beside icpx" if which(facts.environ, "icpx") else "under ONEAPI_ROOT"
        problem = CLASH if runtime else SYCL_HEADERS
        return found(problem, "failure", f"Triton looks {why}, but {root / _HEADER} is missing")
    if runtime is None:
        detail = "there is no icpx, ONEAPI_ROOT, or intel-sycl-rt of 2025 or later"
        return found(SYCL_HEADERS, "failure" if packages.intel_backend() else "warning", detail)
    if not (runtime.prefix / _HEADER).is_file():
        return found(SYCL_HEADERS, "failure", f"{runtime.prefix / _HEADER} is missing")
    return ok(f"{runtime.prefix / _HEADER}, from intel-sycl-rt {runtime.version}")


def _used_oneapi(facts: Facts) -> Path | None:
    """The system oneAPI that the installed Triton takes SYCL from."""
    root = sycl.named_oneapi(facts.environ)
    # After 3.8.0 Triton passes over a ONEAPI_ROOT that holds no compiler.
    looks_inside = packages.intel_backend() and packages.triton_version() > (3, 8, 0)
    if root and looks_inside and not which(facts.environ, "icpx"):
        return root if (root / _HEADER).is_file() else None
    return root
