"""Runs each check apart from the others, and makes its words fit for a bug report."""

import difflib
import os
import re
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from ..._errors import SdkError, redact
from ..._explain.diagnosis import PROBLEMS
from ..._machine import WINDOWS, interpreter
from ..._settings import TOKEN_VARIABLES, Environ, text
from ..._values import Check
from . import compiler, gpu, msvc_runtime, proof, sdk, wheels
from .facts import CannotCheck, Facts, Result

GROUPS = ("sdk", "compiler", "wheels", "gpu")
_NEEDED_BY_A_BUILD = (
    *("sdk", "compiler", "loader", "torch", "triton", "msvc-runtime"),
    *("python-dev", "sycl-headers", "oneapi", "code-page", "probe"),
)
# The checks that can find each problem, so that a step of `fix` can be named by its own id.
CHECKS_FOR = {
    **{"torch-without-xpu": ["torch"], "torch-dll": ["torch"], "wrong-triton": ["triton"]},
    **{"oneapi-clash": ["oneapi"], "no-compiler": ["compiler"], "compiler-flags": ["compiler"]},
    **{"msvc-environment": ["compiler"], "bad-setting": ["settings"], "sdk-old": ["sdk"]},
    **{"sdk-missing": ["sdk", "sdk-integrity"], "python-dev-files": ["python-dev"]},
    **{"loader-link": ["probe"], "loader-missing": ["loader"], "loader-old": ["loader"]},
    **{"stale-cache": ["triton-cache"], "long-path": ["long-paths"], "ocloc-missing": ["ocloc"]},
    **{"no-device": ["gpu-access", "devices"], "opencl-missing": ["opencl"]},
    **{"driver-kernel": ["driver", "kernel"], "helper-load": ["spirv-utils"]},
    **{"device-crash": ["devices", "capabilities"], "device-selector": ["capabilities"]},
}
Results = dict[str, Result]  # By the check's id, root causes first.
_QUICK = Result("skipped", "not run with --quick", "run `lz-sdk doctor` without --quick")
_LEFT_OUT = Result("skipped", "left out by --only or --skip", "run `lz-sdk doctor` without them")
_REPORT_FIX = "report this, with the output of `lz-sdk doctor --json`"


class CheckDefinition(NamedTuple):
    id: str
    group: str
    run: Callable[[Facts], Result]
    slow: bool = False  # It asks a device or runs a compiler.
    follows: Sequence[str] = ()  # Where one of these checks fails, this one's failure is no news.


CHECKS = [
    CheckDefinition("torch", "wheels", wheels.check_torch),
    CheckDefinition("triton", "wheels", wheels.check_triton, follows=["torch"]),
    CheckDefinition("msvc-runtime", "wheels", msvc_runtime.check_msvc_runtime),
    CheckDefinition("oneapi", "compiler", compiler.check_clash, follows=["hook"]),
    CheckDefinition("code-page", "compiler", compiler.check_code_page, follows=["hook"]),
    CheckDefinition("compiler", "compiler", compiler.check_compiler),
    CheckDefinition("prebuilt", "compiler", compiler.check_prebuilt, follows=["compiler"]),
    CheckDefinition(
        "sycl-headers", "compiler", compiler.check_headers, follows=["torch", "triton", "oneapi"]
    ),
    CheckDefinition("settings", "sdk", sdk.check_settings),
    CheckDefinition("hook", "sdk", sdk.check_hook),
    CheckDefinition("sdk-integrity", "sdk", sdk.check_integrity),
    CheckDefinition("variables", "sdk", sdk.check_variables),
    CheckDefinition("python-dev", "compiler", compiler.check_dev_files, follows=["hook"]),
    CheckDefinition("loader", "gpu", gpu.check_loader, follows=["driver"]),
    CheckDefinition("loader-copies", "gpu", gpu.check_copies),
    CheckDefinition("triton-cache", "compiler", compiler.check_cache),
    CheckDefinition("long-paths", "compiler", compiler.check_long_paths),
    CheckDefinition("gpu-access", "gpu", gpu.check_access),
    CheckDefinition(
        "devices", "gpu", gpu.check_devices, slow=True, follows=["driver", "gpu-access"]
    ),
    CheckDefinition(
        "capabilities",
        "gpu",
        gpu.check_capabilities,
        slow=True,
        follows=["torch", "msvc-runtime", "loader", "gpu-access", "devices"],
    ),
    # After the driver, which decides which SDK is fetched.
    CheckDefinition("sdk", "sdk", sdk.check_sdk, follows=["hook", "sdk-integrity"]),
    CheckDefinition("opencl", "gpu", gpu.check_opencl, follows=["gpu-access", "devices"]),
    CheckDefinition("ocloc", "gpu", gpu.check_ocloc, follows=["hook"]),
    CheckDefinition("driver", "gpu", gpu.check_driver),
    CheckDefinition(
        "probe", "compiler", proof.check_probe, slow=True, follows=["compiler", "loader"]
    ),
    CheckDefinition(
        "spirv-utils", "compiler", proof.check_spirv_utils, slow=True, follows=[*_NEEDED_BY_A_BUILD]
    ),
    CheckDefinition(
        "kernel",
        "gpu",
        proof.check_kernel,
        slow=True,
        follows=[*_NEEDED_BY_A_BUILD, "spirv-utils", "driver", "capabilities", "ocloc"],
    ),
]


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
        members.update(CHECKS_FOR.get(name, ()))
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
            fix = result.fix and scrub(interpreter.pasteable(result.fix), environ)
            if fix and result.remedy:
                fix = "\n".join([fix, *result.remedy.lines])
            yield check.id, result._replace(detail=scrub(result.detail, environ), fix=fix)


def as_checks(results: Results) -> list[Check]:
    return [Check(name, each.status, each.detail, each.fix) for name, each in results.items()]


def has_failure(results: Results) -> bool:
    return any(result.status == "failure" for result in results.values())


def _result(check: CheckDefinition, facts: Facts) -> Result:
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
