"""Runs each check apart from the others, and makes its words fit for a bug report."""

import difflib
import os
import re
import tempfile
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from ..._errors import SdkError, redact
from ..._explain.diagnosis import PROBLEMS
from ..._machine import WINDOWS, interpreter
from ..._settings import TOKEN_VARIABLES, Environ, text
from ..._values import Check
from . import compiler, driver, gpu, msvc_runtime, proof, sdk, wheels
from .facts import CannotCheck, Facts, Result

GROUPS = ("sdk", "compiler", "wheels", "gpu")
_NEEDED_BY_A_BUILD = (
    "sdk compiler loader torch triton msvc-runtime python-dev sycl-headers oneapi code-page probe"
)
Results = dict[str, Result]  # By the check's id, root causes first.
_QUICK = Result("skipped", "not run with --quick", "run `lz-sdk doctor` without --quick")
_LEFT_OUT = Result("skipped", "left out by --only or --skip", "run `lz-sdk doctor` without them")
_REPORT_FIX = "report this, with the output of `lz-sdk doctor --json`"


class _Check(NamedTuple):
    id: str
    group: str
    run: Callable[[Facts], Result]
    about: str  # For the manual.
    finds: str = ""  # The ids of problems, which may stand for this check in --only and --skip.
    follows: str = ""  # Where one of these checks fails, this one's failure is no news.
    slow: bool = False  # It asks a device or runs a compiler.


# fmt: off
CHECKS = [
    _Check("msvc-runtime", "wheels", msvc_runtime.check_msvc_runtime,
           "Windows: each copy of Microsoft's C++ runtime that this Python could load"),
    _Check("torch", "wheels", wheels.check_torch, "whether it is built for XPU, and imports",
           finds="torch-without-xpu torch-dll", follows="msvc-runtime"),
    _Check("triton", "wheels", wheels.check_triton,
           "whether it is Intel's, is whole, suits torch, and imports",
           finds="wrong-triton", follows="torch"),
    _Check("oneapi", "compiler", compiler.check_clash, "a system oneAPI over pip's runtime",
           finds="oneapi-clash", follows="hook"),
    _Check("code-page", "compiler", compiler.check_code_page,
           "whether Triton can read its own source", follows="hook"),
    _Check("compiler", "compiler", compiler.check_compiler, "the one that Triton would choose",
           finds="no-compiler compiler-flags msvc-environment"),
    _Check("prebuilt", "compiler", compiler.check_prebuilt,
           "whether Triton's fixed helpers are at hand, and whole", follows="compiler"),
    _Check("sycl-headers", "compiler", compiler.check_headers,
           "the SYCL headers, where Triton would look", follows="torch triton oneapi"),
    _Check("settings", "sdk", sdk.check_settings,
           "the `LZ_SDK_` variables, and whether a mirror can be reached", finds="bad-setting"),
    _Check("hook", "sdk", sdk.check_hook, "whether the `.pth` file runs here, and if not, why"),
    _Check("sdk-integrity", "sdk", sdk.check_integrity, "each cached file's digest",
           finds="sdk-missing"),
    _Check("variables", "sdk", sdk.check_variables, "dead or disagreeing SDK variables"),
    _Check("python-dev", "compiler", compiler.check_dev_files,
           "`Python.h`, and on Windows the import library",
           finds="python-dev-files", follows="hook"),
    _Check("driver", "gpu", driver.check_driver,
           "its version and the GPU's family; on Windows, the known-bad ones"),
    _Check("loader", "gpu", driver.check_loader, "the loader, and whether torch can use it",
           finds="loader-missing loader-old", follows="driver"),
    _Check("loader-copies", "gpu", driver.check_copies,
           "a second loader that can shadow the driver's", follows="loader"),
    _Check("triton-cache", "compiler", compiler.check_cache, "whether cached helpers still load",
           finds="stale-cache", follows="loader"),
    _Check("long-paths", "compiler", compiler.check_long_paths,
           "Windows: the limit of 260 characters", finds="long-path"),
    _Check("gpu-access", "gpu", driver.check_access,
           "Linux: the PCI bus, and permission for `/dev/dri` or `/dev/dxg`", finds="no-device"),
    _Check("kernel-compiler", "gpu", driver.check_kernel_compiler,
           "Linux: whether the driver's kernel compiler, IGC, loads",
           finds="kernel-compiler-missing", follows="loader", slow=True),
    _Check("devices", "gpu", gpu.check_devices, "the GPUs that the loader lists",
           finds="no-device device-crash", follows="driver loader gpu-access kernel-compiler",
           slow=True),
    _Check("capabilities", "gpu", gpu.check_capabilities,
           "the GPUs that torch sees, and what tunes Triton's matrix products",
           finds="device-crash device-selector", follows="torch loader devices", slow=True),
    # After the driver, which decides which SDK is fetched.
    _Check("sdk", "sdk", sdk.check_sdk, "which SDK is used, and how it relates to the loader",
           finds="sdk-missing sdk-old", follows="hook sdk-integrity"),
    _Check("opencl", "gpu", driver.check_opencl,
           "Linux: Intel's OpenCL driver, and Mesa's beside it",
           finds="opencl-missing", follows="loader gpu-access devices"),
    _Check("ocloc", "gpu", driver.check_ocloc, "Linux: the offline compiler that Inductor runs",
           finds="ocloc-missing", follows="hook"),
    _Check("matrix-product", "gpu", gpu.check_matrix_product,
           "multiplies two matrices, and compares with the host",
           follows="torch loader kernel-compiler devices capabilities opencl", slow=True),
    _Check("probe", "compiler", proof.check_probe, "compiles, links and loads a small library",
           finds="loader-link", follows="compiler loader sdk", slow=True),
    _Check("spirv-utils", "compiler", proof.check_spirv_utils,
           "builds Triton's helper in an empty cache",
           finds="helper-load", follows=_NEEDED_BY_A_BUILD, slow=True),
    _Check("kernel", "gpu", proof.check_kernel,
           "runs a Triton kernel and `torch.compile`, and compares with the host",
           finds="driver-kernel", slow=True,
           follows=f"{_NEEDED_BY_A_BUILD} spirv-utils driver kernel-compiler devices capabilities "
           "ocloc"),
]
# fmt: on


