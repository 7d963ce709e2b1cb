"""Lists doctor's checks, and runs the selected checks so that one failure does not hide another."""

import difflib
import os
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from .._advice import DOCTOR, FIX, Advice, advise
from .._advice.render import render_inline
from .._errors import SdkError
from .._explain.known.table import PROBLEMS
from .._prebuilt import cached
from .._results import Check
from .._settings import Changes, Environ, apply_changes
from . import (
    add_ons,
    builds,
    compiler,
    driver,
    gpu,
    gpu_runtime,
    msvc_runtime,
    oneapi,
    restart,
    sdk,
    triton_cache,
)
from .child_runner import CannotCheck
from .facts import AN_EARLIER_CHECK, Facts, Result
from .privacy import hide_secrets, scrub

GROUPS = ("sdk", "compiler", "wheels", "gpu")
Results = dict[str, Result]  # By the check's id, root causes first.
_NEEDED_BY_A_BUILD = (
    *("hook", "sdk", "compiler", "loader", "torch", "triton", "msvc-runtime"),
    *("python-dev", "sycl-headers", "oneapi", "code-page", "probe"),
)
_NEEDED_BY_THE_GPU = ("driver", "kernel-compiler", "devices", "capabilities")
_REPORT_IT = advise("Report this as a bug, with the output of this command", [*DOCTOR, "--json"])
_QUICK = Result("skipped", "This check does not run with --quick.", applies=False)
_LEFT_OUT = Result("skipped", "This check was left out by --only or --skip.", applies=False)


class _Check(NamedTuple):
    """One row of the table of checks."""

    id: str
    group: str
    run: Callable[[Facts], Result]
    about: str  # What the check looks at, for the docs.
    # The ids of the problems that it finds. They select this check in --only and --skip.
    finds: Sequence[str] = ()
    # The ids of earlier checks. If one of them fails, this check is expected to fail too.
    follows: Sequence[str] = ()
    slow: bool = False  # It uses the GPU or runs a compiler.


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
        restart.check_torch,
        "whether torch is an XPU build and imports; on Windows, whether it loads an old SYCL DLL",
        finds=["torch-without-xpu", "torch-dll"],
        follows=["msvc-runtime"],
    ),
    _Check(
        "triton",
        "wheels",
        restart.check_triton,
        "whether Triton is Intel's build, is intact, matches torch, and imports",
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
        "whether a system oneAPI conflicts with the SYCL runtime from pip",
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
        "the C++ compiler that Triton would use",
        finds=["no-compiler", "compiler-flags", "msvc-environment"],
    ),
    _Check(
        "prebuilt",
        "compiler",
        compiler.check_prebuilt,
        "whether Triton's prebuilt helpers are available and intact",
        follows=["compiler"],
    ),
    _Check(
        "sycl-headers",
        "compiler",
        oneapi.check_headers,
        "whether the SYCL headers are where Triton looks for them",
        follows=["torch", "triton", "oneapi"],
    ),
    _Check(
        "settings",
        "sdk",
        sdk.check_settings,
        "the `LZ_SDK_` variables, and whether a mirror can be reached",
        finds=["bad-setting"],
    ),
    _Check("hook", "sdk", sdk.check_hook, "whether the `.pth` file runs here, and if not, why"),
    _Check(
        "sdk-integrity",
        "sdk",
        sdk.check_integrity,
        "the checksum of each file in the cached SDK",
        finds=["sdk-missing"],
    ),
    _Check(
        "variables",
        "sdk",
        sdk.check_variables,
        "SDK variables that point to no SDK, or to different SDKs",
    ),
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
        "the driver's version and the GPU's family; on Windows, drivers with known bugs",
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
        "a second loader that could be used instead of the driver's loader",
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
        "Windows: whether paths could exceed the limit of 260 characters",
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
        "the GPUs that torch sees, and the features that Triton uses for matrix products",
        finds=["device-crash", "device-selector"],
        follows=["torch", "loader", "devices"],
        slow=True,
    ),
    # This comes after the driver, because the driver decides which SDK is downloaded.
    _Check(
        "sdk",
        "sdk",
        sdk.check_sdk,
        "which SDK is used, and whether it matches the loader",
        finds=["sdk-missing", "sdk-old"],
        follows=["hook", "sdk-integrity"],
    ),
    _Check(
        "opencl",
        "gpu",
        driver.check_opencl,
        "Linux: Intel's OpenCL driver, and whether Mesa's is installed too",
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
        "multiplies two matrices, and compares the result with the CPU's",
        follows=["torch", "loader", "kernel-compiler", "devices", "capabilities", "opencl"],
        slow=True,
    ),
    _Check(
        "probe",
        "compiler",
        builds.check_probe,
        "compiles, links and loads a small library",
        finds=["loader-link"],
        follows=["compiler", "loader", "sdk"],
        slow=True,
    ),
    _Check(
        "spirv-utils",
        "compiler",
        builds.check_spirv_utils,
        "builds Triton's helper in an empty cache",
        finds=["helper-load"],
        follows=_NEEDED_BY_A_BUILD,
        slow=True,
    ),
    _Check(
        "kernel",
        "gpu",
        builds.check_kernel,
        "runs a Triton kernel and `torch.compile`, also with a part on the CPU",
        finds=["driver-kernel"],
        slow=True,
        follows=[*_NEEDED_BY_A_BUILD, "spirv-utils", *_NEEDED_BY_THE_GPU, "ocloc"],
    ),
    _Check(
        gpu_runtime.CHECK,
        "gpu",
        gpu_runtime.check_runtime,
        "Linux: whether the GPU runtime in the cache is intact and still needed",
        follows=["loader", "kernel-compiler", "devices", "capabilities", "matrix-product"],
    ),
]


