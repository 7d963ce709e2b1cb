"""Reads what the files of torch, Triton and other packages say. None of them is imported."""

import csv
import importlib.util
import locale
import re
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from importlib.metadata import Distribution

# The two things that Triton compiles and that are never prebuilt.
LAUNCHER = "__triton_launcher"  # One is generated for each kernel, up to Triton 3.7.1.
PROFILER_HELPER = "proton_utils"  # Only the profiler asks for it.
_NO_LAUNCHERS_FROM = (3, 7, 2)
_NEWER_THAN_ANY = (99,)


def installed(name: str) -> "Iterable[Distribution]":
    """List the wheels of this name that pip has recorded."""
    from importlib import metadata  # It imports zipfile, which no warm path does.

    return metadata.distributions(name=name)


def recorded_files(wheel: "Distribution") -> dict[str, int | None]:
    """Read each path in a wheel's RECORD, with its size where that is given.

    `wheel.files` would leave out the files that are gone.
    """
    record = wheel.read_text("RECORD") or ""
    sizes = {}
    for row in csv.reader(record.splitlines()):
        if len(row) < 3:
            continue
        path, _digest, size = row[:3]
        sizes[path.replace("\\", "/")] = int(size) if size.isdigit() else None
    return sizes


def folder(name: str) -> Path | None:
    """Find the folder from which this top-level package would be imported."""
    try:
        spec = importlib.util.find_spec(name)
    except ValueError:  # A program has put a made-up module under that name.
        return None
    if spec is None or spec.origin is None:
        return None
    return Path(spec.origin).parent


def intel_backend() -> Path | None:
    """Find the folder of Triton's backend for Intel GPUs."""
    triton = folder("triton")
    if triton and (triton / "backends/intel").is_dir():
        return triton / "backends/intel"
    return None


def unreadable_source(backend: Path) -> Path | None:
    """Find a helper's source that Triton cannot decode in this system's code page."""
    for source in sorted(backend.glob("*.c*")):
        try:
            source.read_text(locale.getpreferredencoding(False))
        except UnicodeError:
            return source
    return None


def assigned_string(package: str, file: str, name: str) -> str:
    """Read the string that one of the package's files assigns to this name. Empty if none."""
    top = folder(package)
    if top is None or not (top / file).is_file():
        return ""
    source = (top / file).read_text("utf-8")
    match = re.search(rf"""^{name}\b[^=\n]*= *['"](.*)['"]""", source, re.MULTILINE)
    if match is None:
        return ""
    return match[1]


def triton_version() -> tuple[int, ...]:
    """Read the installed Triton's release. If that is unknown, the newest rules are to apply.

    An import of Triton can ask this, so it does without `packaging`, which is slow to load.
    """
    version = assigned_string("triton", "__init__.py", "__version__")
    release = tuple(int(number) for number in re.findall("[0-9]+", version)[:3])
    return release or _NEWER_THAN_ANY


def triton_has_launchers() -> bool:
    """Tell whether this Triton compiles a launcher for each kernel, beside its helpers."""
    return triton_version() < _NO_LAUNCHERS_FROM
