"""Tries a compiler by having it build a small library."""

import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from . import toolchain
from .places import WINDOWS

_USES_THE_STANDARD_LIBRARY = """\
#include <string>
std::string trial() { return std::to_string(1); }
"""


class Trial(NamedTuple):
    """Describes a library to build. The default needs only what comes with a C++ compiler."""

    source: str = _USES_THE_STANDARD_LIBRARY
    include_dirs: Sequence[Path] = ()
    library_dirs: Sequence[Path] = ()
    libraries: Sequence[str] = ()
    run_paths: Sequence[Path] = ()  # On Linux, where the library finds others when it is loaded.


def build(compiler: str, trial: Trial, scratch: Path, run: Callable[[list[str]], None]) -> Path:
    """Build the library in a new folder under `scratch`, and return its path.

    `run` runs the compiler's command, and raises if that fails.
    """
    source = Path(tempfile.mkdtemp(dir=scratch), "trial.cpp")
    source.write_text(trial.source)
    library = source.with_suffix(".dll" if WINDOWS else ".so")
    if toolchain.gets_msvc_flags(compiler):
        flags = _msvc_flags(trial, library)
    else:
        flags = _gnu_flags(trial, library)
    run([compiler, str(source), *flags])
    return library


def _msvc_flags(trial: Trial, library: Path) -> list[str]:
    flags = ["/nologo", "/MD", "/LD", "/EHsc", f"/Fo{library}.obj"]
    flags += [f"/I{folder}" for folder in trial.include_dirs]
    flags += ["/link", f"/OUT:{library}", f"/IMPLIB:{library}.lib"]
    flags += [f"/LIBPATH:{folder}" for folder in trial.library_dirs]
    flags += [f"{name}.lib" for name in trial.libraries]
    return flags


def _gnu_flags(trial: Trial, library: Path) -> list[str]:
    flags = ["-shared", "-o", str(library)]
    flags += [f"-I{folder}" for folder in trial.include_dirs]
    flags += [f"-L{folder}" for folder in trial.library_dirs]
    flags += [f"-l{name}" for name in trial.libraries]
    if not WINDOWS:
        flags.append("-fPIC")
        flags += [f"-Wl,-rpath,{folder}" for folder in trial.run_paths]
    return flags
