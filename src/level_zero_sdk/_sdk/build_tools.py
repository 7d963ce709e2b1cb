"""Sets the variables with which compilers, CMake and pkg-config find the SDK.

No run-time search path is changed. No exported folder is named `include`, because a child process
would mistake its parent for an SDK that the user installed.
"""

import os
import re
from contextlib import suppress
from pathlib import Path

from _level_zero_sdk_hook import is_sdk, path_key

from .._cache import Cache, files
from .._errors import CacheError
from .._settings import Changes, Environ, path_list
from .._system import WINDOWS
from .._system.loader import Loader, is_found_by_linker
from .._system.paths import list_folder
from . import Sdk, search, variables

_HEADER = "level_zero/ze_api.h"
_LIBRARY = "ze_loader.lib" if WINDOWS else "libze_loader.so"
_PKG_CONFIG_FILE = "level-zero.pc"
# Matches a folder that we added to a variable earlier, possibly for another SDK.
_OUR_FOLDER = r"[/\\]\.lz-sdk[/\\]tools-[0-9a-f]{16}|[/\\]level_zero[/\\]\.\.$"


def export(
    environ: Environ, cache: Cache, loader: Loader | None, *, during_import: bool
) -> Changes:
    """Append one folder to each search variable that does not yet lead to the exported SDK."""
    root = environ.get(variables.NAMES[0], "")
    if not is_sdk(root):
        return {}
    # On Windows, Triton and Inductor need only the two SDK variables. If the user has set one of
    # them, the setup already works.
    users_values = variables.read_users_choice(environ).values.values()
    if WINDOWS and during_import and any(map(is_sdk, users_values)):
        return {}
    sdk = search.describe(Path(root), "environment")

    # Link against the private loader if there is one, then the SDK's library, then the system's.
    library = loader.path if loader else None
    if os.path.isfile(sdk.library_dir / _LIBRARY) and not (loader and loader.is_private):
        library = sdk.library_dir / _LIBRARY

    missing = {}
    for name, file in _list_variables(environ, sdk, loader).items():
        users_folders = [
            each for each in path_list(environ, name) if not re.search(_OUR_FOLDER, each)
        ]
        is_found = any(os.path.isfile(f"{folder}/{file}") for folder in users_folders)
        if not is_found and (file != _LIBRARY or library):
            missing[name] = file
    if not missing:
        return {}

    tools = _ensure_tools_folder(sdk, library, cache)
    # `include/level_zero/..` is the include folder, under a name that does not end in `include`.
    folder_by_file = {
        _HEADER: tools / "headers"
        if _needs_header_link(sdk)
        else sdk.include_dir / "level_zero/..",
        _LIBRARY: sdk.library_dir if WINDOWS else tools / "lib",
        _PKG_CONFIG_FILE: tools / "pkgconfig",
    }
    changes: Changes = {}
    for name, file in missing.items():
        folder = folder_by_file[file]
        uses_sdk_library = name == "LIBRARY_PATH" and library == sdk.library_dir / _LIBRARY
        if uses_sdk_library and _fits_in_a_list(sdk.library_dir):
            folder = sdk.library_dir
        if _fits_in_a_list(folder):
            entries = environ[name].split(os.pathsep) if environ.get(name) else []
            kept = [entry for entry in entries if not re.search(_OUR_FOLDER, entry)]
            changes[name] = os.pathsep.join([*kept, str(folder)])
    return changes


