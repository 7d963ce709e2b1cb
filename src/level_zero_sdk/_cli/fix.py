"""`lz-sdk fix`: shows the plan, asks, runs the steps, and reports. `_doctor/plan.py` decides."""

import os
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Iterator

from .._advice import FIX, advise, local
from .._advice.render import render_inline
from .._doctor import checking, fix_helpers, plan
from .._doctor.checking import CHECKS, Results
from .._doctor.facts import Command, Step
from .._doctor.plan import Task
from .._doctor.privacy import hide_secrets, scrub
from .._errors import SdkError, redact_url
from .._torch_install import environment, recovery
from . import checks, console, report
from .layout import LABEL_WIDTH, format_advice, wrap

EXAMPLE = "--dry-run"
Say = Callable[[str], None]  # Prints one line: on stdout, or on stderr with --json.
_RESTART = "Restart programs that use torch. In a notebook, restart the kernel."


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--dry-run", action="store_true", help="Show the plan, and change nothing")
    add("--yes", action="store_true", help="Run the plan without asking")
    add(
        "--edit-project",
        action="store_true",
        help="Add the XPU builds to pyproject.toml or pixi.toml without asking",
    )
    add(
        "--accept-license",
        action="store_true",
        help="Accept Microsoft's licenses if the MSVC compiler must be downloaded",
    )
    checks.add_arguments(parser)


def run(args: Namespace) -> int:
    return checks.run_in_chosen_python(args, _fix_this_python)


def _fix_this_python(args: Namespace, selected: set[str]) -> int:
    """Fix what the selected checks find. Return 1 if a check or a step fails in the end, or 0."""
    say: Say = console.print_to_stderr if args.json else console.print_progress
    for line in report.format_header(os.environ):
        say(line)
    if not args.dry_run:
        recovery.remove_leftovers()
    results = checks.run_checks(args, selected, may_use_network=True)

    # One step can uncover another. For example, a new driver needs its own SDK.
    tasks: list[Task] = []
    may_edit_project = args.edit_project or (console.can_ask() and not (args.yes or args.dry_run))
    try:
        while new_tasks := plan.list_new_tasks(results, tasks, may_edit_project=may_edit_project):
            tasks += new_tasks
            for line in [
                "",
                *_format_plan(new_tasks, results),
                *_format_unfixed_gpu(new_tasks, results),
            ]:
                say(line)
            approved = _ask_for_consent(new_tasks, args, say)
            if approved:
                _run_tasks(approved, results, args, say)
                results = checks.run_checks(args, selected, may_use_network=True)
                plan.verify_tasks(approved, results)
        plan.verify_gpu_is_seen(tasks, results)
    except KeyboardInterrupt:
        console.print_message(f"Stopped. {environment.describe_builds()}")
        raise
    if not tasks:
        say("\nThere is nothing for `lz-sdk fix` to do.")

    results = plan.replace_advice_of_failed_tasks(results, tasks)
    if args.json:
        steps = [_describe_task(task) for task in tasks]
        final_checks = [check._asdict() for check in checking.as_checks(results)]
        console.print_json({"steps": steps, "checks": final_checks})
    if not any(task.status == "planned" for task in tasks):
        for line in ["", *_format_outcome(tasks, results)]:
            say(line)
    return 1 if checking.list_failures(results) or plan.list_failed_steps(tasks) else 0


def _ask_for_consent(tasks: list[Task], args: Namespace, say: Say) -> list[Task]:
    """Return the planned tasks that the user agrees to. Mark the declined tasks as skipped.

    A change to a project's file and a license each need their own consent: --yes is not enough.
    """
    planned = [task for task in tasks if task.status == "planned"]
    if planned and args.dry_run:
        say("\nNothing was changed. To proceed, repeat the command without --dry-run.")
        return []

    edits = [task for task in planned if task.step.project_edit]
    others = [task for task in planned if not task.step.project_edit]
    if others and not args.yes:
        if not console.can_ask():
            if edits:
                say("\nOnly the project's file is changed. Add --yes to run the other steps.")
            else:
                say("\nNothing was changed, because there is no terminal. To proceed, add --yes.")
            return edits
        apart = ", apart from the change to the project's file" if edits else ""
        if not console.ask(f"\nRun this plan{apart}?"):
            say("The plan was not run.")
            for task in others:
                task.status = "skipped"

    for task in others:
        if task.status != "planned" or not task.step.licenses or args.accept_license:
            continue
        if args.yes or not console.ask("Do you accept both of Microsoft's licenses?"):
            task.status, task.message = "skipped", "The licenses were not accepted."
            task.advice = advise("To accept the licenses, run", [*FIX, "--accept-license"])
            task.advice += task.step.instead
    for task in planned:
        edit = task.step.project_edit
        if (
            edit
            and not args.edit_project
            and not console.ask(f"\nWrite this change to {edit.file}?")
        ):
            task.status, task.message = "skipped", "The change was declined."
    return [task for task in planned if task.status == "planned"]