def select(only: Iterable[str], skip: Iterable[str]) -> set[str]:
    """The ids of the checks that are asked for."""
    only = list([only] if isinstance(only, str) else only)
    if only and not _named(only):
        raise SdkError(f"no check looks for {only[0]}", "only `lz-sdk explain` finds it, in a log")
    return (_named(only) or {check.id for check in CHECKS}) - _named(skip)


def _named(names: Iterable[str]) -> set[str]:
    """`sdk` and `compiler` are both a check and its group. They name the group."""
    ids = set()
    for name in [names] if isinstance(names, str) else names:
        members = {check.id for check in CHECKS if name in (check.id, check.group)}
        members.update(check.id for check in CHECKS if name in check.finds.split())
        known = [*GROUPS, *(check.id for check in CHECKS), *(each.id for each in PROBLEMS)]
        if name not in known:
            close = difflib.get_close_matches(name, known, n=1)
            guess = f"did you mean `{close[0]}`? " if close else ""
            fix = f"{guess}name a group ({', '.join(GROUPS)}) or an id from `lz-sdk doctor -v`"
            raise SdkError(f"no check or group is named {name!r}", fix)
        ids |= members
    return ids


def examine(
    environ: Environ, selected: set[str], *, quick: bool, may_use_network: bool = False
) -> Iterator[tuple[str, Result]]:
    checks_the_gpu = any(check.id in selected for check in CHECKS if check.group == "gpu")
    with tempfile.TemporaryDirectory(prefix="lz-doctor-", ignore_cleanup_errors=True) as scratch:
        facts = Facts(
            environ,
            Path(scratch),
            quick=quick,
            checks_the_gpu=checks_the_gpu,
            may_use_network=may_use_network,
        )
        for check in CHECKS:
            result = _result(check, facts) if check.id in selected else _LEFT_OUT
            if result.status != "ok" and result.applies and not result.fix:
                result = result._replace(fix=_what_comes_first(check, result, facts))
            facts.results[check.id] = result
            fix = result.fix and scrub(interpreter.pasteable(result.fix), environ)
            if fix and result.remedy:
                fix = "\n".join([fix, *result.remedy.lines])
            yield check.id, result._replace(detail=scrub(result.detail, environ), fix=fix)


def as_checks(results: Results) -> list[Check]:
    return [Check(name, each.status, each.detail, each.fix) for name, each in results.items()]


def has_failure(results: Results) -> bool:
    return any(result.status == "failure" for result in results.values())


def _result(check: _Check, facts: Facts) -> Result:
    if facts.quick and check.slow:
        return _QUICK
    try:
        return check.run(facts)
    except CannotCheck as error:
        return Result("skipped", error.problem, error.fix)
    except SdkError as error:
        return Result("failure", error.problem, error.fix)
    except Exception as error:  # noqa: BLE001 - one check must not hide the others
        return Result("failure", f"the check itself failed: {error!r}", _REPORT_FIX)


def _what_comes_first(check: _Check, result: Result, facts: Facts) -> str | None:
    """Advice never points to a check that has passed."""
    earlier = {name: facts.results[name] for name in check.follows.split() if name in facts.results}
    failed = [name for name in earlier if earlier[name].status == "failure"]
    warned = [
        name for name in earlier if earlier[name].status == "warning" and earlier[name].remedy
    ]
    if failed or warned:
        return f"mend the {[*failed, *warned][0]} check first"
    if any(each.remedy for each in earlier.values()):
        return "run `lz-sdk fix`, which fetches what the first build would"
    return _REPORT_FIX if result.status == "failure" else None


def scrub(words: str, environ: Environ) -> str:
    """One line, without secrets and without the user's name."""
    for name in TOKEN_VARIABLES:
        if text(environ, name):
            words = words.replace(text(environ, name), "***")
    pieces = words.split("`")  # Every second one is a command.
    for place, piece in enumerate(pieces):
        if place % 2 == 0:
            pieces[place] = _without_home(piece)
        elif not WINDOWS:  # Neither cmd nor a program's arguments know `~`.
            pieces[place] = _without_home(piece).replace("'~/", "~/'")
    return re.sub(r"\s*\n\s*", " ", redact("`".join(pieces)))


def _without_home(words: str) -> str:
    home = os.path.expanduser("~")
    for path in sorted({home, os.path.realpath(home)}, key=len, reverse=True):
        parts = re.split(r"[/\\]+", path.rstrip("/\\"))
        if len(parts) > 1:
            folder = r"[/\\]+".join(map(re.escape, parts))
            starts_a_path = r"(?:(?<![\w.])|(?<=[-/][IL]))"
            words = re.sub(rf"(?i){starts_a_path}{folder}(?![\w.-])", "~", words)
    return words
