"""Lets compilers, CMake and pkg-config find an SDK that lies outside the places they search.

Nothing here goes on a run-time search path, and no folder that is exported is named `include`:
a child process would take that for an SDK that the user installed.
"""

import os
import re
import sys
from contextlib import suppress
from pathlib import Path

from _level_zero_sdk_hook import path_key

from .._errors import CacheError
from .._machine import WINDOWS, names_in, system
from .._settings import Environ, path_list
from .._store import Store, files
from .._values import Sdk

_HEADER = "level_zero/ze_api.h"
_LINK_NAME = "ze_loader.lib" if WINDOWS else "libze_loader.so"
# An entry of an earlier activation, which may be for another SDK.
_OURS = r"[/\\]\.lz-sdk[/\\]tools-[0-9a-f]{16}|[/\\]level_zero[/\\]\.\.$"
_PACKAGES = ("level-zero", "libze_loader")


def variables(environ: Environ, sdk: Sdk, store: Store) -> dict[str, str]:
    """Add one entry to the end of each list that lacks what it should hold."""
    library = _library_to_link(environ, sdk)
    lacking = {}
    for name, needed in _lists(environ, sdk).items():
        can_be_given = needed != _LINK_NAME or library is not None
        if can_be_given and not _is_listed(needed, name, environ):
            lacking[name] = needed
    if not lacking:
        return {}

    tools = _tools_folder(sdk, library, store)
    changes = {}
    for name, needed in lacking.items():
        folder = _folder_with(needed, sdk, tools)
        is_sdks_own = name == "LIBRARY_PATH" and library == sdk.library_dir / _LINK_NAME
        if is_sdks_own and _fits_in_a_list(sdk.library_dir):
            folder = sdk.library_dir
        if _fits_in_a_list(folder):
            changes[name] = _with_entry(environ.get(name, ""), str(folder))
    return changes


def _fits_in_a_list(folder: Path) -> bool:
    """Tell whether a variable such as LIBRARY_PATH can hold the path. There is no way to quote."""
    return os.pathsep not in str(folder)


def _library_to_link(environ: Environ, sdk: Sdk) -> Path | None:
    """Choose the GPU runtime's loader, or else the SDK's own library, or else the system's."""
    loader = system.find_loader(environ)
    if loader and loader.is_private:
        return loader.path
    if os.path.isfile(sdk.library_dir / _LINK_NAME):
        return sdk.library_dir / _LINK_NAME
    return loader.path if loader else None


def _is_listed(file: str, variable: str, environ: Environ) -> bool:
    """Tell whether one of the user's own folders in this variable holds the file."""
    entries = [entry for entry in path_list(environ, variable) if not re.search(_OURS, entry)]
    return any(os.path.isfile(f"{entry}/{file}") for entry in entries)


def _folder_with(needed: str, sdk: Sdk, tools: Path) -> Path:
    """Choose the folder that shows a tool this file, and nothing of other libraries."""
    if needed == _HEADER:
        return tools / "headers" if _needs_header_link(sdk) else sdk.include_dir / "level_zero/.."
    if needed == _LINK_NAME:
        return sdk.library_dir if WINDOWS else tools / "lib"
    return tools / "pkgconfig"


def _lists(environ: Environ, sdk: Sdk) -> dict[str, str]:
    """Name the variables that matter here, each with the file that one of its folders must hold."""
    lists: dict[str, str] = {}
    if sys.platform == "win32" or not system.system_can_link(environ):
        lists.update(LIBRARY_PATH=_LINK_NAME, CMAKE_LIBRARY_PATH=_LINK_NAME)
    if sys.platform != "win32" and sdk.root in system.SYSTEM_PREFIXES:
        return lists  # /usr/include on a list would break #include_next.
    lists.update(CMAKE_INCLUDE_PATH=_HEADER, PKG_CONFIG_PATH="level-zero.pc")
    if not any(os.path.isfile(f"{entry}/{_HEADER}") for entry in path_list(environ, "CPATH")):
        lists.update(C_INCLUDE_PATH=_HEADER, CPLUS_INCLUDE_PATH=_HEADER)
    # Once these two are set, clang and icx no longer look for MSVC's folders themselves.
    if WINDOWS and environ.get("INCLUDE") and environ.get("LIB"):
        lists.update(INCLUDE=_HEADER, LIB=_LINK_NAME)
    return lists


