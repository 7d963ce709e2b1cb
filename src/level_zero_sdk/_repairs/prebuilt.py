"""Hands Triton a prebuilt helper in place of a compile: from the store, the bundle or a mirror.

A helper's label is NAME-SOURCES-OPTIONS. SOURCES is a digest of what Triton's files and this Python
decide, which is known at the import. OPTIONS is a digest of the flags in Triton's call.
"""

import os
import re
import sysconfig
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache, partial
from pathlib import Path

from .. import _log, _settings
from .._errors import CacheError, MissingError, SdkError, SourceError, shown
from .._fetch import mirror
from .._fetch.archive import Offer, local_offer
from .._fetch.download import Downloader
from .._machine import WINDOWS, packages, sycl
from .._settings import Environ
from .._store import Store
from .._store.entry import Entry, Kind, Manifest
from .._store.files import digest_of, fingerprint
from .repair import KEY_COMMENT, Build, Repair, Situation

# The helpers that are the same for everyone, and their sources in Intel's backend.
FIXED = {
    "spirv_utils": "driver.c",
    "arch_utils": "arch_parser.c",
    "extension_utils_impl": "extension_utils.c",
}
_PATH_FLAGS = ("-Wl,-rpath", "/LIBPATH:", "-L", "-I", "/I")
HELPER = Kind("helper", partial(re.fullmatch, r"\w+-[0-9a-f]{16}-[0-9a-f]{8}"))
MIRROR_FOLDER = "helpers"
SUFFIX = ".pyd" if WINDOWS else ".so"
_SECONDS = 10.0  # Longer, and a compiler would have been quicker.
_web_indexes: dict[str, dict[str, str]] = {}  # A process asks each mirror once.


def fixed_sources() -> dict[str, Path]:
    """The installed Triton's fixed helpers."""
    backend = packages.intel_backend()
    if backend is None:
        return {}
    return {name: backend / file for name, file in FIXED.items() if (backend / file).is_file()}


def label_of(build: Build) -> str:
    """It holds all that decides the binary, and no path."""
    source, _, _ = _with_unix_newlines(build.source).partition(KEY_COMMENT.encode())
    options = [flag for flag in build.flags if not flag.startswith(_PATH_FLAGS)]
    if "torch" in build.libraries:
        options.append(packages.assigned_string("torch", "version.py", "__version__"))
    return (
        label_start(build.name, source) + fingerprint([options, sorted(set(build.libraries))])[:8]
    )


def label_start(name: str, source: bytes) -> str:
    backend = packages.intel_backend()
    assert backend is not None
    headers = {}
    for file in sorted([*backend.glob("*.h"), *backend.glob("include/**/*")]):
        if file.is_file():
            headers[file.relative_to(backend).as_posix()] = _with_unix_newlines(file.read_bytes())
    python = [sysconfig.get_config_var("EXT_SUFFIX"), sysconfig.get_platform()]
    digest = fingerprint([_with_unix_newlines(source), headers, python, _runtime_version()])
    return f"{name}-{digest[:16]}-"


def _runtime_version() -> str | bytes:
    """pip's, or for a torch that runs on a system oneAPI, what its headers say."""
    runtime = sycl.used_by_torch()
    if runtime:
        return runtime.version
    root = sycl.named_oneapi(os.environ)
    if root is None or not (root / "include/sycl/version.hpp").is_file():
        fix = "install the XPU build of torch, which brings intel-sycl-rt"
        raise SdkError("the version of the SYCL runtime cannot be told", fix)
    return _with_unix_newlines((root / "include/sycl/version.hpp").read_bytes())


def _with_unix_newlines(text: bytes) -> bytes:
    return text.replace(b"\r\n", b"\n")


def name_in(label: str | None) -> str:
    return str(label).partition("-")[0]


def file_name(label: str | None) -> str:
    """Of the library in an entry."""
    return name_in(label) + SUFFIX


def stored_offer(entry: Entry) -> Offer:
    manifest = entry.manifest()
    name = file_name(entry.label)
    digest = manifest.digests.get(name) if isinstance(manifest, Manifest) else None
    return local_offer(entry.root / name, digest or "the one in a whole manifest")


def publish(store: Store, stage: Path, label: str, library: bytes, source: str) -> Entry:
    """The caller holds the store's lock."""
    (stage / file_name(label)).write_bytes(library)
    return store.publish(stage, HELPER, label, source, digest_of(library))


class DamagedError(SdkError):
    """There is a helper with the right label, but it is not the file that was stored."""


def _find(label_start: Callable[[], str], environ: Environ, store: Store) -> bytes | None:
    """The first whole library whose label starts so. Most machines have none, and need no label."""
    label_start = cache(label_start)
    damage = None
    for label, offer in _offers(environ, store):
        if label.startswith(label_start()):
            try:
                return offer.read()
            except SourceError as error:
                damage = DamagedError(error.problem, error.fix)
    if damage:
        raise damage
    return None


