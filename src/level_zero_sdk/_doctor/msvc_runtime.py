"""Checks Microsoft's C++ runtime. A process loads only one msvcp140.dll: the first it needs."""

import sys
from importlib import metadata
from pathlib import Path

from .._advice import Advice, advise
from .._explain.known.wheels import MSVC_RUNTIME
from .._release import Release
from .._system import distributions, installed_torch, packages
from .._torch_install import requirements
from . import system_packages
from .facts import Facts, Result, ok, report_only_for

_DLL = "msvcp140.dll"
_OPENMP = "vcomp140.dll"
_OLDEST = Release(14, 40, 0)
_FROM_TORCH = (2, 9)  # Older versions of torch work with an older runtime.


def check_msvc_runtime(facts: Facts) -> Result:
    """Check that each copy of msvcp140.dll that this Python could load is new enough for torch."""
    if sys.platform != "win32":
        return report_only_for("Windows")
    from .._system import windows

    # The search order: the real python.exe's folder, the folders that torch adds, and System32.
    torch_folder = packages.find_folder("torch")
    folders = [Path(getattr(sys, "_base_executable", sys.executable)).parent]
    folders += [torch_folder / "lib"] if torch_folder else []
    folders += [Path(prefix, "Library/bin") for prefix in (sys.prefix, sys.base_prefix)]
    folders.append(windows.find_system32(facts.environ))
    on_search_path = [folder / _DLL for folder in folders if (folder / _DLL).is_file()]
    first = on_search_path[0] if on_search_path else None
    owners = _find_copies_in_packages()
    versions = {path: windows.read_file_version(path) for path in [*on_search_path, *owners]}
    too_old = [path for path, version in versions.items() if version and version < _OLDEST]
    install = system_packages.plan_redistributable(facts, MSVC_RUNTIME.id)

    # Without torch, check for the newest torch, because `fix` would install that version.
    torch = installed_torch.read_version()
    release = requirements.parse_minor(torch) if torch else _FROM_TORCH
    if release and release >= _FROM_TORCH:
        needs = f"{f'torch {torch}' if torch else 'The newest torch'} needs {_DLL} 14.40 or newer"
        result = Result("failure" if torch else "warning", f"{needs}, but it is not installed.")
        if first is None:
            return result.with_step(install)
        if first in too_old:
            detail = f"{needs}, but Python loads version {versions[first]} from {first}."
            result = result._replace(detail=detail)
            if first.parent.name == "System32":
                return result.with_step(install)
            return result._replace(fix=_advise_replacing(first, owners.get(first.resolve())))
        in_packages = [path for path in too_old if path in owners]
        if torch and in_packages:
            detail = f"{needs}, but a package that is imported first may load an older copy."
            for path in in_packages:
                detail += f" {owners[path]} has version {versions[path]} in {path}."
            names = " and ".join(dict.fromkeys(owners[path] for path in in_packages))
            fix = advise(f"In your program, import torch before {names}")
            return Result("warning", detail, fix + advise(f"Update {names}"))
        detail = f"{_DLL} is new enough for torch."
    else:
        detail = f"The installed torch does not need a newer {_DLL}."

    if torch and not any((folder / _OPENMP).is_file() for folder in folders):
        detail = f"{_OPENMP} is missing. Inductor needs it for graphs with a part on the CPU."
        return Result("warning", detail).with_step(install)
    for path, version in versions.items():
        detail += f" {path} is version {version}." if version else f" {path} has no version."
    return ok(detail)


def _find_copies_in_packages() -> dict[Path, str]:
    """Map each msvcp140.dll in an installed package to that package's name.

    A copy with another file name does no harm, so it is left out.
    """
    owners = {}
    for package in metadata.distributions():
        for file in distributions.list_files(package):
            if file.lower().rpartition("/")[2] != _DLL:
                continue
            path = Path(str(package.locate_file(file)))
            if path.is_file():
                owners[path.resolve()] = package.name
    return owners


def _advise_replacing(dll: Path, package: str | None) -> Advice:
    """Create advice to replace an old DLL that hides the system's. `package` installed the DLL."""
    if package:
        return advise(f"Update or uninstall the package {package}, which installed that file")
    for prefix in (sys.prefix, sys.base_prefix):
        conda_meta = Path(prefix, "conda-meta")
        if conda_meta.is_dir() and dll.is_relative_to(prefix):
            name = "vc14_runtime" if any(conda_meta.glob("vc14_runtime-*")) else "vs2015_runtime"
            command = ["conda", "install", "--prefix", prefix, f"{name}>=14.40"]
            return advise("Update it with conda", command) + advise("Use Python from python.org")
    move = advise("Move that file to another folder, so that Windows loads the system's copy")
    return move + advise("Use another Python installation", audience="python")
