"""Checks that the packages which require torch were built for this one. None is imported."""

import ast
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from importlib.metadata import Distribution, distributions
from pathlib import Path
from typing import NamedTuple

from .._explain.known.add_ons import drop_or_replace, match_torch, match_triton
from .._explain.wording import Advice, reader_of_this_process, render
from .._system import host, packages, sycl, wheels
from .._system import linkage as libraries
from .._torch_install import requirements
from .facts import AN_EARLIER_CHECK, Facts, Result, ok

_LIBRARY_FILE = re.compile(r"\.(so(\.[0-9.]+)?|pyd|dll)$")
_SYCL = re.compile(r"libsycl\.so\.[0-9]+|sycl[0-9]+\.dll")
_CUDA = re.compile(r"(lib)?(cudart|cublas|nvcuda|torch_cuda|c10_cuda|cuda\.so)")
_TORCHS_XPU = re.compile(r"(lib)?(torch|c10)_xpu\.")
# Parts of Triton that add-ons have used, and that newer releases lack: a module, or a name in one.
_GONE = (
    ("triton.ops", ""),
    ("triton.common", ""),
    ("triton.compiler.compiler", "AttrsDescriptor"),
    ("triton.compiler.compiler", "triton_key"),
    ("triton.backends.compiler", "AttrsDescriptor"),
    ("triton.runtime.jit", "get_cuda_stream"),
)
# An import under a condition with one of these has been written with several Tritons in mind.
_CAREFUL = re.compile(r"(?i)version|hasattr|find_spec|TYPE_CHECKING|__main__|[<>]")


class _Misfit(NamedTuple):
    finding: str
    cure: Advice


def check_add_ons(facts: Facts) -> Result:
    """Name each add-on that is for another SYCL runtime, for CUDA alone, or for another Triton."""
    if not host.torch_has_xpu():
        return Result("skipped", "there is no XPU build of torch", AN_EARLIER_CHECK)
    own_runtime = _torchs_runtime()
    gone = _gone_from_this_triton()
    add_ons = list(_add_ons())
    misfits = []
    for wheel in add_ons:
        site = wheels.site_of(wheel)
        names = list(packages.recorded_files(wheel))
        misfit = _by_its_libraries(wheel, site, names, own_runtime)
        misfit = misfit or _by_its_imports(wheel, site, names, gone)
        if misfit:
            misfits.append(misfit)
    if not misfits:
        return ok(f"none of the {len(add_ons)} packages that require torch is for another build")
    findings = [misfit.finding for misfit in misfits]
    cures = [render(misfit.cure, reader_of_this_process()) for misfit in misfits]
    return Result("warning", "; ".join(findings), ". Also, ".join(cures))


def _add_ons() -> Iterator[Distribution]:
    """Yield the packages that require torch. Most are ruled out without parsing their metadata."""
    for wheel in distributions():
        with suppress(OSError, UnicodeError):
            metadata = wheel.read_text("METADATA") or ""
            lines = re.findall(r"(?mi)^Requires-Dist: *(torch\b.*)", metadata.partition("\n\n")[0])
            if any(need.name == "torch" for need in requirements.parsed(lines)):
                yield wheel


def _torchs_runtime() -> str | None:
    """Name the SYCL runtime that torch is linked with, or else the one that pip has installed."""
    torch = packages.folder("torch")
    own_libraries = torch.glob("lib/*c10_xpu.*") if torch else ()
    for need in _needs_of(list(own_libraries)):
        if _SYCL.fullmatch(need):
            return need
    runtime = sycl.from_pip()
    if runtime and runtime.library:
        return runtime.library.name
    return None


def _needs_of(files: Sequence[Path]) -> set[str]:
    linkages = map(libraries.read, files)
    return {need.lower() for linkage in linkages if linkage for need in linkage.needs}


def _by_its_libraries(
    wheel: Distribution, site: Path, names: Sequence[str], own_runtime: str | None
) -> _Misfit | None:
    """Judge a package by what its libraries need. One that fits is enough."""
    needs = _needs_of([site / name for name in names if _LIBRARY_FILE.search(name)])
    runtimes = sorted(filter(_SYCL.fullmatch, needs))
    if runtimes and own_runtime and own_runtime not in runtimes:
        finding = f"was built for {' and '.join(runtimes)}, and torch uses {own_runtime}"
        return _Misfit(f"{wheel.name} {wheel.version} {finding}", match_torch(wheel.name))
    is_for_xpu = bool(runtimes) or any(map(_TORCHS_XPU.match, needs))
    if not is_for_xpu and any(map(_CUDA.match, needs)):
        finding = "has compiled code for CUDA and none for XPU, and this torch cannot run that"
        return _Misfit(f"{wheel.name} {wheel.version} {finding}", drop_or_replace(wheel.name))
    return None


def _gone_from_this_triton() -> list[str]:
    """Name the parts in the table that the installed Triton's files show it to lack."""
    triton = packages.folder("triton")
    if triton is None:
        return []
    gone = []
    for module, name in _GONE:
        path = triton.parent.joinpath(*module.split("."))
        file = path.with_suffix(".py")
        if not name and not path.is_dir() and not file.is_file():
            gone.append(module)
        elif name and file.is_file() and name.encode() not in file.read_bytes():
            gone.append(f"{module}.{name}")
    return gone


def _by_its_imports(
    wheel: Distribution, site: Path, names: Sequence[str], gone: Sequence[str]
) -> _Misfit | None:
    """Find a module of the package that cannot be imported beside this Triton."""
    if not gone:
        return None
    last_words = "|".join(part.rpartition(".")[2] for part in gone)
    suspect = re.compile(rf"(from|import) triton\b(\([^)]*|[^\n(])*?\b({last_words})\b".encode())
    for name in names:
        if not name.endswith(".py") or re.search(r"(^|/)(tests?|benchmarks?|examples?)/", name):
            continue
        with suppress(OSError, SyntaxError, ValueError), open(f"{site}/{name}", "rb") as file:
            source = file.read()
            if b"triton" not in source or not suspect.search(source):
                continue
            for imported in _certain_imports(ast.parse(source).body):
                for part in gone:
                    if f"{imported}.".startswith(f"{part}."):
                        finding = f"imports {part} in {name}, and this Triton does not have that"
                        cure = match_triton(wheel.name)
                        return _Misfit(f"{wheel.name} {wheel.version} {finding}", cure)
    return None


def _certain_imports(statements: Sequence[ast.stmt]) -> Iterator[str]:
    """Yield the full names that a module imports as it loads, with no thought of their absence."""
    for statement in statements:
        if isinstance(statement, ast.Import):
            yield from (alias.name for alias in statement.names)
        elif isinstance(statement, ast.ImportFrom) and not statement.level:
            yield from (f"{statement.module}.{alias.name}" for alias in statement.names)
        elif isinstance(statement, ast.If) and not _CAREFUL.search(ast.unparse(statement.test)):
            yield from _certain_imports([*statement.body, *statement.orelse])
