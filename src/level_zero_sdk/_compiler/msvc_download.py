"""Downloads MSVC and the Windows SDK from Microsoft's own zips, without an installer.

Only `lz-sdk fix` does this, after the user has accepted the licenses. The licenses forbid sharing
the files, so no mirror or bundle has them. The cache entry has the layout of an installation, with
only the files that Triton, Inductor and a simple CMake project need.
"""

import json
import re
import shutil
from functools import partial
from pathlib import Path
from typing import NamedTuple

from .._advice import UPDATE, advise
from .._cache import Cache, files
from .._cache.entry import Entry
from .._cache.staging import locked_stage
from .._download import resume, zips
from .._download.downloader import Downloader, SourceFile
from .._errors import SourceError
from .._results import License
from .._settings import Environ
from .msvc import INSTALL_BUILD_TOOLS, MSVC, has_cmake_tools

LICENSES = (
    License(
        "Build Tools, which need a Visual Studio license such as the free Community license",
        "https://go.microsoft.com/fwlink/?LinkId=2179911",
    ),
    License("the Windows SDK", "https://aka.ms/WinSDKLicenseURL"),
)
DOWNLOAD_BYTES = 321_000_000  # Rounded to a megabyte. The sizes that Microsoft states are wrong.
_PAYLOADS = Path(__file__).with_name("msvc_payloads.json")
_TOOLSET = "14.44.35207"
_KIT = "10.0.26100.0"
_TOOLS = f"VC/Tools/MSVC/{_TOOLSET}"
_PROGRAMS = f"{_TOOLS}/bin/Hostx64/x64"
_KITS = "Windows Kits/10"
_MAX_UNPACKED = 2 << 30


class _Part(NamedTuple):
    """The files to take from one folder of one of Microsoft's zips.

    The names of this class and its fields are part of the cache entry's checksum.
    """

    payload: str  # A piece of the payload's file name.
    folder: str
    target: str
    wanted: str  # A pattern for the paths below the folder. Case is ignored.
    may_be_empty: bool = False


# Not vctip.exe, which sends telemetry.
_COMPILER = (
    r"(cl|link|lib|nmake|cvtres|mspdbsrv)\.exe|1033/.+"
    r"|(c1|c1xx|c2|mspdbcore|mspdb140|msobj140|tbbmalloc|msvcp140\w*|vcruntime140\w*)\.dll"
)
# CMake tries a compiler with the debug libraries, whose names end in `d`.
_RUNTIME_LIBRARIES = r"(msvcrt|msvcprt|vcruntime|oldnames|vcomp)d?\.lib"
# CMake links every program with all of those under `um`.
_SYSTEM_LIBRARIES = (
    r"ucrt/x64/ucrtd?\.lib"
    r"|um/x64/(kernel32|uuid|user32|gdi32|winspool|shell32|ole32|oleaut32|comdlg32|advapi32)\.lib"
)
_RESOURCE_TOOLS = r"(rc|mt)\.exe|mt\.exe\.config|(rcdll|servicingcommon|midlrtmd)\.dll"
_PARTS = (
    _Part("Tools.HostX64.TargetX64.base", f"Contents/{_PROGRAMS}", _PROGRAMS, _COMPILER),
    _Part("TargetX64.Res.base", f"Contents/{_PROGRAMS}/1033", f"{_PROGRAMS}/1033", ".+"),
    _Part("CRT.Headers", f"Contents/{_TOOLS}/include", f"{_TOOLS}/include", ".+"),
    # Which of these two holds which library varies, so one of them may add nothing.
    _Part(
        "CRT.x64.Store",
        f"Contents/{_TOOLS}/lib/x64",
        f"{_TOOLS}/lib/x64",
        _RUNTIME_LIBRARIES,
        may_be_empty=True,
    ),
    _Part(
        "CRT.x64.Desktop",
        f"Contents/{_TOOLS}/lib/x64",
        f"{_TOOLS}/lib/x64",
        _RUNTIME_LIBRARIES,
        may_be_empty=True,
    ),
    _Part("sdk.cpp.10.", f"c/Include/{_KIT}", f"{_KITS}/Include/{_KIT}", "(ucrt|shared|um)/.+"),
    # Only CMake needs these, so their absence must not fail the download.
    _Part(
        "sdk.cpp.10.",
        f"c/bin/{_KIT}/x64",
        f"{_KITS}/bin/{_KIT}/x64",
        _RESOURCE_TOOLS,
        may_be_empty=True,
    ),
    _Part("sdk.cpp.x64", "c", f"{_KITS}/Lib/{_KIT}", _SYSTEM_LIBRARIES),
)
_REQUIRED = (
    f"{_PROGRAMS}/cl.exe",
    f"{_TOOLS}/lib/x64/msvcrt.lib",
    f"{_KITS}/Include/{_KIT}/um",
    f"{_KITS}/Lib/{_KIT}/um/x64/kernel32.lib",
)


