"""What a check is given, and what it gives. Only a scratch folder is written to."""

import io
import json
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import _level_zero_sdk_hook as hook

from ... import _activate, _settings
from ..._errors import SdkError
from ..._explain import diagnosis
from ..._explain.patterns import INTEL_GPU, NEW_HELPER
from ..._explain.signs import Problem
from ..._machine import advice, interpreter, packages, process, system
from ..._machine.advice import Advice, for_system
from ..._repairs import prebuilt
from ..._repairs.repair import Activation
from ..._sdk import search
from ..._settings import Changes, Environ
from ..._store import Store
from ..._values import Licence, Sdk, Status
from .. import hardware
from . import other_python

AN_EARLIER_CHECK = ""
_LONGEST_LINE = 300
_BUILD_SECONDS = 180.0
_SECONDS = {"devices": 20.0, "load": 60.0, "capabilities": 60.0, "compiled": 300.0}
_ANSWER_MARK = b"lz-sdk-answer:"  # Drivers and compilers print too.
# For these a log's advice is to run doctor, and the check that is running knows better.
_VAGUE = ("no-device", "opencl-missing", "driver-kernel", "triton-inactive", "device-crash")
_FOLDERS = (
    *("TRITON_CACHE_DIR", "TRITON_HOME", "TORCHINDUCTOR_CACHE_DIR"),
    *("NEO_CACHE_DIR", "SYCL_CACHE_DIR", "TMPDIR", "TEMP", "TMP"),
)
_STILL_NEEDED = (
    "Triton's helpers are prebuilt, so only graphs with CPU parts and the C++ wrapper need it"
)


class Command(NamedTuple):
    words: Sequence[str]
    harmless: Mapping[int, str] = {}  # The exit codes that are no failure, and what each means.
    failures: Mapping[int, str] = {}


class Remedy(NamedTuple):
    problem: str
    summary: str  # It follows "to".
    commands: Sequence[Command] = ()
    # What this process does in place of the commands. It may return a remark for the user.
    action: Callable[[], object] | None = None
    notes: Sequence[str] = ()  # What the user should know before agreeing.
    # The user must accept these, apart from agreeing to the plan.
    licences: Sequence[Licence | str] = ()
    download_bytes: int | None = None  # None if that is not known before the step runs.
    changes_packages: bool = False  # A Python that is running must then be started again.
    instead: str = ""  # What the user can do who does not accept them.
    by_hand: str = ""  # The same commands, as advice.
    refusal: str = ""  # Why `fix` does not act, and what the user can do.
    lines: Sequence[str] = ()  # They follow the refusal, and are printed as they are.
    changes_the_system: bool = False  # It comes first, since a wheel may need it to import.
    only_prepares: bool = False  # Its check goes on to ask for another remedy.

    @property
    def advice(self) -> str:
        """Say how to get this done."""
        if self.refusal:
            return self.refusal
        with_fix = advice.either(f"run {advice.lz_sdk('fix')} to {self.summary}", self.by_hand)
        return advice.unless_frozen(with_fix, self.by_hand or self.instead or advice.ASK_THE_MAKERS)


class Result(NamedTuple):
    status: Status
    detail: str
    fix: str | None = None
    repair: str = ""  # What will be done about a problem that needs nothing of the user.
    remedy: Remedy | None = None
    applies: bool = True  # If not, nothing could be mended to make the check run.

    def with_remedy(self, remedy: Remedy) -> "Result":
        return self._replace(remedy=remedy, fix=None if self.status == "ok" else remedy.advice)


class CannotCheck(SdkError):
    """The check is skipped, for this reason."""


def ok(detail: str) -> Result:
    return Result("ok", detail)


def found(problem: Problem, status: Status, detail: str, fix: Advice = "") -> Result:
    return Result(status, detail, for_system(fix or problem.fix))


def only_on(system: str) -> Result:
    return Result("skipped", f"applies to {system} only", applies=False)


_NO_PYTHON = CannotCheck(
    "it needs a child process, and a frozen application has no Python to start",
    "run `lz-sdk doctor` in a Python",
)


class ChildFailed(SdkError):
    """A child process failed. `cause` is a problem's id, if its output shows one."""

    def __init__(self, problem: str, fix: str, cause: str = "") -> None:
        super().__init__(problem, fix)
        self.cause = cause


