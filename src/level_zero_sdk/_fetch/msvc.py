"""Makes an entry of MSVC and the Windows SDK from Microsoft's own zips, with no installer.

The entry is laid out as an installation is. It takes only what Triton, Inductor and a plain CMake
project need.
"""

import re
import shutil
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import NamedTuple

from .._errors import SourceError
from .._store import Store, files
from .._store.entry import Entry
from .._store.kinds import MSVC
from . import archive, payloads
from .download import Downloader

_TOOLSET = "14.44.35207"
_KIT = "10.0.26100.0"
_TOOLS = f"VC/Tools/MSVC/{_TOOLSET}"
_PROGRAMS = f"{_TOOLS}/bin/Hostx64/x64"
_KITS = "Windows Kits/10"
_MAX_UNPACKED = 2 << 30
_UPDATE = "update level-zero-sdk"


class _Part(NamedTuple):
    """Describes what is taken from one folder of a payload."""

    payload: str  # A piece of the payload's file name.
    folder: str
    target: str
    wanted: str  # A pattern for the paths below the folder. Case does not count.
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
    # Only CMake needs these, so their absence must not cost Triton its compiler.
    _Part(
        "sdk.cpp.10.",
        f"c/bin/{_KIT}/x64",
        f"{_KITS}/bin/{_KIT}/x64",
        _RESOURCE_TOOLS,
        may_be_empty=True,
    ),
    _Part("sdk.cpp.x64", "c", f"{_KITS}/Lib/{_KIT}", _SYSTEM_LIBRARIES),
)
_INDISPENSABLE = (
    f"{_PROGRAMS}/cl.exe",
    f"{_TOOLS}/lib/x64/msvcrt.lib",
    f"{_KITS}/Include/{_KIT}/um",
    f"{_KITS}/Lib/{_KIT}/um/x64/kernel32.lib",
)


def fetch(digests: Mapping[str, str], downloader: Downloader, store: Store, stage: Path) -> Entry:
    """Download the payloads that `digests` lists by URL, and publish their files."""
    tree = stage / "tree"
    downloaded = []
    for url, sha256 in digests.items():
        payload = _download(url, sha256, downloader, store)
        _unpack(payload, tree)
        downloaded.append(payload)
    for path in _INDISPENSABLE:
        if not (tree / path).exists():
            problem = f"Microsoft's payloads have another layout: they lack {path}"
            raise SourceError(problem, _UPDATE)

    _keep_whole_packages(downloaded, tree)
    _discard_damaged_entries(store)
    # With the parts in it, an entry that takes more of the same payloads gets a name of its own.
    digest = files.fingerprint([list(digests.values()), _PARTS])
    entry = store.publish(tree, MSVC, f"{_TOOLSET}-{_KIT}", "Microsoft", digest)
    payloads.forget(downloaded)
    return entry


def _download(url: str, sha256: str, downloader: Downloader, store: Store) -> Path:
    try:
        return payloads.fetch(downloader, store, MSVC, url, sha256)
    except SourceError as error:
        fix = f"check the connection; or, if Microsoft has changed its files, {_UPDATE}"
        raise SourceError(error.problem, fix) from None


def _unpack(payload: Path, tree: Path) -> None:
    """Write the wanted files of one payload into the tree."""
    parts = [part for part in _PARTS if part.payload.lower() in payload.name.lower()]
    for part in parts:
        select = partial(_select, part)
        within = f"{part.folder}/"
        try:
            archive.unpack(payload, payload.name, select, tree, within=within, limit=_MAX_UNPACKED)
        except SourceError as error:
            raise SourceError(error.problem, _UPDATE) from None


def _select(part: _Part, paths: list[str]) -> dict[str, str]:
    """Say where each wanted file goes, of those in this part's folder."""
    targets = {}
    for path in paths:
        below_folder = path[len(part.folder) + 1 :]
        if re.fullmatch(part.wanted, below_folder, re.IGNORECASE):
            targets[path] = f"{part.target}/{below_folder}"
    if not targets and not part.may_be_empty:
        raise archive.RefusedArchiveError(
            f"has another layout: it lacks the files of {part.folder}"
        )
    return targets


def _keep_whole_packages(downloaded: list[Path], tree: Path) -> None:
    """Copy the Windows SDK's two packages into the tree: its licence asks for complete copies."""
    (tree / "packages").mkdir()
    for payload in downloaded:
        if payload.suffix == ".nupkg":
            shutil.copyfile(payload, tree / "packages" / payload.name)


def _discard_damaged_entries(store: Store) -> None:
    for entry in store.writable.entries(MSVC):
        if entry.state() == "damaged":
            store.writable.discard(entry)