def ensure(environ: Environ, cache: Cache) -> Entry:
    """Return an intact entry with all the tools, and download it first if the cache has none."""
    with locked_stage(cache, MSVC.prefix) as stage:
        for entry in cache.entries(MSVC):
            if has_cmake_tools(entry) and entry.state() == "ok":
                return entry
        try:
            return _download_and_publish(Downloader(environ), cache, stage / "tree")
        except SourceError as error:
            error.advice += INSTALL_BUILD_TOOLS
            raise


def _download_and_publish(downloader: Downloader, cache: Cache, tree: Path) -> Entry:
    """Download Microsoft's pinned zips, unpack the wanted files into `tree`, and publish that."""
    payloads = [SourceFile(pin["url"], pin["sha256"]) for pin in json.loads(_PAYLOADS.read_bytes())]
    downloaded = []
    for payload in payloads:
        try:
            file = resume.download(downloader, payload, cache.writable.payloads(MSVC))
        except SourceError as error:
            fix = advise("Check your internet connection")
            fix += advise("Update level-zero-sdk, in case Microsoft has changed its files")
            raise SourceError(error.problem, fix) from None
        _unpack(file, tree)
        downloaded.append(file)
    for path in _REQUIRED:
        if not (tree / path).exists():
            raise SourceError(f"Microsoft's files have changed: {path} is missing.", UPDATE)

    # The license of the Windows SDK requires keeping complete copies of its two packages.
    (tree / "packages").mkdir()
    for file in downloaded:
        if file.suffix == ".nupkg":
            shutil.copyfile(file, tree / "packages" / file.name)

    for entry in cache.writable.entries(MSVC):
        if entry.state() == "damaged":
            cache.writable.discard(entry)
    # _PARTS is in the checksum, so an entry with more files from the same zips gets a new name.
    sha256 = files.hash_values([[payload.sha256 for payload in payloads], _PARTS])
    entry = cache.publish(tree, MSVC, f"{_TOOLSET}-{_KIT}", "Microsoft", sha256)
    resume.delete(downloaded)
    return entry


def _unpack(payload: Path, tree: Path) -> None:
    """Write the wanted files of one of Microsoft's zips into the tree."""
    parts = [part for part in _PARTS if part.payload.lower() in payload.name.lower()]
    for part in parts:
        select = partial(_select, part)
        within = f"{part.folder}/"
        try:
            zips.unpack(payload, payload.name, select, tree, within=within, limit=_MAX_UNPACKED)
        except SourceError as error:
            raise SourceError(error.problem, UPDATE) from None


def _select(part: _Part, paths: list[str]) -> dict[str, str]:
    """Map each wanted path in this part's folder to its path in the cache entry."""
    targets = {}
    for path in paths:
        below_folder = path[len(part.folder) + 1 :]
        if re.fullmatch(part.wanted, below_folder, re.IGNORECASE):
            targets[path] = f"{part.target}/{below_folder}"
    if not targets and not part.may_be_empty:
        raise zips.RefusedArchiveError(f"has changed: it has no files in {part.folder}")
    return targets
