"""Builds the installed Triton's helpers into the cache, for `prebuild` and `fix`.

Triton's own function makes each build. It is stopped before it loads the library, so no GPU and no
driver are needed. This imports Triton and patches it, so the process must not run kernels later.
"""

import os
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from . import _activate, _log, _settings
from ._cache import Cache
from ._cache.entry import Entry
from ._compiler import gxx, toolchain
from ._errors import SdkError
from ._explain.known.build import INSTALL_COMPILER
from ._gpu_runtime import find_loader
from ._prebuilt import cached, notices
from ._prebuilt.cached import HELPER
from ._sdk import Sdk
from ._system import WINDOWS, libraries, loader, process
from ._system.paths import is_found
from ._triton import failure, helper_calls, oneapi, repairs
from ._triton.attempt import make_attempt
from ._triton.calls import Build, Call

_STUB_SECONDS = 300
_NEEDS_COMPILER = "Building the helpers needs a compiler."


class Stored(NamedTuple):
    """One variant of a helper that is in the cache."""

    entry: Entry
    is_new: bool


def build_missing(cache: Cache) -> list[Stored]:
    """Build the helper variants that the cache lacks, in parallel. Return all variants."""
    entries = {}
    for entry in cache.entries(HELPER):
        if entry.state(checksums=True) == "ok":
            entries[entry.label] = entry

    with helper_calls.collect_calls() as calls:
        missing = [label for label in calls if label not in entries]
        if missing:
            sdk = _prepare_sdk_and_compiler(cache)
            with ThreadPoolExecutor(len(missing)) as pool:
                built = pool.map(lambda label: _build(calls[label], label, sdk, cache), missing)
                entries.update(zip(missing, built, strict=True))
    return [Stored(entries[label], is_new=label in missing) for label in calls]


def _prepare_sdk_and_compiler(cache: Cache) -> Sdk:
    """Get the SDK and a compiler, and set this process's variables for them. Return the SDK."""
    if gxx.is_needed(os.environ) and _settings.repair(os.environ):
        try:
            gxx.ensure(os.environ, cache)
        except SdkError as error:
            raise SdkError(f"{_NEEDS_COMPILER} {error.problem}", error.advice) from None
    elif not WINDOWS:  # On Windows, activation may still load MSVC.
        _require_compiler()  # Fail before the SDK is downloaded.
    sdk, changes = _activate.plan_on_request()
    _activate.apply(changes)
    _require_compiler()
    return sdk


def _require_compiler() -> None:
    """Raise SdkError unless Triton would find a working compiler."""
    problem = toolchain.find_compiler(os.environ).problem
    if problem:
        raise SdkError(f"{_NEEDS_COMPILER} {problem}", INSTALL_COMPILER)


def _build(call: Call, label: str, sdk: Sdk, cache: Cache) -> Entry:
    """Have Triton compile one variant of a helper, and add it to the cache under this label."""
    name = cached.read_name(label)
    _log.info(f"Building {name}")
    errors: repairs.RepairErrors = []
    with tempfile.TemporaryDirectory() as scratch:
        stub = None if WINDOWS else _build_stub_loader_if_needed(Path(scratch))

        def change_build(asked: Build) -> Build:
            build = _make_portable(asked, sdk, stub)
            if _settings.repair(os.environ):
                return repairs.complete_build(build, cache, errors)
            return build

        attempt = make_attempt(call, change_build, load=False)
    if attempt.library is None:
        raise failure.make_command_error(attempt, errors)
    built = cached.Built(label, attempt.library, notices.collect(sdk.include_dir))
    entry = cached.add_built(cache, built)
    _log.info(f"Built {name}")
    return entry


def _make_portable(build: Build, sdk: Sdk, stub: Path | None) -> Build:
    """Change a build so that its library works on other machines.

    The library uses torch's own SYCL runtime, and contains no path of this machine. `stub` is an
    empty Level Zero loader to link with, if this machine has no real one.
    """
    build = oneapi.use_torch_runtime(build)
    flags = [flag for flag in build.flags if not flag.startswith("-Wl,-rpath")]
    # Triton read the SDK's variables when it was first asked, before they were set.
    include_dirs = [str(sdk.include_dir), *build.include_dirs]
    library_dirs = list(build.library_dirs)
    if WINDOWS:
        library_dirs.insert(0, str(sdk.library_dir))
    if stub:
        library_dirs.append(str(stub.parent))
        # The stub has no symbols, so the linker would otherwise drop it as unused.
        flags += ["-Wl,--no-as-needed", str(stub)]
    return build._replace(flags=flags, include_dirs=include_dirs, library_dirs=library_dirs)


def _build_stub_loader_if_needed(folder: Path) -> Path | None:
    """If the linker cannot find a Level Zero loader, build an empty one in `folder`."""
    is_listed = is_found(libraries.LINK_NAME, [], os.environ, ["LIBRARY_PATH"])
    if is_listed or loader.is_found_by_linker(find_loader(os.environ)):
        return None
    stub = folder / libraries.LINK_NAME
    cxx = str(toolchain.find_compiler(os.environ).cxx)
    command = [cxx, "-shared", "-xc++", os.devnull, "-o", str(stub)]
    command.append(f"-Wl,-soname,{libraries.LOADER}")
    outcome = process.run(command, os.environ, _STUB_SECONDS)
    if outcome.code != 0:
        raise SdkError(f"{cxx} {outcome.ending}: {outcome.lines[-1]}", "Check that compiler")
    return stub
