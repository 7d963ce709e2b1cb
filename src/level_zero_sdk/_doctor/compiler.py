"""Checks what a build needs: a compiler or prebuilt helpers, Python's headers, and the encoding."""

import locale
from functools import partial
from pathlib import Path

from .. import _settings
from .._advice import FIX, advise
from .._compiler import (
    gxx,
    msvc_download,
    python_files,
    python_headers,
    python_headers_download,
    sample_build,
    toolchain,
)
from .._compiler.gxx import COMPILER, INSTALL_GXX
from .._compiler.msvc import INSTALL_BUILD_TOOLS, MSVC
from .._errors import SdkError
from .._explain.known.build import (
    CODE_PAGE,
    COMPILER_FLAGS,
    DEV_FILES,
    MSVC_ENVIRONMENT,
    NO_COMPILER,
    PREBUILD_ELSEWHERE,
)
from .._prebuilt import known_helpers, mirrors
from .._prebuilt.cached import HELPER
from .._settings import text
from .._system import MULTIBYTE_CODE_PAGES, WINDOWS, interpreter, packages
from .._system.paths import which
from .child_runner import ChildFailed
from .facts import Facts, Result, Step, ok, report_problem

_PREBUILD = ("lz-sdk", "prebuild")
_THEN_DOWNLOAD_MSVC = advise("Download MSVC, which needs no administrator rights", FIX, then=True)


def check_compiler(facts: Facts) -> Result:
    """Check the compiler that Triton would choose, and that Inductor also has a compiler."""
    compiler = toolchain.find_compiler(facts.activated)
    cxx = compiler.cxx
    activation_error = facts.unrepaired.get(NO_COMPILER.id)
    is_msvc = toolchain.is_msvc(cxx or "")
    if WINDOWS and activation_error:
        return _report_no_msvc(facts, activation_error.problem, for_triton=bool(compiler.problem))
    if compiler.problem and is_msvc:
        return facts.report_missing(MSVC_ENVIRONMENT, compiler.problem)
    if compiler.problem or cxx is None:
        return _report_no_compiler(facts, activation_error or SdkError(str(compiler.problem)))
    if is_msvc and not toolchain.gets_msvc_flags(cxx):
        detail = f"Triton does not recognize {cxx} as MSVC, so it passes GNU flags that fail."
        return report_problem(COMPILER_FLAGS, "failure", detail)

    for entry in [*facts.cache.entries(COMPILER), *facts.cache.entries(MSVC)]:
        if not Path(cxx).is_relative_to(entry.root.resolve()):
            continue
        if WINDOWS and entry.state() != "ok":
            detail = (
                f"The downloaded MSVC is damaged. Files in {entry.root} are changed or missing."
            )
            return _report_no_msvc(facts, detail, for_triton=True)
        if not facts.quick:
            _test_downloaded_compiler(facts, cxx)

    chosen = text(facts.activated, "CXX")
    if chosen and not which(facts.activated, chosen):
        detail = (
            f"CXX is set to {chosen}, but there is no such program. Triton 3.4 and older will "
            f"fail, and newer versions will use {cxx}."
        )
        return Result("warning", detail, advise("Set CXX to a C++ compiler, or unset it"))
    if gxx.is_needed_by_inductor(facts.activated):
        return _report_no_gxx_for_inductor(facts, cxx)
    if toolchain.find_compiler(facts.environ).needs_msvc:
        return ok(f"Triton uses {cxx}, after loading MSVC's environment.")
    return ok(f"Triton uses {cxx}.")


def _test_downloaded_compiler(facts: Facts, cxx: str) -> None:
    """Build a small library with a compiler from the cache. Raise SdkError if that fails."""
    try:
        command, _ = sample_build.prepare(cxx, sample_build.Library(), facts.scratch)
        facts.run(command)
    except ChildFailed as error:
        fix = advise("Set LZ_SDK_CACHE to a folder where programs are allowed to run")
        fix += advise("Download the compiler again", FIX, then=True)
        raise SdkError(f"The compiler {cxx} does not work. {error.problem}", fix) from None


