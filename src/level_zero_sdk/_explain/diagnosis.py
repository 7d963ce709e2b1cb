"""From the signs that a log shows to its problems, root causes first, each with its fix."""

import io
from collections.abc import Iterable
from typing import IO

from .._machine import WINDOWS
from .._machine.advice import for_system
from .._machine.interpreter import pasteable
from .._values import Finding
from . import build, device, loading, wheels, ze_results
from .patterns import HELPER, INTEL_GPU, LINUX_LOG, NEW_HELPER, OTHER_GPU, WINDOWS_LOG
from .reader import Scan, search, squash
from .signs import Context, Problem, Sign

_FAMILIES = (wheels, build, loading, device)
PROBLEMS = [
    value
    for family in _FAMILIES
    for value in vars(family).values()
    if isinstance(value, Problem) and (family, value) != (loading, loading.HELPER_LOAD)
]
_SYSTEMS = {WINDOWS_LOG, LINUX_LOG}
_SIGNS = {sign: problem for problem in PROBLEMS for sign in problem.signs}


def explain(log: IO[bytes], known: Iterable[Context] = ()) -> list[Finding]:
    """Each problem that the log shows, root cause first. `known` is what the caller knows of it."""
    scan = Scan(_SIGNS, [INTEL_GPU, OTHER_GPU], _SYSTEMS)
    scan.seen.update(known)
    scan.add(log)
    shown = [sign for sign in _SIGNS if scan.shows(sign)]
    if OTHER_GPU in scan.seen and INTEL_GPU not in scan.seen:
        shown = [sign for sign in shown if not _SIGNS[sign].any_vendor]
    certain = {_SIGNS[sign].id for sign in shown if not sign.unless}
    if certain:
        certain.add("*")
    explained = {other for sign in shown for other in _SIGNS[sign].explains}
    by_problem: dict[str, Sign] = {}
    for sign in shown:
        if certain.isdisjoint(sign.unless) and _SIGNS[sign].id not in explained:
            by_problem.setdefault(_SIGNS[sign].id, sign)
    return [_finding(sign, scan) for sign in by_problem.values()]


def _finding(sign: Sign, scan: Scan) -> Finding:
    problem = _SIGNS[sign]
    line, result = scan.evidence[sign]
    fix = for_system(sign.fix or problem.fix, _is_from_windows(line, scan))
    if result:
        fix = f"Level Zero returned {ze_results.describe(ze_results.read(result))}: {fix}"
    return Finding(problem.id, sign.summary or problem.summary, line, pasteable(fix))


def _is_from_windows(line: str, scan: Scan) -> bool:
    """The line itself tells, or else the log around it, or else it is from this system."""
    in_line = {system for system in _SYSTEMS if search(system, squash(line.encode()))}
    for systems in (in_line, scan.seen & _SYSTEMS):
        if len(systems) == 1:
            return WINDOWS_LOG in systems
    return WINDOWS


def explain_helper(output: bytes, *, is_new: bool) -> list[Finding]:
    """Name the problems of a helper that this process could not build or load."""
    return explain(io.BytesIO(output), [INTEL_GPU, NEW_HELPER if is_new else HELPER])
