"""Runs one of this package's modules in a Python that may not have the package."""

import importlib.util
import json
import os
import sys
from pathlib import Path

from ..._errors import SdkError
from ..._machine import WINDOWS, interpreter, process, which
from ..._settings import Environ, as_path

_OURS = ("level_zero_sdk", "_level_zero_sdk_hook")
# Our dependencies, and theirs.
_LIBRARIES = (
    *("charset_normalizer", "filelock", "packaging", "platformdirs", "requests", "tqdm"),
    *("truststore", "urllib3", "certifi", "colorama", "idna", "typing_extensions", "tomli"),
)
_OLDEST = (3, 10)
_SECONDS = 30.0
_FIX = "give the path of a Python program or of its environment's folder"


def command(python: str, module: str) -> list[str]:
    """-B, since nothing may be written to either environment."""
    script = Path(__file__).with_name("bootstrap.py")
    places = [_folders(_OURS), _folders(_LIBRARIES), interpreter.own_command()]
    same_flags = ["-s"] if sys.flags.no_user_site and python == sys.executable else []
    return [python, "-B", *same_flags, str(script), json.dumps(places), module]


def _folders(names: tuple[str, ...]) -> dict[str, str]:
    """The folder from which each of these is imported here."""
    folders = {}
    for spec in filter(None, map(importlib.util.find_spec, names)):
        depth = 1 if spec.submodule_search_locations else 0
        folders[spec.name] = str(Path(str(spec.origin)).parents[depth])
    return folders


def find_python(word: str, environ: Environ) -> str:
    """Links are not followed: a virtual environment's Python is a link to another one."""
    path = as_path(word)
    inside = ("Scripts/python.exe", "python.exe") if WINDOWS else ("bin/python", "bin/python3")
    candidates = [str(path / name) for name in inside] if path.is_dir() else [str(path), word]
    python = which(environ, *candidates) if word.strip() else None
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
