"""What a helper's build needs: the compiler, Python's files, SYCL, and Triton's cache."""

import getpass
import locale
import os
import sys
import sysconfig
import tempfile
import time
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

from ... import _settings
from ..._errors import SdkError
from ..._explain.build import (
    CODE_PAGE,
    COMPILER_FLAGS,
    DEV_FILES,
    INSTALL_COMPILER,
    MSVC_ENVIRONMENT,
    NO_COMPILER,
    OR_PREBUILD,
    SYCL_HEADERS,
)
from ..._explain.loading import LONG_PATH, STALE_CACHE
from ..._explain.wheels import CLASH
from ..._machine import (
    MULTIBYTE_CODE_PAGES,
    WINDOWS,
    interpreter,
    names_in,
    packages,
    sycl,
    system,
    toolchain,
    which,
)
from ..._machine.advice import for_system
from ..._repairs import gxx, prebuilt, python_headers, sycl_runtime, visual_studio
from ..._repairs.prebuilt import HELPER
from ..._settings import Environ, path_list, text
from ..._values import Status
from .. import msvc
from .driver import NO_LOADER
from .facts import ChildFailed, Facts, Remedy, Result, found, ok, only_on

_SYCL_HEADER = "include/sycl/sycl.hpp"
_HELPER_NAMES = ("spirv_utils", "arch_utils", "extension_utils_impl", "__triton_launcher")
_MAX_HELPERS = 40


def check_compiler(facts: Facts) -> Result:
    compiler = toolchain.in_use(facts.activated)
    not_loaded = facts.unrepaired.get(NO_COMPILER.id)
    is_msvc = toolchain.names_msvc(compiler.cxx or "")
    if WINDOWS and not_loaded:
        return _no_msvc(facts, not_loaded, is_needed_by_triton=bool(compiler.problem))
    if compiler.problem and is_msvc:
        return facts.lacking(MSVC_ENVIRONMENT, compiler.problem)
    if compiler.problem or compiler.cxx is None:
        return _no_compiler(facts, not_loaded or SdkError(str(compiler.problem)))
    if is_msvc and not toolchain.gets_msvc_flags(compiler.cxx):
        return found(COMPILER_FLAGS, "failure", f"Triton gives GNU flags to {compiler.cxx}")
    for entry in [*facts.cache.entries(gxx.COMPILER), *facts.cache.entries(visual_studio.MSVC)]:
        if Path(compiler.cxx).is_relative_to(entry.root.resolve()):
            if WINDOWS and entry.state() != "ok":
                damage = SdkError(f"files in {entry.root} are changed or missing")
                return _no_msvc(facts, damage, is_needed_by_triton=True)
            if not facts.quick:
                _try_out(facts, compiler.cxx)
    chosen = text(facts.activated, "CXX")
    if chosen and not which(facts.activated, chosen):
        detail = (
            f"CXX={chosen} is not a program: Triton 3.4 and older fail, later use {compiler.cxx}"
        )
        return Result("warning", detail, "correct CXX, or unset it")
    if toolchain.in_use(facts.environ).needs_msvc:
        return ok(f"{compiler.cxx}, after loading MSVC")
    return ok(compiler.cxx)


def _try_out(facts: Facts, cxx: str) -> None:
    """A compiler that this package has fetched is only ok once it has built something."""
    source = facts.scratch / "trial.cpp"
    source.write_text(gxx.TRIAL)
    if WINDOWS:
        flags = ["/nologo", "/MD", "/LD", "/EHsc", f"/Fo{source}.obj", f"/Fe{source}.dll"]
    else:
        flags = ["-shared", "-fPIC", "-o", f"{source}.so"]
    try:
        facts.run([cxx, str(source), *flags])
    except ChildFailed as failure:
        fix = "set LZ_SDK_CACHE to a folder from which programs may run, then run `lz-sdk fix`"
        raise SdkError(f"{cxx} does not work: {failure.problem}", fix) from None


