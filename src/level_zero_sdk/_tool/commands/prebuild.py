"""`lz-sdk prebuild`: builds the installed Triton's fixed helpers, with their licence notices.

Triton's own function chooses the flags. It is stopped once it has asked for the build, so nothing
is loaded and no driver is needed.
"""

import importlib
import os
import re
import sys
import sysconfig
import tempfile
from argparse import Namespace
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import redirect_stdout
from pathlib import Path
from typing import NamedTuple

from ... import _activate, _log, _settings
from ..._errors import SdkError, redact
from ..._explain.build import INSTALL_COMPILER
from ..._explain.wheels import WRONG_TRITON
from ..._machine import WINDOWS, linux, packages, process, toolchain
from ..._machine.advice import for_system
from ..._machine.places import is_found
from ..._repairs import gxx, prebuilt, sycl_runtime
from ..._repairs.prebuilt import MIRROR_FOLDER, SUFFIX, stored_offer
from ..._repairs.repair import Build
from ..._sdk import search
from ..._settings import as_path
from ..._store import Store
from ..._store.entry import Entry
from ..._store.files import digest_of
from ..._triton import seam
from ..._triton.attempt import Attempt, Call, compile_only, load_cached, wrap_build
from ..._triton.failure import Unrepaired, cause_lines, dropped_output, findings_of
from ..._triton.job import Job
from ..._values import Sdk
from .. import mirror as mirrors
from . import console

_CANNOT = "cannot build Triton's helpers"
_UNKNOWN = SdkError(
    "this Triton builds its helpers in a way that level-zero-sdk does not know",
    "update level-zero-sdk",
)
_NOTICES = "NOTICES.txt"
# Triton's wheel holds no licence file. These are the holders that its repository names.
_TRITONS_HOLDERS = (
    "Copyright 2023-2024 Intel\nCopyright 2018-2020 Philippe Tillet\nCopyright 2020-2022 OpenAI"
)
_STATEMENT = rb"Copyright \([Cc]\) [ -~]*\w|SPDX-License-Identifier: [ -~]*\w"


def prebuild(arguments: Namespace) -> int:
    store = search.open_store()
    if "://" in (arguments.into or ""):
        raise SdkError(f"{redact(arguments.into)} is not a folder", "name the mirror's folder")
    rows = []
    for helper in _build_missing(store, _prepare):
        entry = helper.entry
        path = os.path.realpath(entry.root / prebuilt.file_name(entry.label))
        row = {"name": helper.name, "key": entry.label, "path": path, "built": helper.is_new}
        row["mirror"] = arguments.into and str(_add_to_mirror(entry, as_path(arguments.into)))
        rows.append(row)
    if arguments.json:
        console.data({"helpers": rows})
    else:
        for row in rows:
            console.value(str(row["mirror"] or row["path"]))
    if not any(row["built"] for row in rows):
        _log.info("the helpers were built already")
    if packages.triton_version() < packages.NO_LAUNCHERS_FROM:
        _log.warning("with Triton up to 3.7.1, kernels still need a compiler for their launchers")
    return 0


def _prepare() -> Sdk:
    if gxx.is_needed(os.environ) and _settings.repair(os.environ):
        try:
            gxx.ensure(os.environ, search.open_store())
        except SdkError as error:
            raise SdkError(f"prebuild needs a compiler, and {error.problem}", error.fix) from None
    elif not WINDOWS:  # There activation may load one. Here nothing is downloaded in vain.
        _require_compiler()
    sdk, changes = _activate.on_request()
    _activate.apply(changes)
    _require_compiler()
    return sdk


def _require_compiler() -> None:
    problem = toolchain.in_use(os.environ).problem
    if problem:
        raise SdkError(f"prebuild needs a compiler, and {problem}", for_system(INSTALL_COMPILER))


class Helper(NamedTuple):
    name: str
    entry: Entry
    is_new: bool


def _build_missing(store: Store, prepare: Callable[[], Sdk]) -> list[Helper]:
    """`prepare` readies the SDK and the compiler. It is called only if something must be built."""
    if not prebuilt.fixed_sources():
        raise SdkError("Intel's Triton is not installed in this Python", WRONG_TRITON.fix_here)
    with tempfile.TemporaryDirectory() as empty, redirect_stdout(sys.stderr):
        os.environ.update(TRITON_CACHE_DIR=empty, LZ_SDK_DISABLE="1")
        calls = {_label_of(call): call for call in _calls()}
        whole = [
            entry for entry in store.entries(prebuilt.HELPER) if entry.state(digests=True) == "ok"
        ]
        entries = {entry.label: entry for entry in whole}
        missing = [label for label in calls if label not in entries]
        if missing:
            sdk = prepare()
            with ThreadPoolExecutor(len(missing)) as pool:
                built = pool.map(lambda label: _build(calls[label], label, sdk, store), missing)
                entries.update(zip(missing, built, strict=True))
    return [Helper(prebuilt.name_in(label), entries[label], label in missing) for label in calls]


