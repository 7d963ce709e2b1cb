"""Reads what pip or uv has recorded of torch and Triton."""

import os
from collections.abc import Iterable
from importlib.metadata import Distribution
from pathlib import Path

from . import packages

INTEL_TRITONS = ("triton-xpu", "pytorch-triton-xpu")
OTHER_TRITONS = ("triton", "triton-windows", "triton-rocm", "pytorch-triton", "pytorch-triton-rocm")
_OTHER_BACKENDS = ("triton/backends/nvidia/", "triton/backends/amd/")


def installed(names: Iterable[str]) -> list[Distribution]:
    """List the wheels that have one of these names."""
    found = map(distribution, names)
    return [wheel for wheel in found if wheel is not None]


def distribution(name: str) -> Distribution | None:
    """Find the wheel of this name. An installer that was stopped can leave one with no METADATA."""
    for wheel in packages.installed(name):
        if wheel.read_text("METADATA"):
            return wheel
    return None


def site_of(wheel: Distribution) -> Path:
    """Return the folder that the wheel is installed in."""
    return Path(str(wheel.locate_file(""))).resolve()


def tritons() -> list[Distribution]:
    """List the wheels that write the `triton` which this Python imports."""
    candidates = installed([*INTEL_TRITONS, *OTHER_TRITONS])
    return [wheel for wheel in candidates if not _is_hidden(wheel) and not is_placeholder(wheel)]


def _is_hidden(triton: Distribution) -> bool:
    """Say whether a Triton in another site folder is imported in place of this one."""
    imported = packages.folder("triton")
    own = site_of(triton) / "triton"
    return imported is not None and own.is_dir() and not own.samefile(imported)


def is_placeholder(wheel: Distribution) -> bool:
    """Say whether this is Intel's empty `triton`, which meets the requirements on NVIDIA's."""
    has_files = any(name.startswith("triton/") for name in packages.recorded_files(wheel))
    return not has_files and any("triton-xpu" in line for line in wheel.requires or ())


def is_intels(triton: Distribution) -> bool:
    """Say whether this Triton is Intel's. A build from Intel's source is named `triton`."""
    has_backend = "triton/backends/intel/driver.py" in packages.recorded_files(triton)
    return has_backend or triton.name.replace("_", "-") in INTEL_TRITONS


def changed_files(wheel: Distribution, *, sizes: bool = True) -> list[str]:
    """List the recorded files that are gone, and with `sizes` those that have another size."""
    site = site_of(wheel)
    changed = []
    for name, size in packages.recorded_files(wheel).items():
        if name.endswith(".pyc") or ".dist-info/" in name:  # Tools rewrite these.
            continue
        path = os.path.join(site, name)
        if not os.path.lexists(path) or (sizes and _has_another_size(path, size)):
            changed.append(name)
    return changed


def _has_another_size(path: str, recorded: int | None) -> bool:
    return recorded is not None and os.path.isfile(path) and os.path.getsize(path) != recorded


def is_intact_triton(wheel: Distribution) -> bool:
    """Say whether this Triton has its own native library, and all the sources that Intel's uses.

    People patch its Python files, and delete other vendors' backends to save space.
    """
    if any("libtriton" in name for name in changed_files(wheel)):
        return False
    for name in changed_files(wheel, sizes=False):
        is_used = name.startswith("triton/") and not name.startswith(_OTHER_BACKENDS)
        if is_used and name.endswith((".py", ".c", ".h")):
            return False
    return True