def _no_msvc(facts: Facts, error: SdkError, *, is_needed_by_triton: bool) -> Result:
    """Inductor needs it even where Triton has another compiler."""
    result = found(NO_COMPILER, "warning", error.problem)
    if is_needed_by_triton:
        result = facts.lacking(NO_COMPILER, error.problem)
    summary = "fetch MSVC and the Windows SDK from Microsoft, 321 MB, with no administrator"
    if _settings.offline(facts.environ):
        refusal = f"LZ_SDK_OFFLINE forbids the download of MSVC: unset it, or {msvc.BY_HAND}"
        return result.with_remedy(Remedy(NO_COMPILER.id, summary, refusal=refusal))
    fetch = partial(msvc.ensure, facts.environ, facts.cache)
    remedy = Remedy(NO_COMPILER.id, summary, action=fetch, licences=msvc.LICENCES)
    return result.with_remedy(remedy._replace(instead=msvc.BY_HAND))


def _no_compiler(facts: Facts, error: SdkError) -> Result:
    detail = error.problem
    if facts.repairs and gxx.is_needed(facts.activated):
        obstacle = gxx.obstacle(facts.environ, facts.cache)
        if obstacle is None:
            summary = "fetch the distribution's g++ into the cache, about 70 MB, without root"
            fetch = partial(gxx.ensure, facts.environ, facts.cache)
            repair = "the first build fetches the distribution's g++ into this package's cache"
            result = facts.repaired(NO_COMPILER, detail, repair)
            return result.with_remedy(Remedy(NO_COMPILER.id, summary, action=fetch))
        detail += f"; {obstacle.problem}"
        error = obstacle
    result = facts.lacking(NO_COMPILER, detail, error.fix or for_system(INSTALL_COMPILER))
    if WINDOWS:
        result = result._replace(fix=f"unset LZ_SDK_COMPILER, then {result.fix}")
    if result.status != "failure":  # Prebuilt helpers serve.
        return result
    if packages.triton_version() < packages.NO_LAUNCHERS_FROM:
        launchers = "this Triton compiles a launcher for each kernel, and those cannot be prebuilt"
        return result._replace(detail=f"{detail}; {launchers}" if facts.prebuilt else detail)
    no_helper = prebuilt.why_none(facts.environ, facts.cache) if facts.repairs else None
    if no_helper:
        detail += f"; {no_helper.problem}"
        return result._replace(detail=detail, fix=f"{no_helper.fix}; or {result.fix}")
    return result._replace(fix=f"{result.fix}{OR_PREBUILD}")


def check_prebuilt(facts: Facts) -> Result:
    entries = facts.store.entries(HELPER)
    for entry in entries:
        if entry.state(digests=True) == "damaged":
            fix = "run `lz-sdk clean`, then `lz-sdk prebuild`"
            return Result("warning", f"the helper in {entry.root} is damaged", fix)
    if facts.prebuilt:
        return ok(f"prebuilt helpers serve Triton: {', '.join(prebuilt.fixed_sources())}")
    no_helper = prebuilt.why_none(facts.environ, facts.cache) if facts.repairs else None
    if no_helper and prebuilt.fixed_sources():
        status: Status = "warning" if toolchain.in_use(facts.activated).problem else "ok"
        detail = f"Triton compiles its own helpers: {no_helper.problem}"
        return Result(status, detail, None if status == "ok" else no_helper.fix)
    if entries and facts.repairs:
        return ok("the stored helpers are for another Triton, Python or SYCL runtime")
    return ok("no prebuilt helper is in use, so Triton compiles its own")


