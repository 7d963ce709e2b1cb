"""Fetches MSVC and the Windows SDK from Microsoft into the store, with no installer.

Only `lz-sdk fix` does this, once the licences are accepted. They forbid sharing the files, so no
mirror or bundle holds them.
"""

import json
import re
from pathlib import Path
from typing import NamedTuple

from .. import _log
from .._errors import SourceError
from .._fetch import archive
from .._fetch.download import Download, Downloader, fetch_once
from .._repairs.visual_studio import MSVC
from .._settings import Environ
from .._store import Store, files
from .._store.entry import Entry

LICENCES = (
    "Build Tools, which need a Visual Studio licence such as the free Community one: "
    "https://go.microsoft.com/fwlink/?LinkId=2179911",
    "the Windows SDK: https://aka.ms/WinSDKLicenseURL",
)
BY_HAND = (
    "have an administrator install Microsoft's C++ Build Tools, with 'Desktop development with "
    "C++', from https://visualstudio.microsoft.com/visual-cpp-build-tools/"
)
_PAYLOADS = Path(__file__).with_name("msvc_payloads.json")
_TOOLSET, _KIT = "14.44.35207", "10.0.26100.0"
_TOOLS = f"VC/Tools/MSVC/{_TOOLSET}"
_PROGRAMS = f"{_TOOLS}/bin/Hostx64/x64"
_MAX_PAYLOAD = 512 << 20
_MAX_UNPACKED = 2 << 30


class _Part(NamedTuple):
    """One folder of a payload."""

    payload: str  # It is in the payload's file name.
    folder: str
    target: str
    wanted: str  # A pattern for the paths below it. Case does not count.


_LIBRARIES = r"(msvcrt|msvcprt|vcruntime|oldnames|vcomp)\.lib"
_PARTS = (
    _Part(
        "Tools.HostX64.TargetX64.base",
        f"Contents/{_PROGRAMS}",
        _PROGRAMS,
        # Not vctip.exe, which sends telemetry.
        r"(cl|link|cvtres|mspdbsrv)\.exe|1033/.+"
        r"|(c1|c1xx|c2|mspdbcore|mspdb140|msobj140|tbbmalloc|msvcp140\w*|vcruntime140\w*)\.dll",
    ),
    _Part("TargetX64.Res.base", f"Contents/{_PROGRAMS}/1033", f"{_PROGRAMS}/1033", ".+"),
    _Part("CRT.Headers", f"Contents/{_TOOLS}/include", f"{_TOOLS}/include", ".+"),
    _Part("CRT.x64.Store", f"Contents/{_TOOLS}/lib/x64", f"{_TOOLS}/lib/x64", _LIBRARIES),
    _Part("CRT.x64.Desktop", f"Contents/{_TOOLS}/lib/x64", f"{_TOOLS}/lib/x64", _LIBRARIES),
    _Part(
        "sdk.cpp.10.",
        f"c/Include/{_KIT}",
        f"Windows Kits/10/Include/{_KIT}",
        "(ucrt|shared|um)/.+",
    ),
    _Part(
        "sdk.cpp.x64",
        "c",
        f"Windows Kits/10/Lib/{_KIT}",
        r"ucrt/x64/ucrt\.lib|um/x64/(kernel32|uuid)\.lib",
    ),
)
_INDISPENSABLE = (
    f"{_PROGRAMS}/cl.exe",
    f"{_TOOLS}/lib/x64/msvcrt.lib",
    f"Windows Kits/10/Include/{_KIT}/um",
    f"Windows Kits/10/Lib/{_KIT}/um/x64/kernel32.lib",
)


def ensure(environ: Environ, store: Store) -> Entry:
    try:
        return fetch_once(Download(MSVC, "", whole_entry, _fetch), environ, store)
    except SourceError as error:
        raise SourceError(error.problem, f"{error.fix}; or {BY_HAND}") from None


def whole_entry(store: Store) -> Entry | None:
    return next((entry for entry in store.entries(MSVC) if entry.state() == "ok"), None)


def _fetch(downloader: Downloader, store: Store, stage: Path) -> Entry:
    # Outside the staging folder, so that a verified payload outlives a failure or Ctrl-C.
    verified = store.writable.state / "msvc-payloads"
    verified.mkdir(exist_ok=True)
    payloads = json.loads(_PAYLOADS.read_bytes())
    tree = stage / "tree"
    downloaded = []
    for payload in payloads:
        file = verified / payload["url"].rpartition("/")[2]
        if not (file.is_file() and files.sha256(file) == payload["sha256"]):
            _download(downloader, payload["url"], payload["sha256"], stage / "part")
            files.rename(stage / "part", file)
        _unpack(file, tree)
        downloaded.append(file)
    for path in _INDISPENSABLE:
        if not (tree / path).exists():
            raise SourceError(f"Microsoft's payloads have no {path}", "update level-zero-sdk")

    (tree / "packages").mkdir()
    for file in downloaded:
        if file.suffix == ".nupkg":  # The SDK's licence asks that each copy be complete.
            files.rename(file, tree / "packages" / file.name)
    for damaged in [entry for entry in store.writable.entries(MSVC) if entry.state() == "damaged"]:
        store.writable.discard(damaged)
    digest = files.fingerprint([payload["sha256"] for payload in payloads])
    entry = store.publish(tree, MSVC, f"{_TOOLSET}-{_KIT}", "Microsoft", digest)
    files.remove(verified)
    return entry


def _download(downloader: Downloader, url: str, sha256: str, file: Path) -> None:
    _log.info(f"downloading {url.rpartition('/')[2]}")
    try:
        with open(file, "wb") as target:
            downloader.copy(url, _MAX_PAYLOAD, target, sha256=sha256)
    except SourceError as error:
        fix = "check the connection; if Microsoft has changed its files, update level-zero-sdk"
        raise SourceError(error.problem, fix) from None


def _unpack(file: Path, tree: Path) -> None:
    [part] = [part for part in _PARTS if part.payload.lower() in file.name.lower()]
    top = f"{part.folder}/"

    def select(paths: list[str]) -> dict[str, str]:
        below = {path: path[len(top) :] for path in paths}
        wanted = [path for path in paths if re.fullmatch(part.wanted, below[path], re.IGNORECASE)]
        # Which of the two payloads holds which library varies, so one of them may add nothing.
        if not (paths if part.wanted == _LIBRARIES else wanted):
            raise archive.RefusedArchiveError(f"has another layout: it lacks the files of {top}")
        return {path: f"{part.target}/{below[path]}" for path in wanted}

    try:
        archive.unpack(file, file.name, select, tree, within=top, limit=_MAX_UNPACKED)
    except SourceError as error:
        raise SourceError(error.problem, "update level-zero-sdk") from None
