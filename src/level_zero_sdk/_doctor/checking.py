"""Lists doctor's checks, chooses those that are asked for, and runs each apart from the others."""

import difflib
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from .._advice.render import render_inline
from .._errors import SdkError
from .._explain.known.table import PROBLEMS
from .._prebuilt import cached
from .._results import Check
from .._settings import Changes, Environ, apply_changes
from .._system import advice
from . import (
    add_ons,
    compiler,
    driver,
    gpu,
    gpu_runtime,
    msvc_runtime,
    oneapi,
    proof,
    running,
    sdk,
    triton_cache,
)
from .child_runner import CannotCheck
from .facts import AN_EARLIER_CHECK, Facts, Result, as_advice
from .privacy import scrub

GROUPS = ("sdk", "compiler", "wheels", "gpu")
Results = dict[str, Result]  # By the check's id, root causes first.
_NEEDED_BY_A_BUILD = (
    *("hook", "sdk", "compiler", "loader", "torch", "triton", "msvc-runtime"),
    *("python-dev", "sycl-headers", "oneapi", "code-page", "probe"),
)
_NEEDED_BY_THE_GPU = ("driver", "kernel-compiler", "devices", "capabilities")
_QUICK = Result("skipped", "not run with --quick", applies=False)
_LEFT_OUT = Result("skipped", "left out by --only or --skip", applies=False)


class _Check(NamedTuple):
    """One row of the table of checks."""

    id: str
    group: str
    run: Callable[[Facts], Result]
    about: str  # For the manual.
    # The ids of problems, which may stand for this check in --only and --skip.
    finds: Sequence[str] = ()
    # The ids of checks. Where one of them fails, this one's failure is no news.
    follows: Sequence[str] = ()
    slow: bool = False  # It asks a device or runs a compiler.


