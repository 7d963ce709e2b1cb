"""Takes a system oneAPI out of the variables, for the clash that stops `import torch` itself."""

import os
import re
import sys
from pathlib import Path

from .._machine import WINDOWS, sycl, which
from .._settings import Changes, Environ, path_list, text

# These may name a folder inside oneAPI without being part of its environment.
_NOT_ONEAPIS = r"PWD|OLDPWD|HOME|_|ZE_PATH|LEVEL_ZERO_V1_SDK_PATH|LZ_SDK_\w+"
_MARKS = ("ONEAPI_ROOT", "SETVARS_COMPLETED")


def changes(environ: Environ) -> Changes:
    roots = _roots(environ)

    def is_inside(entry: str) -> bool:
        if not os.path.isabs(entry.strip('"')):
            return False
        spellings = [Path(form(entry.strip('"'))) for form in (os.path.abspath, os.path.realpath)]
        inside = any(path.is_relative_to(root) for path in spellings for root in roots)
        # oneAPI has a Python of its own, which may be the one that runs.
        return inside and not any(map(_is_own, spellings))

    found: Changes = {name: None for name in _MARKS if name in environ}
    for name, value in environ.items():
        if name in found or not name.isidentifier() or re.fullmatch(_NOT_ONEAPIS, name):
            continue
        entries = value.split(os.pathsep)
        kept = [entry for entry in entries if not is_inside(entry)]
        if kept != entries:
            found[name] = os.pathsep.join(kept) if any(kept) else None
        elif name in ("CC", "CXX") and is_inside(which(environ, value) or ""):
            found[name] = None
    return found


def _roots(environ: Environ) -> set[Path]:
    """ONEAPI_ROOT, and the installations that hold icpx or a SYCL runtime on a search path."""
    named = [text(environ, "ONEAPI_ROOT"), text(environ, "CMPLR_ROOT")]
    for folder in path_list(environ, "PATH"):
        if which({**environ, "PATH": folder}, "icpx"):
            named.append(os.path.dirname(os.path.abspath(folder)))
    for folder in path_list(environ, "PATH" if WINDOWS else "LD_LIBRARY_PATH"):
        library = sycl.library_in(Path(folder).parent)
        if library and library.parent == Path(folder):
            named.append(str(library.parents[1]))
    roots = set()
    named = list(filter(os.path.isabs, named))
    for path in map(Path, [*named, *map(os.path.realpath, named)]):
        # The other components lie beside the compiler: ROOT/compiler/VERSION.
        root = path.parents[1] if path.parent.name == "compiler" else path
        general = (
            Path(os.path.realpath(os.path.expanduser("~"))),
            Path("/usr/local"),
            Path("/opt"),
        )
        if not _is_own(root) and not any(place.is_relative_to(root) for place in general):
            roots.add(root)
    return roots


def _is_own(path: Path) -> bool:
    """Whether it is part of this Python, or of the runtime that pip installed for it."""
    runtime = sycl.from_pip()
    if runtime and path in (runtime.prefix, runtime.prefix / "lib", runtime.prefix / "bin"):
        return True
    prefix = Path(os.path.realpath(sys.prefix))
    return prefix != Path("/usr") and path.is_relative_to(prefix)
