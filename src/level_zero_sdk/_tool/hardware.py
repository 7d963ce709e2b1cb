"""The GPUs on the PCI bus, their families, and the driver's version. No driver is loaded."""

import json
import os
import platform
import re
import sys
from functools import cache
from pathlib import Path
from typing import NamedTuple

from .._machine import linux, names_in, system
from .._settings import Environ

INTEL, NVIDIA, AMD = 0x8086, 0x10DE, 0x1002  # As PCI numbers them.
DRIVER_LIBRARY = "libze_intel_gpu.so.1"
# A row holds the oldest release of intel/compute-runtime whose devices*.inl files give those ids
# as numbers. The families that it left to its legacy packages have null.
FAMILIES = Path(__file__).with_name("gpu_families.json")
_DISPLAY_CLASS = 3
_PCI_KEY = r"SYSTEM\CurrentControlSet\Enum\PCI"
_ADAPTERS_KEY = r"SYSTEM\CurrentControlSet\Control\Class\{4d36e968-e325-11ce-bfc1-08002be10318}"


class Gpu(NamedTuple):
    """A display device on the PCI bus, whether or not it has a driver."""

    vendor: int
    device: int
    family: str = ""  # An id that the table lacks has none, and is no failure.
    oldest_driver: str | None = None

    def __str__(self) -> str:
        return f"{self.vendor:04x}:{self.device:04x}" + (f" ({self.family})" if self.family else "")

    @property
    def is_legacy(self) -> bool:
        return bool(self.family) and self.oldest_driver is None


class Driver(NamedTuple):
    """Intel's driver on Linux."""

    path: Path
    version: str  # Such as 22.43.24595. Empty if the file does not say.
    kernel_compiler: list[str]  # The libraries that it loads to compile a kernel.


def gpus() -> list[Gpu] | None:
    """None where the bus is hidden: in WSL, and in some containers and virtual machines."""
    ids = _in_registry() if sys.platform == "win32" else _on_bus()
    if ids is None:
        return None
    intels = {}
    for row in json.loads(FAMILIES.read_bytes()):
        for device in [int(number, 16) for number in row["devices"].split()]:
            intels[INTEL, device] = Gpu(INTEL, device, row["family"], row["oldest_driver"])
    return [intels.get(pair, Gpu(*pair)) for pair in ids]


def intel_gpus() -> list[Gpu] | None:
    on_bus = gpus()
    if on_bus is None:
        return None
    intels = [gpu for gpu in on_bus if gpu.vendor == INTEL]
    return None if not intels and intel_adapters() else intels


def intel_adapters() -> list[tuple[str, str]]:
    """On Windows, the name and driver version of each Intel display adapter."""
    adapters: list[tuple[str, str]] = []
    if sys.platform == "win32":
        for number in filter(str.isdigit, system.subkeys(_ADAPTERS_KEY)):
            key = rf"{_ADAPTERS_KEY}\{number}"
            if "VEN_8086" in system.registry(key, "MatchingDeviceId").upper():
                name = system.registry(key, "DriverDesc") or "Intel adapter"
                adapters.append((name, system.registry(key, "DriverVersion")))
    return adapters


def linux_driver(environ: Environ) -> Driver | None:
    path = None if sys.platform == "win32" else next(linux.copies(DRIVER_LIBRARY, environ), None)
    return _read_driver(path) if path else None


@cache
def _read_driver(path: Path) -> Driver:
    """The file's name ends in the number of its build. Its text has the release before that."""
    content = path.read_bytes()
    build = re.escape(path.resolve().suffix.encode())
    release = re.search(rb"%s(?<=([0-9]{2}\.[0-9]{2})%s)[\0.]" % (build, build), content)
    version = f"{release[1].decode()}{path.resolve().suffix}" if release else ""
    names = set(re.findall(rb"libig(?:c|dfcl)\.so\.[0-9]+", content))
    return Driver(path, version, sorted(name.decode() for name in names))


def _on_bus() -> list[tuple[int, int]] | None:
    bus = Path("/sys/bus/pci/devices")
    is_wsl = "microsoft" in platform.release().lower()
    if not names_in(bus) or is_wsl or os.path.exists("/dev/dxg"):
        return None
    found = []
    for name in names_in(bus):
        try:
            kind, vendor, device = (
                int((bus / name / part).read_text(), 16) for part in ("class", "vendor", "device")
            )
        except (OSError, ValueError):
            return None
        if kind >> 16 == _DISPLAY_CLASS:
            found.append((vendor, device))
    is_passed_through = not found and any(Path("/dev/dri").glob("renderD*"))
    return None if is_passed_through else found


def _in_registry() -> list[tuple[int, int]] | None:
    found: list[tuple[int, int]] = []
    if sys.platform == "win32":
        for model in system.subkeys(_PCI_KEY):
            for instance in system.subkeys(rf"{_PCI_KEY}\{model}"):
                ids = system.registry(rf"{_PCI_KEY}\{model}\{instance}", "HardwareID").upper()
                match = re.search("VEN_([0-9A-F]{4})&DEV_([0-9A-F]{4})&CC_03", ids)
                if match:
                    found.append((int(match[1], 16), int(match[2], 16)))
    return found or None
