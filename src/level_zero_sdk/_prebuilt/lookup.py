"""Finds a prebuilt helper by its label: in the cache, the bundle or a mirror.

A label is NAME-SOURCES-OPTIONS. SOURCES is a checksum of Triton's files, this Python's ABI and the
SYCL version, which are all known before Triton runs. OPTIONS is a checksum of the compiler flags,
which separates the variants of a helper. A label has no paths, so it is the same on every machine.
"""

import os
import sysconfig
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

from .. import _settings
from .._advice import advise
from .._cache import Cache
from .._cache.entry import Entry
from .._cache.files import hash_values
from .._errors import SdkError, SourceError
from .._settings import Environ
from .._system import packages, sycl
from . import cached

if TYPE_CHECKING:
    from .known_helpers import Helper
    from .mirrors import MirroredHelper

_PATH_FLAGS = ("-Wl,-rpath", "/LIBPATH:", "-L", "-I", "/I")


class DamagedError(SdkError):
    """A helper has the right label, but the wrong checksum."""


def make_label(name: str, source: bytes, flags: Sequence[str], libraries: Sequence[str]) -> str:
    """Return the label of the library that a build with these inputs would give."""
    options = [flag for flag in flags if not flag.startswith(_PATH_FLAGS)]
    if "torch" in libraries:
        options.append(packages.read_constant("torch", "version.py", "__version__"))
    return _make_label_prefix(name, source) + hash_values([options, sorted(set(libraries))])[:8]


def _make_label_prefix(name: str, source: bytes) -> str:
    """Return NAME-SOURCES-, which all variants of a helper share."""
    backend = packages.find_intel_backend()
    assert backend is not None
    headers = {}
    for file in sorted([*backend.glob("*.h"), *backend.glob("include/**/*")]):
        if file.is_file():
            headers[file.relative_to(backend).as_posix()] = _use_lf(file.read_bytes())
    python = [sysconfig.get_config_var("EXT_SUFFIX"), sysconfig.get_platform()]
    return f"{name}-{hash_values([_use_lf(source), headers, python, _read_sycl_version()])[:16]}-"


def _read_sycl_version() -> str | bytes:
    """Return the version of pip's SYCL runtime, or else a system oneAPI's version header."""
    runtime = sycl.find_torch_runtime()
    if runtime:
        return runtime.version
    oneapi = sycl.find_named_oneapi(os.environ)
    if oneapi and (oneapi / "include/sycl/version.hpp").is_file():
        return _use_lf((oneapi / "include/sycl/version.hpp").read_bytes())
    fix = advise("Install the XPU build of torch, which brings intel-sycl-rt", audience="python")
    raise SdkError("Cannot find the version of the SYCL runtime.", fix)


def _use_lf(text: bytes) -> bytes:
    """Replace Windows line ends, so that a checksum is the same on every system."""
    return text.replace(b"\r\n", b"\n")


def _list_copies(environ: Environ, cache: Cache) -> "Iterator[Entry | MirroredHelper]":
    """Yield every available helper, starting with the cache. Mirrors are read only if needed."""
    yield from cached.list_entries(cache)

    from . import mirrors

    yield from mirrors.list_helpers(environ, cache)


def _read_copy(copy: "Entry | MirroredHelper", environ: Environ, cache: Cache) -> bytes:
    """Return the verified library of a helper. Raise SourceError if it is damaged."""
    if isinstance(copy, Entry):
        return cached.read(copy)

    from . import mirrors

    return mirrors.read(copy, environ, cache)


def has_any(environ: Environ, cache: Cache) -> bool:
    """Return whether there is any prebuilt helper. Most machines have none, and need no label."""
    return any(_list_copies(environ, cache))


def find(label: str, environ: Environ, cache: Cache) -> bytes | None:
    """Return the first intact library with this label. Raise DamagedError if all are damaged."""
    damage = None
    for copy in _list_copies(environ, cache):
        if copy.label == label:
            try:
                return _read_copy(copy, environ, cache)
            except SourceError as error:
                damage = DamagedError(error.problem, error.advice)
    if damage:
        raise damage
    return None


def has_variants(helper: "Helper", count: int, environ: Environ, cache: Cache) -> bool:
    """Return whether at least `count` intact variants of a helper are available."""
    prefix = _make_label_prefix(helper.name, helper.source.read_bytes())
    intact = set()
    for copy in _list_copies(environ, cache):
        if str(copy.label).startswith(prefix) and copy.label not in intact:
            with suppress(SourceError):
                _read_copy(copy, environ, cache)
                intact.add(copy.label)
        if len(intact) >= count:
            return True
    return False


def covers_triton(environ: Environ, cache: Cache) -> bool:
    """Return whether every helper of the installed Triton is prebuilt. Launchers do not count."""
    try:
        if not _settings.repair(environ) or not has_any(environ, cache):
            return False

        from . import known_helpers

        helpers, doubt = known_helpers.inspect_installed()
        if doubt or not helpers:
            return False
        return all(has_variants(helper, helper.variants, environ, cache) for helper in helpers)
    except (SdkError, OSError):
        return False
