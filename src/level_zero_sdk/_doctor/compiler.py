"""Checks what a build needs: a compiler or prebuilt helpers, Python's files, and the code page."""

import locale
from functools import partial
from pathlib import Path

from .. import _settings
from .._advice.render import render_inline
from .._cache.entry import Entry
from .._compiler import (
    gxx,
    msvc_download,
    python_files,
    python_headers,
    python_headers_download,
    sample_build,
    toolchain,
)
from .._compiler.gxx import COMPILER
from .._compiler.msvc import INSTALL_BUILD_TOOLS, MSVC
from .._errors import SdkError
from .._explain.known.build import (
    CODE_PAGE,
    COMPILER_FLAGS,
    DEV_FILES,
    MSVC_ENVIRONMENT,
    NO_COMPILER,
    install_compiler,
    or_prebuild,
)
from .._prebuilt import known_helpers, mirrors
from .._prebuilt.cached import HELPER
from .._settings import text
from .._system import MULTIBYTE_CODE_PAGES, WINDOWS, advice, interpreter, packages
from .._system.paths import which
from .facts import ChildFailed, Facts, Remedy, Result, found, ok


def check_compiler(facts: Facts) -> Result:
    """Check the compiler that Triton would choose, and that Inductor has one too."""
    compiler = toolchain.in_use(facts.activated)
    not_loaded = facts.unrepaired.get(NO_COMPILER.id)
    is_msvc = toolchain.names_msvc(compiler.cxx or "")
    if WINDOWS and not_loaded:
        return _no_msvc(facts, not_loaded.problem, is_needed_by_triton=bool(compiler.problem))
    if compiler.problem and is_msvc:
        return facts.lacking(MSVC_ENVIRONMENT, compiler.problem)
    if compiler.problem or compiler.cxx is None:
        return _no_compiler(facts, not_loaded or SdkError(str(compiler.problem)))
    if is_msvc and not toolchain.gets_msvc_flags(compiler.cxx):
        return found(COMPILER_FLAGS, "failure", f"Triton gives GNU flags to {compiler.cxx}")
    return _judge_found_compiler(facts, compiler.cxx)


def _judge_found_compiler(facts: Facts, cxx: str) -> Result:
    entry = _entry_of(cxx, facts)
    if entry and WINDOWS and entry.state() != "ok":
        damage = f"files in {entry.root} are changed or missing"
        return _no_msvc(facts, damage, is_needed_by_triton=True)
    if entry and not facts.quick:
        _try_out(facts, cxx)

    chosen = text(facts.activated, "CXX")
    if chosen and not which(facts.activated, chosen):
        detail = f"CXX={chosen} is not a program: Triton 3.4 and older fail, later use {cxx}"
        return Result("warning", detail, "correct CXX, or unset it")
    if gxx.is_needed_by_inductor(facts.activated):
        return _no_gxx_for_inductor(facts, cxx)
    if toolchain.in_use(facts.environ).needs_msvc:
        return ok(f"{cxx}, after loading MSVC")
    return ok(cxx)


def _entry_of(cxx: str, facts: Facts) -> Entry | None:
    """Find the cache's entry that holds this compiler, if it is one that we have fetched."""
    for entry in [*facts.cache.entries(COMPILER), *facts.cache.entries(MSVC)]:
        if Path(cxx).is_relative_to(entry.root.resolve()):
            return entry
    return None


def _try_out(facts: Facts, cxx: str) -> None:
    """Raise an error unless the compiler builds something."""
    try:
        command, _ = sample_build.prepare(cxx, sample_build.Library(), facts.scratch)
        facts.run(command)
    except ChildFailed as failure:
        fix = "set LZ_SDK_CACHE to a folder from which programs may run"
        fix = advice.unless_frozen(f"{fix}, then run {advice.lz_sdk('fix')}", fix)
        raise SdkError(f"{cxx} does not work: {failure.problem}", fix) from None


def _no_msvc(facts: Facts, detail: str, *, is_needed_by_triton: bool) -> Result:
    """Report that MSVC is missing. Inductor needs it even where Triton has another compiler."""
    result = found(NO_COMPILER, "warning", detail)
    if is_needed_by_triton:
        result = facts.lacking(NO_COMPILER, detail)
    summary = "fetch MSVC and the Windows SDK from Microsoft, with no administrator"
    if _settings.offline(facts.environ):
        refusal = f"LZ_SDK_OFFLINE forbids the download of MSVC: unset it, or {INSTALL_BUILD_TOOLS}"
        return result.with_remedy(Remedy(NO_COMPILER.id, summary, refusal=refusal))
    remedy = Remedy(
        NO_COMPILER.id,
        summary,
        action=partial(msvc_download.ensure, facts.environ, facts.cache),
        download_bytes=msvc_download.DOWNLOAD_BYTES,
        licences=msvc_download.LICENCES,
        instead=render_inline(INSTALL_BUILD_TOOLS),
    )
    return result.with_remedy(remedy)


def _fetch_gxx(facts: Facts) -> Remedy:
    return Remedy(
        NO_COMPILER.id,
        "fetch the distribution's g++ into the cache, without root",
        action=partial(gxx.ensure, facts.environ, facts.cache),
        download_bytes=gxx.DOWNLOAD_BYTES,
    )


