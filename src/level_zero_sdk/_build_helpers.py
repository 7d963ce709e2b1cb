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
from ._explain.known.build import install_compiler
from ._gpu_runtime import find_loader
from ._prebuilt import cached, notices
from ._prebuilt.cached import HELPER
from ._sdk import Sdk
from ._system import WINDOWS, libraries, loader, process
from ._system.paths import is_found
from ._triton import helper_calls, oneapi
from ._triton.attempt import compile_only
from ._triton.build import Build
from ._triton.calls import Call
from ._triton.job import Job

_STUB_SECONDS = 300


class Stored(NamedTuple):
    """One variant of a helper that is in the cache."""

    entry: Entry
    is_new: bool


def build_missing(cache: Cache) -> list[Stored]:
    """Build, side by side, each variant that is missing from the cache or damaged."""
    entries = {}
    for entry in cache.entries(HELPER):
        if entry.state(checksums=True) == "ok":
            entries[entry.label] = entry

    with helper_calls.calls_by_label() as calls:
        missing = [label for label in calls if label not in entries]
        if missing:
            sdk = _prepare_sdk_and_compiler(cache)
            with ThreadPoolExecutor(len(missing)) as pool:
                built = pool.map(lambda label: _build(calls[label], label, sdk, cache), missing)
                entries.update(zip(missing, built, strict=True))
    return [Stored(entries[label], is_new=label in missing) for label in calls]


def _prepare_sdk_and_compiler(cache: Cache) -> Sdk:
    """Fetch what a build needs, and put it in this process's variables."""
    if gxx.is_needed(os.environ) and _settings.repair(os.environ):
        try:
            gxx.ensure(os.environ, cache)
        except SdkError as error:
            raise SdkError(f"prebuild needs a compiler, and {error.problem}", error.fix) from None
    elif not WINDOWS:  # There, activation may still load MSVC.
        _require_compiler()  # Before the SDK is downloaded in vain.
    sdk, changes = _activate.plan_on_request()
    _activate.apply(changes)
    _require_compiler()
    return sdk


def _require_compiler() -> None:
    problem = toolchain.in_use(os.environ).problem
    if problem:
        raise SdkError(f"prebuild needs a compiler, and {problem}", install_compiler())


def _build(call: Call, label: str, sdk: Sdk, cache: Cache) -> Entry:
    """Compile one variant of a helper, and store it with its licence notices."""
    name = cached.name_in(label)
    _log.info(f"building {name}")
    library = _compile(call, sdk, cache)
    entry = cached.add_built(
        cache, cached.Built(label, library, notices.for_helpers(sdk.include_dir))
    )
    _log.info(f"built {name}")
    return entry


def _compile(call: Call, sdk: Sdk, cache: Cache) -> bytes:
    """Have Triton compile a helper for other machines, and return the library."""
    job = Job(call, cache)
    with tempfile.TemporaryDirectory() as scratch:
        stub = None
        if not WINDOWS and not _can_link_loader():
            stub = _build_stub_loader(Path(scratch))

        def decide(asked: Build) -> Build:
            build = _for_other_machines(asked, sdk, stub)
            if _settings.repair(os.environ):
                return job.supply(build)
            return build

        attempt = compile_only(call, decide)
    if attempt.library is None:
        raise helper_calls.as_sdk_error(attempt, job.unrepaired)
    return attempt.library


def _for_other_machines(build: Build, sdk: Sdk, stub: Path | None) -> Build:
    """Change a build to use torch's own runtime, and to leave no path of ours in the library."""
    build = oneapi.against_torch_runtime(build)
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


def _can_link_loader() -> bool:
    is_listed = is_found(libraries.LINK_NAME, [], os.environ, ["LIBRARY_PATH"])
    return is_listed or loader.is_found_by_linker(find_loader(os.environ))


def _build_stub_loader(folder: Path) -> Path:
    """Build an empty library with the loader's name, for the linker of a machine with no driver."""
    stub = folder / libraries.LINK_NAME
    cxx = str(toolchain.in_use(os.environ).cxx)
    command = [
        cxx,
        "-shared",
        "-xc++",
        os.devnull,
        f"-Wl,-soname,{libraries.LOADER}",
        "-o",
        str(stub),
    ]
    outcome = process.run(command, os.environ, _STUB_SECONDS)
    if outcome.code != 0:
        raise SdkError(f"{cxx} {outcome.ending}: {outcome.lines[-1]}", "check that compiler")
    return stub