def _needs_header_link(sdk: Sdk) -> bool:
    """Tell whether the SDK's include folder has other libraries' headers or a colon in its path."""
    if WINDOWS:
        return False
    return len(names_in(sdk.include_dir)) > 1 or not _fits_in_a_list(sdk.include_dir)


def _with_entry(value: str, folder: str) -> str:
    """Put the folder at the end of a list, in place of any entry of an earlier activation."""
    entries = value.split(os.pathsep) if value else []
    theirs = [entry for entry in entries if not re.search(_OURS, entry)]
    return os.pathsep.join([*theirs, folder])


def _tools_folder(sdk: Sdk, library: Path | None, store: Store) -> Path:
    """Find or make a folder that shows the SDK alone, as a conda prefix does not."""
    name = "tools-" + path_key(f"{sdk.root}\0{library}\0{_needs_header_link(sdk)}")
    for folder in store.folders():
        is_usable = WINDOWS or _fits_in_a_list(folder.root)
        if is_usable and os.path.isfile(folder.state / name / "pkgconfig/level-zero.pc"):
            return folder.state / name

    folder = store.writable
    if not WINDOWS and not _fits_in_a_list(folder.root):
        folder = store.create_private_folder()
        if not _fits_in_a_list(folder.root):
            raise CacheError(
                f"the compiler cannot be told about {folder.root}, because the path has a colon",
                "set LZ_SDK_CACHE and TMPDIR to folders with no colon in their paths",
            )
    target = folder.state / name
    _write_tools_folder(target, sdk, library, link_headers=_needs_header_link(sdk))
    return target


def _write_tools_folder(
    target: Path, sdk: Sdk, library: Path | None, *, link_headers: bool
) -> None:
    """Write the links and pkg-config's files, and rename them into place together."""
    with files.writing(target.parent), files.scratch(target.parent) as draft:
        for part in ("headers", "lib", "pkgconfig"):
            (draft / part).mkdir(parents=True)
        if link_headers:
            (draft / "headers/level_zero").symlink_to(sdk.include_dir / "level_zero")
        if library and not WINDOWS:
            (draft / "lib" / _LINK_NAME).symlink_to(library)
        for package in _PACKAGES:
            description = _description(package, sdk, sdk.library_dir if WINDOWS else target / "lib")
            (draft / f"pkgconfig/{package}.pc").write_bytes(os.fsencode(description))
        if not os.path.isfile(target / "pkgconfig/level-zero.pc"):
            files.remove(target)
        with suppress(OSError):  # Another process was first.
            draft.rename(target)


def _description(package: str, sdk: Sdk, library_dir: Path) -> str:
    """Write a package's file for pkg-config."""

    def escaped(path: Path) -> str:
        return re.sub(r"""[\s"'\\#${}]""", r"\\\g<0>", path.as_posix())

    return (
        f"includedir={escaped(sdk.include_dir)}\nlibdir={escaped(library_dir)}\n\n"
        f"Name: {package}\nDescription: Level Zero\nVersion: {_version(sdk)}\n"
        "Cflags: -I${includedir}\nLibs: -L${libdir} -lze_loader\n"
    )


def _version(sdk: Sdk) -> str:
    """Return the version in the SDK's own file for pkg-config, or else its release, or else 0."""
    with suppress(OSError):
        own = (sdk.library_dir / "pkgconfig/level-zero.pc").read_text("latin-1")
        return own.partition("\nVersion:")[2].partition("\n")[0].strip()
    return sdk.version or "0"
