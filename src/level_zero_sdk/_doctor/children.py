"""Runs what can crash or hang in child processes, and says how they ended."""

import io
import json
import sys
from pathlib import Path
from typing import Any

from .._errors import SdkError
from .._machine import interpreter, process
from .._problems import diagnosis
from .._problems.contexts import INTEL_GPU, NEW_HELPER
from .._settings import Environ
from . import other_python
from .result import CannotCheck

_LONGEST_LINE = 300
_BUILD_SECONDS = 180.0
_SECONDS = {"devices": 20.0, "load": 60.0, "capabilities": 60.0, "compiled": 300.0}
_ANSWER_MARK = b"lz-sdk-answer:"  # Drivers and compilers print too.
_NO_PYTHON = CannotCheck(
    "it needs a child process, and a frozen application has no Python to start",
    "run `lz-sdk doctor` in a Python",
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

    def run(self, command: list[str], fix: str) -> None:
        """Run a build tool. If it fails, raise ChildFailed."""
        # Not run inside the scratch folder: on Windows a helper that lingers there blocks removal.
        outcome = process.run(command, self._environ, _BUILD_SECONDS)
        if outcome.code != 0:
            raise _failure(outcome, fix)

    def ask(self, task: str, *arguments: str, fix: str) -> dict[str, Any]:
        """Run a task of child.py, once. A crash, a hang or an exception is ChildFailed."""
        if interpreter.FROZEN:
            raise _NO_PYTHON
        command = (*other_python.command(sys.executable, f"{__package__}.child"), task, *arguments)
        if command not in self._outcomes:
            seconds = _SECONDS.get(task, _BUILD_SECONDS)
            self._outcomes[command] = process.run(command, self._environ, seconds)
        outcome = self._outcomes[command]
        _, mark, rest = outcome.stdout.rpartition(_ANSWER_MARK)
        answer = dict(json.loads(rest.splitlines()[0])) if mark else {}
        if outcome.code != 0 or not mark:
            raise _failure(outcome, fix, answer.get("exception", ""))
        return answer


def _failure(outcome: process.Outcome, fix: str, exception: str = "") -> ChildFailed:
    """Say how a child ended, with the cause if its output shows one."""
    if outcome.code is None:
        return ChildFailed("it hung", fix)
    output = io.BytesIO(outcome.stdout.partition(_ANSWER_MARK)[0] + b"\n" + outcome.stderr)
    for finding in diagnosis.explain(output, known=[INTEL_GPU, NEW_HELPER]):
        problem = f"{finding.summary} ({finding.id}): {finding.evidence}"
        return ChildFailed(problem, finding.fix, finding.id)
    errors = [line for line in outcome.lines if "error" in line.lower()]
    line = exception or f"it {outcome.ending}: {(errors or outcome.lines[-1:])[0].strip()}"
    if len(line) > _LONGEST_LINE:
        line = line[:_LONGEST_LINE].rsplit(" ", 1)[0] + " ..."
    return ChildFailed(line, fix)
