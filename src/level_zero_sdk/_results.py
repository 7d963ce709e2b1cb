"""The result types of `doctor`, `explain` and `fix`."""

from typing import Literal, NamedTuple

Status = Literal["ok", "warning", "failure", "skipped"]


class License(NamedTuple):
    """Another company's terms, which the user must accept before a download."""

    name: str
    url: str


class Check(NamedTuple):
    """One of doctor's checks. `fix` is None when the status is ok."""

    id: str
    status: Status
    detail: str
    fix: str | None


class Finding(NamedTuple):
    """A cause that a log shows. `evidence` is the line that shows it."""

    id: str
    summary: str
    evidence: str
    fix: str