def check_dev_files(facts: Facts) -> Result:
    missing = interpreter.lacking(facts.activated)
    if not missing:
        library = f" and {interpreter.IMPORT_LIBRARY}" if WINDOWS else ""
        return ok(f"the compiler finds {interpreter.HEADER}{library}")
    detail = f"missing: {', '.join(map(str, missing))}"
    if not facts.repairs:
        return found(DEV_FILES, "failure", detail, python_headers.by_hand(facts.environ))
    if python_headers.stored(facts.cache):
        return facts.repaired(DEV_FILES, detail, "Triton gets them from this package's cache")
    obstacle = python_headers.obstacle(facts.environ)
    if obstacle:
        return facts.lacking(DEV_FILES, f"{detail}; {obstacle.problem}", obstacle.fix)
    repair = "the first build gets them from python.org or apt, into this package's cache"
    fetch = partial(python_headers.ensure, facts.environ, facts.cache)
    remedy = Remedy(DEV_FILES.id, "fetch Python's headers into the cache", action=fetch)
    return facts.repaired(DEV_FILES, detail, repair).with_remedy(remedy)


def check_code_page(facts: Facts) -> Result:
    encoding = locale.getpreferredencoding(do_setlocale=False)
    backend = packages.intel_backend()
    repair = "Triton reads and writes its source as UTF-8"
    if backend and (backend / "driver.c").is_file():
        source = packages.unreadable_source(backend)
        if source:
            detail = f"Triton cannot read {source.name} as {encoding}"
            return facts.repaired(CODE_PAGE, detail, repair)
    elif encoding in MULTIBYTE_CODE_PAGES:
        detail = f"Triton 3.7.1 to 3.8 fail under {encoding}"
        return facts.repaired(CODE_PAGE, detail, repair, "warning")
    return ok(f"Python reads text as {encoding}")


def check_long_paths(facts: Facts) -> Result:
    if sys.platform != "win32":
        return only_on("Windows")
    if system.registry(rf"{system.CONTROL}\FileSystem", "LongPathsEnabled") == "1":
        return ok("long paths are enabled")
    detail = "paths are limited to 260 characters, which a long kernel name can pass"
    return found(LONG_PATH, "warning", detail)


def check_clash(facts: Facts) -> Result:
    runtime = sycl.from_pip()
    if runtime is None:
        return ok("pip has installed no SYCL runtime to clash with")
    beside = f"beside pip's intel-sycl-rt {runtime.version}"
    # This one comes before our code: torch itself may load it.
    variable = "PATH" if WINDOWS else "LD_LIBRARY_PATH"
    library = "sycl[0-9]*.dll" if WINDOWS else "libsycl.so*"
    for folder in map(Path, path_list(facts.environ, variable)):
        if any(folder.glob(library)) and folder.resolve().parent != runtime.prefix:
            detail = f"{beside}, {folder} on {variable} has another SYCL runtime"
            return found(CLASH, "warning", detail)
    root = _used_oneapi(facts)
    if root is None or root.resolve() == runtime.prefix:
        return ok(f"only pip's intel-sycl-rt {runtime.version} is in use")
    clash = sycl_runtime.certain_clash(root, facts.environ)
    if clash:
        repair = "Triton's helpers are built against torch's own SYCL runtime"
        return facts.repaired(CLASH, clash, repair)
    detail = f"{beside}, Triton builds against {root}"
    if facts.repairs:
        return ok(f"{detail}, or against pip's if that does not load")
    return found(CLASH, "warning", detail)


