"""Defines the input of a check (`Facts`) and its output (`Result`, with an optional `Step`)."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import _level_zero_sdk_hook as hook

from .. import _activate, _settings
from .._advice import FIX, Advice, advise, local
from .._cache import Cache
from .._errors import SdkError
from .._explain.signs import Problem
from .._gpu_runtime import find_loader, state
from .._prebuilt.cached import Built
from .._results import License, Status
from .._sdk import Sdk, search
from .._settings import Changes, Environ
from .._system import FROZEN, hardware, packages
from .._torch_install.project_file import ProjectEdit
from . import prebuilt_coverage
from .child_runner import Children

# The advice of a result that an earlier check has caused. The report names that check instead.
AN_EARLIER_CHECK = advise("Fix the earlier problems first")


class Command(NamedTuple):
    """One command of a step."""

    args: Sequence[str]
    harmless: Mapping[int, str] = {}  # Exit codes that are no failure, with a sentence or "".
    failures: Mapping[int, Advice] = {}  # What to do about other exit codes.


class Step(NamedTuple):
    """What `lz-sdk fix` can do about a problem. `doctor` shows it as advice."""

    problem: str  # The id of the problem, which is also the id of the step.
    summary: str  # An imperative sentence without its period, such as "Install the GPU driver".

    # What the step does.
    commands: Sequence[Command] = ()
    # Runs in this process instead of the commands. It may return a message for the user, or a
    # tuple of a message and advice.
    action: Callable[[], object] | None = None
    fallback: "Step | None" = None  # The step to plan if this step fails.
    changes_the_system: bool = False  # Such a step runs first, because torch may need it to import.
    changes_packages: bool = False  # Running Python programs must be restarted afterwards.
    only_prepares: bool = False  # Its check is expected to ask for another step afterwards.
    # The step is done only if an installed XPU torch sees the GPU when `fix` ends.
    must_show_the_gpu: bool = False

    # What the user is told.
    notes: Sequence[str] = ()  # Sentences to read before agreeing.
    download_bytes: int | None = None  # None if the size is not known before the step runs.
    by_hand: Advice = ()  # How to do the same without `fix`.
    licenses: Sequence[License] = ()  # The user must accept these separately from the plan.
    instead: Advice = ()  # What a user can do who cannot or will not run this step.

    # `fix` skips a step that has a skip reason or skip advice.
    skip_reason: str = ""  # Sentences that say why `fix` cannot run the step.
    skip_advice: Advice = ()  # What the user can do about it.
    lines: Sequence[str] = ()  # Printed unchanged after the skip advice, such as a diff.
    # The change that `lines` shows. `fix` writes it only with separate consent.
    project_edit: ProjectEdit | None = None

    @property
    def is_skipped(self) -> bool:
        """Whether `fix` cannot run this step."""
        return bool(self.skip_reason or self.skip_advice)

    @property
    def advice(self) -> Advice:
        """How the user gets this step done: with `lz-sdk fix` if possible, or else by hand."""
        if self.is_skipped:
            return self.skip_advice
        with_fix = advise(f"To {self.summary[0].lower()}{self.summary[1:]}, run", FIX)
        # A frozen application has no `lz-sdk`, so its user needs `instead`.
        for_applications = tuple(
            tip._replace(audience="application") if tip.audience == "everyone" else tip
            for tip in self.instead
            if tip.audience != "python"
        )
        return with_fix + (self.by_hand or for_applications)


class Result(NamedTuple):
    """What one check found."""

    status: Status
    detail: str  # One or more sentences.
    fix: Advice = ()  # If this is empty, the report points to an earlier check that failed.
    repair: str = ""  # For a problem that is handled automatically: a sentence that says how.
    step: Step | None = None
    applies: bool = True  # False if the check was skipped and no fix would make it run.
    cause: str = ""  # The id of the known problem in a failed child's output.
    helpers: Sequence[Built] = ()  # The helpers that checks have built so far. `fix` caches them.

    @property
    def full_detail(self) -> str:
        """The detail, followed by the repair if there is one."""
        if not self.repair:
            return self.detail
        return f"{self.detail} This is handled automatically. {self.repair}"

    @property
    def skip_reason(self) -> str:
        """Why `lz-sdk fix` cannot fix this problem, or "" if it can or there is no problem."""
        return self.step.skip_reason if self.step and self.status != "ok" else ""

    @property
    def advises_fix(self) -> bool:
        """Whether the advice starts with running `lz-sdk fix`. A report says that only once."""
        if self.step is None or self.step.is_skipped:
            return False
        return self.fix[: len(self.step.advice)] == self.step.advice

    def with_step(self, step: Step) -> "Result":
        """Return a copy with this step, and with the step's advice unless the check passed."""
        return self._replace(step=step, fix=() if self.status == "ok" else step.advice)


