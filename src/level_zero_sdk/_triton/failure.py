"""Adds a note to an error of Triton's: the compiler's lost output, the cause and the fix."""

import sys
import traceback
from functools import cache
from typing import NamedTuple

from .. import _log
from .._errors import SdkError, make_printable, redact
from .._explain import diagnosis
from .._explain.known.build import LOADER_LINK, SDK_MISSING
from .._explain.known.helper_packages import WRONG_TRITON
from .._results import Finding
from .._system import advice, wheels
from .._system import text as _text
from .attempt import Attempt

Unrepaired = list[tuple[str, SdkError]]  # A problem's id, and why it was not repaired.
_MAX_OUTPUT_LINES = 30
_HAS_NOTE = "_level_zero_sdk_noted"  # An attribute that marks an error.
_warn_once = cache(_log.warning)  # torch tries a failed import again and again.


class Cause(NamedTuple):
    """Says why a helper failed, why that was not repaired, and what the user can do."""

    finding: Finding
    obstacles: list[str]
    fix: str

    @property
    def lines(self) -> list[str]:
        """All but the fix."""
        lines = [f"{self.finding.summary} ({self.finding.id})"]
        lines += [f"it was not repaired: {obstacle}" for obstacle in self.obstacles]
        return lines


def annotate(attempt: Attempt, unrepaired: Unrepaired) -> None:
    """Add the cause and the fix to the attempt's error, which keeps its type and its text."""
    if attempt.error is None:
        return
    lines = dropped_output(attempt)
    cause = cause_of(attempt, unrepaired)
    if cause:
        lines += [*cause.lines, f"fix: {cause.fix}"]
    if lines:
        _add_note(attempt.error, lines)


def annotate_import(error: Exception) -> None:
    """Add a note to a failed import of Intel's backend, if another Triton has overwritten it.

    What pip has recorded tells that better than the error's words.
    """
    if hasattr(error, _HAS_NOTE):  # It passes through both modules that the hook watches.
        return
    tritons = wheels.tritons()
    intels = [wheel for wheel in tritons if wheels.is_intels(wheel)]
    others = [f"{wheel.name} {wheel.version}" for wheel in tritons if wheel not in intels]
    if not intels:
        return
    if not others and wheels.is_intact_triton(intels[0]):
        return

    setattr(error, _HAS_NOTE, True)
    culprit = " and ".join(others) or "another Triton"
    cause = f"{culprit} has overwritten {intels[0].name} ({WRONG_TRITON.id})"
    _add_note(error, [cause, f"fix: {WRONG_TRITON.fix_here}"])


def findings_of(attempt: Attempt) -> list[Finding]:
    """Find the known problems in the attempt's error and the compiler's output, root first."""
    parts = []
    if attempt.compiler_output:
        parts += [attempt.compiler_output.stdout, attempt.compiler_output.stderr]
    lines = traceback.format_exception(attempt.error)
    if attempt.build:  # From 3.7 on the error lacks the command, which tells whose SYCL was used.
        lines += attempt.build.include_dirs
    parts += [line.encode(errors="replace") for line in lines]
    return diagnosis.explain_helper(b"\n".join(parts), is_new=attempt.compiled)


def cause_of(attempt: Attempt, unrepaired: Unrepaired) -> Cause | None:
    """Name the root cause of a failed attempt, if it is a known problem.

    Where a repair of that problem was prevented, the fix is to remove what prevented it.
    """
    findings = findings_of(attempt)
    if not findings:
        return None
    finding = _root_cause(findings[0], unrepaired)
    fix_by_obstacle = {}
    for problem, error in unrepaired:
        if problem == finding.id:
            fix_by_obstacle[error.problem] = error.fix
    fix = advice.either(*fix_by_obstacle.values())
    return Cause(finding, list(fix_by_obstacle), fix or finding.fix)


def dropped_output(attempt: Attempt) -> list[str]:
    """Quote what the compiler printed and Triton threw away. Of a long output, only the errors."""
    if attempt.compiler_output is None or not attempt.compiler_output.stdout.strip():
        return []
    lines = _text.decode(attempt.compiler_output.stdout).splitlines()
    errors = [line for line in lines if "error" in line]
    if len(lines) > _MAX_OUTPUT_LINES and errors:
        lines = errors
    return ["the compiler said:", *lines[:_MAX_OUTPUT_LINES]]


def _root_cause(finding: Finding, unrepaired: Unrepaired) -> Finding:
    """Blame the missing SDK for a failure to link the loader.

    Without the SDK, a helper that includes none of its headers gets as far as the linker.
    """
    has_no_sdk = any(problem == SDK_MISSING.id for problem, _ in unrepaired)
    if finding.id == LOADER_LINK.id and has_no_sdk:
        return Finding(SDK_MISSING.id, SDK_MISSING.summary, finding.evidence, SDK_MISSING.fix_here)
    return finding


def _add_note(error: BaseException, lines: list[str]) -> None:
    """Make these lines show in the error's traceback."""
    text = make_printable(redact("\n".join(lines)))
    if sys.version_info >= (3, 11):
        error.add_note(f"level-zero-sdk: {text}")
    else:  # It shows no notes, but it shows what led to an error.
        _first_of_chain(error).__cause__ = SdkError(f"level-zero-sdk: {text}")
    if "torch._dynamo" in sys.modules:  # torch.compile raises another error, with only the text.
        _warn_once(text)


def _first_of_chain(error: BaseException) -> BaseException:
    """Return the exception with which this one's traceback starts."""
    while True:
        if error.__cause__:
            error = error.__cause__
        elif error.__context__ and not error.__suppress_context__:
            error = error.__context__
        else:
            return error
