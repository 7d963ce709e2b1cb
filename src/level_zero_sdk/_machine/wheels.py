"""What pip has recorded of torch and Triton."""

import os
from collections.abc import Iterable
from importlib.metadata import Distribution
from pathlib import Path

from . import packages

INTEL_TRITONS = ("triton-xpu", "pytorch-triton-xpu")
OTHER_TRITONS = ("triton", "triton-windows", "triton-rocm", "pytorch-triton", "pytorch-triton-rocm")


def installed(names: Iterable[str]) -> list[Distribution]:
    return list(filter(None, map(distribution, names)))


def distribution(name: str) -> Distribution | None:
    """An installer that was stopped can leave a folder with no METADATA."""
    return next((wheel for wheel in packages.installed(name) if wheel.read_text("METADATA")), None)


def site_of(wheel: Distribution) -> Path:
    return Path(str(wheel.locate_file(""))).resolve()


def tritons() -> list[Distribution]:
    """Those that write the `triton` which this Python imports. One in another site is hidden."""
    imported = packages.folder("triton")
    found = []
    for wheel in installed([*INTEL_TRITONS, *OTHER_TRITONS]):
        own = site_of(wheel) / "triton"
        is_hidden = imported and own.is_dir() and not own.samefile(imported)
        if not is_hidden and not is_placeholder(wheel):
            found.append(wheel)
    return found


def is_placeholder(wheel: Distribution) -> bool:
    """Intel's `triton` has no files. It meets the requirements that would bring NVIDIA's."""
    has_files = any(name.startswith("triton/") for name in packages.recorded_files(wheel))
    return not has_files and any("triton-xpu" in line for line in wheel.requires or ())


def is_intels(triton: Distribution) -> bool:
    """A build from Intel's source is named `triton`."""
    has_backend = "triton/backends/intel/driver.py" in packages.recorded_files(triton)
    return has_backend or triton.name.replace("_", "-") in INTEL_TRITONS


def changed_files(wheel: Distribution, *, sizes: bool = True) -> list[str]:
    """The recorded files that are gone, or that have another size."""
    site = site_of(wheel)
    changed = []
    for name, size in packages.recorded_files(wheel).items():
        path = os.path.join(site, name)
        if name.endswith(".pyc") or ".dist-info/" in name:  # Tools rewrite these.
            continue
        is_resized = sizes and os.path.isfile(path) and size not in (None, os.path.getsize(path))
        if is_resized or not os.path.lexists(path):
            changed.append(name)
    return changed


def is_intact_triton(wheel: Distribution) -> bool:
    """People patch its Python files, and delete other vendors' backends to save space."""
    resized = [name for name in changed_files(wheel) if "libtriton" in name]
    unused = ("triton/backends/nvidia/", "triton/backends/amd/")
    gone = [
        name
        for name in changed_files(wheel, sizes=False)
        if name.startswith("triton/") and not name.startswith(unused)
    ]
    return not resized and not any(name.endswith((".py", ".c", ".h")) for name in gone)
