"""Reads the files of torch, Triton and other packages without importing them.

Every `import triton` imports this module, so it must import nothing that is slow to load.
"""

import importlib.util
import locale
import re
from pathlib import Path

# The two modules that Triton compiles and that are never prebuilt.
LAUNCHER = "__triton_launcher"  # Up to Triton 3.7.1, one is generated for each kernel.
PROFILER_HELPER = "proton_utils"  # Only the profiler uses it.
_NO_LAUNCHERS_FROM = (3, 7, 2)
_NEWER_THAN_ANY = (99,)


def find_folder(name: str) -> Path | None:
    """Return the folder from which a top-level package would be imported, or None."""
    try:
        spec = importlib.util.find_spec(name)
    except ValueError:  # The program has put a fake module under that name.
        return None
    if spec is None or spec.origin is None:
        return None
    return Path(spec.origin).parent


def find_own_folder() -> Path | None:
    """Return the folder of the level_zero_sdk that this Python's programs would import, or None.

    With `--python`, that is not the copy that is running now.
    """
    from importlib.machinery import PathFinder

    spec = PathFinder.find_spec("level_zero_sdk")
    return Path(spec.origin).parent if spec and spec.origin else None


def find_intel_backend() -> Path | None:
    """Return the folder of Triton's backend for Intel GPUs, or None if it is not installed."""
    triton = find_folder("triton")
    if triton and (triton / "backends/intel").is_dir():
        return triton / "backends/intel"
    return None


def find_unreadable_source(backend: Path) -> Path | None:
    """Return the first C or C++ file in a folder that this system's code page cannot decode."""
    for source in sorted(backend.glob("*.c*")):
        try:
            source.read_text(locale.getpreferredencoding(False))
        except UnicodeError:
            return source
    return None


def read_constant(package: str, file: str, name: str) -> str:
    """Return the string in a line such as `name = "..."` in a package's file, or "" if none."""
    folder = find_folder(package)
    if folder is None or not (folder / file).is_file():
        return ""
    source = (folder / file).read_text("utf-8")
    match = re.search(rf"""^{name}\b[^=\n]*= *['"](.*)['"]""", source, re.MULTILINE)
    return match[1] if match else ""


def read_triton_version() -> tuple[int, ...]:
    """Return the installed Triton's version as numbers. An unknown version counts as the newest."""
    version = read_constant("triton", "__init__.py", "__version__")
    release = tuple(int(number) for number in re.findall("[0-9]+", version)[:3])
    return release or _NEWER_THAN_ANY


def triton_has_launchers() -> bool:
    """Return whether this Triton compiles a launcher for each kernel, as well as its helpers."""
    return read_triton_version() < _NO_LAUNCHERS_FROM
