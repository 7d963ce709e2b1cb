"""Runs `lz-sdk fix`: plans the remedies that the checks have found, runs them, and checks again."""

import os
from argparse import Namespace
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Literal, NamedTuple

from .. import _log
from .._advice import local
from .._doctor import checking, fix_helpers
from .._doctor.checking import CHECKS, Results
from .._doctor.facts import Command, Result, as_advice
from .._doctor.facts import Step as Remedy
from .._advice.render import render_inline
from .._doctor.privacy import scrub, without_secrets
from .._errors import SdkError, describe_error, redact_url
from .._system import advice, host
from .._system.paths import which
from .._torch_install import project_file, recovery
from . import console, doctor, report

StepStatus = Literal["planned", "done", "failed", "skipped"]
Say = Callable[[str], None]
_RESTART = "restart programs that use torch; in a notebook, restart the kernel"


class Step(NamedTuple):
    """One remedy of the plan, and how far it has come."""

    remedy: Remedy
    checks: Sequence[str]  # The ids of those that asked for it.
    status: StepStatus
    remark: str = ""  # Why it failed or was skipped, or what else the user should know.
    next: str = ""  # After a failure, or licences that were not accepted: what to do.
    ran_through: bool = False  # It has made its changes, whether or not they helped.


def fix(arguments: Namespace) -> int:
    flags = ("json", "dry_run", "yes", "accept_license", "edit_project")
    with host.stopped_by_signals():
        return doctor.in_chosen_python(arguments, flags, _fix)


def _fix(arguments: Namespace, selected: set[str]) -> int:
    """Mend this Python, say how that ended, and return the exit code."""
    say = console.aside if arguments.json else console.narrate
    for line in report.header(os.environ):
        say(line)
    if not arguments.dry_run:
        recovery.sweep()
    before = doctor.examine(arguments, selected, may_use_network=True)
    try:
        steps, results = _mend(before, selected, arguments, say)
    except KeyboardInterrupt:
        console.remark(f"stopped; {host.builds_in_place()}")
        raise
    if not steps:
        say("\nThere is nothing for `lz-sdk fix` to do.")

    results = _with_failures(results, steps)
    if arguments.json:
        checks = [check._asdict() for check in checking.as_checks(results)]
        console.data({"steps": [_as_json(step) for step in steps], "checks": checks})
    if not _any_is("planned", steps):
        for line in ["", *_outcome_lines(steps, before, results), *_closing_lines(steps, results)]:
            say(line)
    has_failed = checking.has_failure(results) or _has_failed_step(steps)
    return 1 if has_failed else 0


def _mend(
    results: Results, selected: set[str], arguments: Namespace, say: Say
) -> tuple[list[Step], Results]:
    """Plan, ask, act and check again, until nothing new is asked for. Return how it all ended.

    A step can uncover another, as a new driver asks for its own SDK.
    """
    steps: list[Step] = []
    will_ask = console.can_ask() and not arguments.yes and not arguments.dry_run
    while new_steps := _plan(results, steps, may_edit_project=arguments.edit_project or will_ask):
        for line in ["", *_plan_lines(new_steps), *_what_the_plan_leaves(new_steps, results)]:
            say(line)
        new_steps, agreed = _with_consent(new_steps, arguments, say)
        if agreed:
            console.show_log(verbose=arguments.verbose, quiet=arguments.quiet)
            say("")
            new_steps = [_carry_out(step, say) if step in agreed else step for step in new_steps]
            if any(step.ran_through for step in new_steps):
                message = fix_helpers.store_helpers(os.environ, results)
                if message:
                    say("\n".join(report.wrap("note", scrub(message, os.environ))))
            results = doctor.examine(arguments, selected, may_use_network=True)
        steps += [_judged(step, results) for step in new_steps]
    return [_require_the_gpu(step, results) for step in steps], results


def _any_is(status: StepStatus, steps: Sequence[Step]) -> bool:
    return any(step.status == status for step in steps)


