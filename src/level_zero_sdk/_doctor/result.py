"""What a check gives."""

from typing import NamedTuple

from .._errors import SdkError
from .._findings import Status
from .._machine.advice import Advice, for_system
from .._problems.problem import Problem
from .remedy import Remedy


class Result(NamedTuple):
    status: Status
    detail: str
    fix: str | None = None
    repair: str = ""  # What will be done about a problem that needs nothing of the user.
    remedy: Remedy | None = None

    def with_remedy(self, remedy: Remedy) -> "Result":
        return self._replace(remedy=remedy, fix=None if self.status == "ok" else remedy.advice)


class CannotCheck(SdkError):
    """The check is skipped, for this reason."""


def ok(detail: str) -> Result:
    return Result("ok", detail)


def found(problem: Problem, status: Status, detail: str, fix: Advice = "") -> Result:
    return Result(status, detail, for_system(fix or problem.fix))


def only_on(system: str) -> Result:
    return Result("skipped", f"applies to {system} only", "nothing to do")