def select(only: Iterable[str], skip: Iterable[str]) -> set[str]:
    """Return the ids of the checks that --only and --skip select."""
    # A caller of `doctor()` may pass one name instead of a list.
    only = [only] if isinstance(only, str) else list(only)
    skip = [skip] if isinstance(skip, str) else skip
    selected = _find_checks(only or GROUPS)
    if not selected:
        advice = advise("Look for it in a log", ["lz-sdk", "explain", "LOG"])
        advice += advise("Pass a log to explain()", audience="application")
        raise SdkError(f"No check looks for {only[0]}. Only a log can show that problem.", advice)
    return selected - _find_checks(skip)


def _find_checks(names: Iterable[str]) -> set[str]:
    """Return the ids of the checks whose id, group or problem is in `names`.

    `sdk` and `compiler` are both a check and a group, and select the group. An unknown name raises
    SdkError.
    """
    known = [*GROUPS, *(check.id for check in CHECKS), *(problem.id for problem in PROBLEMS)]
    ids: set[str] = set()
    for name in names:
        if name not in known:
            problem = f"There is no check or group named {name!r}."
            for similar in difflib.get_close_matches(name, known, n=1):
                problem += f" Did you mean {similar!r}?"
            advice = advise(f"Name one of the groups: {', '.join(GROUPS)}")
            advice += advise("Name one of the checks that this command lists", [*DOCTOR, "-v"])
            advice += advise("Name one of the checks that doctor() returns", audience="application")
            raise SdkError(problem, advice)
        ids.update(check.id for check in CHECKS if name in (check.id, check.group, *check.finds))
    return ids


def examine(
    environ: Environ,
    selected: set[str],
    *,
    quick: bool,
    may_use_network: bool = False,
    prebuilt: Sequence[cached.Built] = (),
) -> Iterator[tuple[str, Result]]:
    """Run the selected checks. Yield the id and result of every check, including skipped ones.

    `prebuilt` has helpers that earlier checks have built. Triton gets them instead of compiling.
    The results may contain secrets: pass them through `as_checks` or `privacy` before showing them.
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
            result = _run_check(check, facts) if check.id in selected else _LEFT_OUT
            lacks_advice = result.fix == AN_EARLIER_CHECK or not (result.fix or result.skip_reason)
            if result.status != "ok" and result.applies and lacks_advice:
                result = result._replace(fix=_advise_from_earlier_checks(check, result, facts))
            facts.results[check.id] = result
            yield check.id, result._replace(helpers=tuple(built))


def _recheck(
    environ: Environ, prebuilt: Sequence[cached.Built], ids: set[str], changes: Changes
) -> Results:
    """Run these checks again with changed environment variables, and return their results."""
    results = examine(apply_changes(environ, changes), ids, quick=False, prebuilt=prebuilt)
    return {name: result for name, result in results if name in ids}


def _run_check(check: _Check, facts: Facts) -> Result:
    """Run one check, and turn any exception that it raises into a result."""
    if facts.quick and check.slow:
        return _QUICK
    try:
        return check.run(facts)
    except CannotCheck as error:
        return Result("skipped", error.problem, error.advice)
    except SdkError as error:
        return Result("failure", error.problem, error.advice)
    except Exception as error:  # noqa: BLE001 - one check must not hide the others
        return Result("failure", f"The check itself failed: {error!r}", _REPORT_IT)


def _advise_from_earlier_checks(check: _Check, result: Result, facts: Facts) -> Advice:
    """Create advice for a result that has none, from the earlier checks that this check needs."""
    earlier = {name: facts.results[name] for name in check.follows if name in facts.results}
    causes = [name for name, each in earlier.items() if each.status == "failure"]
    causes += [name for name, each in earlier.items() if each.status == "warning" and each.step]
    if causes:
        return advise(f"Fix what the {causes[0]} check reports first")
    if any(each.step for each in earlier.values()):
        advice = advise("To download now what the first build needs, run", FIX)
        return advice + advise("Let the first build download it", audience="application")
    return _REPORT_IT if result.status == "failure" else ()


def as_checks(results: Results) -> list[Check]:
    """Convert results to the public `Check` values, without secrets or the home folder's name."""
    checks = []
    for name, result in results.items():
        advice = hide_secrets(render_inline(result.fix, hide_home=True), os.environ)
        fix = f"{scrub(result.skip_reason, os.environ)} {advice}".strip()
        if fix and result.step:
            fix = "\n".join([fix, *result.step.lines])
        checks.append(
            Check(name, result.status, scrub(result.full_detail, os.environ), fix or None)
        )
    return checks


def list_failures(results: Results) -> list[str]:
    """Return the ids of the checks that failed."""
    return [name for name, result in results.items() if result.status == "failure"]