CHECKS = [
    _Check(
        "msvc-runtime",
        "wheels",
        msvc_runtime.check_msvc_runtime,
        "Windows: each copy of Microsoft's C++ runtime that this Python could load",
    ),
    _Check(
        "torch",
        "wheels",
        running.check_torch,
        "whether it is built for XPU, and imports; on Windows, whether it loads an older SYCL DLL",
        finds=["torch-without-xpu", "torch-dll"],
        follows=["msvc-runtime"],
    ),
    _Check(
        "triton",
        "wheels",
        running.check_triton,
        "whether it is Intel's, is whole, suits torch, and imports",
        finds=["wrong-triton"],
        follows=["torch"],
    ),
    _Check(
        "add-ons",
        "wheels",
        add_ons.check_add_ons,
        "packages that were built for another SYCL runtime, Triton or vendor",
        finds=["addon-mismatch"],
        follows=["torch", "triton"],
    ),
    _Check(
        "oneapi",
        "compiler",
        oneapi.check_clash,
        "a system oneAPI over pip's runtime",
        finds=["oneapi-clash"],
        follows=["hook"],
    ),
    _Check(
        "code-page",
        "compiler",
        compiler.check_code_page,
        "whether Triton can read its own source",
        follows=["hook"],
    ),
    _Check(
        "compiler",
        "compiler",
        compiler.check_compiler,
        "the one that Triton would choose",
        finds=["no-compiler", "compiler-flags", "msvc-environment"],
    ),
    _Check(
        "prebuilt",
        "compiler",
        compiler.check_prebuilt,
        "whether Triton's fixed helpers are at hand, and whole",
        follows=["compiler"],
    ),
    _Check(
        "sycl-headers",
        "compiler",
        oneapi.check_headers,
        "the SYCL headers, where Triton would look",
        follows=["torch", "triton", "oneapi"],
    ),
    _Check(
        "settings",
        "sdk",
        sdk.check_settings,
        "the `LZ_SDK_` variables, and whether a mirror can be reached",
        finds=["bad-setting"],
    ),
    _Check("hook", "sdk", running.check_hook, "whether the `.pth` file runs here, and if not, why"),
    _Check(
        "sdk-integrity",
        "sdk",
        sdk.check_integrity,
        "each cached file's digest",
        finds=["sdk-missing"],
    ),
    _Check("variables", "sdk", sdk.check_variables, "dead or disagreeing SDK variables"),
    _Check(
        "python-dev",
        "compiler",
        compiler.check_dev_files,
        "`Python.h`, and on Windows the import library",
        finds=["python-dev-files"],
        follows=["hook"],
    ),
    _Check(
        "driver",
        "gpu",
        driver.check_driver,
        "its version and the GPU's family; on Windows, the known-bad ones",
    ),
    _Check(
        "loader",
        "gpu",
        driver.check_loader,
        "the loader, and whether torch can use it",
        finds=["loader-missing", "loader-old"],
        follows=["driver"],
    ),
    _Check(
        "loader-copies",
        "gpu",
        driver.check_copies,
        "a second loader that can shadow the driver's",
        follows=["loader"],
    ),
    _Check(
        "triton-cache",
        "compiler",
        triton_cache.check_cache,
        "whether cached helpers still load",
        finds=["stale-cache"],
        follows=["loader"],
    ),
    _Check(
        "long-paths",
        "compiler",
        triton_cache.check_long_paths,
        "Windows: the limit of 260 characters",
        finds=["long-path"],
    ),
    _Check(
        "gpu-access",
        "gpu",
        driver.check_access,
        "Linux: the PCI bus, permission for `/dev/dri` or `/dev/dxg`, "
        "and with several GPUs `/dev/dri/by-path`",
        finds=["no-device"],
    ),
    _Check(
        "kernel-compiler",
        "gpu",
        driver.check_kernel_compiler,
        "Linux: whether the driver's kernel compiler, IGC, loads",
        finds=["kernel-compiler-missing"],
        follows=["loader"],
        slow=True,
    ),
    _Check(
        "devices",
        "gpu",
        gpu.check_devices,
        "the GPUs that the loader lists",
        finds=["no-device", "device-crash"],
        follows=["driver", "loader", "gpu-access", "kernel-compiler"],
        slow=True,
    ),
    _Check(
        "capabilities",
        "gpu",
        gpu.check_capabilities,
        "the GPUs that torch sees, and what tunes Triton's matrix products",
        finds=["device-crash", "device-selector"],
        follows=["torch", "loader", "devices"],
        slow=True,
    ),
    # After the driver, which decides which SDK is fetched.
    _Check(
        "sdk",
        "sdk",
        sdk.check_sdk,
        "which SDK is used, and how it relates to the loader",
        finds=["sdk-missing", "sdk-old"],
        follows=["hook", "sdk-integrity"],
    ),
    _Check(
        "opencl",
        "gpu",
        driver.check_opencl,
        "Linux: Intel's OpenCL driver, and Mesa's beside it",
        finds=["opencl-missing"],
        follows=["loader", "gpu-access", "devices"],
    ),
    _Check(
        "ocloc",
        "gpu",
        driver.check_ocloc,
        "Linux: the offline compiler that Inductor runs",
        finds=["ocloc-missing"],
        follows=["hook"],
    ),
    _Check(
        "matrix-product",
        "gpu",
        gpu.check_matrix_product,
        "multiplies two matrices, and compares with the host",
        follows=["torch", "loader", "kernel-compiler", "devices", "capabilities", "opencl"],
        slow=True,
    ),
    _Check(
        "probe",
        "compiler",
        proof.check_probe,
        "compiles, links and loads a small library",
        finds=["loader-link"],
        follows=["compiler", "loader", "sdk"],
        slow=True,
    ),
    _Check(
        "spirv-utils",
        "compiler",
        proof.check_spirv_utils,
        "builds Triton's helper in an empty cache",
        finds=["helper-load"],
        follows=_NEEDED_BY_A_BUILD,
        slow=True,
    ),
    _Check(
        "kernel",
        "gpu",
        proof.check_kernel,
        "runs a Triton kernel and `torch.compile`, also with a part on the CPU",
        finds=["driver-kernel"],
        slow=True,
        follows=[*_NEEDED_BY_A_BUILD, "spirv-utils", *_NEEDED_BY_THE_GPU, "ocloc"],
    ),
    _Check(
        gpu_runtime.CHECK,
        "gpu",
        gpu_runtime.check_runtime,
        "Linux: whether the GPU runtime in the cache is whole, and still needed",
        follows=["loader", "kernel-compiler", "devices", "capabilities", "matrix-product"],
    ),
]


def select(only: Iterable[str], skip: Iterable[str]) -> set[str]:
    """Return the ids of the checks that --only and --skip ask for."""
    wanted = _as_list(only)
    selected = _checks_named(wanted or GROUPS)
    if not selected:
        fix = f"give a log to {advice.lz_sdk('explain')}, which alone finds it"
        fix = advice.unless_frozen(fix, "give a log to explain(), which alone finds it")
        raise SdkError(f"no check looks for {wanted[0]}", fix)
    return selected - _checks_named(_as_list(skip))


def _as_list(names: Iterable[str]) -> list[str]:
    """List the names. A caller of `doctor()` may give one name by itself."""
    if isinstance(names, str):
        return [names]
    return list(names)


def _checks_named(names: Iterable[str]) -> set[str]:
    """Return the ids of the checks that have one of these as their id, group or problem.

    So `sdk` and `compiler`, which are both a check and its group, name the group.
    """
    ids = set()
    for name in names:
        _require_known(name)
        for check in CHECKS:
            if name in (check.id, check.group, *check.finds):
                ids.add(check.id)
    return ids


