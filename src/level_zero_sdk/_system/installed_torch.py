"""Finds out which build of torch is installed, without importing torch."""

from . import distributions, packages

UNKNOWN = "unknown"
# These packages are built for each other, so they are replaced together.
FAMILY = ("torch", "torchvision", "torchaudio")


def read_version() -> str:
    """Return torch's version, UNKNOWN if its files do not state one, or "" if torch is missing."""
    if packages.find_folder("torch") is None:
        return ""
    version = packages.read_constant("torch", "version.py", "__version__")
    if version:
        return version
    distribution = distributions.find("torch")
    return distribution.version if distribution else UNKNOWN


def has_xpu() -> bool:
    """Return whether the installed torch is built for Intel GPUs."""
    return "+xpu" in read_version() or packages.read_constant("torch", "version.py", "xpu") != ""


def read_family_versions() -> dict[str, str]:
    """Return the versions of torch, torchvision and torchaudio by name, for those installed."""
    found = filter(None, map(distributions.find, FAMILY))
    return {distribution.name.lower(): distribution.version for distribution in found}
