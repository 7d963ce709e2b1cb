"""Runs the checks, each apart from the others, and makes their words fit for a bug report."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack
from typing import NamedTuple

from .._errors import SdkError, redact
from .._settings import TOKEN_VARIABLES, text
from . import check_gpu, check_proof, check_sdk, check_toolchain, check_wheels
from .facts import REPORT_FIX, Facts, Result

CHECKS: dict[str, Callable[[Facts], Result]] = {
    "settings": check_sdk.settings,
    "hook": check_sdk.hook,
    "sdk": check_sdk.sdk,
    "sdk-integrity": check_sdk.integrity,
    "variables": check_sdk.variables,
    "loader": check_gpu.loader,
    "loader-copies": check_gpu.loader_copies,
    "driver": check_gpu.driver,
    "gpu-access": check_gpu.gpu_access,
    "ocloc": check_gpu.ocloc,
    "devices": check_gpu.devices,
    "capabilities": check_gpu.capabilities,
    "compiler": check_toolchain.compiler,
    "python-dev": check_toolchain.python_dev,
    "sycl-headers": check_toolchain.sycl_headers,
    "oneapi": check_toolchain.oneapi,
    "code-page": check_toolchain.code_page,
    "long-paths": check_toolchain.long_paths,
    "torch": check_wheels.torch,
    "triton": check_wheels.triton,
    "triton-cache": check_wheels.triton_cache,
    "probe": check_proof.probe,
    "spirv-utils": check_proof.spirv_utils,
    "kernel": check_proof.kernel,
}


class Check(NamedTuple):
    id: str
    status: str
    detail: str
    fix: str | None


def examine(environ: Mapping[str, str], *, quick: bool) -> Iterator[Check]:
    with ExitStack() as stack:
        facts = Facts(environ, quick, stack)
        for name, check in CHECKS.items():
            try:
                result = check(facts)
            except SdkError as error:
                result = Result("failure", error.problem, error.fix)
            except Exception as error:  # noqa: BLE001 - one check must not hide the others
                result = Result("failure", f"the check itself failed: {error!r}", REPORT_FIX)
            fix = result.fix and _scrub(result.fix, environ)
            yield Check(name, result.status, _scrub(result.detail, environ), fix)


def verdict(checks: list[Check]) -> str:
    status = {check.id: check.status for check in checks}
    failed = [name for name in status if status[name] == "failure"]
    if not failed:
        return "No check failed."
    sdk_is_fine = status["sdk"] == "ok" and not {"settings", "hook", "sdk-integrity"} & set(failed)
    unproven = {"probe", "spirv-utils"} >= set(failed)  # Nothing else explains these.
    blame = " The SDK is not to blame." if sdk_is_fine and not unproven else ""
    return f"Failed: {', '.join(failed)}.{blame}"


def _scrub(words: str, environ: Mapping[str, str]) -> str:
    """One line, without secrets and without the user's name."""
    for token in filter(None, (text(environ, name) for name in TOKEN_VARIABLES)):
        words = words.replace(token, "***")
    home = os.path.expanduser("~")
    for path in sorted({home, os.path.realpath(home)}, key=len, reverse=True):
        parts = re.split(r"[/\\]+", path.rstrip("/\\"))
        if len(parts) > 1:
            pattern = r"[/\\]+".join(map(re.escape, parts))
            words = re.sub(
                rf"(?:(?<![\w.])|(?<=[-/][IL])){pattern}(?![\w.-])", "~", words, flags=re.I
            )
    return re.sub(r"\s*\n\s*", " ", redact(words))
