"""Runs one of this package's modules in a Python that may not have the package."""

import importlib.util
import json
import os
import sys
from pathlib import Path

from .._advice import advise, local
from .._errors import SdkError
from .._settings import Environ, as_path
from .._system import WINDOWS, interpreter, process
from .._system.paths import which

_OURS = ("level_zero_sdk", "_level_zero_sdk_hook")
# Our dependencies, and their dependencies.
_LIBRARIES = (
    *("charset_normalizer", "filelock", "packaging", "platformdirs", "requests", "tqdm"),
    *("truststore", "urllib3", "certifi", "colorama", "idna", "typing_extensions"),
    "tomlkit",
)
_OLDEST = (3, 10)
_SECONDS = 30.0
_GIVE_A_PYTHON = advise(
    "Give --python the path of a Python program, or of its environment's folder"
)


def make_command(python: str, module: str) -> list[str]:
    """Return the command that runs one of our modules in `python`, even if we are not installed."""
    caller = {
        "ours": _find_import_folders(_OURS),
        "libraries": _find_import_folders(_LIBRARIES),
        "command": local.find_lz_sdk_command(),
        "python": interpreter.callers_python or sys.executable,
    }
    flags = ["-B"]  # Nothing may be written to either environment.
    if sys.flags.no_user_site and python == sys.executable:
        flags.append("-s")
    script = Path(__file__).with_name("bootstrap.py")
    return [python, *flags, str(script), json.dumps(caller), module]


def _find_import_folders(names: tuple[str, ...]) -> dict[str, str]:
    """Map each of these modules, if it is installed, to the folder that Python imports it from."""
    folders = {}
    for name in names:
        spec = importlib.util.find_spec(name)
        if spec is None:
            continue
        location = Path(str(spec.origin))
        if spec.submodule_search_locations:  # A package, whose origin is its __init__.py.
            location = location.parent
        folders[name] = str(location.parent)
    return folders


def find_python(value: str, environ: Environ) -> str:
    """Return the absolute path of the Python that the `--python` option names.

    `value` is a path, a name on PATH, or an environment's folder. Raise SdkError unless that Python
    runs and is new enough. Links are not followed, because the Python of a venv is a link.
    """
    candidates = []
    if value.strip():
        path = as_path(value)
        if not path.is_dir():
            candidates = [str(path), value]
        elif WINDOWS:
            candidates = [str(path / "Scripts/python.exe"), str(path / "python.exe")]
        else:
            candidates = [str(path / "bin/python"), str(path / "bin/python3")]
    python = which(environ, *candidates)
    if python is None:
        raise SdkError(f"There is no Python at {value!r}.", _GIVE_A_PYTHON)

    code = "import sys; sys.stdout.write('python %d %d' % sys.version_info[:2])"
    output = process.run([python, "-S", "-c", code], environ, _SECONDS).stdout.split()
    if output[:1] != [b"python"]:
        raise SdkError(f"{python} is not a working Python.", _GIVE_A_PYTHON)
    major, minor = map(int, output[1:])
    if (major, minor) < _OLDEST:
        problem = f"{python} is Python {major}.{minor}, which level-zero-sdk does not support."
        raise SdkError(problem, advise("Use Python 3.10 or newer"))
    return os.path.abspath(python)
