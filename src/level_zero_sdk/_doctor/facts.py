"""Defines what a check is given and what it gives, and runs the child processes that it asks."""

import json
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import _level_zero_sdk_hook as hook

from .. import _activate, _settings
from .._cache import Cache
from .._cache.cache import SCRATCH_VARIABLE
from .._errors import SdkError, redact
from .._explain.known import table
from .._explain.signs import Problem
from .._gpu_runtime import find_loader, state
from .._prebuilt.cached import Built
from .._results import Licence, Status
from .._sdk import Sdk, search
from .._settings import Changes, Environ
from .._system import FROZEN, advice, hardware, packages, process
from .._torch_install.project_file import ProjectEdit
from . import cover, other_python

AN_EARLIER_CHECK = ""
_LONGEST_LINE = 300
_BUILD_SECONDS = 180.0
# The tasks of child.py that get more or less time than one build.
_SECONDS = {"devices": 20, "load": 60, "capabilities": 60, "compiled": 300, "prebuild": 300}
_ANSWER_MARK = b"lz-sdk-answer:"  # Drivers and compilers print too.
# For these a log's advice is to run doctor, and the check that is running knows better.
_VAGUE = ("no-device", "opencl-missing", "driver-kernel", "triton-inactive", "device-crash")
# Triton and the GPU driver each keep a cache. Inductor's is in the temporary folder.
_FOLDERS = (
    *("TRITON_CACHE_DIR", "TRITON_HOME", "NEO_CACHE_DIR", "SYCL_CACHE_DIR"),
    *("TMPDIR", "TEMP", "TMP"),
)
_STILL_NEEDED = (
    "Triton's helpers are prebuilt, so only graphs with CPU parts and the C++ wrapper need it"
)


class Command(NamedTuple):
    """One command of a remedy."""

    words: Sequence[str]
    # By exit code, what it means: those that are no failure, and what to do about the others.
    harmless: Mapping[int, str] = {}
    failures: Mapping[int, str] = {}


class Remedy(NamedTuple):
    """What `fix` can do about a problem. `doctor` gives it as advice."""

    problem: str  # The id of the problem, and of the step.
    summary: str  # It follows "to", as in "install the GPU's driver".

    # What is done.
    commands: Sequence[Command] = ()
    # What this process does in place of the commands. It may return a remark for the user.
    action: Callable[[], object] | None = None
    fallback: "Remedy | None" = None  # It is planned if this one fails.
    changes_the_system: bool = False  # It comes first, since a wheel may need it to import.
    changes_packages: bool = False  # A Python that is running must then be started again.
    only_prepares: bool = False  # Its check goes on to ask for another remedy.
    # The step is done only if an installed XPU torch sees the GPU when `fix` ends.
    must_show_the_gpu: bool = False

    # What the user is told.
    notes: Sequence[str] = ()  # What to know before agreeing.
    download_bytes: int | None = None  # None if that is not known before the step runs.
    by_hand: str = ""  # The same commands, as advice.
    # The user must accept these, apart from agreeing to the plan.
    licences: Sequence[Licence] = ()
    instead: str = ""  # What the user can do who does not accept them.

    # Where `fix` does not act.
    refusal: str = ""  # What the user can do, and why `fix` does not.
    lines: Sequence[str] = ()  # They follow the refusal, and are printed as they are.
    # The change that `lines` shows as a diff. `fix` writes it only with separate consent.
    project_edit: ProjectEdit | None = None

    @property
    def advice(self) -> str:
        """Say how to get this done."""
        if self.refusal:
            return self.refusal
        with_fix = advice.either(f"run {advice.lz_sdk('fix')} to {self.summary}", self.by_hand)
        return advice.unless_frozen(with_fix, self.by_hand or self.instead or advice.ASK_THE_MAKERS)


class Result(NamedTuple):
    """What one check has found."""

    status: Status
    detail: str
    fix: str | None = None  # Without one, the report points to a check that this one follows.
    repair: str = ""  # What will be done about a problem that needs nothing of the user.
    remedy: Remedy | None = None
    applies: bool = True  # If not, nothing could be mended to make the check run.
    # The advice is only to run `fix`, which a report says once for all. checking.py sets it.
    needs_only_fix: bool = False
    cause: str = ""  # The id of the problem that a failed child's output shows.
    helpers: Sequence[Built] = ()  # What the checks so far have built for `fix` to store.

    def with_remedy(self, remedy: Remedy) -> "Result":
        """Add a remedy, and make it the advice unless the check has passed."""
        if self.status == "ok":
            return self._replace(remedy=remedy, fix=None)
        return self._replace(remedy=remedy, fix=remedy.advice)


