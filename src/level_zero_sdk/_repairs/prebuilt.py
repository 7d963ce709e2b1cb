"""Hands Triton a prebuilt helper in place of a compile: from the cache, the bundle or a mirror.

A helper is found by its label, NAME-SOURCES-OPTIONS. SOURCES is a digest of what Triton's files and
this Python decide, which is known before Triton runs. OPTIONS is a digest of the flags in Triton's
call, which tell a helper's variants apart. A label holds no path, so it is the same everywhere.
"""

import os
import sysconfig
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from .. import _log, _settings
from .._errors import SdkError, SourceError
from .._machine import advice, packages, sycl
from .._settings import Environ
from .._store import Store, helpers
from .._store.files import digest_of, fingerprint
from .._store.helpers import Copy
from .repair import KEY_COMMENT, Build, Repair, Situation

_PATH_FLAGS = ("-Wl,-rpath", "/LIBPATH:", "-L", "-I", "/I")


class DamagedError(SdkError):
    """Reports that a helper has the right label, but is not the file that was stored."""


def label_of(build: Build) -> str:
    """Work out the label of the library that this build would give."""
    source, _, _ = _with_unix_newlines(build.source).partition(KEY_COMMENT.encode())
    options = [flag for flag in build.flags if not flag.startswith(_PATH_FLAGS)]
    if "torch" in build.libraries:
        options.append(packages.assigned_string("torch", "version.py", "__version__"))
    libraries = sorted(set(build.libraries))
    return label_start(build.name, source) + fingerprint([options, libraries])[:8]


def label_start(name: str, source: bytes) -> str:
    """Work out NAME-SOURCES-, which all the variants of a helper share."""
    python = [sysconfig.get_config_var("EXT_SUFFIX"), sysconfig.get_platform()]
    inputs = [_with_unix_newlines(source), _tritons_headers(), python, _runtime_version()]
    return f"{name}-{fingerprint(inputs)[:16]}-"


def _tritons_headers() -> dict[str, bytes]:
    """Read the headers of Intel's backend, by their paths in it."""
    backend = packages.intel_backend()
    assert backend is not None
    headers = {}
    for file in sorted([*backend.glob("*.h"), *backend.glob("include/**/*")]):
        if file.is_file():
            headers[file.relative_to(backend).as_posix()] = _with_unix_newlines(file.read_bytes())
    return headers


def _runtime_version() -> str | bytes:
    """Return the version of pip's SYCL runtime, or else the header that holds a system oneAPI's."""
    runtime = sycl.used_by_torch()
    if runtime:
        return runtime.version
    oneapi = sycl.named_oneapi(os.environ)
    if oneapi and (oneapi / "include/sycl/version.hpp").is_file():
        return _with_unix_newlines((oneapi / "include/sycl/version.hpp").read_bytes())
    fix = advice.unless_frozen("install the XPU build of torch, which brings intel-sycl-rt")
    raise SdkError("the version of the SYCL runtime cannot be told", fix)


def _with_unix_newlines(text: bytes) -> bytes:
    return text.replace(b"\r\n", b"\n")


def _copies(environ: Environ, store: Store) -> Iterator[Copy]:
    """Offer every helper, the cache's first. The rest are asked only if the caller goes on."""
    yield from helpers.stored(store)

    from .._fetch.helpers import offered

    yield from offered(environ, store)


def any_are_offered(environ: Environ, store: Store) -> bool:
    """Tell whether there is any helper at all. Most machines have none, and need no label."""
    return next(_copies(environ, store), None) is not None


def find(label: str, environ: Environ, store: Store) -> bytes | None:
    """Return the first whole library with this label. If all are damaged, raise DamagedError."""
    damage = None
    for copy in _copies(environ, store):
        if copy.label != label:
            continue
        try:
            return copy.read()
        except SourceError as error:
            damage = DamagedError(error.problem, error.fix)
    if damage:
        raise damage
    return None


def has_variants(name: str, source: Path, count: int, environ: Environ, store: Store) -> bool:
    """Tell whether this many whole variants of a helper are at hand."""
    start = label_start(name, source.read_bytes())
    whole: set[str] = set()
    for copy in _copies(environ, store):
        if copy.label.startswith(start) and copy.label not in whole:
            with suppress(SourceError):
                copy.read()
                whole.add(copy.label)
        if len(whole) >= count:
            return True
    return False


def cover_triton(environ: Environ, store: Store) -> bool:
    """Tell whether prebuilt helpers serve for all that the installed Triton builds, but launchers.

    This is asked before Triton has run, so it goes by Triton's files.
    """
    try:
        if not _settings.repair(environ) or not any_are_offered(environ, store):
            return False

        from .._machine import triton_helpers  # It parses Triton's source.

        survey = triton_helpers.installed()
        if survey.unclear or not survey.helpers:
            return False
        return all(
            has_variants(helper.name, helper.source, helper.variants, environ, store)
            for helper in survey.helpers
        )
    except (SdkError, OSError):
        return False


def why_none(environ: Environ, store: Store) -> SdkError | None:
    """Say why the user's mirror gives no helper, if there is a mirror and that is known."""
    from .._fetch import helpers as mirrors

    return mirrors.why_none(environ, store)


def _applies(situation: Situation) -> bool:
    """Apply before a compile, and in place of a useless helper in Triton's cache."""
    if situation.build.name in (packages.LAUNCHER, packages.PROFILER_HELPER):
        return False
    return situation.failure in (None, "cached")


def _serve(situation: Situation) -> Build | None:
    """Give the build its finished library, if there is one."""
    build = situation.build
    library = _library_for(build, situation.store)
    if library is None:
        _raise_if_mirror_should_have_it(build.name, situation.store)
        return None
    sycl.load_runtime()  # A prebuilt helper names no folder to find it in.
    return build._replace(library=library)


def _library_for(build: Build, store: Store) -> bytes | None:
    """Find the build's library. If it is damaged, tell the user why there is a compile."""
    if not any_are_offered(os.environ, store):
        return None
    try:
        return find(label_of(build), os.environ, store)
    except DamagedError:
        _log.announce_once("leaving the compile to Triton, because a prebuilt helper is damaged")
        raise


def _raise_if_mirror_should_have_it(name: str, store: Store) -> None:
    """Raise the reason why the user's mirror lacks this helper, for the note on a failed build."""
    reason = why_none(os.environ, store)
    if reason is None:
        return

    from .._machine import triton_helpers

    if name in triton_helpers.names():
        raise reason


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