def _report_no_msvc(facts: Facts, detail: str, *, for_triton: bool) -> Result:
    """Report that MSVC is missing, with the step that downloads it.

    If Triton has another compiler, only Inductor needs MSVC, and the result is a warning.
    """
    if for_triton:
        result = facts.report_missing(NO_COMPILER, detail)
    else:
        result = report_problem(NO_COMPILER, "warning", detail)
    summary = "Download MSVC and the Windows SDK from Microsoft (no administrator rights needed)"
    if _settings.offline(facts.environ):
        step = Step(
            NO_COMPILER.id,
            summary,
            skip_reason="MSVC cannot be downloaded, because LZ_SDK_OFFLINE is set.",
            skip_advice=advise("Remove the environment variable LZ_SDK_OFFLINE")
            + _THEN_DOWNLOAD_MSVC
            + INSTALL_BUILD_TOOLS,
        )
    else:
        step = Step(
            NO_COMPILER.id,
            summary,
            action=partial(msvc_download.ensure, facts.environ, facts.cache),
            download_bytes=msvc_download.DOWNLOAD_BYTES,
            licenses=msvc_download.LICENSES,
            instead=INSTALL_BUILD_TOOLS,
        )
    return result.with_step(step)


def _report_no_gxx_for_inductor(facts: Facts, cxx: str) -> Result:
    """Report that Triton has the compiler `cxx`, but Inductor finds no g++."""
    detail = (
        "g++ is not installed. Inductor needs it for graphs with a part on the CPU, "
        f"although Triton can use {cxx}."
    )
    if not facts.repairs or gxx.find_skip_reason(facts.environ, facts.cache):
        fix = INSTALL_GXX + advise("Tell Inductor to use that compiler", ["export", f"CXX={cxx}"])
        return _add_manual_step(Result("warning", detail, fix), NO_COMPILER.id, "Install g++")
    if gxx.find_cached(facts.cache):
        return facts.report_repairable(NO_COMPILER, detail, "Inductor will use the cached g++.")
    return _report_gxx_download(facts, detail)


def _report_no_compiler(facts: Facts, error: SdkError) -> Result:
    """Report that Triton has no compiler, and either that g++ will be downloaded or what to do."""
    detail, fix = error.problem, error.advice
    if facts.repairs and gxx.is_needed(facts.activated):
        skip_reason = gxx.find_skip_reason(facts.environ, facts.cache)
        if skip_reason is None:
            return _report_gxx_download(facts, detail)
        detail, fix = f"{detail} {skip_reason.problem}", skip_reason.advice
    if WINDOWS:  # Without this setting, `_report_no_msvc` would have been called instead.
        fix = advise("Unset LZ_SDK_COMPILER") + _THEN_DOWNLOAD_MSVC
        fix += advise(INSTALL_BUILD_TOOLS[0].text, audience="application")
    fix = fix or INSTALL_GXX
    if facts.triton_builds_nothing:
        return facts.report_missing(NO_COMPILER, detail, fix)

    # Say whether prebuilt helpers could replace the compiler.
    if packages.triton_has_launchers():
        if facts.coverage.is_complete:
            detail += (
                " Prebuilt helpers are not enough, because this version of Triton also compiles "
                "a launcher for each kernel."
            )
    elif helper_error := _explain_missing_helpers(facts):
        detail, fix = f"{detail} {helper_error.problem}", helper_error.advice + fix
    else:
        fix += PREBUILD_ELSEWHERE
    result = Result("failure", detail, fix)
    return _add_manual_step(result, NO_COMPILER.id, "Install a C++ compiler")


def _report_gxx_download(facts: Facts, detail: str) -> Result:
    """Report that the missing g++ is downloaded on first use, with a step that does it now."""
    step = Step(
        NO_COMPILER.id,
        "Download your distribution's g++ into the cache (no root access needed)",
        action=partial(gxx.ensure, facts.environ, facts.cache),
        download_bytes=gxx.DOWNLOAD_BYTES,
    )
    repair = "g++ will be downloaded when it is needed."
    return facts.report_repairable(NO_COMPILER, detail, repair).with_step(step)