def _plan(results: Results, earlier: Sequence[Step], *, may_edit_project: bool) -> list[Step]:
    """Make a step of each remedy that has not been planned before. Two checks may share one."""
    steps: dict[str, Step] = {}
    for check, result in results.items():
        remedy = _plan_project_edit(result.remedy) if may_edit_project else result.remedy
        remedy = _untried(remedy, earlier)
        if remedy is None:
            continue
        if remedy.problem not in steps or _gives_way(steps[remedy.problem].remedy, remedy):
            status: StepStatus = "skipped" if remedy.refusal else "planned"
            steps[remedy.problem] = Step(remedy, [], status, remedy.refusal)
        step = steps[remedy.problem]
        steps[remedy.problem] = step._replace(checks=[*step.checks, check])
    return sorted(steps.values(), key=lambda step: not step.remedy.changes_the_system)


def _plan_project_edit(remedy: Remedy | None) -> Remedy | None:
    """Turn the advice to change a project's file into a step that writes the change.

    The check that follows then gives the command that syncs the environment.
    """
    if remedy is None or remedy.project_edit is None:
        return remedy
    return remedy._replace(
        summary=f"add the XPU builds to {remedy.project_edit.file}",
        action=partial(project_file.write, remedy.project_edit),
        skip_reason="",
        skip_advice=(),
        only_prepares=True,
    )


def _gives_way(first: Remedy, second: Remedy) -> bool:
    """Say whether a later check has found a way where an earlier one had none."""
    return bool(first.refusal) and not second.refusal


def _untried(remedy: Remedy | None, earlier: Sequence[Step]) -> Remedy | None:
    """Return the remedy if it is new, its fallback if it has failed, or else None."""
    for step in earlier:
        if not _is_same(remedy, step.remedy):
            continue
        if step.status == "failed":
            return _untried(step.remedy.fallback, earlier)
        return None
    return remedy


def _is_same(first: Remedy | None, second: Remedy) -> bool:
    return first is not None and (first.problem, first.summary) == (second.problem, second.summary)


def _with_consent(
    steps: list[Step], arguments: Namespace, say: Say
) -> tuple[list[Step], list[Step]]:
    """Ask the user. Return all steps, with the declined ones skipped, and the steps to run."""
    if not _any_is("planned", steps):
        return steps, []
    if arguments.dry_run:
        say("\nNothing was changed. Leave out --dry-run to do this.")
        return steps, []

    edits = [step for step in steps if step.remedy.project_edit]
    others = [step for step in steps if step not in edits]
    if _any_is("planned", others) and not arguments.yes:
        if not console.can_ask() and _any_is("planned", edits):
            say("\nOnly the project's file is changed. Add --yes to run the other steps.")
            return steps, edits
        if not console.can_ask():
            say("\nNothing was changed, as there is no terminal to ask on. Add --yes to do this.")
            return steps, []
        apart = ", apart from the change to the project's file" if edits else ""
        if not console.ask(f"\nDo this{apart}? [y/N] "):
            say("That was left undone.")
            steps = [step if step in edits else step._replace(status="skipped") for step in steps]
    steps = [_with_licences_accepted(step, arguments) for step in steps]
    steps = [_with_edit_accepted(step, arguments) for step in steps]
    return steps, [step for step in steps if step.status == "planned"]


def _with_edit_accepted(step: Step, arguments: Namespace) -> Step:
    """Skip the change to a project's file unless the user agrees to that change itself."""
    edit = step.remedy.project_edit
    if step.status != "planned" or edit is None or arguments.edit_project:
        return step
    if console.ask(f"\nWrite this change to {edit.file}? [y/N] "):
        return step
    return step._replace(status="skipped", remark="the change was declined")


def _with_licences_accepted(step: Step, arguments: Namespace) -> Step:
    """Skip a step whose licences are not accepted. --yes agrees to our plan, not to those."""
    if step.status != "planned" or not step.remedy.licenses or arguments.accept_license:
        return step
    if not arguments.yes and console.ask("Do you accept both of Microsoft's licences? [y/N] "):
        return step
    accept = f"run {advice.lz_sdk('fix', '--accept-license')} to accept the licences"
    return step._replace(
        status="skipped",
        remark="the licences were not accepted",
        next=advice.either(accept, render_inline(as_advice(step.remedy.instead))),
    )


