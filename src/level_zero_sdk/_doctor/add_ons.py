"""Checks that add-ons (packages that require torch) are compatible. No add-on is imported."""

import ast
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from importlib import metadata
from pathlib import Path

from .._advice import join_in_order
from .._explain.known.add_ons import (
    advise_for_other_torch,
    advise_for_other_triton,
    advise_for_other_vendor,
)
from .._system import distributions, installed_torch, linkage, packages, sycl
from .._torch_install import requirements
from .facts import AN_EARLIER_CHECK, Facts, Result, ok

_LIBRARY_FILE = re.compile(r"\.(so(\.[0-9.]+)?|pyd|dll)$")
_SYCL = re.compile(r"libsycl\.so\.[0-9]+|sycl[0-9]+\.dll")
_CUDA = re.compile(r"(lib)?(cudart|cublas|nvcuda|torch_cuda|c10_cuda|cuda\.so)")
_TORCH_XPU = re.compile(r"(lib)?(torch|c10)_xpu\.")
# Parts of Triton that add-ons use and newer releases have removed: a module, or a name in a module.
_REMOVED_FROM_TRITON = (
    ("triton.ops", ""),
    ("triton.common", ""),
    ("triton.compiler.compiler", "AttrsDescriptor"),
    ("triton.compiler.compiler", "triton_key"),
    ("triton.backends.compiler", "AttrsDescriptor"),
    ("triton.runtime.jit", "get_cuda_stream"),
)
# An `if` with one of these probably guards an import against other versions of Triton.
_GUARD = re.compile(r"(?i)version|hasattr|find_spec|TYPE_CHECKING|__main__|[<>]")


def check_add_ons(facts: Facts) -> Result:
    """Warn about each add-on that needs another SYCL runtime, another Triton, or CUDA."""
    if not installed_torch.has_xpu():
        return Result("skipped", "The XPU build of torch is not installed.", AN_EARLIER_CHECK)
    torchs_runtime = _find_torchs_sycl_runtime()
    removed = _list_removed_triton_names()
    add_ons = list(_find_add_ons())
    warnings = []
    for package in add_ons:
        name, version = package.name, package.version
        site = distributions.find_site(package)
        files = list(distributions.list_files(package))

        # A package may have libraries for several GPUs. One compatible library is enough.
        needed = _read_dependencies(site / file for file in files if _LIBRARY_FILE.search(file))
        runtimes = sorted(filter(_SYCL.fullmatch, needed))
        has_xpu_code = bool(runtimes) or any(map(_TORCH_XPU.match, needed))
        if runtimes and torchs_runtime and torchs_runtime not in runtimes:
            problem = f"was built for {' and '.join(runtimes)}, but torch uses {torchs_runtime}"
            fix = advise_for_other_torch(name)
        elif not has_xpu_code and any(map(_CUDA.match, needed)):
            problem = "was built for NVIDIA GPUs (CUDA), so this torch cannot run its GPU code"
            fix = advise_for_other_vendor(name)
        elif found := _find_import_of(removed, site, files):
            problem = f"imports {found[0]} (in {found[1]}), which this Triton does not have"
            fix = advise_for_other_triton(name)
        else:
            continue
        warnings.append(Result("warning", f"{name} {version} {problem}.", fix))

    if not warnings:
        return ok(f"No package that requires torch is incompatible ({len(add_ons)} checked).")
    detail = " ".join(warning.detail for warning in warnings)
    return Result("warning", detail, join_in_order(*(warning.fix for warning in warnings)))


def _find_add_ons() -> Iterator[metadata.Distribution]:
    """Yield each installed package that requires torch."""
    for package in metadata.distributions():
        with suppress(OSError, UnicodeError):
            # A regular expression is much faster than parsing the metadata of every package.
            headers = (package.read_text("METADATA") or "").partition("\n\n")[0]
            lines = re.findall(r"(?mi)^Requires-Dist: *(torch\b.*)", headers)
            if any(requirement.name == "torch" for requirement in requirements.parse(lines)):
                yield package


def _find_torchs_sycl_runtime() -> str | None:
    """Return the file name of the SYCL runtime that torch is linked with, or else of pip's."""
    torch = packages.find_folder("torch")
    for name in _read_dependencies(torch.glob("lib/*c10_xpu.*") if torch else ()):
        if _SYCL.fullmatch(name):
            return name
    runtime = sycl.find_pip_runtime()
    return runtime.library.name if runtime and runtime.library else None


def _read_dependencies(libraries: Iterable[Path]) -> set[str]:
    """Return the lowercase names of the shared libraries that these libraries are linked with."""
    linkages = map(linkage.read, libraries)
    return {name.lower() for each in linkages if each for name in each.needs}


def _list_removed_triton_names() -> list[str]:
    """List the dotted names in `_REMOVED_FROM_TRITON` that the installed Triton does not have."""
    triton = packages.find_folder("triton")
    if triton is None:
        return []
    removed = []
    for module, name in _REMOVED_FROM_TRITON:
        folder = triton.parent.joinpath(*module.split("."))
        file = folder.with_suffix(".py")
        if not name and not folder.is_dir() and not file.is_file():
            removed.append(module)
        elif name and file.is_file() and name.encode() not in file.read_bytes():
            removed.append(f"{module}.{name}")
    return removed


def _find_import_of(
    triton_names: Sequence[str], site: Path, files: Sequence[str]
) -> tuple[str, str] | None:
    """Find a Python file that always imports one of these dotted names from Triton.

    `files` are relative to `site`. Return the imported name and the file, or None.
    """
    if not triton_names:
        return None
    # Parsing is slow, so only files that match this pattern are parsed.
    last_parts = "|".join(name.rpartition(".")[2] for name in triton_names)
    pattern = re.compile(rf"(from|import) triton\b(\([^)]*|[^\n(])*?\b({last_parts})\b".encode())
    for file in files:
        if not file.endswith(".py") or re.search(r"(^|/)(tests?|benchmarks?|examples?)/", file):
            continue
        with suppress(OSError, SyntaxError, ValueError), open(f"{site}/{file}", "rb") as stream:
            source = stream.read()
            if b"triton" not in source or not pattern.search(source):
                continue
            for imported in _list_unguarded_imports(ast.parse(source).body):
                for name in triton_names:
                    if f"{imported}.".startswith(f"{name}."):
                        return name, file
    return None


def _list_unguarded_imports(statements: Sequence[ast.stmt]) -> Iterator[str]:
    """Yield the dotted names that a module's top-level statements import.

    Imports inside a function, a `try`, or an `if` that looks like a version check are left out.
    """
    for statement in statements:
        if isinstance(statement, ast.Import):
            yield from (alias.name for alias in statement.names)
        elif isinstance(statement, ast.ImportFrom) and not statement.level:
            yield from (f"{statement.module}.{alias.name}" for alias in statement.names)
        elif isinstance(statement, ast.If) and not _GUARD.search(ast.unparse(statement.test)):
            yield from _list_unguarded_imports([*statement.body, *statement.orelse])
