"""Lists every known problem, root causes first, and finds them in a log."""

from typing import IO

from ..._results import Finding
from .. import diagnosis
from ..patterns import NEW_HELPER
from . import add_ons, build, device, loading, programs, wheels

# By the manual's heading.
FAMILIES = {
    "torch and Triton as installed": wheels.PROBLEMS,
    "Building a helper": build.PROBLEMS,
    "Loading a helper": loading.PROBLEMS,
    "A program's own set-up": programs.PROBLEMS,
    "Add-ons": add_ons.PROBLEMS,
    "The GPU and its driver": device.PROBLEMS,
}
PROBLEMS = [problem for family in FAMILIES.values() for problem in family]


def explain(log: IO[bytes]) -> list[Finding]:
    """Name the problems that a log shows, root cause first. It may come from any machine."""
    return diagnosis.explain_log(log, PROBLEMS)


def explain_child(output: bytes) -> list[Finding]:
    """Name the problems that one of doctor's child processes shows, root cause first.

    Such a child starts with an empty cache, so none of its helpers is stale.
    """
    return diagnosis.explain_own(output, PROBLEMS, NEW_HELPER)