def _run_tasks(tasks: list[Task], results: Results, args: Namespace, say: Say) -> None:
    """Run each task and mark it as done or failed. Then cache the helpers in `results`."""
    console.show_log(verbose=args.verbose, quiet=args.quiet)
    say("")
    for task in tasks:
        try:
            if task.step.action:
                say("\n".join(wrap("run", hide_secrets(f"{task.step.summary}.", os.environ))))
                plan.run_action(task, task.step.action)
            else:
                for command in task.step.commands:
                    say(f"{'run':<{LABEL_WIDTH}} {local.quote(_redact_args(command))}")
                    plan.run_command(task, command)
        except SdkError as error:
            task.fail(error.problem, error.advice or plan.TRY_AGAIN)
        else:
            task.status, task.has_run = "done", True
    if any(task.has_run for task in tasks):
        message = fix_helpers.cache_helpers(os.environ, results)
        if message:
            say("\n".join(wrap("note", scrub(message, os.environ))))


def _format_plan(tasks: list[Task], results: Results) -> Iterator[str]:
    """Yield each task with everything that the user should know before agreeing to it."""
    # If no task can run, the outcome follows at once, and it gives the advice of these checks.
    has_plan = any(task.status == "planned" for task in tasks)
    causes = [] if has_plan else report.triage(results).causes
    shown_later = [results[name].fix for name in causes]
    for task in tasks:
        step = task.step
        text = f"{step.summary}."
        if step.is_skipped:
            text = step.skip_reason or f"lz-sdk cannot {text[0].lower()}{text[1:-1]} here."
        label = "skipped" if step.is_skipped else "plan"
        yield from wrap(label, hide_secrets(f"{step.problem}: {text}", os.environ))
        for note in _list_notes(step):
            yield from wrap(f"{'':<{LABEL_WIDTH}} -", note)
        if step.is_skipped and (step.lines or step.advice not in shown_later):
            yield from format_advice(report.FIX_LABEL, step.advice, hide_home=False)
        if step.lines:
            yield from ["", *step.lines, ""]
        for command in step.commands:
            yield f"{'':<{LABEL_WIDTH}}     {local.quote(_redact_args(command))}"


def _list_notes(step: Step) -> list[str]:
    """Return a step's notes, its download size and its licenses, as sentences."""
    notes = [hide_secrets(note, os.environ) for note in step.notes]
    if step.download_bytes:
        megabytes = step.download_bytes / 1e6
        size = f"{max(megabytes, 0.1):.1f}" if megabytes < 10 else f"{megabytes:,.0f}"
        notes.append(f"The download is {size} MB.")
    # These links are public, and need their query, so they are not redacted.
    notes += [f"You must accept the license of {each.name}: {each.url}" for each in step.licenses]
    return notes


def _format_unfixed_gpu(tasks: list[Task], results: Results) -> Iterator[str]:
    """Yield a warning for each failed GPU check that the planned tasks leave unfixed."""
    planned = {check for task in tasks if task.status == "planned" for check in task.checks}
    if not planned:
        return
    gpu_checks = {check.id for check in CHECKS if check.group == "gpu"}
    for name in report.triage(results).causes:
        result = results[name]
        if name in gpu_checks and name not in planned and result.status == "failure":
            text = f"{name}: The GPU will still not work after this plan. {result.detail}"
            yield from wrap("warning", scrub(text, os.environ))
            if not result.step:  # Otherwise the skipped step has shown its advice.
                yield from format_advice(report.FIX_LABEL, result.fix)


def _format_outcome(tasks: list[Task], results: Results) -> Iterator[str]:
    """Yield how each task ended, the remaining problems, what to do next, and the verdict."""
    shown_later = [result.fix for result in results.values()]
    for task in tasks:
        if task.status in ("done", "failed") or task.advice:
            summary = f"{task.step.summary}." if task.status == "done" else ""
            text = f"{task.step.problem}: {summary} {task.message}"
            yield from wrap(task.status, hide_secrets(text, os.environ))
            if task.advice not in shown_later:
                yield from format_advice("", task.advice, hide_home=False)

    results = dict(results)
    for name, result in results.items():
        if result.step:  # The plan has already shown the step's diff and skip reason.
            results[name] = result._replace(step=result.step._replace(lines=(), skip_reason=""))
    yield from report.format_problems(results)
    next_step = list(report.format_next_step(results))
    yield from next_step
    if any(task.has_run and task.step.changes_packages for task in tasks):
        yield from wrap("then" if next_step else "next", _RESTART)
    yield from report.format_verdict(results, plan.list_failed_steps(tasks))


def _describe_task(task: Task) -> dict[str, object]:
    """Return the JSON object of a task."""
    step = task.step
    advice = render_inline(step.advice if step.is_skipped else task.advice)
    sentences = [f"{step.summary}.", step.skip_reason, task.message, advice]
    summary = hide_secrets(" ".join(filter(None, sentences)), os.environ)
    return {
        "id": step.problem,
        "summary": "\n".join([" ".join([summary, *_list_notes(step)]), *step.lines]),
        "commands": [_redact_args(command) for command in step.commands],
        "status": task.status,
        "licenses": [each._asdict() for each in step.licenses],
        "download_bytes": step.download_bytes,
    }


def _redact_args(command: Command) -> list[str]:
    """Return a command's arguments without the login and query of any URL."""
    return [redact_url(arg) if "://" in arg else arg for arg in command.args]