def _no_gxx_for_inductor(facts: Facts, cxx: str) -> Result:
    """Report that Triton has a compiler which Inductor does not take."""
    detail = f"Triton has {cxx}, but Inductor looks for g++, for graphs with a part on the CPU"
    if not facts.repairs or gxx.find_skip_reason(facts.environ, facts.cache):
        name_it = f"run {advice.command(['export', f'CXX={cxx}'])}"
        result = Result("warning", detail, advice.either(install_compiler(), name_it))
        return _add_manual_step(result, NO_COMPILER.id, "install g++")
    if gxx.find_cached(facts.cache):
        return facts.repaired(NO_COMPILER, detail, "Inductor gets the g++ in the cache")
    repair = "the first such graph fetches the distribution's g++ into this package's cache"
    return facts.repaired(NO_COMPILER, detail, repair).with_remedy(_fetch_gxx(facts))


def _no_compiler(facts: Facts, error: SdkError) -> Result:
    """Report that Triton has no compiler, with the g++ that can be fetched, or why none can."""
    detail = error.problem
    if facts.repairs and gxx.is_needed(facts.activated):
        obstacle = gxx.find_skip_reason(facts.environ, facts.cache)
        if obstacle is None:
            repair = "the first build fetches the distribution's g++ into this package's cache"
            return facts.repaired(NO_COMPILER, detail, repair).with_remedy(_fetch_gxx(facts))
        detail += f"; {obstacle.problem}"
        error = obstacle
    fix = error.fix or install_compiler()
    if WINDOWS:  # Only this setting keeps MSVC's own repair from speaking.
        fix = f"unset LZ_SDK_COMPILER, then {fix}"
    result = facts.lacking(NO_COMPILER, detail, fix)
    if result.status != "failure":
        return result
    result = _with_word_on_prebuilding(result, facts)
    return _add_manual_step(result, NO_COMPILER.id, "install a C++ compiler")


def _add_manual_step(result: Result, problem: str, summary: str) -> Result:
    """Put the advice in the plan as a skipped step, so that it is read before any download."""
    remedy = Remedy(problem, summary, refusal=str(result.fix), notes=[result.detail])
    return result.with_remedy(remedy)


def _with_word_on_prebuilding(result: Result, facts: Facts) -> Result:
    """Say whether prebuilt helpers could take the place of a compiler, or why they do not."""
    if packages.triton_has_launchers():
        if not facts.cover.is_whole:
            return result
        launchers = "this Triton compiles a launcher for each kernel, and those cannot be prebuilt"
        return result._replace(detail=f"{result.detail}; {launchers}")
    gap = _gap_in_prebuilt_helpers(facts)
    if gap:
        fix = advice.either(gap.fix, str(result.fix))
        return result._replace(detail=f"{result.detail}; {gap.problem}", fix=fix)
    return result._replace(fix=f"{result.fix}{or_prebuild()}")


def _gap_in_prebuilt_helpers(facts: Facts) -> SdkError | None:
    """Say why the helpers that the user has, or has a mirror for, are not all that Triton needs."""
    if not facts.repairs:
        return None
    if facts.cover.lacking:
        problem = f"the prebuilt helpers lack {', '.join(facts.cover.lacking)} or a variant of it"
        again = f"run {advice.lz_sdk('prebuild')} again, on a machine that has a compiler"
        return SdkError(problem, advice.unless_frozen(again))
    return facts.cover.doubt or mirrors.explain_missing_helper(facts.environ, facts.cache)


def check_prebuilt(facts: Facts) -> Result:
    """Check that the stored helpers are whole, and say how much of Triton they cover."""
    entries = facts.scratch_cache.entries(HELPER)
    for entry in entries:
        if entry.state(checksums=True) == "damaged":
            fix = f"run {advice.lz_sdk('clean')}, then {advice.lz_sdk('prebuild')}"
            detail = f"the helper in {entry.root} is damaged"
            return Result("warning", detail, advice.unless_frozen(fix, f"delete {entry.root}"))
    if facts.cover.is_whole:
        return ok(f"prebuilt helpers serve Triton: {', '.join(facts.cover.served)}")

    gap = _gap_in_prebuilt_helpers(facts)
    if gap and known_helpers.list_names():
        detail = f"Triton compiles its own helpers: {gap.problem}"
        if toolchain.in_use(facts.activated).problem:
            return Result("warning", detail, gap.fix)
        return ok(detail)
    if entries and facts.repairs:
        return ok("the stored helpers are for another Triton, Python or SYCL runtime")
    return ok("no prebuilt helper is in use, so Triton compiles its own")


def check_dev_files(facts: Facts) -> Result:
    """Check that a compiler finds Python's header, and on Windows its import library."""
    missing = interpreter.lacking(facts.activated)
    if not missing:
        library = f" and {interpreter.IMPORT_LIBRARY}" if WINDOWS else ""
        return ok(f"the compiler finds {interpreter.HEADER}{library}")
    detail = f"missing: {', '.join(map(str, missing))}"
    if not facts.repairs:
        return found(
            DEV_FILES, "failure", detail, render_inline(python_files.advise_manual_install())
        )
    if python_headers.find_cached(facts.cache):
        repair = "Triton and Inductor get them from this package's cache"
        return facts.repaired(DEV_FILES, detail, repair)
    obstacle = python_headers_download.find_skip_reason(facts.environ)
    if obstacle:
        result = facts.lacking(DEV_FILES, f"{detail}; {obstacle.problem}", obstacle.fix)
        if result.status != "failure":
            return result
        return _add_manual_step(result, DEV_FILES.id, "install Python's headers")

    repair = "the first build gets them from python.org or apt, into this package's cache"
    fetch = partial(python_headers.ensure, facts.environ, facts.cache)
    remedy = Remedy(DEV_FILES.id, "fetch Python's headers into the cache", action=fetch)
    return facts.repaired(DEV_FILES, detail, repair).with_remedy(remedy)


def check_code_page(facts: Facts) -> Result:
    """Check that Triton can read its own C files in this system's encoding."""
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
