"""Builds the installed Triton's fixed helpers for the store. It runs in `lz-sdk prebuild` alone.

Triton's own function chooses the flags. It is stopped once it has asked for the build, so nothing
is loaded and no driver is needed.
"""

import importlib
import os
import sys
import tempfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import redirect_stdout
from pathlib import Path
from typing import NamedTuple

from .. import _log, _settings
from .._cures import oneapi
from .._errors import SdkError
from .._machine import WINDOWS, linux, process, toolchain
from .._machine.build import Build
from .._machine.places import is_found
from .._prebuilt import key, notices, stored
from .._problems.wheels import WRONG_TRITON
from .._sdk.sdk import Sdk
from .._store import Store
from .._store.entry import Entry
from . import code_page, failure, seam
from .attempt import Call, compile_only, load_cached, wrap_build
from .job import Job

_CANNOT = "cannot build Triton's helpers"
_UNKNOWN = SdkError(
    "this Triton builds its helpers in a way that level-zero-sdk does not know",
    "update level-zero-sdk",
)


class Helper(NamedTuple):
    name: str
    entry: Entry
    is_new: bool


def prebuild(store: Store, prepare: Callable[[], Sdk]) -> list[Helper]:
    """`prepare` readies the SDK and the compiler. It is called only if something must be built."""
    if not key.sources():
        raise SdkError("Intel's Triton is not installed in this Python", WRONG_TRITON.fix_here)
    with tempfile.TemporaryDirectory() as empty, redirect_stdout(sys.stderr):
        os.environ.update(TRITON_CACHE_DIR=empty, LZ_SDK_DISABLE="1")
        calls = {_label_of(call): call for call in _calls()}
        whole = [
            entry for entry in store.entries(stored.HELPER) if entry.state(digests=True) == "ok"
        ]
        entries = {entry.label: entry for entry in whole}
        missing = [label for label in calls if label not in entries]
        if missing:
            sdk = prepare()
            with ThreadPoolExecutor(len(missing)) as pool:
                built = pool.map(lambda label: _build(calls[label], label, sdk, store), missing)
                entries.update(zip(missing, built, strict=True))
    return [Helper(stored.name_in(label), entries[label], label in missing) for label in calls]


def _calls() -> list[Call]:
    """Each call for a fixed helper that Triton may make."""
    loading = load_cached(Call(importlib.import_module, (seam.DRIVER,), {}))
    if loading.error:
        raise failure.as_sdk_error(_CANNOT, loading, [])
    namespace = vars(loading.helper)
    if not seam.is_expected(namespace.get(seam.COMPILE), namespace):
        raise _UNKNOWN
    build = namespace["_build"]
    # It gives the flags for SYCL only on a machine with a GPU.
    getattr(build, "__globals__", {})["is_xpu"] = lambda: True
    namespace["_build"] = wrap_build(build)
    code_page.repair([namespace])
    function = namespace[seam.COMPILE]
    parameters = function.__code__.co_varnames[: function.__code__.co_argcount]
    calls = []
    for name, file in key.sources().items():
        source = namespace.get("Path", Path)(file).read_text()
        calls.append(Call(function, (source, name), {}))
        if "is_lts" in parameters:  # It depends on the user's driver.
            calls.append(Call(function, (source, name), {"is_lts": True}))
    return calls


def _label_of(call: Call) -> str:
    attempt = load_cached(call)
    if attempt.build:
        return key.label_of(attempt.build)
    if attempt.error and not attempt.stopped:
        raise failure.as_sdk_error(_CANNOT, attempt, [])
    raise _UNKNOWN


def _build(call: Call, label: str, sdk: Sdk, store: Store) -> Entry:
    name = stored.name_in(label)
    _log.info(f"building {name}")
    job = Job(call, store)
    with tempfile.TemporaryDirectory() as scratch:
        stub = None if WINDOWS or _can_link() else _stub_loader(Path(scratch))

        def decide(build: Build) -> Build:
            build = _for_other_machines(build, sdk, stub)
            return job.supply(build) if _settings.repair(os.environ) else build

        attempt = compile_only(call, decide)
    if attempt.library is None:
        raise failure.as_sdk_error(_CANNOT, attempt, job.unrepaired)
    with store.locked(stored.HELPER) as stage:
        (stage / notices.NAME).write_text(notices.for_helpers(sdk), "utf-8")
        entry = stored.publish(store, stage, label, attempt.library, "lz-sdk prebuild")
    _log.info(f"built {name}")
    return entry


def _for_other_machines(build: Build, sdk: Sdk, stub: Path | None) -> Build:
    """It gets torch's runtime, and no path of this machine."""
    build = oneapi.against_torch_runtime(build)
    flags = [flag for flag in build.flags if not flag.startswith("-Wl,-rpath")]
    # Triton has read the SDK's variables already.
    include_dirs = [str(sdk.include_dir), *build.include_dirs]
    library_dirs = list(build.library_dirs)
    if WINDOWS:
        library_dirs.insert(0, str(sdk.library_dir))
    if stub:
        library_dirs.append(str(stub.parent))
        flags += ["-Wl,--no-as-needed", str(stub)]
    return build._replace(flags=flags, include_dirs=include_dirs, library_dirs=library_dirs)


def _can_link() -> bool:
    listed = is_found(linux.LINK_NAME, [], os.environ, ["LIBRARY_PATH"])
    return listed or linux.system_can_link()


def _stub_loader(folder: Path) -> Path:
    """With no driver, an empty library lends the loader's name to the linker."""
    stub = folder / linux.LINK_NAME
    cxx = str(toolchain.in_use(os.environ).cxx)
    command = [cxx, "-shared", "-xc++", os.devnull, f"-Wl,-soname,{linux.SONAME}", "-o", str(stub)]
    outcome = process.run(command, os.environ, 300)
    if outcome.code != 0:
        raise SdkError(f"{cxx} {outcome.ending}: {outcome.lines[-1]}", "check that compiler")
    return stub
