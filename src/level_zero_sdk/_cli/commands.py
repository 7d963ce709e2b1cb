"""One function per command. Each imports what it needs, so that `path` stays quick."""

from __future__ import annotations

import os
import sys
from argparse import Namespace
from pathlib import Path

from .. import _release, _resolve, _settings
from .._entry import Entry, Manifest
from .._errors import SdkError, reason, redact
from .._release import Release
from .._search import Search
from .console import Console

_CLEAN_PATIENCE_SECONDS = 300.0


def _search(console: Console) -> Search:
    return Search(_settings.read(os.environ), console)


def _activation(console: Console) -> dict[str, str]:
    from .. import _activate

    search = _search(console)
    return _activate.variables(search, _resolve.ensure(search))


def path(args: Namespace, console: Console) -> int:
    sdk = _resolve.ensure(_search(console))
    if args.json:
        console.json({key: value and str(value) for key, value in sdk._asdict().items()})
    else:
        folder = sdk.include_dir if args.include else sdk.library_dir if args.lib else sdk.root
        console.value(str(folder))
    return 0


def install(args: Namespace, console: Console) -> int:
    from .. import _install

    what = None if args.what is None else _version_or_file(args.what)
    entry = _install.install(_search(console), what, args.sha256, args.force)
    console.value(str(_resolve.cached(entry).root))
    return 0


def _version_or_file(word: str) -> Release | Path:
    if "://" in word:
        raise SdkError(
            f"{redact(word)} is a URL",
            "download the zip and name the file, or set LZ_SDK_MIRROR to the URL of its folder",
        )
    word = _settings.unquote(word)
    if release := _release.read(word):
        return release
    file = _settings.as_path(word)
    if word and (os.path.exists(file) or os.path.dirname(word) or word.lower().endswith(".zip")):
        return file
    raise SdkError(
        f"{word!r} is neither a Level Zero release number nor a file",
        "give three numbers, such as 1.28.2, or the path of an SDK zip",
    )


def env(args: Namespace, console: Console) -> int:
    from . import shells

    shells.show(args.shell or shells.DEFAULT, _activation(console), console)
    return 0


def run(args: Namespace, console: Console) -> int:
    from . import launch

    return launch.run(args.words, {**os.environ, **_activation(console)})


def list_cache(args: Namespace, console: Console) -> int:
    cache = _search(console).cache
    chosen = cache.chosen_names()
    entries = sorted(cache.entries(), key=lambda entry: _release.distance(entry.release, None))
    rows = [_describe(entry, entry.root.name in chosen) for entry in entries]
    if args.json:
        console.json({"cache": str(cache.root), "entries": rows})
        return 0
    for row in rows:
        state = "chosen" if row["chosen"] and row["state"] == "ok" else row["state"]
        console.text(f"{row['version'] or 'unversioned':<12}{state:<9}{row['path']}")
    if not rows:
        console.notice(f"no SDK is cached in {cache.root}")
    return 0


def _describe(entry: Entry, chosen: bool) -> dict[str, object]:
    manifest = entry.manifest()
    return {
        "version": str(entry.release) if entry.release else None,
        "path": os.path.realpath(entry.root),
        "state": entry.state(),
        "chosen": chosen,
        "source": manifest.source if isinstance(manifest, Manifest) else None,
        "sha256": manifest.sha256 if isinstance(manifest, Manifest) else None,
    }


def clean(args: Namespace, console: Console) -> int:
    cache = _search(console).cache
    removed = cache.clean(_CLEAN_PATIENCE_SECONDS, everything=args.all)
    for entry in removed:
        console.notice(f"removed {entry.root}")
    for entry in cache.entries():
        if entry.manifest() == "newer":
            console.notice(f"left {entry.root}: a newer level-zero-sdk made it")
    if not removed:
        console.notice("nothing to remove")
    return 0


def mirror(args: Namespace, console: Console) -> int:
    from .. import _mirroring

    releases = [_release.parse(word) for word in args.versions]
    if "://" in args.folder or (_release.read(args.folder) and not os.path.isdir(args.folder)):
        raise SdkError(
            f"{redact(args.folder)} is not a folder", "run `lz-sdk mirror FOLDER [VERSION...]`"
        )
    for file in _mirroring.mirror(_search(console), _settings.as_path(args.folder), releases):
        console.value(str(file))
    return 0


def doctor(args: Namespace, console: Console) -> int:
    from .._diagnose.doctor import examine, verdict

    checks = []
    for check in examine(os.environ, quick=args.quick):
        checks.append(check)
        if not args.json:
            console.text(f"{check.status:<8} {check.id:<14} {check.detail}")
            if check.fix:
                console.text(f"{'':<8} fix: {check.fix}")
    if args.json:
        from .. import __version__

        python = f"{sys.version.split()[0]} {sys.platform}"
        rows = [check._asdict() for check in checks]
        console.json({"version": __version__, "python": python, "checks": rows})
    else:
        console.text(f"\n{verdict(checks)}")
    return int(any(check.status == "failure" for check in checks))


def explain(args: Namespace, console: Console) -> int:
    from .._diagnose import explain

    try:
        if args.log == "-":
            if sys.stdin.isatty():
                console.notice("paste the log, then press Ctrl-D (Windows: Ctrl-Z and Enter)")
            findings = explain.explain(sys.stdin.buffer)
        else:
            with open(_settings.as_path(args.log), "rb") as log:
                findings = explain.explain(log)
    except OSError as error:
        raise SdkError(
            f"cannot read {args.log}: {reason(error)}",
            "name a log file, or pipe the log in: python train.py 2>&1 | lz-sdk explain",
        ) from None
    if args.json:
        console.json({"causes": [finding._asdict() for finding in findings]})
    else:
        for finding in findings:
            console.text(f"{finding.id}: {finding.summary}")
            console.text(f"  evidence: {finding.evidence}\n  fix: {finding.fix}")
    if not findings:
        console.notice("no known cause is in this log\nfix: run `lz-sdk doctor`")
    return 0 if findings else 1
