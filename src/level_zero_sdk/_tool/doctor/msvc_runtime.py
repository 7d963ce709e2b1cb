"""Microsoft's C++ runtime. A process loads one msvcp140.dll: the first that anything asks for."""

import sys
from collections.abc import Iterator
from importlib import metadata
from pathlib import Path

from ..._explain.wheels import MSVC_RUNTIME
from ..._machine import advice, interpreter, packages, system
from ..._values import Release
from .. import host
from .facts import Facts, Result, ok, only_on
from .system_packages import with_winget

_DLL = "msvcp140.dll"
_NEEDED = Release(14, 40, 0)
_FROM_TORCH = (2, 9)


def check_msvc_runtime(facts: Facts) -> Result:
    if sys.platform != "win32":
        return only_on("Windows")
    systems = system.system32(facts.environ) / _DLL
    searched = [path for path in [*_searched_first(), systems] if path.is_file()]
    brought = {path: name for path, name in _in_packages() if path not in searched[:1]}
    versions = {path: system.file_version(path) for path in [*searched, *brought]}
    listed = "; ".join(
        f"{path} {version or 'of unknown version'}" for path, version in versions.items()
    )
    torch = host.torch_version()
    if packages.numbers(torch) < _FROM_TORCH:
        return ok(f"no installed torch needs a newer one: {listed or 'there is none'}")

    needs = f"torch {torch} needs {_DLL} 14.40 or later"
    summary = "install Microsoft's Visual C++ Redistributable"
    redistributable = with_winget(
        facts, MSVC_RUNTIME.id, summary, advice.winget_command(advice.REDISTRIBUTABLE)
    )
    if not searched:
        return Result("failure", f"{needs}, and there is none").with_remedy(redistributable)
    old = [path for path, version in versions.items() if version and version < _NEEDED]
    first = searched[0]
    if first in old:
        detail = f"{needs}, and {first}, which is {versions[first]}, is loaded"
        if first == systems:
            return Result("failure", detail).with_remedy(redistributable)
        return Result("failure", detail, _replace(first, _owner(first)))
    at_risk = [path for path in old if path in brought]
    if at_risk:
        copies = "; ".join(f"{brought[path]} brings {versions[path]} in {path}" for path in at_risk)
        names = " and ".join(dict.fromkeys(brought[path] for path in at_risk))
        return Result(
            "warning", f"{needs}; {copies}", f"import torch before {names}, or update that"
        )
    return ok(listed)


def _searched_first() -> list[Path]:
    """Beside the program that really runs, then in the folders that torch adds, in its order."""
    program = Path(getattr(sys, "_base_executable", sys.executable))
    torch = packages.folder("torch")
    folders = [program.parent, *([torch / "lib"] if torch else [])]
    folders += [Path(prefix, "Library/bin") for prefix in (sys.prefix, sys.base_prefix)]
    return [folder / _DLL for folder in folders]


def _in_packages() -> Iterator[tuple[Path, str]]:
    """A copy under another name, as delvewheel makes them, is loaded beside the first."""
    for wheel in metadata.distributions():
        for file in packages.recorded_files(wheel):
            path = Path(str(wheel.locate_file(file))) if file.lower().endswith(_DLL) else None
            if path and path.name.lower() == _DLL and path.is_file():
                yield path.resolve(), wheel.name


def _owner(copy: Path) -> str:
    return dict(_in_packages()).get(copy.resolve(), "")


def _replace(copy: Path, package: str) -> str:
    """The redistributable would not help: this copy is found before the system's."""
    if package:
        return f"update or remove the package {package}, which put it there"
    for prefix in (sys.prefix, sys.base_prefix):
        records = Path(prefix, "conda-meta")
        if records.is_dir() and copy.is_relative_to(prefix):
            name = "vc14_runtime" if any(records.glob("vc14_runtime-*")) else "vs2015_runtime"
            command = interpreter.quoted(["conda", "install", "--prefix", prefix, f"{name}>=14.40"])
            return f"run `{command}`, or use a Python from python.org"
    return "move that file away, so that the system's is loaded, or use another Python"
