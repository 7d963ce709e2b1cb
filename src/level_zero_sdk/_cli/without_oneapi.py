"""`--without-oneapi`, for a system oneAPI that stops `import torch` from working."""

import os
import re
import sys
from collections.abc import Collection
from pathlib import Path

from .._settings import Changes, Environ, path_list, text
from .._system import WINDOWS, sycl
from .._system.paths import which

HELP = "Remove a system-wide oneAPI from the environment variables"
# These variables may name a folder inside oneAPI, but oneAPI's setup script does not set them.
_UNRELATED_VARIABLES = r"PWD|OLDPWD|HOME|_|ZE_PATH|LEVEL_ZERO_V1_SDK_PATH|LZ_SDK_\w+"
_ONEAPI_MARKS = ("ONEAPI_ROOT", "SETVARS_COMPLETED")


def list_changes(environ: Environ) -> Changes:
    """Return changes that remove oneAPI's folders from every variable. None unsets a variable."""
    roots = _find_oneapi_roots(environ)
    changes: Changes = {name: None for name in _ONEAPI_MARKS if name in environ}
    for name, value in environ.items():
        if name in changes or not name.isidentifier() or re.fullmatch(_UNRELATED_VARIABLES, name):
            continue
        entries = value.split(os.pathsep)
        kept = [entry for entry in entries if not _is_inside(entry, roots)]
        if kept != entries:
            changes[name] = os.pathsep.join(kept) if any(kept) else None
        elif name in ("CC", "CXX") and _is_inside(which(environ, value) or "", roots):
            changes[name] = None
    return changes


def _is_inside(entry: str, roots: Collection[Path]) -> bool:
    """Return whether a path is in one of these folders, before or after resolving its links."""
    path = entry.strip('"')
    if not os.path.isabs(path):
        return False
    spellings = [Path(os.path.abspath(path)), Path(os.path.realpath(path))]
    if any(map(_belongs_to_this_python, spellings)):  # This Python may be oneAPI's own.
        return False
    return any(spelling.is_relative_to(root) for spelling in spellings for root in roots)


def _find_oneapi_roots(environ: Environ) -> set[Path]:
    """Return the top folder of each oneAPI installation that the variables point to.

    General folders such as /usr or the home folder are left out, because they hold other software.
    """
    named = [text(environ, "ONEAPI_ROOT"), text(environ, "CMPLR_ROOT")]
    for folder in path_list(environ, "PATH"):
        if which({**environ, "PATH": folder}, "icpx"):
            named.append(os.path.dirname(os.path.abspath(folder)))
    for folder in path_list(environ, "PATH" if WINDOWS else "LD_LIBRARY_PATH"):
        library = sycl.find_library(Path(folder).parent)
        if library and library.parent == Path(folder):
            named.append(str(library.parents[1]))
    named = [folder for folder in named if os.path.isabs(folder)]

    general = [Path(os.path.realpath(os.path.expanduser("~"))), Path("/usr/local"), Path("/opt")]
    roots = set()
    for path in map(Path, [*named, *map(os.path.realpath, named)]):
        # The compiler is one component among others: ROOT/compiler/VERSION.
        root = path.parents[1] if path.parent.name == "compiler" else path
        is_general = any(place.is_relative_to(root) for place in general)
        if not _belongs_to_this_python(root) and not is_general:
            roots.add(root)
    return roots


def _belongs_to_this_python(path: Path) -> bool:
    """Return whether a path is part of this Python, or of the SYCL runtime that pip installed."""
    runtime = sycl.find_pip_runtime()
    if runtime and path in (runtime.prefix, runtime.prefix / "lib", runtime.prefix / "bin"):
        return True
    prefix = Path(os.path.realpath(sys.prefix))
    return prefix != Path("/usr") and path.is_relative_to(prefix)
