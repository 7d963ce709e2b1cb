"""Runs the child processes that checks need, and explains why one of them failed."""

import json
import sys
from pathlib import Path
from typing import Any

import _level_zero_sdk_hook as hook

from .. import _settings
from .._advice import Advice
from .._cache import Cache
from .._cache.cache import SCRATCH_VARIABLE
from .._errors import SdkError, redact
from .._explain.diagnosis import diagnose_child
from .._settings import Changes, Environ
from .._system import FROZEN, process
from . import other_python

_LONGEST_LINE = 300
_BUILD_SECONDS = 180.0
# The tasks of child.py that get more or less time than one build.
_SECONDS = {"devices": 20, "load": 60, "capabilities": 60, "compiled": 300, "prebuild": 300}
_ANSWER_MARK = b"lz-sdk-answer:"  # Drivers and compilers print to stdout too.
# The usual advice for these problems is to run doctor, so the running check has better advice.
_VAGUE = ("no-device", "opencl-missing", "driver-kernel", "triton-inactive", "device-crash")
# Triton and the GPU driver each keep a cache. Inductor's cache is in the temporary folder.
_FOLDER_VARIABLES = (
    *("TRITON_CACHE_DIR", "TRITON_HOME", "NEO_CACHE_DIR", "SYCL_CACHE_DIR"),
    *("TMPDIR", "TEMP", "TMP"),
)


class CannotCheck(SdkError):
    """A check cannot run. It is reported as skipped, with this error as the reason."""


class ChildFailed(SdkError):
    """A child process failed. `cause` is the id of the known problem in its output, if any."""

    def __init__(self, problem: str, advice: Advice = (), cause: str = "") -> None:
        super().__init__(problem, advice)
        self.cause = cause


class Children:
    """Runs child processes that start like the user's programs, with the hook if those have it.

    The child processes download nothing, and write only to the scratch folder.
    """

    def __init__(self, environ: Environ, scratch: Path) -> None:
        # Reads the user's cache, and keeps what the children add in the scratch folder.
        self.scratch_cache = Cache(scratch / "store")
        # Like the hook, this ignores an invalid value.
        is_disabled = _settings.text(environ, "LZ_SDK_DISABLE").lower() in hook.ON
        self._hook = "hook" if hook.armed and not is_disabled else "no-hook"
        changes: Changes = {
            **dict.fromkeys(_FOLDER_VARIABLES, str(scratch)),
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
        """Run a build tool. Raise ChildFailed if it fails."""
        # Not run inside the scratch folder: on Windows a process that stays there blocks removal.
        outcome = process.run(command, self._environ, _BUILD_SECONDS)
        if outcome.code != 0:
            raise _explain_failure(outcome)

    def ask(
        self, task: str, *args: str, fix: Advice = (), changes: Changes | None = None
    ) -> dict[str, Any]:
        """Run a task of child.py in a new process, and return the JSON object that it prints.

        `changes` are applied to the child's environment variables. The key `output` is added, with
        the lines that the child printed. The same request runs only once. A crash, a hang or an
        exception raises ChildFailed, with `fix` as its advice unless the cause is a known problem.
        """
        if FROZEN:
            raise CannotCheck("This check needs Python, which a frozen application cannot start.")
        request = (task, *args, str(changes or {}))
        if request not in self._outcomes:
            child = other_python.make_command(sys.executable, f"{__package__}.child")
            environ = _settings.apply_changes(self._environ, changes or {})
            seconds = _SECONDS.get(task, _BUILD_SECONDS)
            command = [*child, self._hook, task, *args]
            self._outcomes[request] = process.run(command, environ, seconds)
        outcome = self._outcomes[request]

        _, mark, after_mark = outcome.stdout.rpartition(_ANSWER_MARK)
        if not mark:
            raise _explain_failure(outcome, fix)
        answer = json.loads(after_mark.splitlines()[0])
        if outcome.code != 0:
            raise _explain_failure(outcome, fix, answer.get("exception", ""))
        return {**answer, "output": outcome.lines}


def _explain_failure(
    outcome: process.Outcome, advice: Advice = (), exception: str = ""
) -> ChildFailed:
    """Create the error for a failed child: a known problem in its output, or its own message."""
    if outcome.code is None:
        return ChildFailed("The test process stopped responding.", advice)

    before_answer = outcome.stdout.partition(_ANSWER_MARK)[0]
    findings = diagnose_child(before_answer + b"\n" + outcome.stderr)
    if findings:
        cause = findings[0]
        if cause.id not in _VAGUE:
            advice = cause.advice
        summary = cause.summary.removesuffix(".")
        problem = f"{summary} ({cause.id}). The error was: {cause.evidence}"
        return ChildFailed(problem, advice, cause.id)

    if exception:
        problem = f"The error was: {exception}"
    else:
        errors = [line for line in outcome.lines if "error" in line.lower()]
        line = errors[0] if errors else outcome.lines[-1]
        problem = f"The test process {outcome.ending}: {line.strip()}"
    problem = redact(problem)  # Before the cut, because half a URL could hide a secret from this.
    if len(problem) > _LONGEST_LINE:
        problem = problem[:_LONGEST_LINE].rsplit(" ", 1)[0] + " ..."
    return ChildFailed(problem, advice)
