"""Finds the known problems in a log or in a program's output, root cause first."""

import io
from collections.abc import Sequence
from typing import IO, NamedTuple

from .._advice import Advice, local
from .._advice.render import render_inline
from .._results import Finding
from .._system import WINDOWS
from . import reader
from .contexts import HELPER, INTEL_GPU, LINUX_LOG, NEW_HELPER, OTHER_GPU, WINDOWS_LOG
from .known import build, loading
from .signs import Context, Problem, Sign

# What can go wrong when Triton builds or loads a helper, in the same order as in known/table.py.
HELPER_PROBLEMS = [
    loading.CXX_RUNTIME,
    build.WRONG_TRITON,
    loading.CLASH,
    *build.PROBLEMS,
    *loading.PROBLEMS,
    loading.HELPER_LOAD,
]


class Diagnosis(NamedTuple):
    """A known problem that was found in a log."""

    id: str
    summary: str
    evidence: str  # The line of the log that shows the problem.
    advice: Advice
    windows: bool  # Whether the log is from Windows. Pass this to the renderer with the advice.

    def to_finding(self) -> Finding:
        """Return the form used in JSON and the public API, which has the advice as one line."""
        fix = render_inline(self.advice, windows=self.windows)
        return Finding(self.id, self.summary, self.evidence, fix)


def diagnose_log(log: IO[bytes]) -> list[Diagnosis]:
    """Return the known problems in a log, which may come from any machine and any Python."""
    from .known.table import PROBLEMS

    return _diagnose(log, PROBLEMS, helper=None)


def diagnose_child(output: bytes) -> list[Diagnosis]:
    """Return the known problems in the output of one of doctor's child processes."""
    from .known.table import PROBLEMS

    # The child starts with an empty Triton cache, so its helpers are always newly built.
    return _diagnose(io.BytesIO(output), PROBLEMS, NEW_HELPER)


def diagnose_helper(output: bytes, *, is_new: bool) -> list[Diagnosis]:
    """Return the known problems in the errors of a Triton helper that failed in this process.

    `is_new` says that the helper has just been compiled, so a stale cache cannot be the cause.
    This runs inside the user's program, so it does not import the table of all problems.
    """
    return _diagnose(io.BytesIO(output), HELPER_PROBLEMS, NEW_HELPER if is_new else HELPER)


def _diagnose(
    log: IO[bytes], problems: Sequence[Problem], helper: Context | None
) -> list[Diagnosis]:
    """Search the log for these problems, and describe each problem that is found.

    `helper` is None for a log from elsewhere. For this Python's own output it is the kind of helper
    that failed. Such output is about an Intel GPU and that helper, even if it does not say so.
    """
    signs = [sign for problem in problems for sign in problem.signs]
    evidence, contexts = reader.scan(log, signs, [INTEL_GPU, OTHER_GPU], [WINDOWS_LOG, LINUX_LOG])
    if helper:
        contexts |= {INTEL_GPU, helper}
    # `--python` runs this code in a Python that need not have the package installed.
    has_package = helper is not None and local.callers_command is None

    diagnoses = []
    for problem, sign in _select_problems(problems, evidence, contexts):
        line, raw_value = evidence[sign]
        value = sign.format_value(raw_value)
        summary = (sign.summary or problem.summary).replace("{value}", value)
        source = sign if sign.advice else problem
        advice = source.advice if has_package else source.advice_without_package or source.advice
        advice = tuple(tip._replace(text=tip.text.replace("{value}", value)) for tip in advice)
        windows = WINDOWS if helper else _is_from_windows(line, contexts)
        diagnoses.append(Diagnosis(problem.id, summary, line, advice, windows))
    return diagnoses


def _select_problems(
    problems: Sequence[Problem], evidence: dict[Sign, reader.Evidence], contexts: set[Context]
) -> list[tuple[Problem, Sign]]:
    """Return the problems to report, each with the first of its signs that counts.

    `evidence` and `contexts` are what was found in the log. Sign and Problem describe the rules.
    """
    if OTHER_GPU in contexts and INTEL_GPU not in contexts:
        problems = [problem for problem in problems if not problem.any_vendor]
    found = [
        (problem, sign)
        for problem in problems
        for sign in problem.signs
        if sign in evidence
        and contexts.issuperset(sign.given)
        and contexts.isdisjoint(sign.without)
    ]

    # A weak sign does not count if a better explanation is certain.
    certain = {problem.id for problem, sign in found if sign.is_certain}
    found = [
        (problem, sign)
        for problem, sign in found
        if certain.isdisjoint(sign.unless) and not (certain and sign.is_last_resort)
    ]

    to_report = {problem.id for problem, sign in found if not sign.is_detail}
    to_report -= {other for problem, _ in found for other in problem.explains}
    selected: dict[str, tuple[Problem, Sign]] = {}
    for problem, sign in found:
        if problem.id in to_report:
            selected.setdefault(problem.id, (problem, sign))
    return list(selected.values())


def _is_from_windows(line: str, log_contexts: set[Context]) -> bool:
    """Return whether a log is from Windows.

    The line of evidence decides if it points to exactly one system. Otherwise the text around it
    decides. If that is also unclear, the log is assumed to be from this machine's system.
    """
    squashed = reader.Squashed(line.encode())
    line_contexts = {system for system in (WINDOWS_LOG, LINUX_LOG) if squashed.has(system)}
    for contexts in (line_contexts, log_contexts):
        if (WINDOWS_LOG in contexts) != (LINUX_LOG in contexts):
            return WINDOWS_LOG in contexts
    return WINDOWS