def check_headers(facts: Facts) -> Result:
    chosen = text(facts.environ, "TRITON_INTEL_SYCL_COMPILER")
    if chosen.startswith("dpclang") and packages.triton_version() >= (3, 8):
        return Result("skipped", f"Triton asks pkg-config for those of {chosen}")
    root = _used_oneapi(facts)
    runtime = sycl.from_pip()
    if runtime and runtime.version.startswith("2024"):  # Triton refuses these.
        runtime = None
    if root and (root / _SYCL_HEADER).is_file():
        why = "beside icpx" if which(facts.environ, "icpx") else "under ONEAPI_ROOT"
        return ok(f"{root / _SYCL_HEADER}, {why}")
    if root and not (runtime and facts.repairs):
        why = "beside icpx" if which(facts.environ, "icpx") else "under ONEAPI_ROOT"
        detail = f"Triton looks {why}, but {root / _SYCL_HEADER} is missing"
        how = "take icpx off PATH" if which(facts.environ, "icpx") else "unset ONEAPI_ROOT"
        return found(CLASH, "failure", detail, "" if runtime else f"{how}, or repair that oneAPI")
    if runtime is None:
        detail = "there is no icpx, ONEAPI_ROOT, or intel-sycl-rt of 2025 or later"
        return found(SYCL_HEADERS, "failure" if packages.intel_backend() else "warning", detail)
    if not (runtime.prefix / _SYCL_HEADER).is_file():
        return found(SYCL_HEADERS, "failure", f"{runtime.prefix / _SYCL_HEADER} is missing")
    return ok(f"{runtime.prefix / _SYCL_HEADER}, from intel-sycl-rt {runtime.version}")


def _used_oneapi(facts: Facts) -> Path | None:
    """The system oneAPI that the installed Triton takes SYCL from."""
    root = sycl.named_oneapi(facts.environ)
    # After 3.8.0 Triton passes over a ONEAPI_ROOT that holds no compiler.
    looks_inside = packages.intel_backend() and packages.triton_version() > (3, 8, 0)
    if root and looks_inside and not which(facts.environ, "icpx"):
        return root if (root / _SYCL_HEADER).is_file() else None
    return root


def check_cache(facts: Facts) -> Result:
    helpers = list(_cached_helpers(facts.environ, 0.2 if facts.quick else 10))
    helpers = sorted(helpers, key=lambda path: "launcher" in path)[:_MAX_HELPERS]
    if not helpers:
        return ok("no helper is cached")
    if WINDOWS and facts.loader is None:  # Its error does not say which library is missing.
        return NO_LOADER
    stale = []
    for path, error in facts.ask("load", *helpers, fix=STALE_CACHE.fix_here)["errors"].items():
        if facts.loader or "ze_loader" not in error:
            stale.append(f"{path}: {error}")
    if stale:
        detail = f"{len(stale)} of {len(helpers)} helpers no longer load, such as {stale[0]}"
        repair = "it is built again under another key, and nothing is deleted"
        return facts.repaired(STALE_CACHE, detail, repair, "warning")
    return ok(f"none of {len(helpers)} cached helpers is stale")


def _cached_helpers(environ: Environ, seconds: float) -> Iterator[str]:
    """The helpers for this Python. A large cache is searched only for as long as is allowed."""
    tagged = sysconfig.get_config_var("EXT_SUFFIX")
    plain = os.path.splitext(tagged)[1]
    wanted = {name + suffix for name in _HELPER_NAMES for suffix in (tagged, plain)}
    deadline = time.monotonic() + seconds
    for cache in _caches(environ):
        for entry in names_in(cache):
            if time.monotonic() > deadline:
                return
            for name in wanted.intersection(names_in(cache / entry)):
                yield str(cache / entry / name)


def _caches(environ: Environ) -> Iterator[Path]:
    home = environ.get("TRITON_HOME") or os.path.expanduser("~")
    yield Path(environ.get("TRITON_CACHE_DIR") or f"{home}/.triton/cache")
    with suppress(KeyError, OSError, ImportError):  # A container's arbitrary user has no name.
        inductor = environ.get("TORCHINDUCTOR_CACHE_DIR")
        inductor = inductor or f"{tempfile.gettempdir()}/torchinductor_{getpass.getuser()}"
        # Loading a library runs it, and anyone can plant one under that name in /tmp.
        if sys.platform == "win32" or os.lstat(inductor).st_uid == os.geteuid():
            yield from Path(inductor).glob("triton/*")
