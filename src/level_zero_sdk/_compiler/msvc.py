"""Finds the MSVC that `lz-sdk fix` has put in the cache. It needs no vcvars."""

import os
import re
from pathlib import Path

from .._advice import advise
from .._cache import Cache
from .._cache.entry import Entry, Kind, Manifest
from .vcvars import Additions, is_complete

# The label of an entry has the versions of MSVC and of the Windows SDK.
MSVC = Kind("msvc", re.compile("[0-9.]+-[0-9.]+").fullmatch)
INSTALL_BUILD_TOOLS = advise(
    "Ask an administrator to install Microsoft's C++ Build Tools from "
    "https://visualstudio.microsoft.com/visual-cpp-build-tools/ "
    "with the option 'Desktop development with C++'"
)


def additions(cache: Cache) -> Additions | None:
    """Return what the best entry adds to PATH, INCLUDE and LIB, if the cache has one.

    An entry has thousands of files, so only its manifest and cl.exe are looked for.
    """
    for entry in sorted(cache.entries(MSVC), key=serves_cmake, reverse=True):
        added = _folders_of(entry)
        if is_complete(added) and isinstance(entry.manifest(), Manifest):
            return added
    return None


def serves_cmake(entry: Entry) -> bool:
    """Tell whether the entry has the tools that only CMake needs, as 0.4.0's has not."""
    return os.path.isfile(entry.root / _resource_tools(entry) / "rc.exe")


def _resource_tools(entry: Entry) -> str:
    _, _, kit = str(entry.label).partition("-")
    return f"Windows Kits/10/bin/{kit}/x64"


def _folders_of(entry: Entry) -> Additions:
    toolset, _, kit = str(entry.label).partition("-")
    root = Path(os.path.realpath(entry.root))  # The Store's Python redirects AppData.
    tools = root / "VC/Tools/MSVC" / toolset
    kits = root / "Windows Kits/10"

    programs = [tools / "bin/Hostx64/x64"]
    if serves_cmake(entry):
        programs.insert(0, root / _resource_tools(entry))
    headers = [tools / "include"]
    headers += [kits / "Include" / kit / part for part in ("ucrt", "shared", "um")]
    libraries = [tools / "lib/x64"]
    libraries += [kits / "Lib" / kit / part / "x64" for part in ("ucrt", "um")]
    return {
        "PATH": list(map(str, programs)),
        "INCLUDE": list(map(str, headers)),
        "LIB": list(map(str, libraries)),
    }