def _require_known(name: str) -> None:
    """Raise an error, with the nearest name, unless this is that of a group, check or problem."""
    known = [*GROUPS, *(check.id for check in CHECKS), *(problem.id for problem in PROBLEMS)]
    if name in known:
        return
    listing = advice.unless_frozen(advice.lz_sdk("doctor", "-v"), "doctor()")
    fix = f"name a group ({', '.join(GROUPS)}) or an id from {listing}"
    close = difflib.get_close_matches(name, known, n=1)
    if close:
        fix = f"did you mean `{close[0]}`? {fix}"
    raise SdkError(f"no check or group is named {name!r}", fix)


def examine(
    environ: Environ,
    selected: set[str],
    *,
    quick: bool,
    may_use_network: bool = False,
    prebuilt: Sequence[cached.Built] = (),
) -> Iterator[tuple[str, Result]]:
    """Run the selected checks, and yield the id and the result of every check, in order.

    Triton gets the helpers in `prebuilt`, which earlier checks have built, instead of compiling.
    """
    built: list[cached.Built] = []
    checks_the_gpu = any(check.id in selected for check in CHECKS if check.group == "gpu")
    with tempfile.TemporaryDirectory(prefix="lz-doctor-", ignore_cleanup_errors=True) as scratch:
        facts = Facts(
            environ,
            Path(scratch),
            quick=quick,
            checks_the_gpu=checks_the_gpu,
            may_use_network=may_use_network,
            recheck=partial(_recheck, environ, built),
            helpers=built,
        )
        for helper in prebuilt:
            cached.add_built(facts.scratch_cache, helper)
        for check in CHECKS:
            result = _run(check, facts, selected)
            if (
                result.status != "ok"
                and result.applies
                and result.fix in ((), "", None, AN_EARLIER_CHECK)
                and not (result.step and result.step.is_skipped)
            ):
                result = result._replace(fix=_what_comes_first(check, result, facts.results))
            facts.results[check.id] = result
            yield check.id, _fit_for_a_report(result, environ)._replace(helpers=tuple(built))


def _recheck(
    environ: Environ, prebuilt: Sequence[cached.Built], ids: set[str], changes: Changes
) -> Results:
    """Run these checks afresh, with these changes to the variables, and return their results."""
    results = examine(apply_changes(environ, changes), ids, quick=False, prebuilt=prebuilt)
    return {name: result for name, result in results if name in ids}


def as_checks(results: Results) -> list[Check]:
    """Turn the results into the public values. Lines to paste follow the advice that names them."""
    checks = []
    for name, result in results.items():
        fix = result.fix
        if fix and result.remedy:
            fix = "\n".join([fix, *result.remedy.lines])
        checks.append(Check(name, result.status, result.detail, fix))
    return checks


def has_failure(results: Results) -> bool:
    return any(result.status == "failure" for result in results.values())


def _run(check: _Check, facts: Facts, selected: set[str]) -> Result:
    """Run one check if it is asked for, and turn whatever it raises into a result."""
    if check.id not in selected:
        return _LEFT_OUT
    if facts.quick and check.slow:
        return _QUICK
    try:
        return check.run(facts)
    except CannotCheck as error:
        return Result("skipped", error.problem, error.advice)
    except SdkError as error:
        return Result("failure", error.problem, error.advice)
    except Exception as error:  # noqa: BLE001 - one check must not hide the others
        return Result("failure", f"the check itself failed: {error!r}", _report_it())


def _what_comes_first(check: _Check, result: Result, results: Results) -> str | None:
    """Give advice for a result that has none of its own, from the checks that this one follows.

    It never points to a check that has passed.
    """
    earlier = {name: results[name] for name in check.follows if name in results}
    for name, cause in earlier.items():
        if cause.status == "failure":
            return f"mend the {name} check first"
    for name, cause in earlier.items():
        if cause.status == "warning" and cause.remedy:
            return f"mend the {name} check first"
    if any(cause.remedy for cause in earlier.values()):
        fetch = f"run {advice.lz_sdk('fix')}, which fetches what the first build would"
        return advice.unless_frozen(fetch, "let the first build fetch what it needs")
    if result.status == "failure":
        return _report_it()
    return None


def _report_it() -> str:
    report = f"report this, with the output of {advice.lz_sdk('doctor', '--json')}"
    return advice.unless_frozen(report)


def _fit_for_a_report(result: Result, environ: Environ) -> Result:
    """Take the secrets and the user's name out of a result's words."""
    result = result._replace(
        detail=scrub(result.detail, environ), repair=scrub(result.repair, environ)
    )
    step = result.step
    needs_only_fix = step is not None and not step.is_skipped and result.fix == step.advice
    reason = step.skip_reason if step and result.status != "ok" else ""
    fix = f"{reason} {render_inline(as_advice(result.fix), hide_home=True)}".strip()
    return result._replace(fix=scrub(fix, environ) or None, needs_only_fix=needs_only_fix)
