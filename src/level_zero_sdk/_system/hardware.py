"""Finds the GPUs on the PCI bus, their families, and the driver's version. No driver is loaded."""

import json
import os
import platform
import re
import sys
from functools import cache
from pathlib import Path
from typing import NamedTuple

from packaging.version import InvalidVersion, Version

from .._settings import Environ
from . import WINDOWS
from .libraries import DRIVER, list_copies
from .paths import list_folder

if sys.platform == "win32":
    from . import windows

INTEL, NVIDIA, AMD = 0x8086, 0x10DE, 0x1002  # As PCI numbers them.
# A row holds the oldest release of intel/compute-runtime whose devices*.inl files give those ids
# as numbers. The families that it left to its legacy packages have null.
FAMILIES = Path(__file__).with_name("gpu_families.json")
KERNEL_DRIVERS = ("i915", "xe")
# Sold as HD, UHD, Iris and Iris Xe graphics.
_OLDER_THAN_ARC = (
    *("Gen8", "Gen9", "Gen11", "Tiger Lake", "Rocket Lake", "DG1"),
    *("Alder Lake", "Alder Lake or Raptor Lake"),
)
_BUS = Path("/sys/bus/pci/devices")
_DISPLAY_CLASS = 3
_PCI_KEY = r"SYSTEM\CurrentControlSet\Enum\PCI"
_ADAPTERS_KEY = r"SYSTEM\CurrentControlSet\Control\Class\{4d36e968-e325-11ce-bfc1-08002be10318}"


class Gpu(NamedTuple):
    """Describes a display device on the PCI bus, whether or not it has a driver."""

    vendor: int
    device: int
    family: str = ""  # An id that the table lacks has none, and is no failure.
    oldest_driver: str | None = None
    # Linux: the kernel's driver that is bound to it. Empty for none; None if the bus does not say.
    kernel_driver: str | None = None
    render_nodes: tuple[str, ...] = ()  # Linux: its files in /dev/dri, if the bus names them.

    def __str__(self) -> str:
        ids = f"{self.vendor:04x}:{self.device:04x}"
        return f"{ids} ({self.family})" if self.family else ids

    @property
    def is_legacy(self) -> bool:
        """Tell whether Intel's current driver has dropped this GPU."""
        return bool(self.family) and self.oldest_driver is None

    @property
    def is_older_than_arc(self) -> bool:
        """Tell whether this GPU is known to be older than any that PyTorch supports."""
        return self.family in _OLDER_THAN_ARC

    def is_reachable(self) -> bool:
        """Tell whether a driver in this process could use the GPU, as far as Linux's bus shows.

        It could not if the GPU belongs to a virtual machine, or was not given to this container.
        """
        if self.kernel_driver not in (None, *KERNEL_DRIVERS):
            return False
        return not self.render_nodes or any(map(can_open, self.render_nodes))

    def is_too_new_for(self, driver_version: str) -> bool:
        """Tell whether a driver of this version is known to predate the GPU.

        A driver's version is YEAR.WEEK.BUILD. Some of Intel's packages have 1.X.BUILD.
        """
        version = read_version(driver_version)
        if version is None or self.oldest_driver is None:
            return False
        year, week, build = Version(self.oldest_driver).release
        if version.major != 1:
            return (version.major, version.minor) < (year, week)
        has_build = len(version.release) > 2
        return has_build and version.micro < build


class Driver(NamedTuple):
    """Describes Intel's Level Zero driver on Linux."""

    path: Path
    version: str  # Such as 22.43.24595. Empty if the file does not say.
    kernel_compiler: list[str]  # The libraries that it loads to compile a kernel.


def read_version(text: str) -> Version | None:
    """Read the dotted numbers that a version starts with, such as 6.8.0 in `6.8.0-41-generic`."""
    try:
        return Version(re.split(r"[^0-9.]", text)[0].rstrip("."))
    except InvalidVersion:
        return None


def gpus() -> list[Gpu] | None:
    """List every vendor's GPUs. Return None where the bus is hidden, as in WSL."""
    found = _in_registry() if WINDOWS else _on_bus()
    if found is None:
        return None
    return [_with_family(gpu) for gpu in found]


def _with_family(gpu: Gpu) -> Gpu:
    """Add what the table knows of an Intel GPU."""
    if gpu.vendor != INTEL:
        return gpu
    for row in json.loads(FAMILIES.read_bytes()):
        if f"{gpu.device:04x}" in row["devices"].split():
            return gpu._replace(family=row["family"], oldest_driver=row["oldest_driver"])
    return gpu


def intel_gpus() -> list[Gpu] | None:
    """List Intel's GPUs. Return None if it cannot be told whether there are any."""
    on_bus = gpus()
    if on_bus is None:
        return None
    intels = [gpu for gpu in on_bus if gpu.vendor == INTEL]
    if not intels and intel_adapters():  # Windows has a driver for a GPU that the bus lacks.
        return None
    return intels