class Children:
    """They get these variables, with the hook off so that nothing is fetched."""

    def __init__(self, environ: Environ, scratch: Path, *, repairs: bool) -> None:
        self._environ = dict(environ, LZ_SDK_DISABLE="1", PYTHONDONTWRITEBYTECODE="1")
        self._environ.update(LZ_SDK_OFFLINE="1", LZ_SDK_REPAIR=str(int(repairs)))
        self._environ["NODEFAULTCURRENTDIRECTORYINEXEPATH"] = "1"
        self._environ["TORCHINDUCTOR_COMPILE_THREADS"] = "1"  # No workers that could outlive it.
        for name in _FOLDERS:  # Triton, Inductor and the GPU driver each keep a cache.
            self._environ[name] = str(scratch)
        self._outcomes: dict[tuple[str, ...], process.Outcome] = {}

    def run(self, command: list[str]) -> None:
        """Run a build tool. If it fails, raise ChildFailed."""
        # Not run inside the scratch folder: on Windows a helper that lingers there blocks removal.
        outcome = process.run(command, self._environ, _BUILD_SECONDS)
        if outcome.code != 0:
            raise _failure(outcome, AN_EARLIER_CHECK)

    def ask(
        self,
        task: str,
        *arguments: str,
        fix: str = AN_EARLIER_CHECK,
        changes: Changes | None = None,
    ) -> dict[str, Any]:
        """Run a task of child.py, once. A crash, a hang or an exception is ChildFailed."""
        if interpreter.FROZEN:
            raise _NO_PYTHON
        question = (task, *arguments, str(changes or ""))
        if question not in self._outcomes:
            child = other_python.command(sys.executable, f"{__package__}.child")
            environ = _settings.changed(self._environ, changes or {})
            seconds = _SECONDS.get(task, _BUILD_SECONDS)
            self._outcomes[question] = process.run([*child, task, *arguments], environ, seconds)
        outcome = self._outcomes[question]
        _, mark, rest = outcome.stdout.rpartition(_ANSWER_MARK)
        answer = dict(json.loads(rest.splitlines()[0])) if mark else {}
        if outcome.code != 0 or not mark:
            raise _failure(outcome, fix, answer.get("exception", ""))
        return {**answer, "output": outcome.lines}


def _failure(outcome: process.Outcome, fix: str, exception: str = "") -> ChildFailed:
    """Say how a child ended, with the cause if its output shows one."""
    if outcome.code is None:
        return ChildFailed("it hung", fix)
    output = io.BytesIO(outcome.stdout.partition(_ANSWER_MARK)[0] + b"\n" + outcome.stderr)
    for finding in diagnosis.explain(output, known=[INTEL_GPU, NEW_HELPER]):
        problem = f"{finding.summary} ({finding.id}): {finding.evidence}"
        return ChildFailed(problem, fix if finding.id in _VAGUE else finding.fix, finding.id)
    errors = [line for line in outcome.lines if "error" in line.lower()]
    line = exception or f"it {outcome.ending}: {(errors or outcome.lines[-1:])[0].strip()}"
    if len(line) > _LONGEST_LINE:
        line = line[:_LONGEST_LINE].rsplit(" ", 1)[0] + " ..."
    return ChildFailed(line, fix)


class Facts:
    def __init__(
        self,
        shell: Environ,
        scratch: Path,
        *,
        quick: bool,
        checks_the_gpu: bool,
        may_use_network: bool,
    ) -> None:
        self.shell = shell  # As doctor was started.
        self.checks_the_gpu = checks_the_gpu  # If not, this set-up is for another machine.
        readable = [name for name in shell if not _settings.errors({name: shell[name]})]
        self.environ: Environ = {name: shell[name] for name in readable}
        # A frozen application has no hook, and arms the repairs with `activate`.
        is_armed = interpreter.FROZEN or hook.armed
        self.repairs = is_armed and _settings.repair(self.environ)
        self.quick = quick
        self.scratch = scratch
        self.may_use_network = may_use_network  # `fix` may, to learn what a remedy must run.
        self.cache = Store()  # As it is.
        self.store = Store(scratch / "store")  # With what an import of Triton would add.
        self.loader = system.find_loader(self.environ)
        self.sdk: Sdk | None = None
        with suppress(SdkError):  # The SDK's repair fails in the same way, and says why.
            self.sdk = search.find(self.environ, self.store)
        # The hook's own loop, with no network and with every write kept in the scratch folder.
        offline = {**self.environ, "LZ_SDK_OFFLINE": "1", "LZ_SDK_REPAIR": str(int(self.repairs))}
        self.prebuilt = self.repairs and prebuilt.cover_triton(offline, self.store)
        changes, self.unrepaired = _activate.plan(offline, Activation(self.store, sdk=self.sdk))
        self.activated = _settings.changed(self.environ, changes)  # As Triton would see them.
        children = Children(self.activated, scratch, repairs=self.repairs)
        self.ask, self.run = children.ask, children.run
        self.intel_gpus = hardware.intel_gpus()  # None if that cannot be told.
        self.results: dict[str, Result] = {}  # Of the checks that have run.

    def has_failed(self, *checks: str) -> bool:
        return any(
            name in self.results and self.results[name].status == "failure" for name in checks
        )

    def lacking(self, problem: Problem, detail: str, fix: str = "") -> Result:
        """Something that a build needs is missing. With prebuilt helpers Triton may make none."""
        if self.prebuilt and packages.triton_version() >= packages.NO_LAUNCHERS_FROM:
            return found(problem, "warning", f"{detail}; {_STILL_NEEDED}", fix)
        return found(problem, "failure", detail, fix)

    def repaired(
        self, problem: Problem, detail: str, repair: str, otherwise: Status = "failure"
    ) -> Result:
        """The problem is here. Where the repairs are in force, the user need do nothing."""
        if not self.repairs:
            return found(problem, otherwise, detail)
        return Result("ok", f"{detail}; will be repaired: {repair}", repair=repair)
