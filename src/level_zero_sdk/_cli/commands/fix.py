"""`lz-sdk fix`."""

import os
import sys
import tempfile
from argparse import Namespace
from collections.abc import Callable, Iterator
from pathlib import Path

from ..._doctor import checking, fixing, triage
from ..._doctor.checking import Results
from ..._doctor.fixing import Step
from ..._errors import redact
from ..._machine import interpreter, wheels
from .. import console, examining, report


def fix(arguments: Namespace) -> int:
    return examining.in_chosen_python(arguments, ("json", "dry_run", "yes"), _fix)


def _fix(arguments: Namespace, selected: set[str]) -> int:
    say = console.aside if arguments.json else console.labelled
    for line in triage.header(os.environ):
        say(line)
    with tempfile.TemporaryDirectory(prefix="lz-fix-", ignore_cleanup_errors=True) as folder:
        before = after = examining.examine(selected, downloads=Path(folder, "wheels"))
        steps = fixing.plan(before)
        for line in ["", *_plan_lines(steps)]:
            say(line)
        steps = _with_consent(steps, arguments, say)
        if any(step.status in ("done", "failed") for step in steps):
            wheels.forget()
            after = examining.examine(selected, downloads=Path(folder, "wheels"))

    if arguments.json:
        checks = [check._asdict() for check in checking.as_checks(after)]
        console.data({"steps": list(map(_describe, steps)), "checks": checks})
    if not any(step.status == "planned" for step in steps):
        for line in ["", *_outcome_lines(steps, before, after), *report.next_step(after)]:
            say(line)
    return 1 if checking.has_failure(after) else 0


def _with_consent(
    steps: list[Step], arguments: Namespace, say: Callable[[str], None]
) -> list[Step]:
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
        say("Nothing was changed.")
        return [step._replace(status="skipped") for step in steps]

    console.show_log(verbose=arguments.verbose, quiet=arguments.quiet)
    stdout = sys.stderr.fileno() if arguments.json else None
    say("")
    return [
        fixing.carry_out(step, say, stdout) if step.status == "planned" else step for step in steps
    ]


def _plan_lines(steps: list[Step]) -> Iterator[str]:
    if not steps:
        yield "There is nothing for `lz-sdk fix` to do."
    for step in steps:
        label = "plan" if step.status == "planned" else "skipped"
        yield from report.wrap(label, f"{step.remedy.problem}: {_summary(step)}")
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


def _summary(step: Step) -> str:
    return redact(f"{step.remedy.summary}: {step.remark}" if step.remark else step.remedy.summary)


def _describe(step: Step) -> dict[str, object]:
    commands = list(map(fixing.without_secrets, step.remedy.commands))
    return {
        "id": step.remedy.problem,
        "summary": _summary(step),
        "commands": commands,
        "status": step.status,
    }
