"""Lists every known problem, root causes first, and finds them in a log."""

import io

from ..._explain.diagnosis import PROBLEMS, explain
from ..._explain.patterns import INTEL_GPU, NEW_HELPER
from ..._values import Finding

__all__ = ["PROBLEMS", "explain"]


def explain_child(output: bytes) -> list[Finding]:
    """Name the problems that one of doctor's child processes shows."""
    return explain(io.BytesIO(output), [INTEL_GPU, NEW_HELPER])
