"""What the checks share. Each fact is found once, and only a scratch folder is written to."""

import io
import json
import sys
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

import _level_zero_sdk_hook as hook

from .. import _activate, _settings
from .._cures.cure import Activation
from .._errors import SdkError
from .._findings import Status
from .._machine import interpreter, packages, process, system
from .._machine.places import INTEL
from .._prebuilt import key, sources
from .._problems import diagnosis
from .._problems.contexts import INTEL_GPU, NEW_HELPER
from .._problems.problem import Problem
from .._sdk import search
from .._sdk.sdk import Sdk
from .._settings import Environ
from .._store import Store
from . import other_python
from .result import CannotCheck, Result, found

_LONGEST_LINE = 300
_BUILD_SECONDS = 180.0
_SECONDS = {"devices": 20.0, "load": 60.0, "capabilities": 60.0, "compiled": 300.0}
_ANSWER_MARK = b"lz-sdk-answer:"  # Drivers and compilers print too.
_NO_PYTHON = CannotCheck(
    "it needs a child process, and a frozen application has no Python to start",
    "run `lz-sdk doctor` in a Python",
)
_STILL_NEEDED = (
    "Triton's helpers are prebuilt, so only graphs with CPU parts and the C++ wrapper need it"
)
_FOLDERS = (
    *("TRITON_CACHE_DIR", "TRITON_HOME", "TORCHINDUCTOR_CACHE_DIR"),
    *("NEO_CACHE_DIR", "SYCL_CACHE_DIR", "TMPDIR", "TEMP", "TMP"),
)


class ChildFailed(SdkError):
    """A child process failed. `cause` is a problem's id, if its output shows one."""

    def __init__(self, problem: str, fix: str, cause: str = "") -> None:
        super().__init__(problem, fix)
        self.cause = cause


class Facts:
    def __init__(
        self, shell: Environ, selected: set[str], quick: bool, scratch: Path, downloads: Path | None
    ) -> None:
        self.shell = shell  # As doctor was started.
        self.selected = selected  # The ids of the checks that were asked for.
        readable = [name for name in shell if not _settings.errors({name: shell[name]})]
        self.environ: Environ = {name: shell[name] for name in readable}
        # A frozen application has no hook, and arms the repairs with `activate`.
        is_armed = interpreter.FROZEN or (hook.armed and interpreter.has_repairs())
        self.repairs = is_armed and _settings.repair(self.environ)
        self.quick = quick
        self.scratch = scratch
        self.downloads = downloads  # Under `fix` alone: a folder for the installer.
        self.cache = Store()  # As it is.
        self.store = Store(scratch / "store")  # With what an import of Triton would add.
        self.loader = system.find_loader(self.environ)
        self.sdk: Sdk | None = None
        with suppress(SdkError):  # The SDK's cure fails in the same way, and says why.
            self.sdk = search.find(self.environ, self.store)
        # The hook's own loop, with no network and with every write kept in the scratch folder.
        offline = {**self.environ, "LZ_SDK_OFFLINE": "1", "LZ_SDK_REPAIR": str(int(self.repairs))}
        self.prebuilt = self.repairs and sources.cover_triton(offline, self.store)
        changes, self.uncured = _activate.plan(offline, Activation(self.store, sdk=self.sdk))
        self.activated = _settings.changed(self.environ, changes)  # As Triton would see them.
        self._outcomes: dict[tuple[str, ...], process.Outcome] = {}

    @cached_property
    def intel_gpus(self) -> list[str] | None:
        """None if that cannot be told."""
        if sys.platform == "win32" and system.intel_adapters():
            return [name for name, _ in system.intel_adapters()]
        gpus = system.gpus()
        if gpus is None:
            return None
        return [f"Intel GPU {gpu}" for gpu in gpus if gpu.vendor == INTEL]

    def lacking(self, problem: Problem, detail: str, fix: str = "") -> Result:
        """Something that a build needs is missing. With prebuilt helpers Triton may make none."""
        if self.prebuilt and packages.triton_version() >= key.NO_LAUNCHERS_FROM:
            return found(problem, "warning", f"{detail}; {_STILL_NEEDED}", fix)
        return found(problem, "failure", detail, fix)

    def repaired(
        self, problem: Problem, detail: str, repair: str, otherwise: Status = "failure"
    ) -> Result:
        """The problem is here. Where the repairs are in force, the user need do nothing."""
        if not self.repairs:
            return found(problem, otherwise, detail)
        return Result("ok", f"{detail}; will be repaired: {repair}", repair=repair)

    def run(self, command: list[str], fix: str) -> None:
        """Run a build tool. If it fails, raise ChildFailed."""
        # Not run inside the scratch folder: on Windows a helper that lingers there blocks removal.
        outcome = process.run(command, self._child_environ(), _BUILD_SECONDS)
        if outcome.code != 0:
            raise _failure(outcome, fix)

    def ask(self, task: str, *arguments: str, fix: str) -> dict[str, Any]:
        """Run a task of child.py, once. A crash, a hang or an exception is ChildFailed."""
        if interpreter.FROZEN:
            raise _NO_PYTHON
        command = (*other_python.command(sys.executable, f"{__package__}.child"), task, *arguments)
        if command not in self._outcomes:
            seconds = _SECONDS.get(task, _BUILD_SECONDS)
            self._outcomes[command] = process.run(command, self._child_environ(), seconds)
        outcome = self._outcomes[command]
        _, mark, answer = outcome.stdout.rpartition(_ANSWER_MARK)
        if outcome.code != 0 or not mark:
            raise _failure(outcome, fix)
        return dict(json.loads(answer.splitlines()[0]))

    def _child_environ(self) -> Environ:
        """What Triton would see, with the hook off so that nothing is fetched."""
        environ = dict(self.activated, LZ_SDK_DISABLE="1", PYTHONDONTWRITEBYTECODE="1")
        environ.update(LZ_SDK_OFFLINE="1", LZ_SDK_REPAIR=str(int(self.repairs)))
        environ["NODEFAULTCURRENTDIRECTORYINEXEPATH"] = "1"
        environ["TORCHINDUCTOR_COMPILE_THREADS"] = "1"  # No workers that could outlive it.
        for name in _FOLDERS:  # Triton, Inductor and the GPU driver each keep a cache.
            environ[name] = str(self.scratch)
        return environ


def _failure(outcome: process.Outcome, fix: str) -> ChildFailed:
    """Say how a child ended, with the cause if its output shows one."""
    if outcome.code is None:
        return ChildFailed("it hung", fix)
    output = io.BytesIO(outcome.stdout + b"\n" + outcome.stderr)
    for finding in diagnosis.explain(output, known=[INTEL_GPU, NEW_HELPER]):
        problem = f"{finding.summary} ({finding.id}): {finding.evidence}"
        return ChildFailed(problem, finding.fix, finding.id)
    errors = [line for line in outcome.lines if "error" in line.lower()]
    line = (errors[0] if errors else outcome.lines[-1]).strip()
    if len(line) > _LONGEST_LINE:
        line = line[:_LONGEST_LINE].rsplit(" ", 1)[0] + " ..."
    return ChildFailed(f"it {outcome.ending}: {line}", fix)
