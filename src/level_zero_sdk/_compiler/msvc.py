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


def find_folders(cache: Cache) -> Additions | None:
    """Return the folders for PATH, INCLUDE and LIB of the best MSVC in the cache, if there is one.

    An entry has thousands of files, so only its manifest and cl.exe are checked.
    """
    for entry in sorted(cache.entries(MSVC), key=has_cmake_tools, reverse=True):
        added = _list_folders(entry)
        if is_complete(added) and isinstance(entry.manifest(), Manifest):
            return added
    return None


def has_cmake_tools(entry: Entry) -> bool:
    """Return whether an MSVC entry has the tools for CMake. Entries from version 0.4.0 do not."""
    _, _, kit = str(entry.label).partition("-")
    return os.path.isfile(entry.root / "Windows Kits/10/bin" / kit / "x64/rc.exe")


def _list_folders(entry: Entry) -> Additions:
    """Return the folders of an MSVC entry that belong on PATH, INCLUDE and LIB."""
    toolset, _, kit = str(entry.label).partition("-")
    root = Path(os.path.realpath(entry.root))  # The Microsoft Store's Python redirects AppData.
    tools = root / "VC/Tools/MSVC" / toolset
    kits = root / "Windows Kits/10"

    programs = [tools / "bin/Hostx64/x64"]
    if has_cmake_tools(entry):
        programs.insert(0, kits / "bin" / kit / "x64")
    headers = [tools / "include"]
    headers += [kits / "Include" / kit / part for part in ("ucrt", "shared", "um")]
    libraries = [tools / "lib/x64"]
    libraries += [kits / "Lib" / kit / part / "x64" for part in ("ucrt", "um")]
    return {
        "PATH": list(map(str, programs)),
        "INCLUDE": list(map(str, headers)),
        "LIB": list(map(str, libraries)),
    }
