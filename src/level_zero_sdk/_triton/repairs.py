"""The repairs for a build of one of Triton's helpers, in the order in which they are tried."""

import os
from pathlib import Path

from .. import _log
from .._cache.files import hash_bytes
from .._compiler import gxx, python_headers, toolchain
from .._prebuilt import lookup
from .._system import interpreter, packages, sycl
from . import oneapi
from .build import KEY_COMMENT, Build, Repair, Situation

# This goes in the source, because Triton puts extra flags after /link, where MSVC ignores a define.
_DEFINE_FREE_THREADING = b"#ifndef Py_GIL_DISABLED\n#define Py_GIL_DISABLED 1\n#endif\n"


def make_label(build: Build) -> str:
    """Return the label of the prebuilt helper that can replace this build."""
    source, _, _ = build.source.replace(b"\r\n", b"\n").partition(KEY_COMMENT.encode())
    return lookup.make_label(build.name, source, build.flags, build.libraries)


def _can_be_prebuilt(situation: Situation) -> bool:
    """Return whether Triton is about to compile a fixed helper, or has a broken one cached."""
    is_fixed = situation.build.name not in (packages.LAUNCHER, packages.PROFILER_HELPER)
    return is_fixed and situation.failure in (None, "cached")


def _use_prebuilt(situation: Situation) -> Build | None:
    """Return the build with its finished library, or None if there is no prebuilt helper."""
    build, cache = situation.build, situation.cache
    try:
        has_any = lookup.has_any(os.environ, cache)
        library = lookup.find(make_label(build), os.environ, cache) if has_any else None
    except lookup.DamagedError:
        _log.announce_once("A prebuilt helper is damaged, so Triton compiles it instead.")
        raise
    if library is not None:
        sycl.load_runtime()  # A prebuilt helper has no path to the SYCL runtime.
        return build._replace(library=library)

    from .._prebuilt import mirrors

    # If the user's mirror should have had this helper, the reason goes into a failed build's note.
    reason = mirrors.explain_missing_helper(os.environ, cache)
    if reason:
        from .._prebuilt import known_helpers

        if build.name in known_helpers.list_names():
            raise reason
    return None


def _add_gxx(situation: Situation) -> Build:
    entry = gxx.ensure(os.environ, situation.cache)
    return situation.build._replace(variables=gxx.add_to_path(entry, os.environ))


def _list_missing_python_files(situation: Situation) -> list[Path]:
    """List the files of Python that the build needs and lacks, if there is a compiler for it."""
    build = situation.build
    if interpreter.HEADER.encode() not in build.source or not toolchain.in_use(os.environ).cxx:
        return []
    return interpreter.lacking(os.environ, build.include_dirs, build.library_dirs)


def _add_python_files(situation: Situation) -> Build:
    build = situation.build
    entry = python_headers.ensure(os.environ, situation.cache)
    folders = python_headers.folders_in(entry, _list_missing_python_files(situation))
    return build._replace(
        include_dirs=[*build.include_dirs, *map(str, folders.include_dirs)],
        library_dirs=[*build.library_dirs, *map(str, folders.library_dirs)],
    )


BUILD_REPAIRS: list[Repair] = [
    # Other ways to get a helper.
    Repair(
        problem="no-compiler",
        applies=_can_be_prebuilt,
        change=_use_prebuilt,
        notice="Using prebuilt helpers, so Triton does not need to compile them.",
        cache_key=lambda build: f"prebuilt {hash_bytes(build.library or b'')[:16]}",
        notice_if_it_fails="A prebuilt helper does not load, so Triton compiles it instead.",
    ),
    oneapi.CERTAIN_CLASH,
    oneapi.STALE_CACHE,
    oneapi.SUSPECTED_CLASH,
    # Things that a compile may lack.
    Repair(
        problem="no-compiler",
        applies=lambda situation: gxx.is_needed(os.environ),
        change=_add_gxx,
        notice="No C++ compiler is installed. Using the g++ in the cache.",
    ),
    Repair(
        problem="python-dev-files",
        applies=lambda situation: bool(_list_missing_python_files(situation)),
        change=_add_python_files,
        notice="This Python has no headers or import library. Using the copies in the cache.",
    ),
    Repair(
        problem="python-dev-files",
        applies=lambda situation: python_headers.must_define_free_threading(
            situation.build.include_dirs
        ),
        change=lambda situation: situation.build._replace(
            source=_DEFINE_FREE_THREADING + situation.build.source
        ),
        notice="This Python is free-threaded, so Triton's helpers are built with Py_GIL_DISABLED.",
    ),
]
