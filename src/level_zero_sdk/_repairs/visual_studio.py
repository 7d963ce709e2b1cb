"""Gives Windows MSVC's environment: from an installed Visual Studio, or from the store."""

import json
import os
import re
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path

from _level_zero_sdk_hook import unquote

from .. import _log, _settings
from .._errors import CacheError, SdkError
from .._machine import WINDOWS, process, toolchain, which
from .._machine.advice import FETCH_MSVC
from .._machine.places import names_in
from .._settings import Changes, Environ, path_list, text
from .._store import Store, files
from .._store.entry import BAD_DATA_ERRORS, Kind, Manifest
from .._store.store import Backoff
from .repair import Activation

# Its label holds the versions of the toolset and of the Windows SDK. `lz-sdk fix` fetches it.
MSVC = Kind("msvc", partial(re.fullmatch, "[0-9.]+-[0-9.]+"))
_RECORD = "msvc"
_LOCK_SECONDS = 45.0
Additions = dict[str, list[str]]
_LISTS = ("PATH", "INCLUDE", "LIB", "LIBPATH")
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


def load_msvc(environ: Environ, activation: Activation) -> Changes:
    if not WINDOWS or not _settings.compiler(environ):
        return {}
    if not toolchain.in_use(environ).needs_msvc:
        return {}
    try:
        added = _load(environ, activation)
    except SdkError as error:
        stored = _stored(activation.store)
        if stored is None:
            fix = "; or ".join(filter(None, [FETCH_MSVC, error.fix]))
            raise SdkError(error.problem, fix) from None
        added = stored
    return dict(merged(environ, added))


def _stored(store: Store) -> Additions | None:
    """It has thousands of files, so only its manifest and cl.exe are looked for."""
    for entry in store.entries(MSVC):
        toolset, _, kit = str(entry.label).partition("-")
        root = Path(os.path.realpath(entry.root))  # The Store's Python redirects AppData.
        tools, kits = root / "VC/Tools/MSVC" / toolset, root / "Windows Kits/10"
        headers = [kits / "Include" / kit / part for part in ("ucrt", "shared", "um")]
        libraries = [kits / "Lib" / kit / part / "x64" for part in ("ucrt", "um")]
        added = {
            "PATH": [str(tools / "bin/Hostx64/x64")],
            "INCLUDE": list(map(str, [tools / "include", *headers])),
            "LIB": list(map(str, [tools / "lib/x64", *libraries])),
        }
        if _is_complete(added) and isinstance(entry.manifest(), Manifest):
            return added
    return None


def respell_cl(environ: Environ, activation: Activation) -> Changes:
    changes: Changes = {}
    for name in ("CC", "CXX"):
        value = text(environ, name)
        if WINDOWS and toolchain.names_msvc(value) and _settings.compiler(environ):
            cl = which(environ, value)
            if cl:
                changes[name] = os.path.join(os.path.dirname(os.path.abspath(cl)), "cl.EXE")
    return changes


def merged(environ: Environ, added: Additions) -> dict[str, str]:
    """The lists that change when MSVC's entries join the user's."""
    changes = {}
    for name, entries in added.items():
        own = environ[name].split(os.pathsep) if environ.get(name) else []
        place = 0
        counted = own
        if name == "PATH":
            place = _place_on_path(environ, own)
            counted = own[: place + 1]  # An entry behind an unusable cl is needed before it too.
        present = set(map(_normal, counted))
        new = [entry for entry in entries if _normal(entry) not in present]
        if new:
            changes[name] = os.pathsep.join([*own[:place], *new, *own[place:]])
    return changes


def _load(environ: Environ, activation: Activation) -> Additions:
    """What vcvars adds, in the newest installation where it works."""
    store = activation.store
    stamp = _installer_stamp(environ)
    added = _recall(store, stamp)
    if added:
        return added
    installations = _installations(environ)
    with ExitStack() as stack:
        with suppress(CacheError):  # The lock only spares workers from each running vcvars.
            stack.enter_context(files.locked(store.writable.state / "lock-vcvars", _LOCK_SECONDS))
        added = _recall(store, stamp)
        if added:
            return added
        backoff = Backoff(store, _RECORD, stamp)
        earlier = backoff.recall() if activation.implicit else None
        if earlier:
            raise earlier
        failures = []
        for installation in installations:
            _log.info(f"loading MSVC's environment from {installation}")
            try:
                added = _additions(environ, installation)
            except SdkError as error:
                _log.info(error.problem)
                failures.append(error)
                continue
            with suppress(CacheError):
                store.write(_RECORD, json.dumps({"stamp": stamp, "additions": added}).encode())
            return added
        backoff.remember(failures[0])
        raise failures[0]


def _recall(store: Store, stamp: list[str]) -> Additions | None:
    with suppress(CacheError, *BAD_DATA_ERRORS):
        record = json.loads(store.read(_RECORD) or b"")
        added = {name: list(map(os.fspath, record["additions"][name])) for name in _LISTS}
        if record["stamp"] == stamp and _is_complete(added):
            return added
    return None


def _place_on_path(environ: Environ, entries: list[str]) -> int:
    """Last, so that the user's programs come first; but ahead of the cl that did not work."""
    for place, entry in enumerate(entries):
        if which({**environ, "PATH": entry}, "cl"):
            return place
    return len(entries)


def _normal(entry: str) -> str:
    return os.path.normcase(os.path.normpath(unquote(entry)))


def _installations(environ: Environ) -> list[Path]:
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
        raise SdkError("MSVC is needed, and no Visual Studio with C++ tools is installed")
    return found


def _additions(environ: Environ, installation: Path) -> Additions:
    """Run vcvars from a bare environment, so that the result holds for any process."""
    windows = environ.get("SYSTEMROOT", r"C:\Windows")
    script = installation / _VCVARS
    bare = {}
    for name, value in environ.items():
        if name not in _LISTS and not re.fullmatch(_PROMPT_VARIABLES, name):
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
    for name in _LISTS:
        entries = dict.fromkeys(path_list(after, name))
        added[name] = [entry for entry in entries if entry not in path_list(bare, name)]
    if not _is_complete(added):
        raise SdkError(f"{script} did not set up cl.exe, INCLUDE and LIB", _FIX)
    return added


def _is_complete(added: Additions) -> bool:
    has_compiler = any(os.path.isfile(f"{folder}/cl.exe") for folder in added["PATH"])
    return has_compiler and bool(added["INCLUDE"]) and bool(added["LIB"])


def _installer_stamp(environ: Environ) -> list[str]:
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