def _carry_out(step: Step, say: Say) -> Step:
    """Run a planned step, and return it as done or failed."""
    if step.status != "planned":
        return step
    try:
        remark = _run_remedy(step.remedy, say)
    except SdkError as error:
        return step._replace(status="failed", remark=error.problem, next=error.fix or error.problem)
    return step._replace(status="done", remark=remark, ran_through=True)


def _run_remedy(remedy: Remedy, say: Say) -> str:
    """Call the action, or run the commands until one fails. Return what the user should know."""
    if remedy.action:
        for line in report.wrap("run", _safe(remedy.summary)):
            say(line)
        remark = remedy.action()
        return remark if isinstance(remark, str) else ""
    remarks = []
    for command in remedy.commands:
        say(f"run      {local.quote(_words_without_secrets(command))}")
        remarks.append(_run_command(command))
    return _joined("; ", *remarks)


def _run_command(command: Command) -> str:
    """Run a command with its output on stderr. Return what its exit code tells, or raise."""
    program, *arguments = command.args
    try:
        words = [which(os.environ, program) or program, *arguments]
        code = host.run_in_terminal(words, os.environ, _log.stderr_for_children())
    except OSError as error:
        raise SdkError(
            f"cannot run {program}: {describe_error(error)}", f"repair {program}"
        ) from None
    if code == 0 or code in command.harmless:
        return command.harmless.get(code, "")
    number = f"0x{code:X}" if code > 0xFFFF else str(code)  # Windows documents those in hex.
    meaning = command.failures.get(code, "mend what its own output, above, reports")
    raise SdkError(f"the command ended with exit code {number}", meaning)


def _judged(step: Step, results: Results) -> Step:
    """Mark a step that ran as failed if one of its checks still fails, or asks for it again."""
    if step.status != "done" or step.remedy.only_prepares:
        return step
    for check in step.checks:
        result = results[check]
        remark = f"it ran, but the {check} check still finds that {result.detail}"
        if _asks_for(result, step.remedy):
            what_now = step.remark or "see whether its output, above, says why"
            return step._replace(status="failed", remark=remark, next=what_now)
        if result.status == "failure" or result.cause == step.remedy.problem:
            return step._replace(status="failed", remark=remark)
    return step


def _require_the_gpu(step: Step, results: Results) -> Step:
    """Mark a step as failed if it was to give torch a GPU, and torch still sees none."""
    result = results["capabilities"]
    if step.status != "done" or not step.remedy.must_show_the_gpu or not host.torch_has_xpu():
        return step
    if not result.applies or result.status in ("ok", "warning"):
        return step
    return step._replace(status="failed", remark=f"torch still sees no GPU: {result.detail}")


def _asks_for(result: Result, remedy: Remedy) -> bool:
    """Say whether this is the result's remedy, or that one's fallback."""
    if result.remedy is None:
        return False
    return _is_same(result.remedy, remedy) or _is_same(result.remedy.fallback, remedy)


def _has_failed_step(steps: Sequence[Step]) -> bool:
    """Say whether a step has failed, and no fallback has made up for it."""
    done = [step.remedy for step in steps if step.status == "done"]
    failed = [step.remedy for step in steps if step.status == "failed"]
    return any(remedy.fallback not in done for remedy in failed)


def _with_failures(results: Results, steps: Sequence[Step]) -> Results:
    """Replace the advice to run a step that has just failed by what must change first."""
    results = dict(results)
    for step in steps:
        for check in step.checks:
            if results[check].status != "ok" and step.next:
                what_now = scrub(step.next, os.environ)
                results[check] = results[check]._replace(fix=what_now, needs_only_fix=False)
    return results


