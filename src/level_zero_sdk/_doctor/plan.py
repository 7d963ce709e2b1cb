"""Decides which steps `lz-sdk fix` runs, runs them, and verifies that they worked."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Literal

from .. import _log
from .._advice import Advice, advise
from .._errors import SdkError, describe_error
from .._system import installed_torch, signals
from .._system.paths import which
from .._torch_install import project_file
from .checking import Results
from .facts import Command, Step
from .privacy import scrub

TRY_AGAIN = advise("Correct the error that is shown above, and try again")


@dataclass
class Task:
    """A step in the plan, and what has happened to it so far."""

    step: Step
    status: Literal["planned", "done", "failed", "skipped"]
    checks: list[str] = field(default_factory=list)  # The ids of the checks that asked for it.
    message: str = ""  # Why it failed or was declined, or anything else that the user should know.
    advice: Advice = ()  # What the user can do about the message.
    has_run: bool = False  # It has made its changes, whether or not they helped.

    def fail(self, message: str, advice: Advice = ()) -> None:
        """Mark the task as failed, and replace its message and advice."""
        self.status, self.message, self.advice = "failed", message, advice


def list_new_tasks(
    results: Results, earlier: Sequence[Task], *, may_edit_project: bool
) -> list[Task]:
    """Create a task for each step in the results that is not among the `earlier` tasks.

    Checks that find the same problem share one task. Steps that change the system come first.
    """
    tasks: dict[str, Task] = {}
    for check, result in results.items():
        step = result.step
        if step and step.project_edit and may_edit_project:
            # After the edit, the same check gives the command that syncs the environment.
            step = step._replace(
                summary=f"Add the XPU builds to {step.project_edit.file}",
                action=partial(project_file.write, step.project_edit),
                skip_reason="",
                skip_advice=(),
                only_prepares=True,
            )
        step = _find_untried_step(step, earlier)
        if step is None:
            continue
        task = tasks.setdefault(step.problem, Task(step, "skipped"))
        if task.status == "skipped" and not step.is_skipped:  # A step that can run is preferred.
            task = tasks[step.problem] = Task(step, "planned")
        task.checks.append(check)
    return sorted(tasks.values(), key=lambda task: not task.step.changes_the_system)


def _find_untried_step(step: Step | None, earlier: Sequence[Task]) -> Step | None:
    """Return the step if no earlier task has it, its fallback if that task failed, or else None."""
    for task in earlier:
        if _is_same_step(step, task.step):
            has_failed = task.status == "failed"
            return _find_untried_step(task.step.fallback, earlier) if has_failed else None
    return step


def _is_same_step(first: Step | None, second: Step) -> bool:
    return first is not None and (first.problem, first.summary) == (second.problem, second.summary)


def run_action(task: Task, action: Callable[[], object]) -> None:
    """Call a step's action, and keep the message and advice that it returns in the task."""
    match action():
        case str(message):
            task.message = message
        case (str(message), tuple(advice)):
            task.message, task.advice = message, advice


def run_command(task: Task, command: Command) -> None:
    """Run one of a step's commands, with its output on stderr. Raise SdkError if it fails.

    If the exit code is harmless and has a meaning, that is added to the task's message.
    """
    program, *args = command.args
    try:
        argv = [which(os.environ, program) or program, *args]
        code = signals.run_in_terminal(argv, os.environ, _log.stderr_for_children())
    except OSError as error:
        problem = f"Cannot run {program}: {describe_error(error)}."
        raise SdkError(problem, f"Reinstall {program}") from None
    if code != 0 and code not in command.harmless:
        number = f"0x{code:X}" if code > 0xFFFF else str(code)  # Windows documents these in hex.
        problem = f"The command failed with exit code {number}."
        raise SdkError(problem, command.failures.get(code, TRY_AGAIN))
    task.message = f"{task.message} {command.harmless.get(code, '')}".strip()


def verify_tasks(tasks: Sequence[Task], results: Results) -> None:
    """Mark each done task as failed if one of its checks still fails, or asks for its step again.

    `results` come from checks that ran after the tasks.
    """
    for task in tasks:
        if task.status != "done" or task.step.only_prepares:
            continue
        for check in task.checks:
            result = results[check]
            detail = scrub(result.detail, os.environ)
            message = f"The step ran, but the {check} check still finds a problem. {detail}"
            asked_for = [result.step, result.step.fallback] if result.step else []
            if any(_is_same_step(step, task.step) for step in asked_for):
                # The step's own message may say what is left to do, such as restarting Windows.
                advice = advise(task.message or "Look for the reason in the output above")
                task.fail(message, advice + task.advice)
                break
            if result.status == "failure" or result.cause == task.step.problem:
                task.fail(message)
                break


def verify_gpu_is_seen(tasks: Sequence[Task], results: Results) -> None:
    """Mark each task that should make the GPU work as failed if an XPU torch still sees no GPU."""
    result = results["capabilities"]
    if not result.applies or result.status in ("ok", "warning"):
        return
    for task in tasks:
        if task.status == "done" and task.step.must_show_the_gpu and installed_torch.has_xpu():
            task.fail(f"torch still sees no GPU. {scrub(result.detail, os.environ)}")


def list_failed_steps(tasks: Sequence[Task]) -> list[str]:
    """Return the ids of the steps that failed, except those whose fallback is done."""
    done = [task.step for task in tasks if task.status == "done"]
    failed = [task.step for task in tasks if task.status == "failed"]
    return list(dict.fromkeys(step.problem for step in failed if step.fallback not in done))


def replace_advice_of_failed_tasks(results: Results, tasks: Sequence[Task]) -> Results:
    """Return the results with the advice of each failed or declined task in its checks' results.

    Otherwise those checks would advise running the step that has just failed.
    """
    results = dict(results)
    for task in tasks:
        for check in task.checks:
            if results[check].status != "ok" and task.advice and task.status != "done":
                results[check] = results[check]._replace(fix=task.advice)
    return results
