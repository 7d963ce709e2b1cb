"""The compiler, and what it needs of Python."""

import locale
import sys

from ..._cures import python_sources
from ..._machine import (
    MULTIBYTE_CODE_PAGES,
    WINDOWS,
    packages,
    python_build,
    system,
    toolchain,
    which,
)
from ..._prebuilt import key
from ..._prebuilt.stored import HELPER
from ..._problems.build import DEV_FILES
from ..._problems.compiler import CODE_PAGE, COMPILER_FLAGS, MSVC_ENVIRONMENT, NO_COMPILER
from ..._problems.loading import LONG_PATH
from ..._settings import text
from ..facts import Facts
from ..result import Result, found, ok, only_on


def check_compiler(facts: Facts) -> Result:
    compiler = toolchain.chosen(facts.activated)
    not_loaded = facts.uncured.get(NO_COMPILER.id)
    if not_loaded and compiler.problem:
        return facts.lacking(NO_COMPILER, not_loaded.problem)
    if not_loaded:
        return found(NO_COMPILER, "warning", not_loaded.problem, not_loaded.fix)
    is_msvc = toolchain.names_msvc(compiler.cxx or "")
    if compiler.problem or compiler.cxx is None:
        problem = MSVC_ENVIRONMENT if is_msvc else NO_COMPILER
        return facts.lacking(problem, str(compiler.problem))
    if is_msvc and not toolchain.gets_msvc_flags(compiler.cxx):
        return found(COMPILER_FLAGS, "failure", f"Triton gives GNU flags to {compiler.cxx}")
    chosen = text(facts.activated, "CXX")
    if chosen and not which(facts.activated, chosen):
        detail = (
            f"CXX={chosen} is not a program: Triton 3.4 and older fail, later use {compiler.cxx}"
        )
        return Result("warning", detail, "correct CXX, or unset it")
    if toolchain.chosen(facts.environ).needs_msvc:
        return ok(f"{compiler.cxx}, after loading MSVC")
    return ok(compiler.cxx)


def check_prebuilt(facts: Facts) -> Result:
    entries = facts.store.entries(HELPER)
    for entry in entries:
        if entry.state(digests=True) == "damaged":
            fix = "run `lz-sdk clean`, then `lz-sdk prebuild`"
            return Result("warning", f"the helper in {entry.root} is damaged", fix)
    if facts.prebuilt:
        return ok(f"prebuilt helpers serve Triton: {', '.join(key.sources())}")
    if entries and facts.repairs:
        return ok("the stored helpers are for another Triton, Python or SYCL runtime")
    return ok("no prebuilt helper is in use, so Triton compiles its own")


def check_dev_files(facts: Facts) -> Result:
    missing = python_build.lacking(facts.activated)
    if not missing:
        library = f" and {python_build.IMPORT_LIBRARY}" if WINDOWS else ""
        return ok(f"the compiler finds {python_build.HEADER}{library}")
    detail = f"missing: {', '.join(map(str, missing))}"
    if facts.repairs and python_sources.stored(facts.store) is None:
        obstacle = python_sources.obstacle(facts.environ)
        if obstacle:
            return facts.lacking(DEV_FILES, f"{detail}; {obstacle.problem}", obstacle.fix)
    repair = "the first build gets them from python.org or apt, into this package's cache"
    return facts.repaired(DEV_FILES, detail, repair)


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
    if system.registry("FileSystem", "LongPathsEnabled") == "1":
        return ok("long paths are enabled")
    detail = "paths are limited to 260 characters, which a long kernel name can pass"
    return found(LONG_PATH, "warning", detail)
