"""Finding Visual Studio, and learning what its vcvars script adds to an environment."""

import os
import re
from pathlib import Path

from .._errors import SdkError
from .._settings import Environ, path_list
from . import process, winget
from .places import names_in

Additions = dict[str, list[str]]
LISTS = ("PATH", "INCLUDE", "LIB", "LIBPATH")
BUILD_TOOLS = (
    *("Microsoft.VisualStudio.2022.BuildTools", "--override"),
    "--wait --passive --norestart --add Microsoft.VisualStudio.Workload.VCTools "
    "--includeRecommended",
)
NOT_INSTALLED = "MSVC is needed, and no Visual Studio with C++ tools is installed"
_FIX = "choose Repair in the Visual Studio Installer, with the C++ tools and a Windows SDK ticked"
_VSWHERE_SECONDS = 10.0
_VCVARS_SECONDS = 30.0
_VCVARS = "VC/Auxiliary/Build/vcvars64.bat"
_SYSTEM_FOLDERS = (r"\System32", "", r"\System32\Wbem", r"\System32\WindowsPowerShell\v1.0")
# Left by an earlier vcvars, these would steer this one to that target or toolset.
_PROMPT_VARIABLES = (
    r"_*VSCMD_.*|(VS|VC|VCIDE|VCTOOLS)INSTALLDIR|VCTOOLS.*|VS[0-9]+COMNTOOLS|VISUALSTUDIOVERSION"
    r"|WINDOWSSDK.*|WINDOWSLIBPATH|UCRTVERSION|UNIVERSALCRTSDKDIR|DEVENVDIR|EXTERNAL_INCLUDE"
)


def installations(environ: Environ) -> list[Path]:
    """Those that have the x64 compiler, newest first. There is at least one."""
    vswhere = _vswhere(environ)
    lines = []
    if os.path.isfile(vswhere):
        # Without `-products *` the Build Tools are missed.
        command = [str(vswhere), "-sort", "-prerelease", "-products", "*", "-utf8"]
        command += ["-requires", "Microsoft.VisualStudio.Component.VC.Tools.x86.x64"]
        command += ["-property", "installationPath"]
        outcome = process.run(command, environ, _VSWHERE_SECONDS)
        if outcome.code != 0:
            raise SdkError(f"{vswhere} {outcome.ending}", _FIX)
        lines = outcome.stdout.decode("utf-8-sig", "replace").splitlines()
    found = [Path(line.strip()) for line in lines if line.strip()]
    if not found:
        raise SdkError(NOT_INSTALLED, winget.advice(*BUILD_TOOLS))
    return found


def additions(environ: Environ, installation: Path) -> Additions:
    """Run vcvars from a bare environment, so that the result holds for any process."""
    windows = environ.get("SYSTEMROOT", r"C:\Windows")
    script = installation / _VCVARS
    bare = {}
    for name, value in environ.items():
        if name not in LISTS and not re.fullmatch(_PROMPT_VARIABLES, name):
            bare[name] = value
    bare["PATH"] = ";".join(windows + folder for folder in _SYSTEM_FOLDERS)
    bare["VSCMD_SKIP_SENDTELEMETRY"] = "1"
    bare["LZ_SDK_VCVARS"] = str(script)  # In a variable, no character means anything to cmd.
    # /u makes `set` print UTF-16, the only encoding that holds every path.
    command = rf'"{windows}\System32\cmd.exe" /d /u /v:off /s /c ""%LZ_SDK_VCVARS%" 1>&2 && set"'
    outcome = process.run(command, bare, _VCVARS_SECONDS, Path(windows))
    if outcome.code != 0:
        raise SdkError(f"{script} {outcome.ending}", _FIX)

    after = {}
    for line in outcome.stdout.decode("utf-16-le", "replace").splitlines():
        name, _, value = line.partition("=")
        after[name.upper()] = value
    added = {}
    for name in LISTS:
        entries = dict.fromkeys(path_list(after, name))
        added[name] = [entry for entry in entries if entry not in path_list(bare, name)]
    if not is_complete(added):
        raise SdkError(f"{script} did not set up cl.exe, INCLUDE and LIB", _FIX)
    return added


def is_complete(added: Additions) -> bool:
    has_compiler = any(os.path.isfile(f"{folder}/cl.exe") for folder in added["PATH"])
    return has_compiler and bool(added["INCLUDE"]) and bool(added["LIB"])


def stamp(environ: Environ) -> list[str]:
    """It changes when an installation or a Windows SDK is added, updated, repaired or removed."""
    data = environ.get("PROGRAMDATA", r"C:\ProgramData")
    instances = Path(data, "Microsoft/VisualStudio/Packages/_Instances")
    paths = [instances / name / "state.json" for name in names_in(instances)]
    paths += [_vswhere(environ), _program_files(environ) / "Windows Kits/10/Include"]
    return [f"{path} {path.stat().st_mtime_ns}" for path in paths if path.exists()]


def _program_files(environ: Environ) -> Path:
    return Path(environ.get("PROGRAMFILES(X86)", r"C:\Program Files (x86)"))


def _vswhere(environ: Environ) -> Path:
    return _program_files(environ) / "Microsoft Visual Studio/Installer/vswhere.exe"
