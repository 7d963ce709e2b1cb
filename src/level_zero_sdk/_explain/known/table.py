"""The table of all known problems, root causes first."""

from typing import IO

from ..._results import Finding
from . import add_ons, build, device, loading, programs, wheels

# The keys are the headings in docs/troubleshooting.md.
FAMILIES = {
    "Installing and importing torch and Triton": wheels.PROBLEMS,
    "Building a helper": build.PROBLEMS,
    "Loading a helper": loading.PROBLEMS,
    "Settings, compilers and native programs": programs.PROBLEMS,
    "Add-ons": add_ons.PROBLEMS,
    "The GPU and its driver": device.PROBLEMS,
}
PROBLEMS = [problem for family in FAMILIES.values() for problem in family]


def explain(log: IO[bytes]) -> list[Finding]:  # Transitional.
    from ..diagnosis import diagnose_log

    return [each.to_finding() for each in diagnose_log(log)]


def explain_child(output: bytes) -> list[Finding]:  # Transitional.
    from ..diagnosis import diagnose_child

    return [each.to_finding() for each in diagnose_child(output)]
