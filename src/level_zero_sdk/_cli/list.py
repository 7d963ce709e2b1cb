"""`lz-sdk list`."""

import os
from argparse import ArgumentParser, Namespace
from typing import Any

from .. import _log
from .._cache import Cache
from .._cache.entry import Entry, Manifest
from .._compiler.gxx import COMPILER
from .._compiler.msvc import MSVC
from .._compiler.python_headers import PYTHON
from .._download.resume import PARTIAL
from .._gpu_runtime import state
from .._gpu_runtime.cached import RUNTIME
from .._prebuilt.cached import HELPER
from .._sdk.cached import SDK, is_chosen, rank
from . import console
from .cache_contents import KINDS, format_title, list_payloads, measure_size, open_readable_cache

EXAMPLE = "--json"
# The lists in the JSON output, and the kinds of entry in each.
_JSON_LISTS = {
    "entries": [SDK],
    "helpers": [HELPER],
    "python_headers": [PYTHON],
    "compilers": [COMPILER, MSVC],
    "runtimes": [RUNTIME],
}


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="Print JSON")


def run(args: Namespace) -> int:
    """Print the cache's entries and payloads. The checksum of each entry's files is verified."""
    cache = open_readable_cache()
    # SDKs are sorted newest first. The other kinds have no release, and stay sorted by name.
    entries = [
        (entry, _describe_entry(cache, entry))
        for kind in KINDS
        for entry in sorted(cache.entries(kind), key=lambda entry: rank(entry.release, None))
    ]
    payloads = [
        {
            "kind": kind.prefix,
            "path": os.path.realpath(path),
            "state": "partial" if path.name.endswith(PARTIAL) else "kept",
            "size": measure_size(path),
        }
        for folder in cache.folders()
        for kind in KINDS
        for path in list_payloads(folder, kind)
    ]

    if args.json:
        listing: dict[str, Any] = {"cache": str(cache.home.root)}
        for name, kinds in _JSON_LISTS.items():
            listing[name] = [fields for entry, fields in entries if entry.kind in kinds]
        console.print_json({**listing, "payloads": payloads})
        return 0

    rows = []
    for entry, fields in entries:
        is_in_use = fields["state"] == "ok" and fields.get("chosen")
        rows.append(
            (format_title(entry), "chosen" if is_in_use else fields["state"], fields["path"])
        )
    rows += [(f"{each['kind']}-payload", each["state"], each["path"]) for each in payloads]
    width = max([len("unversioned"), *(len(title) for title, _, _ in rows)])
    for title, condition, path in rows:
        console.print_text(f"{title:<{width}} {condition:<9}{path}")
    if not cache.entries(SDK):
        _log.info(f"There is no SDK in the cache at {cache.home.root}.")
    return 0


def _describe_entry(cache: Cache, entry: Entry) -> dict[str, Any]:
    """Return the JSON fields of a cache entry: those of its kind, then those that all share."""
    fields: dict[str, Any]
    if entry.kind == SDK:
        fields = {"version": entry.label, "chosen": is_chosen(cache, entry)}
    elif entry.kind == HELPER:
        fields = {"name": format_title(entry), "key": entry.label}
    elif entry.kind == PYTHON:
        fields = {"version": entry.label}
    elif entry.kind == RUNTIME:
        part, _, version = str(entry.label).partition("-")
        is_used_here = entry.root.name in state.list_own_entries()
        fields = {"part": part, "version": version, "chosen": is_used_here}
    else:
        fields = {"system": f"msvc-{entry.label}" if entry.kind == MSVC else entry.label}

    manifest = entry.manifest()
    return {
        **fields,
        "path": os.path.realpath(entry.root),
        "state": entry.state(checksums=True),
        "source": manifest.source if isinstance(manifest, Manifest) else None,
        "sha256": manifest.sha256 if isinstance(manifest, Manifest) else None,
    }
