"""Checks Microsoft's C++ runtime. A process loads one msvcp140.dll: the first that is asked for."""

import sys
from collections.abc import Iterator
from importlib import metadata
from pathlib import Path

from .._explain.known.wheels import MSVC_RUNTIME
from .._release import Release
from .._system import advice, host, packages
from .._torch_install import requirements
from . import system_packages
from .facts import Facts, Remedy, Result, ok, only_on

_DLL = "msvcp140.dll"
_OPENMP = "vcomp140.dll"
_NEEDED = Release(14, 40, 0)
_FROM_TORCH = (2, 9)


def check_msvc_runtime(facts: Facts) -> Result:
    """Check that each copy which this Python could load is new enough for torch."""
    if sys.platform != "win32":
        return only_on("Windows")
    from .._system import windows

    places = [*_searched_first(), windows.system32(facts.environ) / _DLL]
    searched = [path for path in places if path.is_file()]
    brought = {path: name for path, name in _in_packages() if path not in searched[:1]}
    versions = {path: windows.file_version(path) for path in [*searched, *brought]}
    remedy = system_packages.redistributable(facts, MSVC_RUNTIME.id)

    torch = host.torch_version()
    if not torch:  # The newest torch, which `fix` would install, must be able to import.
        result = _judge("the newest torch", versions, searched, {}, remedy)
        return result if result.status == "ok" else result._replace(status="warning")
    release = requirements.minor_release(torch)
    if release and release >= _FROM_TORCH:
        result = _judge(f"torch {torch}", versions, searched, brought, remedy)
    else:
        result = ok(f"no installed torch needs a newer one: {_listed(versions) or 'there is none'}")

    has_openmp = any(path.with_name(_OPENMP).is_file() for path in places)
    if result.status == "ok" and not has_openmp:
        detail = f"there is no {_OPENMP}, which the C++ that Inductor builds for the CPU needs"
        return Result("warning", detail).with_remedy(remedy)
    return result


def _judge(
    torch: str,
    versions: dict[Path, Release | None],
    searched: list[Path],
    brought: dict[Path, str],
    redistributable: Remedy,
) -> Result:
    """Judge the copy that is loaded first, and those that a package may load before torch."""
    needs = f"{torch} needs {_DLL} 14.40 or later"
    if not searched:
        return Result("failure", f"{needs}, and there is none").with_remedy(redistributable)
    old = [path for path, version in versions.items() if version and version < _NEEDED]
    first = searched[0]
    if first in old:
        detail = f"{needs}, and {first}, which is {versions[first]}, is loaded"
        if first.parent.name == "System32":
            return Result("failure", detail).with_remedy(redistributable)
        return Result("failure", detail, _replace(first, _owner(first)))
    at_risk = [path for path in old if path in brought]
    if at_risk:
        copies = "; ".join(f"{brought[path]} brings {versions[path]} in {path}" for path in at_risk)
        names = " and ".join(dict.fromkeys(brought[path] for path in at_risk))
        return Result(
            "warning", f"{needs}; {copies}", f"import torch before {names}, or update that"
        )
    return ok(_listed(versions))


def _listed(versions: dict[Path, Release | None]) -> str:
    return "; ".join(f"{path} {versions[path] or 'of unknown version'}" for path in versions)


def _searched_first() -> list[Path]:
    """List the places beside the program that really runs, then in the folders that torch adds."""
    program = Path(getattr(sys, "_base_executable", sys.executable))
    torch = packages.folder("torch")
    folders = [program.parent, *([torch / "lib"] if torch else [])]
    folders += [Path(prefix, "Library/bin") for prefix in (sys.prefix, sys.base_prefix)]
    return [folder / _DLL for folder in folders]


def _in_packages() -> Iterator[tuple[Path, str]]:
    """Yield each copy that a package has brought, with its name. Renamed ones do no harm."""
    for wheel in metadata.distributions():
        for file in packages.recorded_files(wheel):
            if file.lower().rpartition("/")[2] != _DLL:
                continue
            path = Path(str(wheel.locate_file(file)))
            if path.is_file():
                yield path.resolve(), wheel.name


def _owner(copy: Path) -> str:
    return dict(_in_packages()).get(copy.resolve(), "")


def _replace(copy: Path, package: str) -> str:
    """Say how to replace a copy that is found before the system's."""
    if package:
        return f"update or remove the package {package}, which put it there"
    for prefix in (sys.prefix, sys.base_prefix):
        records = Path(prefix, "conda-meta")
        if records.is_dir() and copy.is_relative_to(prefix):
            name = "vc14_runtime" if any(records.glob("vc14_runtime-*")) else "vs2015_runtime"
            command = advice.command(["conda", "install", "--prefix", prefix, f"{name}>=14.40"])
            return f"run {command}, or use a Python from python.org"
    return "move that file away, so that the system's is loaded, or use another Python"
