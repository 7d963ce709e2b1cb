"""`lz-sdk fix`."""

import os
import sys
from argparse import Namespace
from collections.abc import Callable, Iterator

from ..._doctor import checking, fixing, triage
from ..._doctor.checking import Results
from ..._doctor.fixing import Step
from ..._doctor.remedies import swap
from ..._errors import redact
from ..._machine import interpreter
from .. import console, examining, report

Say = Callable[[str], None]


def fix(arguments: Namespace) -> int:
    return examining.in_chosen_python(arguments, ("json", "dry_run", "yes"), _fix)


def _fix(arguments: Namespace, selected: set[str]) -> int:
    say = console.aside if arguments.json else console.prose
    for line in triage.header(os.environ):
        say(line)
    if not arguments.dry_run:
        swap.sweep()
    before = results = examining.examine(selected, may_use_network=True)
    steps: list[Step] = []
    # A step can uncover another, as a new driver asks for its own SDK.
    while new_steps := fixing.plan(results, steps):
        for line in ["", *_plan_lines(new_steps)]:
            say(line)
        new_steps = _with_consent(new_steps, arguments, say)
        if any(step.status in ("done", "failed") for step in new_steps):
            results = examining.examine(selected, may_use_network=True)
        steps += [fixing.judged(step, results) for step in new_steps]
    if not steps:
        say("\nThere is nothing for `lz-sdk fix` to do.")

    results = fixing.with_failures(results, steps)
    if arguments.json:
        checks = [check._asdict() for check in checking.as_checks(results)]
        console.data({"steps": list(map(_describe, steps)), "checks": checks})
    if not any(step.status == "planned" for step in steps):
        results = _without_lines(results)
        outcome = [*_outcome_lines(steps, before, results), *report.what_is_left(results)]
        for line in ["", *outcome, *report.next_step(results)]:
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
    if not arguments.yes and not (sys.stdin and sys.stdin.isatty()):
        say("\nNothing was changed, as there is no terminal to ask on. Add --yes to do this.")
        return steps
    if not arguments.yes and not console.ask("\nDo this? [y/N] "):
        say("That was left undone.")
        return [step._replace(status="skipped") for step in steps]

    console.show_log(verbose=arguments.verbose, quiet=arguments.quiet)
    say("")
    return [fixing.carry_out(step, say) if step.status == "planned" else step for step in steps]


def _plan_lines(steps: list[Step]) -> Iterator[str]:
    for step in steps:
        label = "plan" if step.status == "planned" else "skipped"
        yield from report.wrap(label, f"{step.remedy.problem}: {_summary(step)}")
        if step.remedy.lines:
            yield from ["", *step.remedy.lines, ""]
        for note in step.remedy.notes:
            yield from report.wrap("", f"- {note}")
        for command in step.remedy.commands:
            yield f"{'':9}{interpreter.quoted(fixing.without_secrets(command))}"


def _outcome_lines(steps: list[Step], before: Results, after: Results) -> Iterator[str]:
    for step in steps:
        if step.status in ("done", "failed"):
            yield from report.wrap(step.status, f"{step.remedy.problem}: {_summary(step)}")
    passing = [name for name in after if after[name].status == "ok"]
    mended = [name for name in passing if before[name].status != "ok"]
    if mended:
        yield from report.wrap("passed", f"these checks now pass: {', '.join(mended)}")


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
        "summary": "\n".join([_summary(step, step.next, *step.remedy.notes), *step.remedy.lines]),
        "commands": list(map(fixing.without_secrets, step.remedy.commands)),
        "status": step.status,
    }
