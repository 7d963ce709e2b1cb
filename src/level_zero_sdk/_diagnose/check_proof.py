"""The checks that do what Triton does: compile, link, load and run."""

from __future__ import annotations

import sys
from pathlib import Path

from .. import _process
from .._host import toolchain
from .causes import FIXES
from .check_gpu import has_gpu
from .check_sdk import NO_SDK
from .facts import BUILD_SECONDS, DEVICE_SECONDS, QUICK, Facts, Result, failure, package_folder

_PROBE = """\
#include <level_zero/ze_api.h>
extern "C"
#ifdef _WIN32
__declspec(dllexport)
#endif
int probe() { return zeInit(0); }
"""
_EARLIER = "mend the failures above first"
_NO_TRITON = Result("skipped", "Intel's Triton is not installed", FIXES["torch-without-xpu"])


def probe(facts: Facts) -> Result:
    if facts.quick or facts.sdk is None:
        return QUICK if facts.quick else NO_SDK
    environ = facts.build_environ
    cxx = toolchain.inspect(environ, facts.triton_version).cxx
    if cxx is None:
        return Result("skipped", "there is no C++ compiler", FIXES["no-compiler"])
    source = facts.scratch / "probe.cpp"
    source.write_text(_PROBE, "ascii")
    include, lib = facts.sdk.include_dir, facts.sdk.library_dir
    library = source.with_suffix(".dll" if sys.platform == "win32" else ".so")
    if toolchain.gets_msvc_flags(cxx):
        flags = ["/nologo", "/LD", f"/I{include}", f"/Fo{source.with_suffix('.obj')}", "/link"]
        flags += [f"/OUT:{library}", f"/IMPLIB:{source.with_suffix('.lib')}"]
        flags += [f"/LIBPATH:{lib}", "ze_loader.lib"]
    else:
        flags = ["-shared", f"-I{include}", "-lze_loader", "-o", str(library)]
        # As Triton does: the SDK's lib folder on Windows only, and a run path to icpx's runtime.
        flags.append(f"-L{lib}" if sys.platform == "win32" else "-fPIC")
        if sys.platform != "win32" and (icpx := toolchain.which(environ, "icpx")):
            flags.append(f"-Wl,-rpath,{Path(icpx).parents[1] / 'lib'}")
    # Not run inside the scratch folder: on Windows a helper that lingers there blocks its removal.
    outcome = _process.run([cxx, str(source), *flags], environ, BUILD_SECONDS)
    if outcome.code != 0:
        raise failure(outcome, BUILD_SECONDS, _EARLIER)
    for error in facts.ask(["load", str(library)], DEVICE_SECONDS, _EARLIER).values():
        fix = FIXES["helper-load" if facts.search.loader else "loader-missing"]
        return Result("failure", f"it compiles and links, but does not load: {error}", fix)
    return Result("ok", f"compiled, linked and loaded with {cxx}")


def spirv_utils(facts: Facts) -> Result:
    if skipped := _cannot_build(facts):
        return skipped
    facts.ask(["spirv_utils"], BUILD_SECONDS, _EARLIER, facts.build_environ)
    return Result("ok", "Triton built and loaded it in an empty cache")


def kernel(facts: Facts) -> Result:
    if skipped := _cannot_build(facts):
        return skipped
    interpreted = facts.environ.get("TRITON_INTERPRET") == "1"
    if package_folder("torch") is None or not (interpreted or has_gpu(facts)):
        return Result("skipped", "it needs torch and a GPU", "mend the devices and torch checks")
    words = ["kernel", "cpu" if interpreted else "xpu"]
    answer = facts.ask(words, BUILD_SECONDS, FIXES["driver-kernel"], facts.build_environ)
    where = "in Triton's interpreter, not on a GPU" if interpreted else "on the GPU"
    if not answer["correct"]:
        return Result("failure", f"a masked load gave wrong values {where}", FIXES["driver-kernel"])
    if not answer["masked_are_zero"]:
        return Result(
            "warning",
            f"a masked load left its masked lanes non-zero {where}",
            "pass `other=0` to tl.load; update torch if Inductor asserts `index out of bounds`",
        )
    return Result("ok", f"a masked load gave the right values {where}")


def _cannot_build(facts: Facts) -> Result | None:
    if facts.quick:
        return QUICK
    if facts.intel_backend is None:
        return _NO_TRITON
    return NO_SDK if facts.sdk is None else None
