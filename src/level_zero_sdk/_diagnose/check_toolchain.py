"""Checks of what Triton's build needs besides the SDK."""

from __future__ import annotations

import locale
import os
import sys
import sysconfig
from pathlib import Path

from .._errors import SdkError
from .._host import msvc, toolchain
from .._settings import path_list, text
from .causes import FIXES
from .facts import Facts, Result, distribution, only_on

_SYCL_HEADER = "include/sycl/sycl.hpp"


def compiler(facts: Facts) -> Result:
    changes = facts.compiler_variables
    if isinstance(changes, SdkError):
        raise changes
    environ = {**facts.environ, **changes}
    found = toolchain.inspect(environ, facts.triton_version)
    if found.needs_msvc and facts.quick and facts.search.settings.compiler and not changes:
        return Result("ok", f"importing Triton loads MSVC from {msvc.newest(environ)}")
    if found.problem:
        installed = found.cxx and toolchain.names_msvc(found.cxx)
        cause = "msvc-environment" if installed else "no-compiler"
        return Result("failure", found.problem, FIXES[cause])
    assert found.cxx is not None
    if toolchain.names_msvc(found.cxx) and not toolchain.gets_msvc_flags(found.cxx):
        return Result("failure", f"Triton gives GNU flags to {found.cxx}", FIXES["compiler-flags"])
    chosen = text(environ, "CXX")
    if chosen and not toolchain.which(environ, chosen):
        detail = f"CXX={chosen} is not a program: Triton 3.4 and older fail, later use {found.cxx}"
        return Result("warning", detail, "correct CXX, or unset it")
    return Result("ok", found.cxx + (", after loading MSVC" if "INCLUDE" in changes else ""))


def python_dev(facts: Facts) -> Result:
    # Triton avoids Debian's own scheme in the same way.
    paths = sysconfig.get_paths(sysconfig.get_default_scheme().replace("_local", "_prefix"))
    needed = [Path(paths["include"], "Python.h")]
    if sys.platform == "win32":
        threads = "t" if sysconfig.get_config_var("Py_GIL_DISABLED") else ""
        needed.append(
            Path(paths["stdlib"]).parent / f"libs/python3{sys.version_info[1]}{threads}.lib"
        )
    if missing := [str(path) for path in needed if not path.is_file()]:
        return Result("failure", f"missing: {', '.join(missing)}", FIXES["python-dev-files"])
    return Result("ok", ", ".join(map(str, needed)))


def sycl_headers(facts: Facts) -> Result:
    """Triton takes the first of these places without looking inside."""
    wheel = distribution("intel-sycl-rt")
    if icpx := toolchain.which(facts.environ, "icpx"):
        header, why = Path(icpx).parents[1] / _SYCL_HEADER, "beside icpx"
    elif root := facts.environ.get("ONEAPI_ROOT"):
        header, why = Path(root, "compiler/latest", _SYCL_HEADER), "under ONEAPI_ROOT"
    elif wheel and not wheel.version.startswith("2024"):
        files = [str(file.locate()) for file in wheel.files or () if file.name == "sycl.hpp"]
        header = Path(os.path.normpath(min(files, key=len, default=_SYCL_HEADER)))
        why = f"from intel-sycl-rt {wheel.version}"
    else:
        return Result(
            "failure" if facts.intel_backend else "warning",
            "there is no icpx, ONEAPI_ROOT, or intel-sycl-rt of 2025 or later",
            FIXES["sycl-headers"],
        )
    if not header.is_file():
        return Result(
            "failure", f"Triton looks {why}, but {header} is missing", FIXES["sycl-headers"]
        )
    return Result("ok", f"{header}, {why}")


def oneapi(facts: Facts) -> Result:
    wheel = distribution("intel-sycl-rt")
    if wheel is None:
        return Result("ok", "pip has installed no SYCL runtime to clash with")
    signs = [
        f"{name} is set" for name in ("ONEAPI_ROOT", "SETVARS_COMPLETED") if facts.environ.get(name)
    ]
    if icpx := toolchain.which(facts.environ, "icpx"):
        signs.append(f"{icpx} is on PATH")
    variable = "PATH" if sys.platform == "win32" else "LD_LIBRARY_PATH"
    own = {
        os.path.realpath(Path(file.locate()).parent)
        for file in wheel.files or ()
        if "sycl" in file.name
    }
    for folder in path_list(facts.environ, variable):
        runtimes = (
            p for name in ("libsycl.so*", "sycl[0-9]*.dll") for p in Path(folder).glob(name)
        )
        if os.path.realpath(folder) not in own and any(runtimes):
            signs.append(f"{folder} on {variable} has another SYCL runtime")
    if signs:
        detail = f"beside pip's intel-sycl-rt {wheel.version}: {'; '.join(signs)}"
        return Result("warning", detail, FIXES["oneapi-clash"])
    return Result("ok", f"only pip's intel-sycl-rt {wheel.version} is in use")


def code_page(facts: Facts) -> Result:
    encoding = locale.getpreferredencoding(do_setlocale=False)
    source = facts.intel_backend and facts.intel_backend / "driver.c"
    if source and source.is_file():
        try:
            source.read_bytes().decode(encoding)
        except UnicodeError:
            return Result(
                "failure", f"Triton cannot read {source} as {encoding}", FIXES["code-page"]
            )
    elif encoding in [f"cp{number}" for number in toolchain.MULTIBYTE_CODE_PAGES]:
        return Result("warning", f"Triton 3.7.1 to 3.8 fail under {encoding}", FIXES["code-page"])
    return Result("ok", f"Python reads text as {encoding}")


def long_paths(facts: Facts) -> Result:
    if sys.platform == "win32":
        from .._host.windows import registry

        if registry("FileSystem", "LongPathsEnabled") == "1":
            return Result("ok", "long paths are enabled")
        detail = "paths are limited to 260 characters, which a long kernel name can pass"
        return Result("warning", detail, FIXES["long-path"])
    return only_on("Windows")
