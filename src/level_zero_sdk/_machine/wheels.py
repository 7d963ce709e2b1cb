"""What pip has recorded of torch and Triton."""

import csv
import importlib
import os
from collections.abc import Iterable
from importlib.metadata import Distribution, MetadataPathFinder

from .._errors import importing
from . import packages, sycl

UNKNOWN = "unknown"
INTEL_TRITONS = ("triton-xpu", "pytorch-triton-xpu")

OTHER_TRITONS = (
    "triton",
    "triton-windows",
    "triton-rocm",
    "pytorch-triton",
    "pytorch-triton-rocm",
)


# The Triton for each torch release, where torch's own metadata does not say.
_PAIRS = {
    **{"2.6": "3.2.*", "2.7": "3.3.*", "2.8": "3.4.*", "2.9": "3.5.*", "2.10": "3.6.0"},
    **{"2.11": "3.7.0", "2.12": "3.7.1", "2.13": "3.7.2", "2.14": "3.8.0", "2.15": "3.9.0"},
}


def installed(names: Iterable[str]) -> list[Distribution]:
    return list(filter(None, map(distribution, names)))


def distribution(name: str) -> Distribution | None:
    return next(iter(packages.installed(name)), None)


def forget() -> None:
    """After an installer has run."""
    importlib.invalidate_caches()
    MetadataPathFinder().invalidate_caches()
    sycl.from_pip.cache_clear()


def torch_version() -> str:
    """Empty if there is no torch."""
    if packages.folder("torch") is None:
        return ""
    wheel = distribution("torch")
    recorded = wheel.version if wheel else UNKNOWN
    return packages.stated("torch", "version.py", "__version__") or recorded


def torch_has_xpu() -> bool:
    return "+xpu" in torch_version() or packages.stated("torch", "version.py", "xpu") != ""


def wanted_triton() -> tuple[str, str] | None:
    """The name and the version of the Triton that the installed torch asks for."""
    with importing("packaging"):
        from packaging.requirements import Requirement
        from packaging.utils import canonicalize_name

    wheel = distribution("torch")
    lines = (wheel and wheel.requires) or []
    for requirement in [Requirement(line) for line in lines if "triton" in line]:
        if canonicalize_name(requirement.name) in INTEL_TRITONS:
            for specifier in requirement.specifier:
                if specifier.operator in ("==", "~="):
                    return requirement.name, specifier.version
    version = _PAIRS.get(".".join(torch_version().split(".")[:2]))
    return (triton_name(torch_version()), version) if version else None


def triton_name(torch: str) -> str:
    return "triton-xpu" if packages.numbers(torch) >= (2, 10) else "pytorch-triton-xpu"


def triton_imports_numpy() -> bool:
    triton = packages.folder("triton")
    builder = triton and triton / "runtime/build.py"
    return bool(builder and builder.is_file() and b"import numpy" in builder.read_bytes())


def is_intact(wheel: Distribution) -> bool:
    """Another Triton's native library has another size. Its removal takes shared files along."""
    # From Python 3.12 on, `wheel.files` leaves out those that are gone.
    for name, _, size in filter(None, csv.reader((wheel.read_text("RECORD") or "").splitlines())):
        path = str(wheel.locate_file(name))
        is_native = "libtriton" in os.path.basename(name)
        if (is_native or name == "triton/__init__.py") and not os.path.isfile(path):
            return False
        if is_native and size and os.path.getsize(path) != int(size):
            return False
    return True
