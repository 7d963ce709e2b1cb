"""Builds a helper again for torch's own SYCL runtime.

The one in Triton's cache may be for a runtime that is gone, or a system oneAPI may clash with it.
"""

import os
import sys
import sysconfig
from pathlib import Path

from .._cache.files import hash_values
from .._settings import Environ, text
from .._system import WINDOWS, sycl
from .._system.paths import HEADER_LISTS, is_found, which
from .build import Build, Repair, Situation

_PROBLEM = "oneapi-clash"


def _environment_key(*more: str) -> str:
    """Make a key that differs wherever a helper that is built against torch's runtime could."""
    torch = getattr(sys.modules.get("torch"), "__version__", "")
    identity = [sys.prefix, sysconfig.get_config_var("EXT_SUFFIX"), torch, sycl.from_pip()]
    return hash_values([*identity, *more])[:16]


def _stale_cache_key(build: Build) -> str:
    """Make a key that also changes when a system oneAPI is updated behind its links."""
    oneapis = []
    icpx = which(os.environ, "icpx")
    if icpx:
        oneapis.append(icpx)
    if os.environ.get("ONEAPI_ROOT"):
        oneapis.append(f"{os.environ['ONEAPI_ROOT']}/compiler/latest")
    return f"stale-cache {_environment_key(*map(os.path.realpath, oneapis))}"


STALE_CACHE = Repair(
    problem="stale-cache",
    applies=lambda situation: situation.failure == "cached",
    change=lambda situation: situation.build,
    notice="a helper in Triton's cache does not load; another is used, under a key of its own",
    cache_key=_stale_cache_key,
)


def system_oneapi(build: Build) -> Path | None:
    """Find the SYCL that this build uses, if torch runs on pip's and that is another."""
    runtime = sycl.used_by_torch()
    root = _sycl_root_of(build)
    if runtime is None or root is None or root.resolve() == runtime.prefix:
        return None
    return root


def _sycl_root_of(build: Build) -> Path | None:
    """Tell from a build's include folders where it takes SYCL from."""
    named = sycl.named_oneapi(os.environ)
    for folder in map(Path, build.include_dirs):
        if folder.parts[-2:] == ("include", "sycl"):
            return folder.parents[1]
        if folder.parent == named:
            return folder.parent
    return None


def certain_clash(root: Path, environ: Environ) -> str | None:
    """Say why a helper built against this oneAPI cannot work with torch, if that is known."""
    runtime = sycl.used_by_torch()
    own = runtime.library if runtime else None
    other = sycl.library_in(root)
    if own and other and own.name != other.name:
        return f"{root} has {other.name}, and torch uses {own.name}"
    folders = [str(root / "include"), "/usr/local/include", "/usr/include"]
    # icpx finds its own headers wherever its link is.
    if not which(environ, "icpx") and not is_found(sycl.HEADER, folders, environ, HEADER_LISTS):
        return f"ONEAPI_ROOT holds no compiler: {root / 'include' / sycl.HEADER} is missing"
    return None


def against_torch_runtime(build: Build) -> Build:
    """Return the build as it would be on a machine without the system's oneAPI."""
    root = system_oneapi(build)
    runtime = sycl.used_by_torch()
    if root is None or runtime is None:
        return build
    if WINDOWS:
        sycl.load_runtime()  # As Triton does when it uses this one.
    own = {root / part: runtime.prefix / part for part in ("include", "include/sycl", "lib")}

    def moved(word: str) -> str:
        for flag in ("-Wl,-rpath,", "/LIBPATH:", ""):
            if word.startswith(flag) and Path(word.removeprefix(flag)) in own:
                return f"{flag}{own[Path(word.removeprefix(flag))]}"
        return word

    include_dirs = [*map(moved, build.include_dirs), *map(str, runtime.include_dirs)]
    return build._replace(
        library_dirs=list(map(moved, build.library_dirs)),
        include_dirs=list(dict.fromkeys(include_dirs)),
        flags=list(map(moved, build.flags)),
        hidden_programs=_sycl_compilers_to_hide(os.environ),
    )


def _sycl_compilers_to_hide(environ: Environ) -> tuple[str, ...]:
    """Name the compilers that link their own runtime, unless there is no other one."""
    others = ("cl",) if WINDOWS else ("clang++", "g++")
    if not which(environ, *others):
        return ()
    return ("icpx", "dpclang++", text(environ, "TRITON_INTEL_SYCL_COMPILER"))


def _is_certain(situation: Situation) -> bool:
    """Tell whether the clash is known before the compile: by the files, or from another helper."""
    root = system_oneapi(situation.build)
    if root is None:
        return False
    return _PROBLEM in situation.repaired or certain_clash(root, os.environ) is not None


def _is_suspected(situation: Situation) -> bool:
    """Tell whether a helper that was built against a system oneAPI has failed as in a clash."""
    did_not_load = situation.failure in ("load", "cached")
    sycl_did_not_compile = _PROBLEM in situation.causes or "sycl-headers" in situation.causes
    return (did_not_load or sycl_did_not_compile) and system_oneapi(situation.build) is not None


CERTAIN_CLASH = Repair(
    problem=_PROBLEM,
    applies=_is_certain,
    change=lambda situation: against_torch_runtime(situation.build),
    notice="a system oneAPI does not suit torch; Triton's helpers use torch's own SYCL runtime",
    cache_key=lambda build: f"{_PROBLEM} {_environment_key()}",
)
SUSPECTED_CLASH = CERTAIN_CLASH._replace(applies=_is_suspected)