class CannotCheck(SdkError):
    """The check is skipped, for this reason."""


class ChildFailed(SdkError):
    """A child process failed. `cause` is a problem's id, if its output shows one."""

    def __init__(self, problem: str, fix: str, cause: str = "") -> None:
        super().__init__(problem, fix)
        self.cause = cause


def ok(detail: str) -> Result:
    return Result("ok", detail)


def found(problem: Problem, status: Status, detail: str, fix: str = "") -> Result:
    """Report a known problem, with its usual advice unless the check has better."""
    return Result(status, detail, fix or problem.fix_here)


def only_on(system: str) -> Result:
    """Skip a check that is for the other operating system."""
    return Result("skipped", f"applies to {system} only", applies=False)


class Children:
    """Runs child processes that start as the user's programs do, with the hook if they have it.

    The children download nothing, and write only to the scratch folder.
    """

    def __init__(self, environ: Environ, scratch: Path) -> None:
        self.scratch_cache = Cache(scratch / "store")  # The cache, and what the children add to it.
        self._hook = "hook" if hook.armed and not _is_disabled(environ) else "no-hook"
        changes: Changes = {
            **dict.fromkeys(_FOLDERS, str(scratch)),
            SCRATCH_VARIABLE: str(self.scratch_cache.scratch),
            # With --python, that Python's hook may be from another release. child.py installs ours.
            "LZ_SDK_DISABLE": "1",
            "LZ_SDK_OFFLINE": "1",
            "PYTHONDONTWRITEBYTECODE": "1",
            "NODEFAULTCURRENTDIRECTORYINEXEPATH": "1",  # Windows: no program from this folder.
            "TORCHINDUCTOR_CACHE_DIR": None,
            "TORCHINDUCTOR_COMPILE_THREADS": "1",  # No workers that could outlive the child.
        }
        self._environ = _settings.apply_changes(environ, changes)
        self._outcomes: dict[tuple[str, ...], process.Outcome] = {}

    def run(self, command: list[str]) -> None:
        """Run a build tool. If it fails, raise ChildFailed."""
        # Not run inside the scratch folder: on Windows a helper that lingers there blocks removal.
        outcome = process.run(command, self._environ, _BUILD_SECONDS)
        if outcome.code != 0:
            raise _failure(outcome)

    def ask(
        self, task: str, *arguments: str, fix: str = "", changes: Changes | None = None
    ) -> dict[str, Any]:
        """Run a task of child.py with these changes to its variables, and return its answer.

        The answer also has `output`, the lines that the child printed. A crash, a hang or an
        exception is raised as ChildFailed, with `fix` as its advice unless the cause is known.
        """
        if FROZEN:
            raise CannotCheck("a frozen application has no Python to start for it")
        outcome = self._run_once(task, arguments, changes or {})
        answer = _answer_in(outcome.stdout)
        if answer is None:
            raise _failure(outcome, fix)
        if outcome.code != 0:
            raise _failure(outcome, fix, answer.get("exception", ""))
        return {**answer, "output": outcome.lines}

    def _run_once(self, task: str, arguments: Sequence[str], changes: Changes) -> process.Outcome:
        """Run the task, unless an earlier check has asked just the same."""
        question = (task, *arguments, str(changes))
        if question not in self._outcomes:
            child = other_python.command(sys.executable, f"{__package__}.child")
            environ = _settings.apply_changes(self._environ, changes)
            seconds = _SECONDS.get(task, _BUILD_SECONDS)
            command = [*child, self._hook, task, *arguments]
            self._outcomes[question] = process.run(command, environ, seconds)
        return self._outcomes[question]


def _is_disabled(environ: Environ) -> bool:
    """Read LZ_SDK_DISABLE as the hook does, which ignores an invalid value."""
    return _settings.text(environ, "LZ_SDK_DISABLE").lower() in hook.ON


def _answer_in(stdout: bytes) -> dict[str, Any] | None:
    """Return the object that child.py printed last, or None if it did not get that far."""
    _, mark, rest = stdout.rpartition(_ANSWER_MARK)
    if not mark:
        return None
    return dict(json.loads(rest.splitlines()[0]))


def _failure(outcome: process.Outcome, fix: str = "", exception: str = "") -> ChildFailed:
    """Say how a child ended: with the known cause that its output shows, or in its own words."""
    if outcome.code is None:
        return ChildFailed("it hung", fix)
    before_answer = outcome.stdout.partition(_ANSWER_MARK)[0]
    findings = table.explain_child(before_answer + b"\n" + outcome.stderr)
    if not findings:
        return ChildFailed(_shortened(exception or _last_words(outcome)), fix)
    cause = findings[0]
    if cause.id not in _VAGUE:
        fix = cause.fix
    return ChildFailed(f"{cause.summary} ({cause.id}): {cause.evidence}", fix, cause.id)


