"""Finds the installed Visual Studios, and learns what their vcvars64.bat sets."""

import os
import re
from pathlib import Path

from .._errors import SdkError
from .._settings import Environ, path_list
from .._system import process
from .._system.paths import list_folder

Additions = dict[str, list[str]]  # The folders to add to a variable, by its name.
LISTS = ("PATH", "INCLUDE", "LIB", "LIBPATH")
_FIX = "choose Repair in the Visual Studio Installer, with the C++ tools and a Windows SDK ticked"
_VSWHERE_SECONDS = 10.0
_VCVARS_SECONDS = 30.0
_SYSTEM_FOLDERS = (r"\System32", "", r"\System32\Wbem", r"\System32\WindowsPowerShell\v1.0")
# Left by an earlier vcvars, these would steer this one to that target or toolset.
_PROMPT_VARIABLES = (
    r"_*VSCMD_.*|(VS|VC|VCIDE|VCTOOLS)INSTALLDIR|VCTOOLS.*|VS[0-9]+COMNTOOLS|VISUALSTUDIOVERSION"
    r"|WINDOWSSDK.*|WINDOWSLIBPATH|UCRTVERSION|UNIVERSALCRTSDKDIR|DEVENVDIR|EXTERNAL_INCLUDE"
)


def installations(environ: Environ) -> list[Path]:
    """List those that have the x64 compiler, newest first. Raise an SdkError if there is none."""
    found = _ask_vswhere(environ)
    if not found:
        raise SdkError("MSVC is needed, and no Visual Studio with C++ tools is installed")
    return found


def run(environ: Environ, installation: Path) -> Additions:
    """Run an installation's vcvars, and return what it adds to each list.

    It starts from a bare environment, so that the result holds for any process.
    """
    script = installation / "VC/Auxiliary/Build/vcvars64.bat"
    before = _bare(environ)
    after = _variables_after(script, before)
    added = {}
    for name in LISTS:
        folders = dict.fromkeys(path_list(after, name))
        added[name] = [folder for folder in folders if folder not in path_list(before, name)]
    if not is_complete(added):
        raise SdkError(f"{script} did not set up cl.exe, INCLUDE and LIB", _FIX)
    return added


def is_complete(added: Additions) -> bool:
    """Tell whether these additions bring a compiler, headers and libraries."""
    has_compiler = any(os.path.isfile(f"{folder}/cl.exe") for folder in added["PATH"])
    return has_compiler and bool(added["INCLUDE"]) and bool(added["LIB"])


def installer_stamp(environ: Environ) -> list[str]:
    """Return a value that changes whenever the installer changes Visual Studio or a Windows SDK."""
    program_data = environ.get("PROGRAMDATA", r"C:\ProgramData")
    instances = Path(program_data, "Microsoft/VisualStudio/Packages/_Instances")
    paths = [instances / name / "state.json" for name in list_folder(instances)]
    paths += [_vswhere(environ), _program_files(environ) / "Windows Kits/10/Include"]
    return [f"{path} {path.stat().st_mtime_ns}" for path in paths if path.exists()]


def _ask_vswhere(environ: Environ) -> list[Path]:
    vswhere = _vswhere(environ)
    if not os.path.isfile(vswhere):
        return []
    command = [str(vswhere), "-sort", "-prerelease", "-utf8"]
    command += ["-products", "*"]  # Without this the Build Tools are missed.
    command += ["-requires", "Microsoft.VisualStudio.Component.VC.Tools.x86.x64"]
    command += ["-property", "installationPath"]
    outcome = process.run(command, environ, _VSWHERE_SECONDS)
    if outcome.code != 0:
        raise SdkError(f"{vswhere} {outcome.ending}", _FIX)
    lines = outcome.stdout.decode("utf-8-sig", "replace").splitlines()
    return [Path(line.strip()) for line in lines if line.strip()]


def _bare(environ: Environ) -> dict[str, str]:
    """Return the variables without the user's lists, and without an earlier vcvars' traces."""
    bare = {}
    for name, value in environ.items():
        if name not in LISTS and not re.fullmatch(_PROMPT_VARIABLES, name):
            bare[name] = value
    bare["PATH"] = ";".join(_windows(environ) + folder for folder in _SYSTEM_FOLDERS)
    bare["VSCMD_SKIP_SENDTELEMETRY"] = "1"
    return bare


def _variables_after(script: Path, environ: Environ) -> dict[str, str]:
    """Run a batch file in cmd, and return the variables that it leaves."""
    windows = _windows(environ)
    environ = {**environ, "LZ_SDK_VCVARS": str(script)}  # There no character is special to cmd.
    # /u makes `set` print UTF-16, the only encoding that holds every path.
    command = rf'"{windows}\System32\cmd.exe" /d /u /v:off /s /c ""%LZ_SDK_VCVARS%" 1>&2 && set"'
    outcome = process.run(command, environ, _VCVARS_SECONDS, Path(windows))
    if outcome.code != 0:
        raise SdkError(f"{script} {outcome.ending}", _FIX)

    variables = {}
    for line in outcome.stdout.decode("utf-16-le", "replace").splitlines():
        name, _, value = line.partition("=")
        variables[name.upper()] = value
    return variables


def _windows(environ: Environ) -> str:
    return environ.get("SYSTEMROOT", r"C:\Windows")


def _program_files(environ: Environ) -> Path:
    return Path(environ.get("PROGRAMFILES(X86)", r"C:\Program Files (x86)"))


def _vswhere(environ: Environ) -> Path:
    return _program_files(environ) / "Microsoft Visual Studio/Installer/vswhere.exe"
