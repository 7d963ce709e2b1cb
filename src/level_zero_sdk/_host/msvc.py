"""Finding Visual Studio, and learning what its vcvars script adds to an environment."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from pathlib import Path

from .. import _files
from .._errors import SdkError
from .._settings import path_list

LISTS = ("PATH", "INCLUDE", "LIB", "LIBPATH")
INSTALL_COMMAND = (
    "winget install Microsoft.VisualStudio.2022.BuildTools --override "
    '"--passive --wait --add Microsoft.VisualStudio.Workload.VCTools --includeRecommended"'
)
_FIX = f"install or repair the C++ Build Tools: {INSTALL_COMMAND}"
_VSWHERE_SECONDS = 10.0
_VCVARS_SECONDS = 30.0
_VCVARS = "VC/Auxiliary/Build/vcvars64.bat"
# Left by an earlier vcvars, these would steer this one to that target or toolset.
_PROMPT_VARIABLES = (
    r"_*VSCMD_.*|(VS|VC|VCIDE|VCTOOLS)INSTALLDIR|VCTOOLS.*|VS[0-9]+COMNTOOLS|VISUALSTUDIOVERSION"
    r"|WINDOWSSDK.*|WINDOWSLIBPATH|UCRTVERSION|UNIVERSALCRTSDKDIR|DEVENVDIR|EXTERNAL_INCLUDE"
)

Additions = dict[str, list[str]]


def newest(environ: Mapping[str, str]) -> Path:
    """The newest installation that has the x64 compiler."""
    from .. import _process

    vswhere = _vswhere(environ)
    if os.path.isfile(vswhere):
        # Without `-products *` the Build Tools are missed.
        command = [str(vswhere), "-latest", "-prerelease", "-products", "*", "-utf8"]
        command += ["-requires", "Microsoft.VisualStudio.Component.VC.Tools.x86.x64"]
        outcome = _process.run(
            [*command, "-property", "installationPath"], environ, _VSWHERE_SECONDS
        )
        if outcome.code != 0:
            raise SdkError(f"{vswhere} {_ending(outcome.code)}", _FIX)
        for line in outcome.stdout.decode("utf-8-sig", "replace").splitlines():
            if line.strip():
                return Path(line.strip())
    raise SdkError("Triton needs MSVC, and no Visual Studio with C++ tools is installed", _FIX)


def additions(environ: Mapping[str, str], installation: Path) -> Additions:
    """Run vcvars from a bare environment, so that the result holds for any process."""
    from .. import _process

    windows = environ.get("SYSTEMROOT", r"C:\Windows")
    system = [r"\System32", "", r"\System32\Wbem", r"\System32\WindowsPowerShell\v1.0"]
    bare = {
        name: value
        for name, value in environ.items()
        if name not in LISTS and not re.fullmatch(_PROMPT_VARIABLES, name)
    }
    script = installation / _VCVARS
    # Passed in a variable, no character of the path means anything to cmd.
    bare.update(LZ_SDK_VCVARS=str(script), VSCMD_SKIP_SENDTELEMETRY="1")
    bare["PATH"] = ";".join(windows + folder for folder in system)
    # /u makes `set` print UTF-16, the only encoding that holds every path.
    command = rf'"{windows}\System32\cmd.exe" /d /u /v:off /s /c ""%LZ_SDK_VCVARS%" 1>&2 && set"'
    outcome = _process.run(command, bare, _VCVARS_SECONDS, Path(windows))
    if outcome.code != 0:
        raise SdkError(f"{script} {_ending(outcome.code)}", _FIX)
    lines = outcome.stdout.decode("utf-16-le", "replace").splitlines()
    after = {name.upper(): value for name, _, value in (line.partition("=") for line in lines)}
    added = {
        name: [e for e in dict.fromkeys(path_list(after, name)) if e not in path_list(bare, name)]
        for name in LISTS
    }
    if not (has_compiler(added) and added["INCLUDE"] and added["LIB"]):
        raise SdkError(f"{script} did not set up cl.exe, INCLUDE and LIB", _FIX)
    return added


def has_compiler(added: Additions) -> bool:
    return any(os.path.isfile(os.path.join(folder, "cl.exe")) for folder in added["PATH"])


def installer_stamp(environ: Mapping[str, str]) -> list[str] | None:
    """Changes when any installation is added, updated or removed. None if that cannot be told."""
    data = environ.get("PROGRAMDATA", r"C:\ProgramData")
    instances = Path(data, "Microsoft/VisualStudio/Packages/_Instances")
    states = [instances / name / "state.json" for name in _files.names(instances)]
    return _stamp([_vswhere(environ), *states]) if states else None


def installation_stamp(environ: Mapping[str, str], installation: Path) -> list[str]:
    """Changes when this installation's toolset, or the Windows SDK, changes."""
    toolset = "VC/Auxiliary/Build/Microsoft.VCToolsVersion.default.txt"
    paths = [installation / name for name in (_VCVARS, toolset, "VC/Tools/MSVC")]
    return _stamp([*paths, _program_files(environ) / "Windows Kits/10/Include"])


def _stamp(paths: list[Path]) -> list[str]:
    found = ((path, os.stat(path)) for path in paths if os.path.exists(path))
    return [f"{path} {status.st_size} {status.st_mtime_ns}" for path, status in found]


def _program_files(environ: Mapping[str, str]) -> Path:
    return Path(environ.get("PROGRAMFILES(X86)", r"C:\Program Files (x86)"))


def _vswhere(environ: Mapping[str, str]) -> Path:
    return _program_files(environ) / "Microsoft Visual Studio/Installer/vswhere.exe"


def _ending(code: int | None) -> str:
    return "did not finish in time" if code is None else f"failed with exit code {code}"
