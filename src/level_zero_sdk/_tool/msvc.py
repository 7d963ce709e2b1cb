"""Gets MSVC and the Windows SDK from Microsoft, for `lz-sdk fix`.

Only that command does so, once the licences are accepted. They forbid sharing the files, so no
mirror or bundle holds them.
"""

import json
from functools import partial
from pathlib import Path

from .._errors import SourceError
from .._fetch.msvc import fetch
from .._fetch.once import Download, fetch_once
from .._machine import advice
from .._repairs import fetched_msvc
from .._results import Licence
from .._settings import Environ
from .._store import Store
from .._store.entry import Entry
from .._store.kinds import MSVC

LICENCES = (
    Licence(
        "Build Tools, which need a Visual Studio licence such as the free Community one",
        "https://go.microsoft.com/fwlink/?LinkId=2179911",
    ),
    Licence("the Windows SDK", "https://aka.ms/WinSDKLicenseURL"),
)
DOWNLOAD_BYTES = 321_000_000  # To the megabyte: Microsoft's stated sizes are wrong.
_PAYLOADS = Path(__file__).with_name("msvc_payloads.json")


def ensure(environ: Environ, store: Store) -> Entry:
    """Return a whole entry with all the tools, and fetch it first if the cache has none."""
    digests = {payload["url"]: payload["sha256"] for payload in json.loads(_PAYLOADS.read_bytes())}
    download = Download(MSVC, "", _whole_entry, partial(fetch, digests))
    try:
        return fetch_once(download, environ, store)
    except SourceError as error:
        fix = advice.either(error.fix, fetched_msvc.INSTALL_BUILD_TOOLS)
        raise SourceError(error.problem, fix) from None


def _whole_entry(store: Store) -> Entry | None:
    for entry in store.entries(MSVC):
        if fetched_msvc.serves_cmake(entry) and entry.state() == "ok":
            return entry
    return None
