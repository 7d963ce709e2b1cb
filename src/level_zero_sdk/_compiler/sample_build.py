"""Prepares the build of a small library, to test a compiler."""

import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from .._system import WINDOWS
from . import toolchain

_USES_THE_STANDARD_LIBRARY = """\
#include <string>
std::string sample() { return std::to_string(1); }
"""


class Library(NamedTuple):
    """A library to build. The default needs only what comes with a C++ compiler."""

    source: str = _USES_THE_STANDARD_LIBRARY
    include_dirs: Sequence[Path] = ()
    library_dirs: Sequence[Path] = ()
    libraries: Sequence[str] = ()
    run_paths: Sequence[Path] = ()  # On Linux, where the library finds others when it is loaded.


def prepare(compiler: str, sample: Library, scratch: Path) -> tuple[list[str], Path]:
    """Write the source under `scratch`. Return the build command and the library's future path."""
    source = Path(tempfile.mkdtemp(dir=scratch), "sample.cpp")
    source.write_text(sample.source)
    library = source.with_suffix(".dll" if WINDOWS else ".so")
    list_flags = _list_msvc_flags if toolchain.gets_msvc_flags(compiler) else _list_gnu_flags
    return [compiler, str(source), *list_flags(sample, library)], library


def _list_msvc_flags(sample: Library, library: Path) -> list[str]:
    """List MSVC's flags for building `sample` into the file `library`."""
    flags = ["/nologo", "/MD", "/LD", "/EHsc", f"/Fo{library}.obj"]
    flags += [f"/I{folder}" for folder in sample.include_dirs]
    flags += ["/link", f"/OUT:{library}", f"/IMPLIB:{library}.lib"]
    flags += [f"/LIBPATH:{folder}" for folder in sample.library_dirs]
    flags += [f"{name}.lib" for name in sample.libraries]
    return flags


def _list_gnu_flags(sample: Library, library: Path) -> list[str]:
    """List the flags of g++ or clang++ for building `sample` into the file `library`."""
    flags = ["-shared", "-o", str(library)]
    flags += [f"-I{folder}" for folder in sample.include_dirs]
    flags += [f"-L{folder}" for folder in sample.library_dirs]
    flags += [f"-l{name}" for name in sample.libraries]
    if not WINDOWS:
        flags.append("-fPIC")
        flags += [f"-Wl,-rpath,{folder}" for folder in sample.run_paths]
    return flags
