"""Keeps `fix` from replacing files that conda installed, which would break conda's packages."""

import json
import os
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path

from packaging.requirements import Requirement

from .._advice import FIX, advise
from .._errors import SdkError, describe_error
from .._system.paths import list_folder
from . import CannotChange, requirements

META = Path(sys.prefix, "conda-meta")  # It has one file `NAME-VERSION-BUILD.json` per package.
# From this release on, an XPU torch requires these from PyPI. conda's have the same file names.
_INTEL_LIBRARIES_FROM = (2, 8)
_INTEL_LIBRARIES = ("intel-openmp", "mkl", "tbb")


def check_requirements(torch: str, required: Sequence[Requirement] | None) -> None:
    """Raise CannotChange if the XPU build of a torch release requires replacing a conda package.

    `required` is None if the build's requirements are unknown, and then the usual requirements of
    that release are assumed. An empty `torch` means the newest release.
    """
    if required is None:
        if (requirements.parse_minor(torch) or _INTEL_LIBRARIES_FROM) < _INTEL_LIBRARIES_FROM:
            return
        required = [Requirement(name) for name in _INTEL_LIBRARIES]
    from_conda = {name.rsplit("-", 2)[0] for name in list_folder(META) if name.endswith(".json")}
    conflicts = {
        need.name
        for need in required
        if need.name in from_conda and not requirements.is_installed(need)
    }
    if conflicts:
        raise _explain_conflict(sorted(conflicts))


def check_paths(paths: Iterable[str]) -> None:
    """Raise CannotChange if conda installed one of these paths, relative to the environment."""
    file_lists = sorted(META.glob("*.json"))
    if not file_lists:
        return
    wanted = set(map(os.path.normcase, paths))
    conflicts = []
    for file_list in file_lists:
        try:
            owned = list(map(os.path.normcase, json.loads(file_list.read_bytes()).get("files", [])))
        except (OSError, ValueError) as error:
            problem = f"Cannot read conda's file list {file_list}: {describe_error(error)}."
            raise SdkError(problem, "Reinstall that package with conda") from None
        if not wanted.isdisjoint([*owned, *map(os.path.dirname, owned)]):  # Or a metadata folder.
            conflicts.append(file_list.name.rsplit("-", 2)[0])
    if conflicts:
        raise _explain_conflict(conflicts)


def _explain_conflict(conda_packages: Sequence[str]) -> CannotChange:
    """Create the error for conflicting conda packages, with the commands for a new environment."""
    name, number = "xpu-env", 1
    while os.path.lexists(name):
        number += 1
        name = f"xpu-env-{number}"
    folder = os.path.abspath(name)
    return CannotChange(
        f"The XPU build would overwrite files of conda's {', '.join(conda_packages)}. "
        "Nothing was changed.",
        advise("Create a new environment", [sys.executable, "-m", "venv", folder])
        + advise("Install the XPU build there", [*FIX, "--python", folder], then=True),
    )
