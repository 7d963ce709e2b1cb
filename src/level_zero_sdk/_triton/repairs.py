"""The repairs for a build of one of Triton's helpers, in the order in which they are tried.

A repair that fails does not stop the others. Its error is saved, to explain a failed build later.
"""

import os
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import Literal, NamedTuple

from .. import _log
from .._cache import Cache
from .._cache.files import hash_bytes
from .._compiler import gxx, python_headers, toolchain
from .._errors import SdkError, as_sdk_error
from .._prebuilt import lookup
from .._system import interpreter, packages, sycl
from . import oneapi
from .calls import KEY_COMMENT, Build

RepairErrors = list[tuple[str, SdkError]]  # The id of a problem, and why it was not repaired.
# The helper did not compile, compiled but did not load, or is in Triton's cache but is unusable.
Failure = Literal["compile", "load", "cached"]

# This goes in the source, because Triton puts extra flags after /link, where MSVC ignores a define.
_DEFINE_FREE_THREADING = b"#ifndef Py_GIL_DISABLED\n#define Py_GIL_DISABLED 1\n#endif\n"
_ONEAPI_MESSAGE = (
    "The installed oneAPI does not match torch, so Triton's helpers use torch's own SYCL runtime."
)
_reported: set[str] = set()  # The message of each repair that this process has made.


class Alternative(NamedTuple):
    """Another way to get a helper.

    It has its own key in Triton's cache, so nothing in that cache is replaced, and environments
    that share the cache do not get each other's helpers.
    """

    build: Build
    cache_key: str
    message: str  # Logged if it works.
    failure_message: str = ""  # Shown if it does not.


def list_alternatives(
    build: Build | None,
    cache: Cache,
    errors: RepairErrors,
    failure: Failure | None = None,
    causes: Collection[str] = (),
) -> list[Alternative]:
    """List the other ways to get the helper of this build, best first.

    Without a `failure`, Triton has not compiled yet, so only those that are certainly better are
    listed. `causes` has the problem ids of a failed compile. New errors are added to `errors`.
    """
    if build is None:  # We do not understand Triton's call, so we cannot change it.
        return []
    alternatives = []

    with _save_error("no-compiler", errors):
        library = _find_prebuilt(build, cache) if failure in (None, "cached") else None
        if library is not None:
            sycl.load_runtime()  # A prebuilt helper has no path to the SYCL runtime.
            prebuilt = Alternative(
                build._replace(library=library),
                f"prebuilt {hash_bytes(library)[:16]}",
                "Using prebuilt helpers, so Triton does not need to compile them.",
                "A prebuilt helper does not load, so Triton compiles it instead.",
            )
            alternatives.append(prebuilt)

    is_clash_certain = False
    with_torch_runtime = []
    with _save_error("oneapi-clash", errors):
        root = oneapi.find_system_oneapi(build)
        if root:
            was_repaired = _ONEAPI_MESSAGE in _reported  # For another helper.
            is_clash_certain = was_repaired or bool(oneapi.find_certain_clash(root, os.environ))
        is_sycl_error = "oneapi-clash" in causes or "sycl-headers" in causes
        if root and (is_clash_certain or is_sycl_error or failure in ("load", "cached")):
            key = f"oneapi-clash {oneapi.hash_environment()}"
            with_torch_runtime = [
                Alternative(oneapi.use_torch_runtime(build), key, _ONEAPI_MESSAGE)
            ]

    rebuilt = []
    with _save_error("stale-cache", errors):
        if failure == "cached":
            key = f"stale-cache {oneapi.hash_environment(*oneapi.list_installations())}"
            message = "A helper in Triton's cache is out of date, so a separate copy is used."
            rebuilt = [Alternative(build, key, message)]

    if is_clash_certain:
        return [*alternatives, *with_torch_runtime, *rebuilt]
    return [*alternatives, *rebuilt, *with_torch_runtime]


def complete_build(build: Build, cache: Cache, errors: RepairErrors) -> Build:
    """Provide what a build lacks: a compiler, and Python's headers. Return the changed build.

    Missing files are downloaded into the cache. If that fails, the error is added to `errors`.
    """
    if build.library is not None:  # No compiler will run.
        return build

    with _save_error("no-compiler", errors):
        if gxx.is_needed(os.environ):
            os.environ.update(gxx.add_to_path(gxx.ensure(os.environ, cache), os.environ))
            report("No C++ compiler is installed. Using the g++ in the cache.")

    with _save_error("python-dev-files", errors):
        missing = []
        if interpreter.HEADER.encode() in build.source and toolchain.find_compiler(os.environ).cxx:
            missing = interpreter.list_missing_files(
                os.environ, build.include_dirs, build.library_dirs
            )
        if missing:
            entry = python_headers.ensure(os.environ, cache)
            include_dirs, library_dirs = python_headers.list_folders(entry, missing)
            build = build._replace(
                include_dirs=build.include_dirs + include_dirs,
                library_dirs=build.library_dirs + library_dirs,
            )
            report("This Python has no headers or import library. Using the copies in the cache.")

    with _save_error("python-dev-files", errors):
        if python_headers.must_define_free_threading(build.include_dirs):
            build = build._replace(source=_DEFINE_FREE_THREADING + build.source)
            report("This Python is free-threaded, so helpers are built with Py_GIL_DISABLED.")
    return build


def report(message: str) -> None:
    """Log that a repair was made, unless this process has already logged that message."""
    if message not in _reported:
        _reported.add(message)
        _log.info(message)


def make_label(build: Build) -> str:
    """Return the label of the prebuilt helper that can replace this build."""
    source, _, _ = build.source.replace(b"\r\n", b"\n").partition(KEY_COMMENT.encode())
    return lookup.make_label(build.name, source, build.flags, build.libraries)


def _find_prebuilt(build: Build, cache: Cache) -> bytes | None:
    """Return the prebuilt library for this build, or None if there is none.

    Raise SdkError if the library is damaged, or if the user's mirror should have had it.
    """
    if build.name in (packages.LAUNCHER, packages.PROFILER_HELPER):
        return None
    try:
        has_any = lookup.has_any(os.environ, cache)
        library = lookup.find(make_label(build), os.environ, cache) if has_any else None
    except lookup.DamagedError:
        _log.announce_once("A prebuilt helper is damaged, so Triton compiles it instead.")
        raise
    if library is not None:
        return library

    from .._prebuilt import mirrors

    error = mirrors.explain_missing_helper(os.environ, cache)
    if error:
        from .._prebuilt import known_helpers

        if build.name in known_helpers.list_names():
            raise error
    return None


@contextmanager
def _save_error(problem: str, errors: RepairErrors) -> Iterator[None]:
    """Catch any error in the block, and add it to `errors` under this problem id."""
    try:
        yield
    except Exception as error:  # noqa: BLE001 - one failed repair must not stop the others
        _log.debug(f"{problem} was not repaired: {error!r}")
        errors.append((problem, as_sdk_error(error)))