def _plan_lines(steps: list[Step]) -> Iterator[str]:
    """Show each step with all that the user should know before agreeing to it."""
    for step in steps:
        label = "plan" if step.status == "planned" else "skipped"
        yield from report.wrap(label, f"{step.remedy.problem}: {_summary(step)}")
        if step.remedy.lines:
            yield from ["", *step.remedy.lines, ""]
        for note in _notes(step.remedy):
            yield from report.wrap("", f"- {note}")
        for command in step.remedy.commands:
            yield report.INDENT + local.quote(_words_without_secrets(command))


def _notes(remedy: Remedy) -> Iterator[str]:
    """List the remedy's notes, its size and its licences, whose links are public and stay whole."""
    for note in remedy.notes:
        yield _safe(note)
    if remedy.download_bytes:
        yield f"it downloads {_in_megabytes(remedy.download_bytes)}"
    for licence in remedy.licenses:
        yield f"you must accept the licence of {licence.name}: {licence.url}"


def _in_megabytes(size: int) -> str:
    megabytes = size / 1e6
    if megabytes < 10:
        return f"{max(megabytes, 0.1):.1f} MB"
    return f"{megabytes:,.0f} MB"


def _what_the_plan_leaves(steps: list[Step], results: Results) -> Iterator[str]:
    """Warn of each failure of the GPU that no planned step mends, if any step is planned."""
    planned = {check for step in steps if step.status == "planned" for check in step.checks}
    if not planned:
        return
    of_the_gpu = {check.id for check in CHECKS if check.group == "gpu"}
    for name in report.triage(results).to_mend:
        result = results[name]
        if name in of_the_gpu and name not in planned and result.status == "failure":
            text = f"the GPU will still not work after this plan. {name}: {result.detail}"
            yield from report.wrap("warning", text)
            if result.fix and not result.remedy:  # A skipped step has given its advice.
                yield from report.wrap("", f"fix: {result.fix}")


def _outcome_lines(steps: list[Step], before: Results, after: Results) -> Iterator[str]:
    """Show how each step ended, and which checks pass only now."""
    for step in steps:
        if step.status in ("done", "failed") or step.next:
            yield from report.wrap(step.status, f"{step.remedy.problem}: {_summary(step)}")
    passing = [name for name in after if after[name].status == "ok"]
    mended = [name for name in passing if before[name].status != "ok"]
    if mended:
        yield from report.wrap("passed", f"these checks now pass: {', '.join(mended)}")


def _closing_lines(steps: list[Step], results: Results) -> Iterator[str]:
    """Show what is left to mend and what to do next, which after new packages is a restart."""
    results = {name: _without_lines(result) for name, result in results.items()}
    yield from report.what_is_left(results)
    if not any(step.ran_through and step.remedy.changes_packages for step in steps):
        yield from report.next_step(results)
    elif report.triage(results).to_mend:
        yield from report.next_step(results)
        yield from report.wrap("then", _RESTART)
    else:
        yield from report.wrap("next", _RESTART)


def _without_lines(result: Result) -> Result:
    """Leave out a project's diff, which the plan has shown already."""
    if result.remedy is None:
        return result
    return result._replace(step=result.remedy._replace(lines=()))


def _as_json(step: Step) -> dict[str, object]:
    remedy = step.remedy
    summary = _joined("; ", _summary(step), _safe(step.next), *_notes(remedy))
    return {
        "id": remedy.problem,
        "summary": "\n".join([summary, *remedy.lines]),
        "commands": [_words_without_secrets(command) for command in remedy.commands],
        "status": step.status,
        "licenses": [each._asdict() for each in remedy.licenses],
        "download_bytes": remedy.download_bytes,
    }


def _summary(step: Step) -> str:
    return _safe(_joined(": ", step.remedy.summary, step.remark))


def _joined(separator: str, *parts: str) -> str:
    return separator.join(part for part in parts if part)


def _safe(text: str) -> str:
    return without_secrets(text, os.environ)


def _words_without_secrets(command: Command) -> list[str]:
    return [redact_url(word) if "://" in word else word for word in command.args]
