"""Adds the cause, the fix and any lost compiler output to an error of Triton's."""

import sys
import traceback
from functools import cache

from .. import _log
from .._advice import DOCTOR, Advice, advise
from .._errors import SdkError, make_printable, redact
from .._explain.diagnosis import Diagnosis, diagnose_helper
from .._explain.known.build import LOADER_LINK, SDK_MISSING, WRONG_TRITON
from .._system import installed_triton, text
from .attempt import Attempt

_MAX_OUTPUT_LINES = 30
_HAS_NOTE = "_level_zero_sdk_noted"  # The attribute that marks an error that has our note.
_warn_once = cache(_log.warning)  # torch repeats a failed import many times.


def annotate_build_error(attempt: Attempt, repair_errors: list[tuple[str, SdkError]]) -> None:
    """Add the cause and the fix as a note to the attempt's error. Its type and text do not change.

    `repair_errors` has the problem id and the error of each repair that could not be made.
    """
    if attempt.error is None:
        return
    lines = _list_compiler_output(attempt)
    advice: Advice = ()
    diagnoses = diagnose(attempt)
    if diagnoses:
        cause, advice = _explain(diagnoses[0], repair_errors)
        lines.append(cause)
    if lines:
        _add_note(attempt.error, SdkError("\n".join(lines), advice))


def make_command_error(attempt: Attempt, repair_errors: list[tuple[str, SdkError]]) -> SdkError:
    """Turn a failed build into an error message for `lz-sdk`, which shows no traceback."""
    start = "Cannot build Triton's helpers:"
    diagnoses = diagnose(attempt)
    if diagnoses:
        cause, advice = _explain(diagnoses[0], repair_errors)
        return SdkError(f"{start} {diagnoses[0].evidence}\n{cause}", advice)
    lines = [f"{start} {type(attempt.error).__name__}: {attempt.error}"]
    lines += _list_compiler_output(attempt)
    return SdkError("\n".join(lines), advise("Check your setup", DOCTOR))


def annotate_import_error(error: Exception) -> None:
    """Add a note to a failed import of Intel's backend, if another Triton has overwritten it.

    The list of installed packages shows that more reliably than the error's text does.
    """
    if hasattr(error, _HAS_NOTE):  # The error passes through both modules that the hook watches.
        return
    tritons = installed_triton.list_distributions()
    from_intel = [each for each in tritons if installed_triton.is_from_intel(each)]
    others = [f"{each.name} {each.version}" for each in tritons if each not in from_intel]
    if not from_intel or (not others and installed_triton.has_needed_files(from_intel[0])):
        return

    setattr(error, _HAS_NOTE, True)
    culprit = " and ".join(others) or "Another Triton"
    problem = f"{culprit} has overwritten {from_intel[0].name}. ({WRONG_TRITON.id})"
    _add_note(error, SdkError(problem, WRONG_TRITON.advice))


def diagnose(attempt: Attempt) -> list[Diagnosis]:
    """Return the known problems in a failed attempt's error and output, root cause first."""
    parts = []
    if attempt.compiler_output:
        parts += [attempt.compiler_output.stdout, attempt.compiler_output.stderr]
    lines = traceback.format_exception(attempt.error)
    if attempt.build:  # These show which SYCL was used. From Triton 3.7, the error does not.
        lines += attempt.build.include_dirs
    parts += [line.encode(errors="replace") for line in lines]
    return diagnose_helper(b"\n".join(parts), is_new=attempt.compiled)


def _explain(found: Diagnosis, repair_errors: list[tuple[str, SdkError]]) -> tuple[str, Advice]:
    """Return a description of the problem that was found, and the advice for it.

    If a repair of that problem failed, the description says why, and the advice is that error's.
    """
    problem, summary, advice = found.id, found.summary, found.advice
    # Without the SDK, a helper that includes none of its headers fails only in the linker.
    if problem == LOADER_LINK.id and SDK_MISSING.id in dict(repair_errors):
        problem, summary, advice = SDK_MISSING.id, SDK_MISSING.summary, SDK_MISSING.advice

    reasons = {error.problem: error.advice for each, error in repair_errors if each == problem}
    lines = [f"{summary} ({problem})"]
    if reasons:
        lines += ["This could not be repaired automatically.", *reasons]
    return "\n".join(lines), sum(reasons.values(), ()) or advice


def _list_compiler_output(attempt: Attempt) -> list[str]:
    """List the compiler's output that Triton discarded. Of a long output, list only the errors."""
    if attempt.compiler_output is None or not attempt.compiler_output.stdout.strip():
        return []
    lines = text.decode(attempt.compiler_output.stdout).splitlines()
    errors = [line for line in lines if "error" in line]
    if len(lines) > _MAX_OUTPUT_LINES and errors:
        lines = errors
    return ["The compiler's output was:", *lines[:_MAX_OUTPUT_LINES]]


def _add_note(error: BaseException, note: SdkError) -> None:
    """Make the message of `note` appear in the traceback of `error`."""
    message = make_printable(redact(str(note)))
    if sys.version_info >= (3, 11):
        error.add_note(f"level-zero-sdk: {message}")
    else:  # Python 3.10 has no notes, so make the message the cause of the traceback's first error.
        while earlier := error.__cause__ or (not error.__suppress_context__ and error.__context__):
            error = earlier
        error.__cause__ = SdkError(f"level-zero-sdk: {message}")
    if "torch._dynamo" in sys.modules:  # torch.compile raises a new error, without the notes.
        _warn_once(message)
