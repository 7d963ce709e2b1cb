"""Finds the GPUs on the PCI bus, their families, and the driver's version. No driver is loaded.

Applications import this module at start-up, so it imports only the standard library.
"""

import json
import os
import platform
import re
import sys
from functools import cache
from pathlib import Path
from typing import NamedTuple

from .._settings import Environ
from . import WINDOWS
from .libraries import DRIVER, list_copies
from .paths import list_folder

if sys.platform == "win32":
    from . import windows

INTEL, NVIDIA, AMD = 0x8086, 0x10DE, 0x1002  # PCI vendor ids.
# Each row has a family, its device ids, and the oldest release of intel/compute-runtime whose
# devices*.inl files list those ids. That release is null if only legacy drivers support the family.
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
    """A display device on the PCI bus, with or without a driver."""

    vendor: int
    device: int
    family: str = ""  # Empty if the table does not have the device id.
    oldest_driver: str | None = None
    # Linux: the kernel driver that is bound to the GPU. Empty if there is none, None if unknown.
    kernel_driver: str | None = None
    render_nodes: tuple[str, ...] = ()  # Linux: the GPU's files in /dev/dri, if the bus lists them.

    def __str__(self) -> str:
        ids = f"{self.vendor:04x}:{self.device:04x}"
        return f"{ids} ({self.family})" if self.family else ids

    @property
    def is_legacy(self) -> bool:
        """Whether Intel's current driver no longer supports this GPU."""
        return bool(self.family) and self.oldest_driver is None

    @property
    def is_older_than_arc(self) -> bool:
        """Whether this GPU is known to be too old for PyTorch."""
        return self.family in _OLDER_THAN_ARC

    def is_reachable(self) -> bool:
        """Return whether a driver in this process could use the GPU, as far as Linux shows.

        It could not if the GPU belongs to a virtual machine, or was not given to this container.
        """
        if self.kernel_driver not in (None, *KERNEL_DRIVERS):
            return False
        return not self.render_nodes or any(map(can_open, self.render_nodes))

    def is_too_new_for(self, driver_version: str) -> bool:
        """Return whether this GPU is known to need a newer driver than `driver_version`.

        A driver's version is YEAR.WEEK.BUILD. Some of Intel's packages have 1.X.BUILD.
        """
        version = parse_version(driver_version)
        if not version or self.oldest_driver is None:
            return False
        year, week, build = parse_version(self.oldest_driver)
        if version[0] != 1:
            return version[:2] < (year, week)
        return len(version) > 2 and version[2] < build


class Driver(NamedTuple):
    """Intel's Level Zero driver on Linux."""

    path: Path
    version: str  # Such as 22.43.24595. Empty if it is unknown.
    kernel_compiler: list[str]  # The libraries that the driver loads to compile a kernel.


def parse_version(text: str) -> tuple[int, ...]:
    """Return the numbers that a version starts with: (6, 8, 0) for `6.8.0-41`, or () for none."""
    match = re.match(r"[0-9]+(\.[0-9]+)*", text)
    return tuple(map(int, match[0].split("."))) if match else ()


def list_gpus() -> list[Gpu] | None:
    """List the GPUs of all vendors. Return None if the PCI bus is hidden, as in WSL."""
    gpus = _read_gpus_from_registry() if WINDOWS else _read_gpus_from_sysfs()
    if gpus is None:
        return None
    return [_add_family(gpu) if gpu.vendor == INTEL else gpu for gpu in gpus]


def _add_family(gpu: Gpu) -> Gpu:
    """Return an Intel GPU with its family and oldest driver filled in, if its id is known."""
    for row in json.loads(FAMILIES.read_bytes()):
        if f"{gpu.device:04x}" in row["devices"].split():
            return gpu._replace(family=row["family"], oldest_driver=row["oldest_driver"])
    return gpu


def list_intel_gpus() -> list[Gpu] | None:
    """List the Intel GPUs. Return None if it is unknown whether there are any."""
    gpus = list_gpus()
    if gpus is None:
        return None
    intel_only = [gpu for gpu in gpus if gpu.vendor == INTEL]
    if not intel_only and list_intel_adapters():  # Windows has a GPU that is not on the bus.
        return None
    return intel_only


