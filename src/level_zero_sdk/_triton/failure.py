"""What is said of an error of Triton's: the compiler's lost output, the cause and the fix."""

import io
import sys
import traceback
from functools import cache

from .. import _log, _text
from .._errors import SdkError, printable, redact
from .._machine import interpreter
from .._values import Finding
from .attempt import Attempt

Unrepaired = list[tuple[str, SdkError]]  # A problem's id, and why it was not repaired.
_MAX_LINES = 30
_NOTED = "_level_zero_sdk_noted"
_warn_once = cache(_log.warning)  # torch tries a failed import again and again.


def causes(attempt: Attempt) -> list[str]:
    return [finding.id for finding in findings_of(attempt)]


def annotate(attempt: Attempt, unrepaired: Unrepaired) -> None:
    """Add the cause and the fix to the attempt's error, which keeps its type and its text."""
    with _log.guard("naming the cause of Triton's error"):
        if attempt.error:
            _add_note(
                attempt.error,
                dropped_output(attempt) + cause_lines(findings_of(attempt), unrepaired),
            )


def annotate_import(error: Exception) -> None:
    """Intel's backend did not import. What pip has recorded tells more than the error's words."""
    from .._explain.wheels import WRONG_TRITON
    from .._machine import wheels  # Only a failure needs these.

    tritons = wheels.tritons()
    intels = list(filter(wheels.is_intels, tritons))
    others = [f"{wheel.name} {wheel.version}" for wheel in tritons if wheel not in intels]
    if intels and (others or not wheels.is_intact_triton(intels[0])) and not hasattr(error, _NOTED):
        setattr(error, _NOTED, True)  # It passes through both modules that the hook watches.
        cause = f"{' and '.join(others) or 'another Triton'} has overwritten {intels[0].name}"
        _add_note(error, [f"{cause} ({WRONG_TRITON.id})", f"fix: {WRONG_TRITON.fix_here}"])


def cause_lines(findings: list[Finding], unrepaired: Unrepaired) -> list[str]:
    if not findings:
        return []
    finding = _root_cause(findings[0], unrepaired)
    fixes = {error.problem: error.fix for problem, error in unrepaired if problem == finding.id}
    return [
        f"{finding.summary} ({finding.id})",
        *(f"it was not repaired: {why}" for why in fixes),
        f"fix: {'; or '.join(filter(None, fixes.values())) or finding.fix}",
    ]


def _root_cause(finding: Finding, unrepaired: Unrepaired) -> Finding:
    """Without the SDK, a helper that includes none of its headers gets as far as the linker."""
    from .._explain.build import (
        LOADER_LINK,
        SDK_MISSING,  # Only a failure needs these.
    )

    if finding.id == LOADER_LINK.id and SDK_MISSING.id in dict(unrepaired):
        return Finding(SDK_MISSING.id, SDK_MISSING.summary, finding.evidence, SDK_MISSING.fix_here)
    return finding


def _add_note(error: BaseException, lines: list[str]) -> None:
    if not lines:
        return
    text = printable(redact(interpreter.pasteable("\n".join(lines))))
    if sys.version_info >= (3, 11):
        error.add_note(f"level-zero-sdk: {text}")
    else:  # It shows no notes, but it shows what led to an error.
        first = error
        while first.__cause__ or (first.__context__ and not first.__suppress_context__):
            first = first.__cause__ or first.__context__ or first
        first.__cause__ = SdkError(f"level-zero-sdk: {text}")
    if "torch._dynamo" in sys.modules:  # torch.compile raises another error, with only the text.
        _warn_once(text)


def dropped_output(attempt: Attempt) -> list[str]:
    if attempt.compiler_output is None or not attempt.compiler_output.stdout.strip():
        return []
    lines = _text.decode(attempt.compiler_output.stdout).splitlines()
    if len(lines) > _MAX_LINES:
        lines = [line for line in lines if "error" in line] or lines
    return ["the compiler said:", *lines[:_MAX_LINES]]


def findings_of(attempt: Attempt) -> list[Finding]:
    from .._explain import (
        diagnosis,  # Only a failure needs these large tables.
        patterns,
    )

    lines = traceback.format_exception(attempt.error)
    if attempt.build:  # From 3.7 on the error lacks the command, which tells whose SYCL was used.
        lines += attempt.build.include_dirs
    parts = ["\n".join(lines).encode(errors="replace")]
    if attempt.compiler_output:
        parts = [attempt.compiler_output.stdout, attempt.compiler_output.stderr, *parts]
    known = [patterns.INTEL_GPU, patterns.NEW_HELPER if attempt.compiled else patterns.HELPER]
    return diagnosis.explain(io.BytesIO(b"\n".join(parts)), known)
