"""`lz-sdk fix`: plans the remedies that the checks have found, runs them, and checks again."""

import os
import sys
from argparse import Namespace
from collections.abc import Callable, Iterator, Sequence
from typing import Literal, NamedTuple

from ..._errors import SdkError, reason, redact, shown
from ..._machine import interpreter, which
from .. import host
from ..doctor import checking
from ..doctor.checking import Results
from ..doctor.facts import Command, Remedy
from ..wheels import swap
from . import console, doctor

StepStatus = Literal["planned", "done", "failed", "skipped"]
Say = Callable[[str], None]


class Step(NamedTuple):
    remedy: Remedy
    checks: Sequence[str]  # The ids of those that asked for it.
    status: StepStatus
    remark: str = ""  # Why it failed or was skipped, or what else the user should know.
    next: str = ""  # After a failure, or licences that were not accepted: what to do.


def _plan(results: Results, earlier: Sequence[Step]) -> list[Step]:
    """The remedies that have not been planned before. Two checks may share one."""
    steps: dict[str, Step] = {}
    for check, result in results.items():
        remedy = result.remedy
        if remedy and not any(_is_same(remedy, step.remedy) for step in earlier):
            status: StepStatus = "skipped" if remedy.refusal else "planned"
            step = steps.get(remedy.problem) or Step(remedy, [], status, remedy.refusal)
            steps[remedy.problem] = step._replace(checks=[*step.checks, check])
    return sorted(steps.values(), key=lambda step: not step.remedy.changes_the_system)


def _is_same(first: Remedy | None, second: Remedy) -> bool:
    return first is not None and (first.problem, first.summary) == (second.problem, second.summary)


def _without_secrets(command: Command) -> list[str]:
    return [shown(word) if "://" in word else word for word in command.words]


def _carry_out(step: Step, say: Callable[[str], None]) -> Step:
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
                say(f"run      {interpreter.quoted(_without_secrets(command))}")
                remarks.append(_run(command))
    except SdkError as error:
        return step._replace(status="failed", remark=error.problem, next=error.fix or error.problem)
    return step._replace(status="done", remark="; ".join(filter(None, remarks)))


def _judged(step: Step, results: Results) -> Step:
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


def _with_failures(results: Results, steps: Sequence[Step]) -> Results:
    """A check does not advise the step that has just failed, but what must change first."""
    results = dict(results)
    for step in steps:
        for check in step.checks:
            if results[check].status != "ok" and step.next:
                results[check] = results[check]._replace(fix=interpreter.pasteable(step.next))
    return results


def _run(command: Command) -> str:
    """What its exit code tells, if that is no failure."""
    program, *arguments = command.words
    try:
        words = [which(os.environ, program) or program, *arguments]
        code = host.run_in_terminal(words, os.environ, sys.stderr.fileno())
    except OSError as error:
        raise SdkError(f"cannot run {program}: {reason(error)}", f"repair {program}") from None
    if code == 0 or code in command.harmless:
        return command.harmless.get(code, "")
    number = f"0x{code:X}" if code > 0xFFFF else str(code)
    meaning = command.failures.get(code, "mend what its own output, above, reports")
    raise SdkError(f"the command ended with exit code {number}", meaning)


def fix(arguments: Namespace) -> int:
    return doctor.in_chosen_python(arguments, ("json", "dry_run", "yes", "accept_license"), _fix)