def list_intel_adapters() -> list[tuple[str, str]]:
    """List the name and driver version of each Intel display adapter. Empty except on Windows."""
    adapters: list[tuple[str, str]] = []
    if sys.platform == "win32":
        for number in filter(str.isdigit, windows.list_subkeys(_ADAPTERS_KEY)):
            key = rf"{_ADAPTERS_KEY}\{number}"
            if "VEN_8086" in windows.read_registry(key, "MatchingDeviceId").upper():
                name = windows.read_registry(key, "DriverDesc") or "Intel adapter"
                adapters.append((name, windows.read_registry(key, "DriverVersion")))
    return adapters


def find_linux_driver(environ: Environ, private: str | None) -> Driver | None:
    """Return the driver in the file `private`, or else the first on the library search path."""
    if WINDOWS:
        return None
    path = private or next(list_copies(DRIVER, environ), None)
    return _read_driver(Path(path)) if path else None


@cache
def _read_driver(path: Path) -> Driver:
    """Read a driver's version and the names of its kernel compiler libraries from its file."""
    content = path.read_bytes()
    libraries = {name.decode() for name in re.findall(rb"libig(?:c|dfcl)\.so\.[0-9]+", content)}
    # The file name ends in the build number. In the content, YEAR.WEEK comes before that number.
    build = path.resolve().suffix[1:]
    for spelling in (build, build.zfill(6)):
        number = re.escape(f".{spelling}".encode())
        # The number comes first in the pattern, which makes the search quick.
        match = re.search(rb"%s(?<=([0-9]{2}\.[0-9]{2})%s)[\0.]" % (number, number), content)
        if match:
            return Driver(path, f"{match[1].decode()}.{build}", sorted(libraries))
    return Driver(path, "", sorted(libraries))


def list_render_nodes(gpus: list[Gpu] | None) -> list[str]:
    """List the Linux device files of these GPUs, or of all GPUs if the bus does not name them."""
    named = [node for gpu in gpus or () for node in gpu.render_nodes]
    if named:
        return [node for node in named if os.path.exists(node)]
    return sorted(map(str, [*Path("/dev/dri").glob("renderD*"), *Path("/dev").glob("dxg")]))


def can_open(node: str) -> bool:
    """Return whether this user may open a GPU's device file."""
    return os.access(node, os.R_OK | os.W_OK)


def _read_gpus_from_sysfs() -> list[Gpu] | None:
    """List the GPUs on Linux's PCI bus. Return None if the bus may not show every GPU."""
    devices = [_BUS / name for name in list_folder(_BUS)]
    is_wsl = "microsoft" in platform.release().lower() or os.path.exists("/dev/dxg")
    if not devices or is_wsl:
        return None
    gpus = []
    try:
        for device in devices:
            if int((device / "class").read_text(), 16) >> 16 != _DISPLAY_CLASS:
                continue
            nodes = [name for name in list_folder(device / "drm") if name.startswith("renderD")]
            gpu = Gpu(
                int((device / "vendor").read_text(), 16),
                int((device / "device").read_text(), 16),
                kernel_driver=_read_kernel_driver(device, devices),
                render_nodes=tuple(f"/dev/dri/{name}" for name in nodes),
            )
            gpus.append(gpu)
    except (OSError, ValueError):
        return None
    has_render_node = any(name.startswith("renderD") for name in list_folder("/dev/dri"))
    if not gpus and has_render_node:  # A virtual machine can have its GPU on another bus.
        return None
    return gpus


def _read_kernel_driver(device: Path, all_devices: list[Path]) -> str | None:
    """Return the name of the kernel driver that is bound to a device in sysfs, or "" for none.

    Return None if no device shows its driver, as on a sandbox's simulated bus.
    """
    if os.path.lexists(device / "driver"):
        return os.path.basename(os.path.realpath(device / "driver"))
    if os.path.isfile(device / "uevent"):
        bound = re.search(r"(?m)^DRIVER=(.*)", (device / "uevent").read_text())
        return bound[1] if bound else ""
    if any(os.path.lexists(other / "driver") for other in all_devices):
        return ""
    return None


def _read_gpus_from_registry() -> list[Gpu] | None:
    """List the GPUs among the PCI devices in the Windows registry. Return None if it has none."""
    gpus: list[Gpu] = []
    if sys.platform == "win32":
        for model in windows.list_subkeys(_PCI_KEY):
            for instance in windows.list_subkeys(rf"{_PCI_KEY}\{model}"):
                ids = windows.read_registry(rf"{_PCI_KEY}\{model}\{instance}", "HardwareID").upper()
                match = re.search("VEN_([0-9A-F]{4})&DEV_([0-9A-F]{4})&CC_03", ids)
                if match:
                    gpus.append(Gpu(int(match[1], 16), int(match[2], 16)))
    return gpus or None
