"""Carries out the remedies that the checks have found."""

import os
from collections.abc import Callable
from typing import Literal, NamedTuple

from .._errors import SdkError, reason, shown
from .._machine import interpreter, process, which
from .checking import Results
from .remedy import Command, Remedy

Status = Literal["planned", "done", "failed", "skipped"]


class Step(NamedTuple):
    remedy: Remedy
    status: Status
    remark: str = ""  # Why it failed or was skipped.


def plan(results: Results) -> list[Step]:
    """Root causes first. Two checks may share a remedy."""
    steps: dict[str, Step] = {}
    for remedy in [result.remedy for result in results.values() if result.remedy]:
        status: Status = "skipped" if remedy.refusal else "planned"
        steps.setdefault(remedy.problem, Step(remedy, status, remedy.refusal))
    return list(steps.values())


def without_secrets(command: Command) -> list[str]:
    return [shown(word) if "://" in word else word for word in command.words]


def carry_out(step: Step, say: Callable[[str], None], stdout: int | None) -> Step:
    """The commands write to `stdout`. The first that fails ends the step."""
    remedy = step.remedy
    try:
        with remedy.around():
            if remedy.action:
                remedy.action()
            for command in remedy.commands:
                say(f"run      {interpreter.quoted(without_secrets(command))}")
                remark = _run(command, stdout)
                if remark:
                    say(f"note     {remark}")
    except SdkError as error:
        return Step(remedy, "failed", "; ".join(filter(None, [error.problem, error.fix])))
    return Step(remedy, "done")


def _run(command: Command, stdout: int | None) -> str:
    """What its exit code tells, if that is no failure."""
    program, *arguments = command.words
    try:
        code = process.attend(
            [which(os.environ, program) or program, *arguments], os.environ, stdout
        )
    except OSError as error:
        raise SdkError(f"cannot run {program}: {reason(error)}") from None
    if code == 0 or code in command.harmless:
        return command.harmless.get(code, "")
    number = f"{code:#X}".replace("X", "x") if code > 0xFFFF else str(code)
    meaning = command.failures.get(code, "its own output, above, says why")
    raise SdkError(f"the command ended with exit code {number}: {meaning}")
