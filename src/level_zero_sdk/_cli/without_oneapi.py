"""Takes a system oneAPI out of the variables, for the clash that stops `import torch` itself."""

import os
import re
import sys
from collections.abc import Collection, Iterator
from pathlib import Path

from .._settings import Changes, Environ, path_list, text
from .._system import WINDOWS, sycl
from .._system.paths import which

# These may name a folder inside oneAPI without being part of its environment.
_NOT_ONEAPIS = r"PWD|OLDPWD|HOME|_|ZE_PATH|LEVEL_ZERO_V1_SDK_PATH|LZ_SDK_\w+"
_ONEAPI_MARKS = ("ONEAPI_ROOT", "SETVARS_COMPLETED")


def changes(environ: Environ) -> Changes:
    """Remove oneAPI's folders from every variable, and unset those that are left empty."""
    roots = _roots(environ)
    found: Changes = {name: None for name in _ONEAPI_MARKS if name in environ}
    for name, value in environ.items():
        if name in found or not name.isidentifier() or re.fullmatch(_NOT_ONEAPIS, name):
            continue
        entries = value.split(os.pathsep)
        kept = [entry for entry in entries if not _is_inside(entry, roots)]
        if kept != entries:
            found[name] = os.pathsep.join(kept) if any(kept) else None
        elif name in ("CC", "CXX") and _is_inside(which(environ, value) or "", roots):
            found[name] = None
    return found


def _is_inside(entry: str, roots: Collection[Path]) -> bool:
    """Tell whether a list's entry lies in one of these folders, by its text or by its links."""
    path = entry.strip('"')
    if not os.path.isabs(path):
        return False
    spellings = [Path(os.path.abspath(path)), Path(os.path.realpath(path))]
    if any(map(_is_own, spellings)):  # oneAPI has a Python, which may be the one that runs.
        return False
    return any(spelling.is_relative_to(root) for spelling in spellings for root in roots)


def _roots(environ: Environ) -> set[Path]:
    """Find the top folder of each oneAPI. One that holds much else, such as /usr, is left out."""
    named = list(filter(os.path.isabs, _named_folders(environ)))
    general = [Path(os.path.realpath(os.path.expanduser("~"))), Path("/usr/local"), Path("/opt")]
    roots = set()
    for path in map(Path, [*named, *map(os.path.realpath, named)]):
        # The other components lie beside the compiler: ROOT/compiler/VERSION.
        root = path.parents[1] if path.parent.name == "compiler" else path
        holds_much_else = any(place.is_relative_to(root) for place in general)
        if not _is_own(root) and not holds_much_else:
            roots.add(root)
    return roots


def _named_folders(environ: Environ) -> Iterator[str]:
    """Yield what oneAPI's variables name, and what has icpx or a SYCL runtime on a search path."""
    yield text(environ, "ONEAPI_ROOT")
    yield text(environ, "CMPLR_ROOT")
    for folder in path_list(environ, "PATH"):
        if which({**environ, "PATH": folder}, "icpx"):
            yield os.path.dirname(os.path.abspath(folder))
    for folder in path_list(environ, "PATH" if WINDOWS else "LD_LIBRARY_PATH"):
        library = sycl.library_in(Path(folder).parent)
        if library and library.parent == Path(folder):
            yield str(library.parents[1])


def _is_own(path: Path) -> bool:
    """Tell whether a path is part of this Python, or of the runtime that pip installed for it."""
    runtime = sycl.from_pip()
    if runtime and path in (runtime.prefix, runtime.prefix / "lib", runtime.prefix / "bin"):
        return True
    prefix = Path(os.path.realpath(sys.prefix))
    return prefix != Path("/usr") and path.is_relative_to(prefix)