def _last_words(outcome: process.Outcome) -> str:
    """Say how the child ended, with its first line about an error, or else its last line."""
    errors = [line for line in outcome.lines if "error" in line.lower()]
    line = errors[0] if errors else outcome.lines[-1]
    return f"it {outcome.ending}: {line.strip()}"


def _shortened(line: str) -> str:
    """Cut a long line after a whole word. Secrets go first, since half a URL would hide one."""
    line = redact(line)
    if len(line) <= _LONGEST_LINE:
        return line
    return line[:_LONGEST_LINE].rsplit(" ", 1)[0] + " ..."


class Facts:
    """What the checks share: this machine as it is, and as an import of Triton would leave it.

    To learn the latter it rehearses the hook's repairs, with no network, and with every write kept
    in the scratch folder.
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
        self.checks_the_gpu = checks_the_gpu  # If not, this set-up is for another machine.
        self.may_use_network = may_use_network  # `fix` may, to learn what a remedy must run.
        self.scratch = scratch
        self.results: dict[str, Result] = {}  # Of the checks that have run.
        # Runs the checks with these ids afresh, with these changes to the shell's variables.
        self.recheck = recheck
        self.helpers = helpers  # What the checks have built for `fix` to store.

        # The machine as it is.
        self.shell = shell  # The variables, as doctor was started.
        self.environ = state.without_damaged_runtime(_without_bad_settings(shell))
        self.cache = Cache()
        self.loader = find_loader(self.environ)
        self.intel_gpus = hardware.intel_gpus()  # None if that cannot be told.
        # `activate` arms the repairs of a frozen application without the hook.
        is_armed = hook.armed or FROZEN
        self.repairs = is_armed and _settings.repair(self.environ)  # Whether they are in force.

        # The machine as an import of Triton would leave it.
        children = Children(self.environ, scratch)
        self.ask = children.ask
        self.scratch_cache = children.scratch_cache  # The cache, and what the rehearsal adds.
        self.sdk: Sdk | None = None
        with suppress(SdkError):  # The SDK's repair fails in the same way, and says why.
            self.sdk = search.find(self.environ, self.scratch_cache, self.loader)
        offline = {**self.environ, "LZ_SDK_OFFLINE": "1", "LZ_SDK_REPAIR": str(int(self.repairs))}
        self._offline = offline
        changes, self.unrepaired = _activate.plan(
            offline, _activate.Activation(self.scratch_cache, self.loader, sdk=self.sdk)
        )
        self.activated = _settings.apply_changes(
            self.environ, changes
        )  # The variables that Triton sees.
        self.run = Children(self.activated, scratch).run  # A build tool has no hook of its own.

    @cached_property
    def cover(self) -> cover.Cover:
        """Tell how much of the installed Triton its prebuilt helpers cover."""
        return cover.assess(self._offline, self.scratch_cache, None if self.quick else self.ask)

    @property
    def triton_builds_nothing(self) -> bool:
        """Tell whether prebuilt helpers are all that this Triton needs."""
        return self.cover.is_whole and not packages.triton_has_launchers()

    def has_failed(self, *checks: str) -> bool:
        """Say whether one of these checks has run and failed."""
        results = [self.results[name] for name in checks if name in self.results]
        return any(result.status == "failure" for result in results)

    def lacking(self, problem: Problem, detail: str, fix: str = "") -> Result:
        """Report that something which a build needs is missing.

        That is only a warning where Triton's helpers are prebuilt and it builds nothing else.
        """
        if self.triton_builds_nothing:
            return found(problem, "warning", f"{detail}; {_STILL_NEEDED}", fix)
        return found(problem, "failure", detail, fix)

    def repaired(
        self, problem: Problem, detail: str, repair: str, otherwise: Status = "failure"
    ) -> Result:
        """Report a problem that a repair mends: as ok, or as `otherwise` if the repairs are off."""
        if not self.repairs:
            return found(problem, otherwise, detail)
        return Result("ok", f"{detail}; will be repaired: {repair}", repair=repair)


def _without_bad_settings(shell: Environ) -> Environ:
    """Leave out each setting that cannot be read, so that it fails one check and not all."""
    return {name: value for name, value in shell.items() if not _settings.errors({name: value})}
