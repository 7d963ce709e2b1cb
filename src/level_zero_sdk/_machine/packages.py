"""What the files of torch and Triton say. Neither package is imported."""

import csv
import importlib.util
import locale
import re
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

NO_LAUNCHERS_FROM = (3, 7, 2)  # Before it, Triton also compiles a launcher for each kernel.

if TYPE_CHECKING:
    from importlib.metadata import Distribution


def installed(name: str) -> "Iterable[Distribution]":
    """The wheels of this name that pip has recorded."""
    from importlib import metadata  # It imports zipfile, which no warm path does.

    return metadata.distributions(name=name)


def recorded_files(wheel: "Distribution") -> dict[str, int | None]:
    """Each path in its RECORD, with the size. `wheel.files` would leave out those that are gone."""
    rows = [row for row in csv.reader((wheel.read_text("RECORD") or "").splitlines()) if row[2:]]
    return {row[0].replace("\\", "/"): int(row[2]) if row[2].isdigit() else None for row in rows}


def folder(name: str) -> Path | None:
    try:
        spec = importlib.util.find_spec(name)
    except ValueError:  # A program has put a made-up module under that name.
        return None
    if spec is None or spec.origin is None:
        return None
    return Path(spec.origin).parent


def intel_backend() -> Path | None:
    triton = folder("triton")
    if triton and (triton / "backends/intel").is_dir():
        return triton / "backends/intel"
    return None


def unreadable_source(backend: Path) -> Path | None:
    """A helper's source that Triton cannot decode in this system's code page."""
    for source in sorted(backend.glob("*.c*")):
        try:
            source.read_text(locale.getpreferredencoding(False))
        except UnicodeError:
            return source
    return None


def assigned_string(package: str, file: str, name: str) -> str:
    """The string that one of the package's files assigns to this name, or nothing."""
    top = folder(package)
    if top is None or not (top / file).is_file():
        return ""
    source = (top / file).read_text("utf-8")
    match = re.search(rf"""^{name}\b[^=\n]*= *['"](.*)['"]""", source, re.MULTILINE)
    return match[1] if match else ""


def triton_version() -> tuple[int, ...]:
    """Where it is unknown, the newest rules apply."""
    return numbers(assigned_string("triton", "__init__.py", "__version__"))[:3] or (99,)


def numbers(version: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall("[0-9]+", version)))
