"""Runs one of this package's modules in a Python that may not have the package."""

import importlib.util
import json
import os
import sys
from pathlib import Path

from .._advice import local
from .._errors import SdkError
from .._settings import Environ, as_path
from .._system import WINDOWS, interpreter, process
from .._system.paths import which

_OURS = ("level_zero_sdk", "_level_zero_sdk_hook")
# Our dependencies, and theirs.
_LIBRARIES = (
    *("charset_normalizer", "filelock", "packaging", "platformdirs", "requests", "tqdm"),
    *("truststore", "urllib3", "certifi", "colorama", "idna", "typing_extensions"),
    "tomlkit",
)
_OLDEST = (3, 10)
_SECONDS = 30.0
_FIX = "give the path of a Python program or of its environment's folder"


def command(python: str, module: str) -> list[str]:
    """Return the command that runs one of our modules in that Python."""
    caller = {
        "ours": _folders(_OURS),
        "libraries": _folders(_LIBRARIES),
        "command": local.find_lz_sdk_command(),
        "python": interpreter.callers_python or sys.executable,
    }
    flags = ["-B"]  # Nothing may be written to either environment.
    if sys.flags.no_user_site and python == sys.executable:
        flags.append("-s")
    script = Path(__file__).with_name("bootstrap.py")
    return [python, *flags, str(script), json.dumps(caller), module]


def _folders(names: tuple[str, ...]) -> dict[str, str]:
    """Find the folder from which each of these modules is imported here, if it is installed."""
    folders = {}
    for name in names:
        spec = importlib.util.find_spec(name)
        if spec is None:
            continue
        place = Path(str(spec.origin))
        if spec.submodule_search_locations:  # A package, whose origin is its __init__.py.
            place = place.parent
        folders[name] = str(place.parent)
    return folders


def find_python(word: str, environ: Environ) -> str:
    """Return the Python that `--python` names, once it has run and is new enough.

    Links are not followed: a virtual environment's Python is a link to another one.
    """
    python = which(environ, *_candidates(word))
    if python is None:
        raise SdkError(f"there is no Python at {word!r}", _FIX)
    question = "import sys; sys.stdout.write('python %d %d' % sys.version_info[:2])"
    answer = process.run([python, "-S", "-c", question], environ, _SECONDS).stdout.split()
    if answer[:1] != [b"python"]:
        raise SdkError(f"{python} does not run as a Python", _FIX)
    major, minor = map(int, answer[1:])
    if (major, minor) < _OLDEST:
        problem = f"{python} is Python {major}.{minor}, which level-zero-sdk does not support"
        raise SdkError(problem, "use Python 3.10 or later")
    return os.path.abspath(python)


def _candidates(word: str) -> list[str]:
    """List the programs that the word may mean: a path, a name on PATH, or a folder's Python."""
    if not word.strip():
        return []
    path = as_path(word)
    if not path.is_dir():
        return [str(path), word]
    if WINDOWS:
        return [str(path / "Scripts/python.exe"), str(path / "python.exe")]
    return [str(path / "bin/python"), str(path / "bin/python3")]