def cover_triton(environ: Environ, store: Store) -> bool:
    """Whether every fixed helper of the installed Triton is at hand."""
    try:
        sources = fixed_sources() if _settings.repair(environ) else {}
        for name, file in sources.items():
            if _find(partial(label_start, name, file.read_bytes()), environ, store) is None:
                return False
    except (SdkError, OSError):
        return False
    return bool(sources)


def why_none(environ: Environ, store: Store) -> SdkError | None:
    """Why the user's mirror gives no helper, if there is a mirror and that is known."""
    setting = _settings.mirror(environ)
    if isinstance(setting, str) and not _is_secure(setting):
        return SdkError(
            f"the mirror {shown(setting)} is plain http, which serves no prebuilt helpers: "
            "anyone on the way could change that native code",
            "set LZ_SDK_MIRROR to an https:// URL, or to the mirror's folder",
        )
    fault = mirror.fault(environ, store)
    if fault or not (isinstance(setting, Path) or setting in _web_indexes):
        return fault
    return MissingError(
        "the mirror has no helpers for this Triton, Python and SYCL runtime",
        "run `lz-sdk prebuild --into FOLDER` "
        "with the same torch and Python, where there is a compiler",
    )


def _offers(environ: Environ, store: Store) -> Iterator[tuple[str, Offer]]:
    """Each helper with its label. A source is asked only when those before it have failed."""
    for entry in store.entries(HELPER):
        if entry.manifest() != "newer":
            yield str(entry.label), stored_offer(entry)
    problems: list[SdkError] = []
    downloader = Downloader(environ, _SECONDS, announce="Triton's prebuilt helpers")
    for source in mirror.in_order(downloader, problems):
        is_bundle = isinstance(source, mirror.FolderMirror) and source.folder == mirror.BUNDLE
        for label, path, digest in _listed(_index(source, environ, store, problems)):
            offer = source.offer(path, digest)
            yield label, offer if is_bundle else _kept(offer, label, digest, store)


def _index(
    source: mirror.Mirror, environ: Environ, store: Store, problems: list[SdkError]
) -> dict[str, str]:
    if isinstance(source, mirror.FolderMirror):
        return source.index
    if source.url not in _web_indexes and _is_secure(source.url):
        backoff = mirror.recent_failure(environ, store)
        _web_indexes[source.url] = {} if backoff.recall() else source.index
        for problem in problems:
            if not isinstance(problem, MissingError):
                backoff.remember(problem)
    return _web_indexes.get(source.url, {})


def _listed(index: dict[str, str]) -> Iterator[tuple[str, str, str]]:
    """The label, path and digest of each helper for this system."""
    for path, digest in index.items():
        label = path.removeprefix(f"{MIRROR_FOLDER}/").removesuffix(SUFFIX)
        if path == f"{MIRROR_FOLDER}/{label}{SUFFIX}" and HELPER.is_label(label):
            yield label, path, digest


def _is_secure(url: str) -> bool:
    return url.lower().startswith("https:")


def _kept(offer: Offer, label: str, digest: str, store: Store) -> Offer:
    """Reading it also puts it in the store, for when the mirror is out of reach."""
    return offer._replace(read=partial(_read_and_keep, offer, label, digest, store))


def _read_and_keep(offer: Offer, label: str, digest: str, store: Store) -> bytes:
    with suppress(CacheError), store.locked(HELPER, _SECONDS) as stage:
        for entry in store.entries(HELPER):
            if entry.label == label and entry.state(digests=True) == "ok":
                library = stored_offer(entry).read()
                if digest_of(library) == digest:  # Whoever held the lock before has fetched it.
                    return library
        library = offer.read()
        publish(store, stage, label, library, offer.source)
        return library
    return offer.read()


def _applies(situation: Situation) -> bool:
    return situation.build.name in FIXED and situation.failure in (None, "cached")


def _serve(situation: Situation) -> Build | None:
    build = situation.build
    try:
        library = _find(partial(label_of, build), os.environ, situation.store)
    except DamagedError:
        _log.announce_once("leaving the compile to Triton, because a prebuilt helper is damaged")
        raise
    if library is None:
        error = why_none(os.environ, situation.store)
        if error:
            raise error
        return None
    sycl.load_runtime()  # A prebuilt helper names no folder to find it in.
    return build._replace(library=library)


def _cache_key(build: Build) -> str:
    return f"prebuilt {digest_of(build.library or b'')[:16]}"


REPAIR = Repair(
    problem="no-compiler",
    applies=_applies,
    change=_serve,
    notice="Triton gets prebuilt helpers in place of a compile",
    cache_key=_cache_key,
    notice_if_it_fails="leaving the compile to Triton, because a prebuilt helper does not load",
)
