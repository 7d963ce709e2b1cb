"""What pip has recorded of torch and Triton."""

import os
from collections.abc import Iterable
from importlib.metadata import Distribution

from .._errors import importing
from . import packages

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
    **{"2.6": "3.2", "2.7": "3.3", "2.8": "3.4", "2.9": "3.5", "2.10": "3.6.0"},
    **{"2.11": "3.7.0", "2.12": "3.7.1", "2.13": "3.7.2", "2.14": "3.8.0", "2.15": "3.9.0"},
}


def installed(names: Iterable[str]) -> list[Distribution]:
    return list(filter(None, map(distribution, names)))


def distribution(name: str) -> Distribution | None:
    return next(iter(packages.installed(name)), None)


def torch_version() -> str:
    """Empty if there is no torch."""
    if packages.folder("torch") is None:
        return ""
    wheel = distribution("torch")
    recorded = wheel.version if wheel else UNKNOWN
    return packages.stated("torch", "version.py", "__version__") or recorded


def torch_has_xpu() -> bool:
    return "+xpu" in torch_version() or packages.stated("torch", "version.py", "xpu") != ""


def wanted_triton() -> str | None:
    with importing("packaging"):
        from packaging.requirements import Requirement
        from packaging.utils import canonicalize_name

    wheel = distribution("torch")
    lines = (wheel and wheel.requires) or []
    for requirement in [Requirement(line) for line in lines if "triton" in line]:
        if canonicalize_name(requirement.name) in INTEL_TRITONS:
            for specifier in requirement.specifier:
                if specifier.operator == "==":
                    return specifier.version.removesuffix(".*")
    return _PAIRS.get(".".join(torch_version().split(".")[:2]))


def triton_imports_numpy() -> bool:
    triton = packages.folder("triton")
    builder = triton and triton / "runtime/build.py"
    return bool(builder and builder.is_file() and b"import numpy" in builder.read_bytes())


def is_intact(wheel: Distribution) -> bool:
    """Another Triton's native library has another size than the one that pip recorded."""
    for file in wheel.files or ():
        if "libtriton" in file.name and file.size:
            path = str(file.locate())
            if not os.path.isfile(path) or os.path.getsize(path) != file.size:
                return False
    return True