def ok(detail: str) -> Result:
    """Create the result of a check that passed."""
    return Result("ok", detail)


def report_problem(problem: Problem, status: Status, detail: str, fix: Advice = ()) -> Result:
    """Create the result for a known problem. Without `fix`, it gets the problem's usual advice."""
    # With --python, that Python may lack this package, which some problems need installed there.
    without_package = problem.advice_without_package if local.callers_command is not None else ()
    return Result(status, detail, fix or without_package or problem.advice)


def report_only_for(system: str) -> Result:
    """Create the result of a check that is skipped because it is for another operating system."""
    return Result("skipped", f"This check is only for {system}.", applies=False)


class Facts:
    """What every check is given: the machine as it is, and as it would be after `import triton`.

    For the second, the hook's steps are simulated without the network, and write only to the
    scratch folder.
    """

    def __init__(
        self,
        shell: Environ,
        scratch: Path,
        *,
        quick: bool,
        checks_the_gpu: bool,
        may_use_network: bool,
        recheck: Callable[[set[str], Changes], dict[str, Result]],
        helpers: list[Built],
    ) -> None:
        # What was asked for.
        self.quick = quick
        self.checks_the_gpu = checks_the_gpu  # If not, this environment is for another machine.
        self.may_use_network = may_use_network  # `fix` may, to learn what a step must run.
        self.scratch = scratch
        self.results: dict[str, Result] = {}  # The results of the earlier checks.
        # Runs the checks with these ids again, with these changes to the shell's variables.
        self.recheck = recheck
        self.helpers = helpers  # What the checks have built for `fix` to cache.

        # The machine as it is.
        self.shell = shell  # The variables, as doctor was started.
        self.environ = state.disable_if_damaged(_without_bad_settings(shell))
        self.cache = Cache()
        self.loader = find_loader(self.environ)
        self.intel_gpus = hardware.list_intel_gpus()  # None if the PCI bus cannot be seen.
        # `activate` arms the repairs of a frozen application without the hook.
        is_armed = hook.armed or FROZEN
        self.repairs = is_armed and _settings.repair(self.environ)  # Whether repairs are on.

        # The machine as an import of Triton would leave it.
        children = Children(self.environ, scratch)
        self.ask = children.ask
        self.scratch_cache = children.scratch_cache  # The cache, and what the simulation adds.
        self.sdk: Sdk | None = None
        with suppress(SdkError):  # The SDK's repair fails in the same way, and says why.
            self.sdk = search.find(self.environ, self.scratch_cache, self.loader)
        offline = {**self.environ, "LZ_SDK_OFFLINE": "1", "LZ_SDK_REPAIR": str(int(self.repairs))}
        self._offline = offline
        changes, self.unrepaired = _activate.plan(
            offline, _activate.Activation(self.scratch_cache, self.loader, sdk=self.sdk)
        )
        # The variables that Triton would see.
        self.activated = _settings.apply_changes(self.environ, changes)
        self.run = Children(self.activated, scratch).run  # A build tool has no hook of its own.

    @cached_property
    def coverage(self) -> prebuilt_coverage.Coverage:
        """Which of the installed Triton's helpers are prebuilt."""
        return prebuilt_coverage.measure_coverage(
            self._offline, self.scratch_cache, None if self.quick else self.ask
        )

    @property
    def triton_builds_nothing(self) -> bool:
        """Whether the prebuilt helpers are all that this Triton needs, so it compiles nothing."""
        return self.coverage.is_complete and not packages.triton_has_launchers()

    def has_failed(self, *checks: str) -> bool:
        """Return whether one of the checks with these ids has run and failed."""
        results = [self.results[name] for name in checks if name in self.results]
        return any(result.status == "failure" for result in results)

    def report_missing(self, problem: Problem, detail: str, fix: Advice = ()) -> Result:
        """Create the result for a missing build tool or header.

        It is a failure, or only a warning if all of Triton's helpers are prebuilt.
        """
        if not self.triton_builds_nothing:
            return report_problem(problem, "failure", detail, fix)
        still_needed = (
            "Triton's helpers are prebuilt, so this affects only graphs with CPU parts "
            "and Inductor's C++ wrapper."
        )
        return report_problem(problem, "warning", f"{detail} {still_needed}", fix)

    def report_repairable(
        self, problem: Problem, detail: str, repair: str, otherwise: Status = "failure"
    ) -> Result:
        """Create the result for a problem that is repaired automatically at run time.

        `repair` is a sentence that says how. The status is ok, or `otherwise` if repairs are off.
        """
        if not self.repairs:
            return report_problem(problem, otherwise, detail)
        return Result("ok", detail, repair=repair)


def _without_bad_settings(shell: Environ) -> Environ:
    """Leave out each setting that cannot be read, so that it fails one check and not all."""
    return {
        name: value for name, value in shell.items() if not _settings.list_errors({name: value})
    }
