"""Sorts doctor's results for a person: what to mend, in what order, and what merely follows."""

import sys
from typing import NamedTuple

from .._machine import packages, system, wheels
from .._machine.places import INTEL
from .._settings import Environ
from .checking import Results, scrub
from .checks.table import CHECKS


class Triage(NamedTuple):
    """The ids of the checks."""

    passed: list[str]
    repaired: list[str]
    to_mend: list[str]  # Failures before warnings, and root causes first.
    following: list[str]


def sort(results: Results) -> Triage:
    triage = Triage([], [], [], [])
    for check in CHECKS:
        result = results[check.id]
        causes = {results[cause].status for cause in check.follows}
        if result.status == "ok":
            (triage.repaired if result.repair else triage.passed).append(check.id)
        elif result.status != "skipped":
            only_follows = "failure" in causes or result.status in causes
            (triage.following if only_follows else triage.to_mend).append(check.id)
    triage.to_mend.sort(key=lambda name: results[name].status != "failure")
    return triage


def header(environ: Environ) -> list[str]:
    """Which Python was checked, and what it has."""
    torch = wheels.torch_version()
    triton = packages.assigned_string("triton", "__init__.py", "__version__")
    parts = [f"torch {torch}" if torch else "no torch"]
    parts.append(f"Triton {triton}" if triton else "no Triton")
    parts.append(_driver(environ))
    python = f"Python {sys.version.split()[0]}, {sys.executable}"
    return [scrub(python, environ), ", ".join(parts)]


def _gpu() -> str:
    gpus = system.gpus()
    if gpus is None:
        return "GPU unknown"
    intels = [str(gpu) for gpu in gpus if gpu.vendor == INTEL]
    return f"Intel GPU {' and '.join(intels)}" if intels else "no Intel GPU"


def _driver(environ: Environ) -> str:
    if sys.platform == "win32" and system.intel_adapters():
        adapters = [f"{name}, driver {version}" for name, version in system.intel_adapters()]
        return " and ".join(dict.fromkeys(adapters))
    loader = system.find_loader(environ)
    if loader is None:
        return f"{_gpu()}, no GPU driver"
    return f"{_gpu()}, driver with loader {loader.release or 'of unknown version'}"
