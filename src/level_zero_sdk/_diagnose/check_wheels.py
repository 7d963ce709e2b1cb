"""Checks of torch, Triton and Triton's cache. Neither package is imported."""

from __future__ import annotations

import getpass
import os
import re
import sys
import sysconfig
import tempfile
import time
from collections.abc import Iterator
from importlib import metadata
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from .. import _files
from .causes import FIXES
from .facts import DEVICE_SECONDS, INTEL_TRITONS, Facts, Result, distribution, package_folder

# The Triton for each torch release, where torch's own metadata does not say.
PAIRS = {
    "2.6": "3.2",
    "2.7": "3.3",
    "2.8": "3.4",
    "2.9": "3.5",
    "2.10": "3.6.0",
    "2.11": "3.7.0",
    "2.12": "3.7.1",
    "2.13": "3.7.2",
    "2.14": "3.8.0",
    "2.15": "3.9.0",
}
_OTHER_TRITONS = (
    "triton",
    "triton-windows",
    "triton-rocm",
    "pytorch-triton",
    "pytorch-triton-rocm",
)
_HELPERS = ("spirv_utils", "arch_utils", "extension_utils", "__triton_launcher")
_MAX_HELPERS = 40


def torch(facts: Facts) -> Result:
    version, has_xpu = _torch()
    if version is None:
        return Result("warning", "torch is not installed", FIXES["torch-without-xpu"])
    if not has_xpu:
        return Result("failure", f"torch {version} has no XPU support", FIXES["torch-without-xpu"])
    return Result("ok", f"torch {version}")


def triton(facts: Facts) -> Result:
    fix, intel = FIXES["wrong-triton"], facts.intel_triton
    torch_version, has_xpu = _torch()
    installed = [dist for name in (*INTEL_TRITONS, *_OTHER_TRITONS) if (dist := distribution(name))]
    names = " and ".join(f"{dist.name} {dist.version}" for dist in installed)
    if intel is None:
        if facts.intel_backend:
            return Result("ok", f"Intel's backend is in {facts.intel_backend}")
        detail = "Intel's Triton is not installed" + (f", only {names}" if names else "")
        return Result("failure" if has_xpu or names else "warning", detail, fix)
    if not facts.intel_backend or not _is_intact(intel):
        return Result(
            "failure", f"the files of {intel.name} are overwritten or gone ({names})", fix
        )
    if len(installed) > 1:
        return Result("failure", f"{names} share the folder `triton`", fix)
    wanted = _wanted_triton(torch_version) if torch_version and has_xpu else None
    if wanted:
        have, want = Version(intel.version).release, Version(wanted).release
        if have[: len(want)] != want:
            detail = f"torch {torch_version} needs Triton {wanted}, not {names}"
            return Result("warning" if have[:2] == want[:2] else "failure", detail, fix)
    return Result("ok", names)


def triton_cache(facts: Facts) -> Result:
    helpers = sorted(_helpers(facts), key=lambda path: "launcher" in path.name)[:_MAX_HELPERS]
    if not helpers:
        return Result("ok", "no helper is cached")
    fix = FIXES["stale-cache"]
    errors = facts.ask(["load", *map(str, helpers)], DEVICE_SECONDS, fix)
    if facts.search.loader is None:
        if sys.platform == "win32":  # Its error does not say which library is missing.
            return Result("skipped", "no helper loads without a loader", FIXES["loader-missing"])
        errors = {path: error for path, error in errors.items() if "ze_loader" not in error}
    if errors:
        path, error = next(iter(errors.items()))
        detail = f"{len(errors)} of {len(helpers)} helpers no longer load, such as {path}: {error}"
        return Result("warning", detail, fix)
    return Result("ok", f"none of {len(helpers)} cached helpers is stale")


def _torch() -> tuple[str | None, bool]:
    """torch's version, and whether it was built for XPU."""
    folder, dist = package_folder("torch"), distribution("torch")
    file = folder and folder / "version.py"
    source = file.read_text("utf-8") if file and file.is_file() else ""
    stated = re.search(r"""^__version__ = ['"](.+)['"]""", source, re.MULTILINE)
    version = stated[1] if stated else dist.version if dist else "unknown" if folder else None
    built_for_xpu = re.search(r"""^xpu\b[^=\n]*= *['"]\d""", source, re.MULTILINE)
    return version, bool(built_for_xpu) or "+xpu" in (version or "")


def _wanted_triton(torch_version: str) -> str | None:
    dist = distribution("torch")
    for line in (dist and dist.requires) or ():
        if (
            "triton" in line
            and canonicalize_name((needed := Requirement(line)).name) in INTEL_TRITONS
        ):
            for specifier in needed.specifier:
                if specifier.operator == "==":
                    return specifier.version.removesuffix(".*")
    return PAIRS.get(".".join(torch_version.split(".")[:2]))


def _is_intact(dist: metadata.Distribution) -> bool:
    """Another Triton's native library has another size than the one that pip recorded."""
    native = [file for file in dist.files or () if "libtriton" in file.name and file.size]
    paths = [(str(file.locate()), file.size) for file in native]
    return all(os.path.isfile(path) and os.path.getsize(path) == size for path, size in paths)


def _helpers(facts: Facts) -> Iterator[Path]:
    """The helpers for this Python. A large cache is searched only for as long as is allowed."""
    tagged = sysconfig.get_config_var("EXT_SUFFIX")
    names = {name + end for name in _HELPERS for end in (tagged, os.path.splitext(tagged)[1])}
    deadline = time.monotonic() + (0.2 if facts.quick else 10)
    for cache in _caches(facts):
        for key in _files.names(cache):
            if time.monotonic() > deadline:
                return
            yield from (cache / key / name for name in _files.names(cache / key) if name in names)


def _caches(facts: Facts) -> Iterator[Path]:
    environ = facts.environ
    home = environ.get("TRITON_HOME") or os.path.expanduser("~")
    yield Path(environ.get("TRITON_CACHE_DIR") or f"{home}/.triton/cache")
    try:
        default = f"{tempfile.gettempdir()}/torchinductor_{getpass.getuser()}"
    except (KeyError, OSError, ImportError):  # A container's arbitrary user has no name.
        default = ""
    inductor = Path(environ.get("TORCHINDUCTOR_CACHE_DIR") or default, "triton")
    # Loading a library runs it, and anyone can plant one under that name in /tmp.
    if os.path.isdir(inductor) and (
        sys.platform == "win32" or inductor.parent.lstat().st_uid == os.geteuid()
    ):
        yield from (inductor / device for device in _files.names(inductor))
