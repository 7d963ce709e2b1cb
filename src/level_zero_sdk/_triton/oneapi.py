"""Detects a system-wide oneAPI that clashes with torch, and builds helpers without it.

torch runs on the SYCL runtime that pip installed, but Triton prefers the one in a system oneAPI.
"""

import os
import sys
import sysconfig
from pathlib import Path

from .._cache.files import hash_values
from .._settings import Environ, text
from .._system import WINDOWS, sycl
from .._system.paths import HEADER_LISTS, is_found, which
from .calls import Build


def hash_environment(*more: str) -> str:
    """Return a short checksum of this Python, its torch, its SYCL runtime and any `more` values."""
    torch = getattr(sys.modules.get("torch"), "__version__", "")
    identity = [sys.prefix, sysconfig.get_config_var("EXT_SUFFIX"), torch, sycl.find_pip_runtime()]
    return hash_values([*identity, *more])[:16]


def list_installations() -> list[str]:
    """List the real paths of icpx and of ONEAPI_ROOT's compiler. An update changes these paths."""
    root = os.environ.get("ONEAPI_ROOT")
    paths = [which(os.environ, "icpx"), root and f"{root}/compiler/latest"]
    return [os.path.realpath(path) for path in paths if path]


def find_system_oneapi(build: Build) -> Path | None:
    """Return the oneAPI folder from which a build takes SYCL, if torch uses pip's SYCL instead."""
    runtime = sycl.find_torch_runtime()
    if runtime is None:
        return None
    named = sycl.find_named_oneapi(os.environ)
    for folder in map(Path, build.include_dirs):
        if folder.parts[-2:] == ("include", "sycl"):
            root = folder.parents[1]
        elif folder.parent == named:
            root = folder.parent
        else:
            continue
        return None if root.resolve() == runtime.prefix else root
    return None


def find_certain_clash(root: Path, environ: Environ) -> str | None:
    """Return why helpers built with the oneAPI in `root` cannot work, if that is known."""
    runtime = sycl.find_torch_runtime()
    own = runtime.library if runtime else None
    other = sycl.find_library(root)
    if own and other and own.name != other.name:
        return f"{root} has {other.name}, but torch uses {own.name}."
    folders = [str(root / "include"), "/usr/local/include", "/usr/include"]
    # icpx finds its own headers, even if it is started through a link.
    if not which(environ, "icpx") and not is_found(sycl.HEADER, folders, environ, HEADER_LISTS):
        return f"ONEAPI_ROOT has no compiler ({root / 'include' / sycl.HEADER} is missing)."
    return None


def use_torch_runtime(build: Build) -> Build:
    """Return the build with a system oneAPI's folders replaced by those of torch's SYCL runtime."""
    root = find_system_oneapi(build)
    runtime = sycl.find_torch_runtime()
    if root is None or runtime is None:
        return build
    if WINDOWS:
        sycl.load_runtime()  # Triton does the same when it uses this runtime.
    new_paths = {root / part: runtime.prefix / part for part in ("include", "include/sycl", "lib")}

    def replace_path(arg: str) -> str:
        for flag in ("-Wl,-rpath,", "/LIBPATH:", ""):
            if arg.startswith(flag) and Path(arg.removeprefix(flag)) in new_paths:
                return f"{flag}{new_paths[Path(arg.removeprefix(flag))]}"
        return arg

    # SYCL compilers link their own runtime, so hide them if there is any other compiler.
    sycl_compilers = ("icpx", "dpclang++", text(os.environ, "TRITON_INTEL_SYCL_COMPILER"))
    other_compilers = ("cl",) if WINDOWS else ("clang++", "g++")
    include_dirs = [*map(replace_path, build.include_dirs), *map(str, runtime.include_dirs)]
    return build._replace(
        library_dirs=list(map(replace_path, build.library_dirs)),
        include_dirs=list(dict.fromkeys(include_dirs)),
        flags=list(map(replace_path, build.flags)),
        hidden_programs=sycl_compilers if which(os.environ, *other_compilers) else (),
    )