def _list_variables(environ: Environ, sdk: Sdk, loader: Loader | None) -> dict[str, str]:
    """Return the search variables that matter here, each with the file that it must lead to."""
    wanted: dict[str, str] = {}
    if not is_found_by_linker(loader):
        wanted.update(LIBRARY_PATH=_LIBRARY, CMAKE_LIBRARY_PATH=_LIBRARY)
    if not WINDOWS and sdk.root in search.SYSTEM_PREFIXES:
        return wanted  # /usr/include in one of the variables would break #include_next.
    wanted.update(CMAKE_INCLUDE_PATH=_HEADER, PKG_CONFIG_PATH=_PKG_CONFIG_FILE)
    if not any(os.path.isfile(f"{entry}/{_HEADER}") for entry in path_list(environ, "CPATH")):
        wanted.update(C_INCLUDE_PATH=_HEADER, CPLUS_INCLUDE_PATH=_HEADER)
    # Setting these two would stop clang and icx from finding MSVC's folders by themselves.
    if WINDOWS and environ.get("INCLUDE") and environ.get("LIB"):
        wanted.update(INCLUDE=_HEADER, LIB=_LIBRARY)
    return wanted


def _fits_in_a_list(folder: Path) -> bool:
    """Return whether a variable such as LIBRARY_PATH can hold this path. It has no quoting."""
    return os.pathsep not in str(folder)


def _needs_header_link(sdk: Sdk) -> bool:
    """Return whether the SDK's include folder has other headers too, or a colon in its path."""
    if WINDOWS:
        return False
    return len(list_folder(sdk.include_dir)) > 1 or not _fits_in_a_list(sdk.include_dir)


def _ensure_tools_folder(sdk: Sdk, library: Path | None, cache: Cache) -> Path:
    """Return a folder in the cache with links to the SDK's files, and with pkg-config files.

    Exporting the SDK's own folders could expose other libraries too, as in a conda environment.
    """
    link_headers = _needs_header_link(sdk)
    name = "tools-" + path_key(f"{sdk.root}\0{library}\0{link_headers}")
    for folder in cache.folders():
        is_usable = WINDOWS or _fits_in_a_list(folder.root)
        if is_usable and os.path.isfile(folder.state / name / "pkgconfig" / _PKG_CONFIG_FILE):
            return folder.state / name

    folder = cache.writable
    if not WINDOWS and not _fits_in_a_list(folder.root):
        folder = cache.create_private_folder()
        if not _fits_in_a_list(folder.root):
            raise CacheError(
                f"The compiler cannot use {folder.root}, because the path has a colon.",
                "Set LZ_SDK_CACHE and TMPDIR to folders with no colon in their paths",
            )
    target = folder.state / name
    with files.writing(folder.state), files.scratch(folder.state) as draft:
        for part in ("headers", "lib", "pkgconfig"):
            (draft / part).mkdir(parents=True)
        if link_headers:
            (draft / "headers/level_zero").symlink_to(sdk.include_dir / "level_zero")
        if library and not WINDOWS:
            (draft / "lib" / _LIBRARY).symlink_to(library)
        for package in ("level-zero", "libze_loader"):
            text = _format_pkg_config(package, sdk, sdk.library_dir if WINDOWS else target / "lib")
            (draft / f"pkgconfig/{package}.pc").write_bytes(os.fsencode(text))
        if not os.path.isfile(target / "pkgconfig" / _PKG_CONFIG_FILE):
            files.remove(target)
        with suppress(OSError):  # Another process was first.
            draft.rename(target)
    return target


def _format_pkg_config(package: str, sdk: Sdk, library_dir: Path) -> str:
    """Return the text of a pkg-config file for the SDK."""
    version = sdk.version or "0"
    with suppress(OSError):  # An installed SDK has its own file, with its version.
        own = (sdk.library_dir / "pkgconfig" / _PKG_CONFIG_FILE).read_text("latin-1")
        version = own.partition("\nVersion:")[2].partition("\n")[0].strip()
    include, lib = (
        re.sub(r"""[\s"'\\#${}]""", r"\\\g<0>", path.as_posix())
        for path in (sdk.include_dir, library_dir)
    )
    return (
        f"includedir={include}\nlibdir={lib}\n\n"
        f"Name: {package}\nDescription: Level Zero\nVersion: {version}\n"
        "Cflags: -I${includedir}\nLibs: -L${libdir} -lze_loader\n"
    )
