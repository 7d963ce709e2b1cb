"""Which helpers can be prebuilt, and the label that tells one build of them from another.

A label is NAME-SOURCES-OPTIONS. SOURCES is a digest of what Triton's files and this Python decide,
which is known at the import. OPTIONS is a digest of the flags in Triton's call.
"""

import os
import sysconfig
from pathlib import Path

from .._errors import SdkError
from .._machine import packages, sycl
from .._machine.build import KEY_COMMENT, Build
from .._store.files import fingerprint

# The helpers that are the same for everyone, and their sources in Intel's backend.
FIXED = {
    "spirv_utils": "driver.c",
    "arch_utils": "arch_parser.c",
    "extension_utils_impl": "extension_utils.c",
}

NO_LAUNCHERS_FROM = (3, 7, 2)  # Before it, Triton also compiles a launcher for each kernel.
_PATH_FLAGS = ("-Wl,-rpath", "/LIBPATH:", "-L", "-I", "/I")


def sources() -> dict[str, Path]:
    """The installed Triton's fixed helpers."""
    backend = packages.intel_backend()
    if backend is None:
        return {}
    return {name: backend / file for name, file in FIXED.items() if (backend / file).is_file()}


def label_of(build: Build) -> str:
    """It holds all that decides the binary, and no path."""
    source, _, _ = _with_unix_newlines(build.source).partition(KEY_COMMENT.encode())
    options = [flag for flag in build.flags if not flag.startswith(_PATH_FLAGS)]
    if "torch" in build.libraries:
        options.append(packages.assigned_string("torch", "version.py", "__version__"))
    return (
        label_start(build.name, source) + fingerprint([options, sorted(set(build.libraries))])[:8]
    )


def label_start(name: str, source: bytes) -> str:
    backend = packages.intel_backend()
    assert backend is not None
    headers = {}
    for file in sorted([*backend.glob("*.h"), *backend.glob("include/**/*")]):
        if file.is_file():
            headers[file.relative_to(backend).as_posix()] = _with_unix_newlines(file.read_bytes())
    python = [sysconfig.get_config_var("EXT_SUFFIX"), sysconfig.get_platform()]
    digest = fingerprint([_with_unix_newlines(source), headers, python, _runtime_version()])
    return f"{name}-{digest[:16]}-"


def _runtime_version() -> str | bytes:
    """pip's, or for a torch that runs on a system oneAPI, what its headers say."""
    runtime = sycl.used_by_torch()
    if runtime:
        return runtime.version
    root = sycl.named_oneapi(os.environ)
    if root is None or not (root / "include/sycl/version.hpp").is_file():
        fix = "install the XPU build of torch, which brings intel-sycl-rt"
        raise SdkError("the version of the SYCL runtime cannot be told", fix)
    return _with_unix_newlines((root / "include/sycl/version.hpp").read_bytes())


def _with_unix_newlines(text: bytes) -> bytes:
    return text.replace(b"\r\n", b"\n")
