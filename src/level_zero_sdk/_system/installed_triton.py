"""Finds out which Tritons are installed. All vendors' Tritons write to the same `triton` folder."""

from importlib.metadata import Distribution

from . import distributions, packages

INTEL_NAMES = ("triton-xpu", "pytorch-triton-xpu")
NON_INTEL_NAMES = (
    "triton",
    "triton-windows",
    "triton-rocm",
    "pytorch-triton",
    "pytorch-triton-rocm",
)
_OTHER_BACKENDS = ("triton/backends/nvidia/", "triton/backends/amd/")


def list_distributions() -> list[Distribution]:
    """List the distributions that wrote files into the `triton` folder that this Python imports."""
    imported = packages.find_folder("triton")
    found = []
    for name in (*INTEL_NAMES, *NON_INTEL_NAMES):
        triton = distributions.find(name)
        if triton is None or is_stub(triton):
            continue
        folder = distributions.find_site(triton) / "triton"
        is_hidden = imported is not None and folder.is_dir() and not folder.samefile(imported)
        if not is_hidden:
            found.append(triton)
    return found


def is_stub(triton: Distribution) -> bool:
    """Return whether this is Intel's stub package: a `triton` with no files that needs triton-xpu.

    The stub satisfies other packages' requirements on `triton`, so NVIDIA's is not installed.
    """
    has_files = any(name.startswith("triton/") for name in distributions.list_files(triton))
    return not has_files and any("triton-xpu" in line for line in triton.requires or ())


def is_from_intel(triton: Distribution) -> bool:
    """Return whether this Triton is Intel's. A build from Intel's source is named `triton`."""
    has_backend = "triton/backends/intel/driver.py" in distributions.list_files(triton)
    return has_backend or triton.name.replace("_", "-") in INTEL_NAMES


def has_needed_files(triton: Distribution) -> bool:
    """Return whether a Triton still has its own native library and the sources that XPU uses.

    Other changes are allowed, because people patch Triton's Python files and delete other
    vendors' backends to save space.
    """
    if any("libtriton" in name for name in distributions.list_changed_files(triton)):
        return False
    for name in distributions.list_changed_files(triton, sizes=False):
        is_used = name.startswith("triton/") and not name.startswith(_OTHER_BACKENDS)
        if is_used and name.endswith((".py", ".c", ".h")):
            return False
    return True
