"""Advice for getting the GPU driver, and access to the GPU, without `lz-sdk fix`."""

import os
import platform
from collections.abc import Sequence

from .._advice import FIX, Advice, advise, local
from .._explain.known.loading import WINDOWS_DRIVER
from .._gpu_runtime import download, find_driver
from .._release import Release
from .._system import WINDOWS
from .._system.hardware import Gpu, parse_version
from .facts import Facts

# Packages have their newest Debian name here. system_packages.py knows their other names.
LOADER_PACKAGE = "libze1"
DRIVER_PACKAGE = "libze-intel-gpu1"
OPENCL_PACKAGE = "intel-opencl-icd"
# With 1.8.12, 1.9.9, 1.16.1 and 1.17.19, torch's SYCL lists no device or crashes.
OLDEST_LOADER = Release(1, 17, 25)
LOADER_RELEASES = "https://github.com/oneapi-src/level-zero/releases"
_DRIVER_RELEASES = "https://github.com/intel/compute-runtime/releases"

USE_INTEL_GPU = advise("Use a machine with an Intel GPU") + advise(
    "If this machine has one, check that it is connected and turned on in the BIOS"
)
PROVIDE_DEVICE_FILE = advise(
    "If this is a container, start it again with `docker run --device /dev/dri` "
    "(in WSL: `--device /dev/dxg`)"
) + advise("If it is not, load the GPU's kernel module, i915 or xe")

_DEBIAN_12_DRIVER = "22.43.24595"
_UBUNTU_22_GLIBC = (2, 35)
_LAST_DRIVER_FOR_UBUNTU_22 = "25.13"  # According to public reports.
# For each glibc version, the oldest long-term release of Ubuntu that has it.
_UBUNTU_BY_GLIBC = {"2.35": "Ubuntu 22.04", "2.38": "Ubuntu 24.04"}
# The group id that Linux shows if a rootless container's user namespace does not map the group.
_UNMAPPED_GROUP = 65534


def advise_gpu_access(device_file: str) -> Advice:
    """Return advice for getting permission to open a GPU's device file, such as a render node."""
    join_group = advise(
        "Add your user to the render group, and log in again",
        ["usermod", "-aG", "render", "$USER"],
        as_root=True,
        verbatim=True,
    )
    # A container needs the group's number, because most images have no group named `render`.
    group = os.stat(device_file).st_gid
    if group == _UNMAPPED_GROUP:
        podman = "With rootless Podman, start the container with `--group-add keep-groups`"
        return join_group + advise(podman, then=True)
    return join_group + advise(f"If this is a container, start it with `--group-add {group}`")


def advise_newer_driver(facts: Facts) -> Advice:
    """Return advice for getting a newer GPU driver that runs on this system."""
    if WINDOWS:
        return WINDOWS_DRIVER
    if explain_old_system("driver"):
        return _advise_driver_for_old_system(facts)
    return advise(f"Install a newer driver from {_DRIVER_RELEASES}")


def advise_intel_downloads(facts: Facts, packages: Sequence[str]) -> Advice:
    """Return advice for installing these Linux packages from Intel, because apt lacks them."""
    loader = f"loader {OLDEST_LOADER} or newer from {LOADER_RELEASES}"
    if list(packages) == [LOADER_PACKAGE]:
        return advise(f"Install {loader}")
    if not explain_old_system("driver"):
        driver = f"{_name_required_driver(facts)} from {_DRIVER_RELEASES}"
        if LOADER_PACKAGE in packages:
            return advise(f"Install {loader}, and {driver}")
        return advise(f"Install {driver}")

    advice = _advise_driver_for_old_system(facts)
    if LOADER_PACKAGE in packages:
        advice += advise(f"Install {loader}, or get it with", FIX, then=True)
        advice += advise(f"Install {loader}", then=True, audience="application")
    return advice


def explain_old_system(part: str) -> str | None:
    """Return a message if this system's glibc is too old for our "loader" or "driver" download."""
    libc, glibc = platform.libc_ver()
    needed = download.find_oldest_glibc(part)
    if libc != "glibc" or needed is None or parse_version(glibc) >= parse_version(needed):
        return None
    systems = f"a Linux with glibc {needed} or newer"
    if needed in _UBUNTU_BY_GLIBC:
        systems = f"{_UBUNTU_BY_GLIBC[needed]} or newer, or another Linux with glibc {needed}"
    return (
        f"This system is too old for the automatic {part} download. "
        f"Intel's current {part} needs {systems}. This system has glibc {glibc}."
    )


def explain_unsupported_gpus(gpus: Sequence[Gpu]) -> str:
    """Return the message for Intel GPUs that are older than Arc."""
    names = " and ".join(map(str, gpus))
    return f"PyTorch does not support this GPU, {names}. PyTorch needs Intel Arc or newer."


def read_distribution() -> tuple[str, str]:
    """Return the id and version of this Linux distribution, such as ("ubuntu", "24.04")."""
    release = local.read_os_release()
    return release.get("ID", ""), release.get("VERSION_ID", "")


def _advise_driver_for_old_system(facts: Facts) -> Advice:
    """List the ways to get a driver for these GPUs on a Linux that cannot run the current one."""
    gpus = facts.intel_gpus or []
    installed = find_driver(facts.environ)
    advice: Advice = ()
    debian_supports_gpus = gpus and not any(gpu.is_too_new_for(_DEBIAN_12_DRIVER) for gpu in gpus)
    if read_distribution() == ("debian", "12") and debian_supports_gpus and installed is None:
        commands = local.list_apt_commands([OPENCL_PACKAGE])
        advice += advise("Install Debian's own driver", *commands, as_root=True)
    advice += advise("Get a current driver by using Ubuntu 24.04 or newer, directly or in Docker")

    last = _LAST_DRIVER_FOR_UBUNTU_22
    is_newer = installed is None or parse_version(installed.version) < parse_version(last)
    can_run = parse_version(platform.libc_ver()[1]) >= _UBUNTU_22_GLIBC
    if is_newer and can_run and not any(gpu.is_too_new_for(last) for gpu in gpus):
        advice += advise(
            f"Install {_name_required_driver(facts)} from Intel's compute-runtime project. "
            f"Release {last} is reported to be the last that runs on Ubuntu 22.04 and Debian 12"
        )
    return advice


def _name_required_driver(facts: Facts) -> str:
    """Return "driver VERSION or newer" for this machine's GPUs, or "the driver" if unknown."""
    oldest = max((gpu.oldest_driver or "" for gpu in facts.intel_gpus or ()), default="")
    return f"driver {oldest} or newer" if oldest else "the driver"
