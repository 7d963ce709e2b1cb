"""Finds the installed Visual Studios, and reads the variables that their vcvars64.bat sets."""

import os
import re
from pathlib import Path

from .._advice import advise
from .._errors import SdkError
from .._settings import Environ, path_list
from .._system import process
from .._system.paths import list_folder

Additions = dict[str, list[str]]  # The folders to add to a variable, by its name.
LISTS = ("PATH", "INCLUDE", "LIB", "LIBPATH")
_REPAIR = advise(
    "Choose Repair in the Visual Studio Installer, with the C++ tools and a Windows SDK selected"
)
_VSWHERE = "Microsoft Visual Studio/Installer/vswhere.exe"
_VSWHERE_SECONDS = 10.0
_VCVARS_SECONDS = 30.0
_SYSTEM_FOLDERS = (r"\System32", "", r"\System32\Wbem", r"\System32\WindowsPowerShell\v1.0")
# If an earlier vcvars has set these, they would make this one choose the same target or toolset.
_PROMPT_VARIABLES = (
    r"_*VSCMD_.*|(VS|VC|VCIDE|VCTOOLS)INSTALLDIR|VCTOOLS.*|VS[0-9]+COMNTOOLS|VISUALSTUDIOVERSION"
    r"|WINDOWSSDK.*|WINDOWSLIBPATH|UCRTVERSION|UNIVERSALCRTSDKDIR|DEVENVDIR|EXTERNAL_INCLUDE"
)


def list_installations(environ: Environ) -> list[Path]:
    """List the Visual Studios with the x64 compiler, newest first. Raise SdkError for none."""
    vswhere = _find_program_files(environ) / _VSWHERE
    found = []
    if os.path.isfile(vswhere):
        command = [str(vswhere), "-sort", "-prerelease", "-utf8"]
        command += ["-products", "*"]  # Without this, the Build Tools are not listed.
        command += ["-requires", "Microsoft.VisualStudio.Component.VC.Tools.x86.x64"]
        command += ["-property", "installationPath"]
        outcome = process.run(command, environ, _VSWHERE_SECONDS)
        if outcome.code != 0:
            raise SdkError(f"{vswhere} {outcome.ending}.", _REPAIR)
        lines = outcome.stdout.decode("utf-8-sig", "replace").splitlines()
        found = [Path(line.strip()) for line in lines if line.strip()]
    if not found:
        raise SdkError("MSVC is needed, but no Visual Studio with C++ tools is installed.")
    return found


def run(environ: Environ, installation: Path) -> Additions:
    """Run a Visual Studio's vcvars64.bat, and return the folders that it adds to each variable.

    The script starts without the user's own folders, so the result is valid for any process.
    """
    script = installation / "VC/Auxiliary/Build/vcvars64.bat"
    windows = environ.get("SYSTEMROOT", r"C:\Windows")
    before = {}
    for name, value in environ.items():
        if name not in LISTS and not re.fullmatch(_PROMPT_VARIABLES, name):
            before[name] = value
    before["PATH"] = ";".join(windows + folder for folder in _SYSTEM_FOLDERS)
    before["VSCMD_SKIP_SENDTELEMETRY"] = "1"
    before["LZ_SDK_VCVARS"] = str(script)  # In a variable, no character is special to cmd.

    # /u makes `set` print UTF-16, which is the only encoding that can hold every path.
    command = rf'"{windows}\System32\cmd.exe" /d /u /v:off /s /c ""%LZ_SDK_VCVARS%" 1>&2 && set"'
    outcome = process.run(command, before, _VCVARS_SECONDS, Path(windows))
    if outcome.code != 0:
        raise SdkError(f"{script} {outcome.ending}.", _REPAIR)
    after = {}
    for line in outcome.stdout.decode("utf-16-le", "replace").splitlines():
        name, _, value = line.partition("=")
        after[name.upper()] = value

    added = {}
    for name in LISTS:
        folders = dict.fromkeys(path_list(after, name))
        added[name] = [folder for folder in folders if folder not in path_list(before, name)]
    if not is_complete(added):
        raise SdkError(f"{script} did not set up cl.exe, INCLUDE and LIB.", _REPAIR)
    return added


def is_complete(added: Additions) -> bool:
    """Return whether these folders for PATH, INCLUDE and LIB are enough to compile with cl.exe."""
    has_compiler = any(os.path.isfile(f"{folder}/cl.exe") for folder in added["PATH"])
    return has_compiler and bool(added["INCLUDE"]) and bool(added["LIB"])


def read_installer_stamp(environ: Environ) -> list[str]:
    """Return a value that changes whenever the installer changes Visual Studio or a Windows SDK."""
    program_data = environ.get("PROGRAMDATA", r"C:\ProgramData")
    instances = Path(program_data, "Microsoft/VisualStudio/Packages/_Instances")
    paths = [instances / name / "state.json" for name in list_folder(instances)]
    program_files = _find_program_files(environ)
    paths += [program_files / _VSWHERE, program_files / "Windows Kits/10/Include"]
    return [f"{path} {path.stat().st_mtime_ns}" for path in paths if path.exists()]


def _find_program_files(environ: Environ) -> Path:
    return Path(environ.get("PROGRAMFILES(X86)", r"C:\Program Files (x86)"))