def _fix(arguments: Namespace, selected: set[str]) -> int:
    say = console.aside if arguments.json else console.prose
    for line in doctor.header(os.environ):
        say(line)
    if not arguments.dry_run:
        swap.sweep()
    before = results = doctor.examine(selected, may_use_network=True)
    steps: list[Step] = []
    # A step can uncover another, as a new driver asks for its own SDK.
    while new_steps := _plan(results, steps):
        for line in ["", *_plan_lines(new_steps)]:
            say(line)
        new_steps = _with_consent(new_steps, arguments, say)
        if any(step.status in ("done", "failed") for step in new_steps):
            results = doctor.examine(selected, may_use_network=True)
        steps += [_judged(step, results) for step in new_steps]
    if not steps:
        say("\nThere is nothing for `lz-sdk fix` to do.")

    results = _with_failures(results, steps)
    if arguments.json:
        checks = [check._asdict() for check in checking.as_checks(results)]
        console.data({"steps": list(map(_describe, steps)), "checks": checks})
    if not any(step.status == "planned" for step in steps):
        results = _without_lines(results)
        outcome = [*_outcome_lines(steps, before, results), *doctor.what_is_left(results)]
        for line in ["", *outcome, *doctor.next_step(results)]:
            say(line)
    has_failed = checking.has_failure(results) or any(step.status == "failed" for step in steps)
    return 1 if has_failed else 0


def _with_consent(steps: list[Step], arguments: Namespace, say: Say) -> list[Step]:
    """The steps as they end."""
    if not any(step.status == "planned" for step in steps):
        return steps
    if arguments.dry_run:
        say("\nNothing was changed. Leave out --dry-run to do this.")
        return steps
    if not arguments.yes and not console.can_ask():
        say("\nNothing was changed, as there is no terminal to ask on. Add --yes to do this.")
        return steps
    if not arguments.yes and not console.ask("\nDo this? [y/N] "):
        say("That was left undone.")
        return [step._replace(status="skipped") for step in steps]
    steps = [_with_licences_accepted(step, arguments) for step in steps]

    console.show_log(verbose=arguments.verbose, quiet=arguments.quiet)
    say("")
    return [_carry_out(step, say) if step.status == "planned" else step for step in steps]


def _with_licences_accepted(step: Step, arguments: Namespace) -> Step:
    """--yes agrees to our plan, not to another company's terms."""
    if step.status != "planned" or not step.remedy.licences or arguments.accept_license:
        return step
    if not arguments.yes and console.ask("Do you accept both of Microsoft's licences? [y/N] "):
        return step
    advice = f"to accept them, run `lz-sdk fix --accept-license`; or {step.remedy.instead}"
    return step._replace(status="skipped", remark="the licences were not accepted", next=advice)


def _plan_lines(steps: list[Step]) -> Iterator[str]:
    for step in steps:
        label = "plan" if step.status == "planned" else "skipped"
        yield from doctor.wrap(label, f"{step.remedy.problem}: {_summary(step)}")
        if step.remedy.lines:
            yield from ["", *step.remedy.lines, ""]
        for note in _notes(step.remedy):
            yield from doctor.wrap("", f"- {note}")
        for command in step.remedy.commands:
            yield f"{'':9}{interpreter.quoted(_without_secrets(command))}"


def _notes(remedy: Remedy) -> list[str]:
    terms = [each if isinstance(each, str) else ": ".join(each) for each in remedy.licences]
    return [*remedy.notes, *(f"you must accept the licence of {each}" for each in terms)]


def _outcome_lines(steps: list[Step], before: Results, after: Results) -> Iterator[str]:
    for step in steps:
        if step.status in ("done", "failed") or step.next:
            yield from doctor.wrap(step.status, f"{step.remedy.problem}: {_summary(step)}")
    passing = [name for name in after if after[name].status == "ok"]
    mended = [name for name in passing if before[name].status != "ok"]
    if mended:
        yield from doctor.wrap("passed", f"these checks now pass: {', '.join(mended)}")


def _without_lines(results: Results) -> Results:
    """The plan has shown a project's lines already."""
    return {
        name: result._replace(fix=result.fix and result.fix.partition("\n")[0])
        for name, result in results.items()
    }


def _summary(step: Step, *more: str) -> str:
    summary = ": ".join(filter(None, [step.remedy.summary, step.remark]))
    return redact(interpreter.pasteable("; ".join(filter(None, [summary, *more]))))


def _describe(step: Step) -> dict[str, object]:
    return {
        "id": step.remedy.problem,
        "summary": "\n".join([_summary(step, step.next, *_notes(step.remedy)), *step.remedy.lines]),
        "commands": list(map(_without_secrets, step.remedy.commands)),
        "status": step.status,
    }
