"""The compiler, and what it needs of Python."""

import locale
import sys
from functools import partial
from pathlib import Path

from ..._cures import compiler as own_compiler
from ..._cures import compiler_tree, python_sources
from ..._errors import SdkError
from ..._findings import Status
from ..._machine import (
    MULTIBYTE_CODE_PAGES,
    WINDOWS,
    msvc,
    packages,
    python_build,
    system,
    toolchain,
    which,
)
from ..._machine.advice import for_system
from ..._prebuilt import key, sources
from ..._prebuilt.stored import HELPER
from ..._problems.build import DEV_FILES
from ..._problems.compiler import (
    CODE_PAGE,
    COMPILER_FLAGS,
    INSTALL_COMPILER,
    MSVC_ENVIRONMENT,
    NO_COMPILER,
    OR_PREBUILD,
)
from ..._problems.loading import LONG_PATH
from ..._settings import text
from ..facts import Facts
from ..remedies.system import with_winget
from ..remedy import Remedy
from ..result import Result, found, ok, only_on


def check_compiler(facts: Facts) -> Result:
    compiler = toolchain.in_use(facts.activated)
    not_loaded = facts.unrepaired.get(NO_COMPILER.id)
    is_msvc = toolchain.names_msvc(compiler.cxx or "")
    if not_loaded and not compiler.problem:
        return found(NO_COMPILER, "warning", not_loaded.problem, not_loaded.fix)
    if compiler.problem and is_msvc and not not_loaded:
        return facts.lacking(MSVC_ENVIRONMENT, compiler.problem)
    if compiler.problem or compiler.cxx is None:
        return _no_compiler(facts, not_loaded or SdkError(str(compiler.problem)))
    if is_msvc and not toolchain.gets_msvc_flags(compiler.cxx):
        return found(COMPILER_FLAGS, "failure", f"Triton gives GNU flags to {compiler.cxx}")
    fetched = own_compiler.stored(facts.cache)
    if fetched and not facts.quick and Path(compiler.cxx).is_relative_to(fetched.root.resolve()):
        compiler_tree.try_out(fetched.root, facts.scratch, facts.environ)
    chosen = text(facts.activated, "CXX")
    if chosen and not which(facts.activated, chosen):
        detail = (
            f"CXX={chosen} is not a program: Triton 3.4 and older fail, later use {compiler.cxx}"
        )
        return Result("warning", detail, "correct CXX, or unset it")
    if toolchain.in_use(facts.environ).needs_msvc:
        return ok(f"{compiler.cxx}, after loading MSVC")
    return ok(compiler.cxx)


def _no_compiler(facts: Facts, error: SdkError) -> Result:
    detail = error.problem
    if facts.repairs and own_compiler.is_needed(facts.activated):
        obstacle = own_compiler.obstacle(facts.environ, facts.cache)
        if obstacle is None:
            summary = "fetch the distribution's g++ into the cache, about 70 MB, without root"
            fetch = partial(own_compiler.ensure, facts.environ, facts.cache)
            repair = "the first build fetches the distribution's g++ into this package's cache"
            result = facts.repaired(NO_COMPILER, detail, repair)
            return result.with_remedy(Remedy(NO_COMPILER.id, summary, action=fetch))
        detail += f"; {obstacle.problem}"
        error = obstacle
    result = facts.lacking(NO_COMPILER, detail, error.fix or for_system(INSTALL_COMPILER))
    if result.status != "failure":  # Prebuilt helpers serve, and Build Tools take gigabytes.
        return result
    if error.problem == msvc.NOT_INSTALLED:
        summary = "install Microsoft's C++ Build Tools, which take several GB"
        result = result.with_remedy(with_winget(facts, NO_COMPILER.id, summary, *msvc.BUILD_TOOLS))
    no_helper = sources.why_none(facts.environ, facts.cache) if facts.repairs else None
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
        return ok(f"prebuilt helpers serve Triton: {', '.join(key.sources())}")
    no_helper = sources.why_none(facts.environ, facts.cache) if facts.repairs else None
    if no_helper and key.sources():
        status: Status = "warning" if toolchain.in_use(facts.activated).problem else "ok"
        detail = f"Triton compiles its own helpers: {no_helper.problem}"
        return Result(status, detail, None if status == "ok" else no_helper.fix)
    if entries and facts.repairs:
        return ok("the stored helpers are for another Triton, Python or SYCL runtime")
    return ok("no prebuilt helper is in use, so Triton compiles its own")


def check_dev_files(facts: Facts) -> Result:
    missing = python_build.lacking(facts.activated)
    if not missing:
        library = f" and {python_build.IMPORT_LIBRARY}" if WINDOWS else ""
        return ok(f"the compiler finds {python_build.HEADER}{library}")
    detail = f"missing: {', '.join(map(str, missing))}"
    if not facts.repairs:
        return found(DEV_FILES, "failure", detail, python_sources.by_hand(facts.environ))
    if python_sources.stored(facts.cache):
        return facts.repaired(DEV_FILES, detail, "Triton gets them from this package's cache")
    obstacle = python_sources.obstacle(facts.environ)
    if obstacle:
        return facts.lacking(DEV_FILES, f"{detail}; {obstacle.problem}", obstacle.fix)
    repair = "the first build gets them from python.org or apt, into this package's cache"
    fetch = partial(python_sources.ensure, facts.environ, facts.cache)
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
    if system.registry("FileSystem", "LongPathsEnabled") == "1":
        return ok("long paths are enabled")
    detail = "paths are limited to 260 characters, which a long kernel name can pass"
    return found(LONG_PATH, "warning", detail)