def intel_adapters() -> list[tuple[str, str]]:
    """List the name and the driver's version of each Intel display adapter, on Windows."""
    adapters: list[tuple[str, str]] = []
    if sys.platform == "win32":
        for number in filter(str.isdigit, windows.subkeys(_ADAPTERS_KEY)):
            key = rf"{_ADAPTERS_KEY}\{number}"
            if "VEN_8086" in windows.registry(key, "MatchingDeviceId").upper():
                name = windows.registry(key, "DriverDesc") or "Intel adapter"
                adapters.append((name, windows.registry(key, "DriverVersion")))
    return adapters


def linux_driver(environ: Environ, private: str | None) -> Driver | None:
    """Return the driver that torch gets: the file `private`, or else the system's first."""
    if WINDOWS:
        return None
    path = private or next(list_copies(DRIVER, environ), None)
    return _read_driver(Path(path)) if path else None


@cache
def _read_driver(path: Path) -> Driver:
    """Read a driver's version, and the names of its kernel compiler, from its file."""
    content = path.read_bytes()
    libraries = {name.decode() for name in re.findall(rb"libig(?:c|dfcl)\.so\.[0-9]+", content)}
    return Driver(path, _version_in(content, path.resolve().suffix[1:]), sorted(libraries))


def _version_in(content: bytes, build: str) -> str:
    """Find the year and week that stand before the build, in which a driver's file name ends."""
    for spelling in (build, build.zfill(6)):
        number = re.escape(f".{spelling}".encode())
        # The number comes first in the pattern, which makes the search quick.
        release = re.search(rb"%s(?<=([0-9]{2}\.[0-9]{2})%s)[\0.]" % (number, number), content)
        if release:
            return f"{release[1].decode()}.{build}"
    return ""


def render_nodes(intels: list[Gpu] | None) -> list[str]:
    """List the files through which a program on Linux can reach one of these GPUs."""
    named = [node for gpu in intels or () for node in gpu.render_nodes]
    if named:
        return [node for node in named if os.path.exists(node)]
    return sorted(map(str, [*Path("/dev/dri").glob("renderD*"), *Path("/dev").glob("dxg")]))


def can_open(node: str) -> bool:
    """Tell whether this user may open a render node."""
    return os.access(node, os.R_OK | os.W_OK)


def _on_bus() -> list[Gpu] | None:
    """Read the GPUs from Linux's sysfs."""
    folders = [_BUS / name for name in list_folder(_BUS)]
    is_wsl = "microsoft" in platform.release().lower() or os.path.exists("/dev/dxg")
    if not folders or is_wsl:
        return None
    try:
        displays = [each for each in folders if _number(each / "class") >> 16 == _DISPLAY_CLASS]
        found = [_gpu_at(folder, folders) for folder in displays]
    except (OSError, ValueError):
        return None
    has_render_node = any(name.startswith("renderD") for name in list_folder("/dev/dri"))
    if not found and has_render_node:  # A virtual machine passes a GPU through by another bus.
        return None
    return found


def _number(file: Path) -> int:
    return int(file.read_text(), 16)


def _gpu_at(folder: Path, whole_bus: list[Path]) -> Gpu:
    nodes = [name for name in list_folder(folder / "drm") if name.startswith("renderD")]
    return Gpu(
        _number(folder / "vendor"),
        _number(folder / "device"),
        kernel_driver=_kernel_driver(folder, whole_bus),
        render_nodes=tuple(f"/dev/dri/{name}" for name in nodes),
    )


def _kernel_driver(folder: Path, whole_bus: list[Path]) -> str | None:
    """Name the driver that is bound to a device. A sandbox's made-up bus may not say."""
    if os.path.lexists(folder / "driver"):
        return os.path.basename(os.path.realpath(folder / "driver"))
    if os.path.isfile(folder / "uevent"):
        bound = re.search(r"(?m)^DRIVER=(.*)", (folder / "uevent").read_text())
        return bound[1] if bound else ""
    if any(os.path.lexists(other / "driver") for other in whole_bus):
        return ""
    return None


def _in_registry() -> list[Gpu] | None:
    """Read the GPUs from Windows' list of PCI devices."""
    found: list[Gpu] = []
    if sys.platform == "win32":
        for model in windows.subkeys(_PCI_KEY):
            for instance in windows.subkeys(rf"{_PCI_KEY}\{model}"):
                ids = windows.registry(rf"{_PCI_KEY}\{model}\{instance}", "HardwareID").upper()
                match = re.search("VEN_([0-9A-F]{4})&DEV_([0-9A-F]{4})&CC_03", ids)
                if match:
                    found.append(Gpu(int(match[1], 16), int(match[2], 16)))
    return found or None
