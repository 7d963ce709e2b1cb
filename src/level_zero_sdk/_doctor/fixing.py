"""Carries out the remedies that the checks have found, and judges each by its check."""

import os
import sys
from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple

from .._errors import SdkError, reason, shown
from .._machine import interpreter, process, which
from .checking import Results
from .remedy import Command, Remedy

Status = Literal["planned", "done", "failed", "skipped"]


class Step(NamedTuple):
    remedy: Remedy
    checks: Sequence[str]  # The ids of those that asked for it.
    status: Status
    remark: str = ""  # Why it failed or was skipped, or what else the user should know.
    next: str = ""  # After a failure: what to do.


def plan(results: Results, earlier: Sequence[Step]) -> list[Step]:
    """The remedies that have not been planned before. Two checks may share one."""
    steps: dict[str, Step] = {}
    for check, result in results.items():
        remedy = result.remedy
        if remedy and not any(_is_same(remedy, step.remedy) for step in earlier):
            status: Status = "skipped" if remedy.refusal else "planned"
            step = steps.get(remedy.problem) or Step(remedy, [], status, remedy.refusal)
            steps[remedy.problem] = step._replace(checks=[*step.checks, check])
    return list(steps.values())


def _is_same(first: Remedy | None, second: Remedy) -> bool:
    return first is not None and (first.problem, first.summary) == (second.problem, second.summary)


def without_secrets(command: Command) -> list[str]:
    return [shown(word) if "://" in word else word for word in command.words]


def carry_out(step: Step, say: Callable[[str], None]) -> Step:
    """The first command that fails ends the step. What they print goes to stderr."""
    remedy = step.remedy
    remarks = []
    try:
        if remedy.action:
            say(f"run      {remedy.summary}")
            remark = remedy.action()
            remarks.append(remark if isinstance(remark, str) else "")
        else:
            for command in remedy.commands:
                say(f"run      {interpreter.quoted(without_secrets(command))}")
                remarks.append(_run(command))
    except SdkError as error:
        return step._replace(status="failed", remark=error.problem, next=error.fix or error.problem)
    return step._replace(status="done", remark="; ".join(filter(None, remarks)))


def judged(step: Step, results: Results) -> Step:
    """A step is done only if its checks no longer ask for anything."""
    if step.status != "done" or step.remedy.only_prepares:
        return step
    for check in step.checks:
        result = results[check]
        is_asked_again = _is_same(result.remedy, step.remedy)
        if result.status == "failure" or is_asked_again:
            remark = f"it ran, but the {check} check still finds that {result.detail}"
            unexplained = step.remark or "see whether its output, above, says why"
            advice = unexplained if is_asked_again else ""
            return step._replace(status="failed", remark=remark, next=advice)
    return step


def with_failures(results: Results, steps: Sequence[Step]) -> Results:
    """A check does not advise the step that has just failed, but what must change first."""
    results = dict(results)
    for step in steps:
        for check in step.checks if step.status == "failed" else ():
            if results[check].status != "ok" and step.next:
                results[check] = results[check]._replace(fix=interpreter.pasteable(step.next))
    return results


def _run(command: Command) -> str:
    """What its exit code tells, if that is no failure."""
    program, *arguments = command.words
    try:
        words = [which(os.environ, program) or program, *arguments]
        code = process.run_in_terminal(words, os.environ, sys.stderr.fileno())
    except OSError as error:
        raise SdkError(f"cannot run {program}: {reason(error)}", f"repair {program}") from None
    if code == 0 or code in command.harmless:
        return command.harmless.get(code, "")
    number = f"0x{code:X}" if code > 0xFFFF else str(code)
    meaning = command.failures.get(code, "mend what its own output, above, reports")
    raise SdkError(f"the command ended with exit code {number}", meaning)