def _add_manual_step(result: Result, problem: str, summary: str) -> Result:
    """Add a step that `fix` skips, so the plan shows the result's advice before any download."""
    return result.with_step(Step(problem, summary, skip_advice=result.fix, notes=[result.detail]))


def _explain_missing_helpers(facts: Facts) -> SdkError | None:
    """Return why the user's prebuilt helpers or mirror are not enough, if the user has either."""
    if not facts.repairs:
        return None
    if facts.coverage.missing:
        names = ", ".join(facts.coverage.missing)
        fix = advise("Build the helpers again on a machine that has a compiler", _PREBUILD)
        return SdkError(f"Some prebuilt helpers are missing or incomplete ({names}).", fix)
    return facts.coverage.error or mirrors.explain_missing_helper(facts.environ, facts.cache)


def check_prebuilt(facts: Facts) -> Result:
    """Check that the cached prebuilt helpers are intact, and report whether Triton uses them."""
    entries = facts.scratch_cache.entries(HELPER)
    for entry in entries:
        if entry.state(checksums=True) == "damaged":
            fix = advise("Remove it, and build it again", ["lz-sdk", "clean"], _PREBUILD)
            fix += advise("Delete that folder", audience="application")
            return Result("warning", f"The prebuilt helper in {entry.root} is damaged.", fix)
    if facts.coverage.is_complete:
        return ok(f"Triton uses prebuilt helpers ({', '.join(facts.coverage.prebuilt)}).")

    error = _explain_missing_helpers(facts)
    if error and known_helpers.list_names():
        detail = f"Triton has to compile its own helpers. {error.problem}"
        if toolchain.find_compiler(facts.activated).problem:
            return Result("warning", detail, error.advice)
        return ok(detail)
    if entries and facts.repairs:
        return ok("The cached helpers are for another Triton, Python or SYCL runtime.")
    return ok("No prebuilt helpers are in use, so Triton compiles its own.")


def check_dev_files(facts: Facts) -> Result:
    """Check that a compiler can find Python.h and, on Windows, Python's import library."""
    missing = interpreter.list_missing_files(facts.activated)
    if not missing:
        library = f" and {interpreter.IMPORT_LIBRARY}" if WINDOWS else ""
        return ok(f"The compiler can find {interpreter.HEADER}{library}.")

    detail = f"Python's development files are missing ({', '.join(map(str, missing))})."
    if not facts.repairs:
        return report_problem(DEV_FILES, "failure", detail, python_files.advise_manual_install())
    if python_headers.find_cached(facts.cache):
        repair = "Triton and Inductor will use the cached copy."
        return facts.report_repairable(DEV_FILES, detail, repair)

    skip_reason = python_headers_download.find_skip_reason(facts.environ)
    if skip_reason:
        detail += f" {skip_reason.problem}"
        result = facts.report_missing(DEV_FILES, detail, skip_reason.advice)
        if result.status != "failure":
            return result
        return _add_manual_step(result, DEV_FILES.id, "Install Python's headers")

    repair = "Python's headers will be downloaded when they are needed."
    download = partial(python_headers.ensure, facts.environ, facts.cache)
    step = Step(DEV_FILES.id, "Download Python's headers into the cache", action=download)
    return facts.report_repairable(DEV_FILES, detail, repair).with_step(step)


def check_code_page(facts: Facts) -> Result:
    """Check that Triton can read its own C files in this system's default text encoding."""
    encoding = locale.getpreferredencoding(do_setlocale=False)
    backend = packages.find_intel_backend()
    repair = "Triton will use UTF-8 for its source files."
    if backend and (backend / "driver.c").is_file():
        source = packages.find_unreadable_source(backend)
        if source:
            detail = f"Triton cannot read {source.name} in this system's encoding, {encoding}."
            return facts.report_repairable(CODE_PAGE, detail, repair)
    elif encoding in MULTIBYTE_CODE_PAGES:
        detail = f"Triton 3.7.1 to 3.8 fail with this system's encoding, {encoding}."
        return facts.report_repairable(CODE_PAGE, detail, repair, "warning")
    return ok(f"Python reads text files as {encoding}.")
