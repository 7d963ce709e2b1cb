"""Lets compilers, CMake and pkg-config find an SDK that lies outside the places they search.

Nothing here goes on a run-time search path, and no folder that is exported is named `include`:
a child process would take that for an SDK that the user installed.
"""

import os
import re
from contextlib import suppress
from pathlib import Path

from _level_zero_sdk_hook import path_key

from .._machine import WINDOWS, linux, names_in, system
from .._settings import Environ, path_list
from .._store import Store, files
from .._values import Sdk

_HEADER = "level_zero/ze_api.h"
# An entry of an earlier activation, which may be for another SDK.
_OURS = r"[/\\]\.lz-sdk[/\\]tools-[0-9a-f]{16}|[/\\]level_zero[/\\]\.\.$"
_PACKAGES = ("level-zero", "libze_loader")


def variables(environ: Environ, sdk: Sdk, store: Store) -> dict[str, str]:
    """Each list that lacks what it should hold gets one more entry, at the end."""
    own_library = sdk.library_dir / ("ze_loader.lib" if WINDOWS else linux.LINK_NAME)
    library: Path | None = own_library
    if not os.path.isfile(own_library):
        loader = system.find_loader(environ)
        library = loader.path if loader else None

    lacking = {}
    for name, needed in _lists(environ, sdk, own_library.name).items():
        entries = [entry for entry in path_list(environ, name) if not re.search(_OURS, entry)]
        is_there = any(os.path.isfile(f"{entry}/{needed}") for entry in entries)
        if not is_there and (library or needed != own_library.name):
            lacking[name] = needed
    if not lacking:
        return {}

    tools = _tools_folder(sdk, library, store)
    folders = {_HEADER: tools / "headers", own_library.name: tools / "lib"}
    if not _is_shared(sdk):
        folders[_HEADER] = sdk.include_dir / "level_zero/.."
    if WINDOWS:
        folders[own_library.name] = sdk.library_dir
    changes = {}
    for name, needed in lacking.items():
        folder = folders.get(needed, tools / "pkgconfig")
        if name == "LIBRARY_PATH" and library == own_library:
            folder = sdk.library_dir
        if os.pathsep not in str(folder):  # No list can hold such a path.
            changes[name] = _with_entry(environ.get(name, ""), str(folder))
    return changes


def _lists(environ: Environ, sdk: Sdk, library: str) -> dict[str, str]:
    """The variables that matter here, each with the file that one of its folders must hold."""
    lists: dict[str, str] = {}
    if WINDOWS or not linux.system_can_link():
        lists.update(LIBRARY_PATH=library, CMAKE_LIBRARY_PATH=library)
    if sdk.root in linux.SYSTEM_PREFIXES:  # /usr/include on a list would break #include_next.
        return lists
    lists.update(CMAKE_INCLUDE_PATH=_HEADER, PKG_CONFIG_PATH="level-zero.pc")
    if not any(os.path.isfile(f"{entry}/{_HEADER}") for entry in path_list(environ, "CPATH")):
        lists.update(C_INCLUDE_PATH=_HEADER, CPLUS_INCLUDE_PATH=_HEADER)
    # Once these two are set, clang and icx no longer look for MSVC's folders themselves.
    if WINDOWS and environ.get("INCLUDE") and environ.get("LIB"):
        lists.update(INCLUDE=_HEADER, LIB=library)
    return lists


def _is_shared(sdk: Sdk) -> bool:
    """Whether other libraries' headers lie beside it, and a link can leave them out."""
    return not WINDOWS and len(names_in(sdk.include_dir)) > 1


def _with_entry(value: str, folder: str) -> str:
    entries = value.split(os.pathsep) if value else []
    theirs = [entry for entry in entries if not re.search(_OURS, entry)]
    return os.pathsep.join([*theirs, folder])


def _tools_folder(sdk: Sdk, library: Path | None, store: Store) -> Path:
    """A folder that shows the SDK alone: a conda prefix holds every other library's files too."""
    name = "tools-" + path_key(f"{sdk.root}\0{library}\0{_is_shared(sdk)}")
    for folder in store.folders():
        if os.path.isfile(folder.state / name / "pkgconfig/level-zero.pc"):
            return folder.state / name

    target = store.writable.state / name
    _write_tools_folder(target, sdk, library, link_headers=_is_shared(sdk))
    return target


def _write_tools_folder(
    target: Path, sdk: Sdk, library: Path | None, *, link_headers: bool
) -> None:
    with files.writing(target.parent), files.scratch(target.parent) as draft:
        for part in ("headers", "lib", "pkgconfig"):
            (draft / part).mkdir(parents=True)
        if link_headers:
            (draft / "headers/level_zero").symlink_to(sdk.include_dir / "level_zero")
        if library and not WINDOWS:
            (draft / "lib" / linux.LINK_NAME).symlink_to(library)
        for package in _PACKAGES:
            description = _description(package, sdk, sdk.library_dir if WINDOWS else target / "lib")
            (draft / f"pkgconfig/{package}.pc").write_bytes(os.fsencode(description))
        if not os.path.isfile(target / "pkgconfig/level-zero.pc"):
            files.remove(target)
        with suppress(OSError):  # Another process was first.
            draft.rename(target)


def _description(package: str, sdk: Sdk, library_dir: Path) -> str:
    def escaped(path: Path) -> str:
        return re.sub(r"""[\s"'\\#${}]""", r"\\\g<0>", path.as_posix())

    return (
        f"includedir={escaped(sdk.include_dir)}\nlibdir={escaped(library_dir)}\n\n"
        f"Name: {package}\nDescription: Level Zero\nVersion: {_version(sdk)}\n"
        "Cflags: -I${includedir}\nLibs: -L${libdir} -lze_loader\n"
    )


def _version(sdk: Sdk) -> str:
    """The release, or what the SDK's own description says, or else 0."""
    with suppress(OSError):
        own = (sdk.library_dir / "pkgconfig/level-zero.pc").read_text("latin-1")
        return own.partition("\nVersion:")[2].partition("\n")[0].strip()
    return sdk.version or "0"
