"""Goes from the signs that a log shows to its problems, each with its evidence and its fix."""

import io
from collections.abc import Iterable, Sequence
from typing import IO, NamedTuple

from .._results import Finding
from .._system import WINDOWS
from .known import build, helper_packages, loading
from .patterns import HELPER, INTEL_GPU, LINUX_LOG, NEW_HELPER, OTHER_GPU, WINDOWS_LOG
from .reader import Evidence, Scan, occurs_in
from .signs import Context, Problem, Sign
from .wording import Advice, Reader, reader_of_a_log, reader_of_this_process, render

HELPER_PROBLEMS = [
    *helper_packages.PROBLEMS,
    *build.PROBLEMS,
    *loading.PROBLEMS,
    loading.HELPER_LOAD,
]
_SYSTEMS = (WINDOWS_LOG, LINUX_LOG)


class _Clue(NamedTuple):
    """Ties a sign that the log shows to its problem."""

    problem: Problem
    sign: Sign
    evidence: Evidence


def explain_log(log: IO[bytes], problems: Sequence[Problem]) -> list[Finding]:
    """Name the problems that a log shows, in their order. It may come from any machine."""
    scan = _scan(log, problems, known=[])
    findings = []
    for clue in _conclusions(scan, problems):
        reader = reader_of_a_log(on_windows=_is_from_windows(clue.evidence.line, scan))
        findings.append(_finding(clue, reader))
    return findings


def explain_own(output: bytes, problems: Sequence[Problem], helper: Context) -> list[Finding]:
    """Name the problems that this Python's own work on a helper shows, in their order.

    The output need not say what the caller knows: that it is about Intel's GPU, and a helper.
    """
    scan = _scan(io.BytesIO(output), problems, known=[INTEL_GPU, helper])
    reader = reader_of_this_process()
    return [_finding(clue, reader) for clue in _conclusions(scan, problems)]


def explain_helper(output: bytes, *, is_new: bool) -> list[Finding]:
    """Name the problems of a helper that this process could not build or load.

    `is_new` says that it has just been compiled, and so cannot be a stale one from a cache.
    """
    return explain_own(output, HELPER_PROBLEMS, NEW_HELPER if is_new else HELPER)


def _scan(log: IO[bytes], problems: Sequence[Problem], known: Iterable[Context]) -> Scan:
    """Read the whole log for the signs of these problems."""
    signs = [sign for problem in problems for sign in problem.signs]
    scan = Scan(signs, contexts=[INTEL_GPU, OTHER_GPU], nearby=_SYSTEMS)
    scan.seen.update(known)
    scan.read(log)
    return scan


def _conclusions(scan: Scan, problems: Sequence[Problem]) -> list[_Clue]:
    """Choose the problems to name, and for each the first of its signs that counts."""
    clues = _clues(scan, problems)
    certain = {clue.problem.id for clue in clues if clue.sign.is_certain}
    clues = [clue for clue in clues if not _yields(clue.sign, certain)]
    shown = {clue.problem.id for clue in clues if not clue.sign.is_detail}
    explained = {other for clue in clues for other in clue.problem.explains}

    first_clues: dict[str, _Clue] = {}
    for clue in clues:
        if clue.problem.id in shown and clue.problem.id not in explained:
            first_clues.setdefault(clue.problem.id, clue)
    return list(first_clues.values())


def _clues(scan: Scan, problems: Sequence[Problem]) -> list[_Clue]:
    """List each sign that the log shows, but not those that are another vendor's matter."""
    is_another_vendors = OTHER_GPU in scan.seen and INTEL_GPU not in scan.seen
    clues = []
    for problem in problems:
        if is_another_vendors and problem.any_vendor:
            continue
        for sign in problem.signs:
            if scan.shows(sign):
                clues.append(_Clue(problem, sign, scan.evidence[sign]))
    return clues


def _yields(sign: Sign, certain: set[str]) -> bool:
    """Tell whether a weak sign gives way to one of the problems that are certain."""
    if sign.is_last_resort:
        return bool(certain)
    return not certain.isdisjoint(sign.unless)


def _finding(clue: _Clue, reader: Reader) -> Finding:
    summary = clue.sign.summary or clue.problem.summary
    return Finding(clue.problem.id, summary, clue.evidence.line, render(_advice(clue), reader))


def _advice(clue: _Clue) -> Advice:
    """Take the sign's own advice if it has any, and else its problem's."""
    if clue.sign.advise:
        return clue.sign.advise(clue.evidence.value)
    return clue.sign.advice or clue.problem.advice


def _is_from_windows(line: str, scan: Scan) -> bool:
    """Tell a log's system: by the line of evidence, else by the log around it, else as ours."""
    in_line = [system for system in _SYSTEMS if occurs_in(system, line)]
    if len(in_line) == 1:
        return WINDOWS_LOG in in_line
    in_log = [system for system in _SYSTEMS if system in scan.seen]
    if len(in_log) == 1:
        return WINDOWS_LOG in in_log
    return WINDOWS