def _calls() -> list[Call]:
    """Each call for a fixed helper that Triton may make."""
    loading = load_cached(Call(importlib.import_module, (seam.DRIVER,), {}))
    if loading.error:
        raise _as_sdk_error(_CANNOT, loading, [])
    namespace = vars(loading.helper)
    if not seam.is_expected(namespace.get(seam.COMPILE), namespace):
        raise _UNKNOWN
    build = namespace["_build"]
    # It gives the flags for SYCL only on a machine with a GPU.
    getattr(build, "__globals__", {})["is_xpu"] = lambda: True
    namespace["_build"] = wrap_build(build)
    seam.repair_code_page([namespace])
    function = namespace[seam.COMPILE]
    parameters = function.__code__.co_varnames[: function.__code__.co_argcount]
    calls = []
    for name, file in prebuilt.fixed_sources().items():
        source = namespace.get("Path", Path)(file).read_text()
        calls.append(Call(function, (source, name), {}))
        if "is_lts" in parameters:  # It depends on the user's driver.
            calls.append(Call(function, (source, name), {"is_lts": True}))
    return calls


def _label_of(call: Call) -> str:
    attempt = load_cached(call)
    if attempt.build:
        return prebuilt.label_of(attempt.build)
    if attempt.error and not attempt.stopped:
        raise _as_sdk_error(_CANNOT, attempt, [])
    raise _UNKNOWN


def _build(call: Call, label: str, sdk: Sdk, store: Store) -> Entry:
    name = prebuilt.name_in(label)
    _log.info(f"building {name}")
    job = Job(call, store)
    with tempfile.TemporaryDirectory() as scratch:
        stub = None if WINDOWS or _can_link() else _stub_loader(Path(scratch))

        def decide(build: Build) -> Build:
            build = _for_other_machines(build, sdk, stub)
            return job.supply(build) if _settings.repair(os.environ) else build

        attempt = compile_only(call, decide)
    if attempt.library is None:
        raise _as_sdk_error(_CANNOT, attempt, job.unrepaired)
    with store.locked(prebuilt.HELPER) as stage:
        (stage / _NOTICES).write_text(_notices(sdk), "utf-8")
        entry = prebuilt.publish(store, stage, label, attempt.library, "lz-sdk prebuild")
    _log.info(f"built {name}")
    return entry


def _for_other_machines(build: Build, sdk: Sdk, stub: Path | None) -> Build:
    """It gets torch's runtime, and no path of this machine."""
    build = sycl_runtime.against_torch_runtime(build)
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


def _notices(sdk: Sdk) -> str:
    backend = packages.intel_backend()
    assert backend is not None
    own_files = [*backend.glob("*.c"), *backend.glob("include/*.h")]
    mit_terms = _licence_of("level-zero-sdk").split("\n\n", 2)[-1]
    stdlib = Path(sysconfig.get_path("stdlib"))
    pythons = filter(Path.is_file, [stdlib / "LICENSE.txt", Path(sys.base_prefix, "LICENSE.txt")])
    sections = {
        "Triton for Intel GPUs, under the MIT License or as its files state": (
            f"{_TRITONS_HOLDERS}\n{_statements(own_files)}"
        ),
        "The Level Zero headers, under the MIT License": (
            _statements(sdk.include_dir.glob("level_zero/*.h"))
        ),
        "The MIT License": mit_terms,
        "The SYCL headers, under the licence of Intel's runtime": _licence_of("intel-sycl-rt"),
        "Python's headers, under the Python Software Foundation License": (
            "".join(file.read_text("utf-8", "replace") for file in pythons)
        ),
    }
    parts = ["These helpers hold code that was compiled from the following."]
    parts += [f"== {title} ==\n\n{text.strip()}" for title, text in sections.items()]
    return "\n\n".join(parts) + "\n"


def _statements(sources: Iterable[Path]) -> str:
    text = b"\n".join(source.read_bytes() for source in sources)
    return b"\n".join(sorted(set(re.findall(_STATEMENT, text)))).decode()


def _licence_of(name: str) -> str:
    for wheel in packages.installed(name):
        for file in ("LICENSE.txt", "licenses/LICENSE.txt", "licenses/LICENSE", "LICENSE"):
            for path in wheel.files or ():
                if path.as_posix().endswith(f".dist-info/{file}"):
                    return path.read_binary().decode(errors="replace").replace("\r\n", "\n")
    return f"See the package {name}."


def _add_to_mirror(entry: Entry, folder: Path) -> Path:
    if (entry.root / _NOTICES).is_file():  # One that came from a mirror has left them there.
        notice = (entry.root / _NOTICES).read_bytes()
        mirrors.add_file(folder, f"{MIRROR_FOLDER}/NOTICES-{digest_of(notice)[:12]}.txt", notice)
    return mirrors.add_file(
        folder, f"{MIRROR_FOLDER}/{entry.label}{SUFFIX}", stored_offer(entry).read()
    )


def _as_sdk_error(what: str, attempt: Attempt, unrepaired: Unrepaired) -> SdkError:
    """For a command, which shows no traceback."""
    findings = findings_of(attempt)
    if not findings:
        lines = [f"{what}: {type(attempt.error).__name__}: {attempt.error}"]
        return SdkError("\n".join(lines + dropped_output(attempt)), "run `lz-sdk doctor`")
    *lines, fix = cause_lines(findings, unrepaired)
    return SdkError(
        "\n".join([f"{what}: {findings[0].evidence}", *lines]), fix.removeprefix("fix: ")
    )
