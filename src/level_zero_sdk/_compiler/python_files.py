"""Decides which headers are compatible with a Python, and how to install them by hand."""

import re
import sys

from .._advice import Advice, advise, advise_packages
from .._release import NUMBER
from .._system import FROZEN, WINDOWS
from .._system.interpreter import MINOR, THREADS, VERSION

PYTHON_VERSION = rf"{NUMBER}(?:(?:a|b|rc)[0-9]+)?t?"  # A `t` marks a free-threaded build.


def has_same_abi(first: str, second: str) -> bool:
    """Return whether two versions of Python have one ABI, so they can share headers.

    All patch releases of a minor version do. A prerelease has its own, and so has a free-threaded
    build, whose version ends in `t`.
    """
    patch = r"\.[0-9]+(?=t?$)"
    return re.sub(patch, "", first) == re.sub(patch, "", second)


def matches_this_python(version: str) -> bool:
    """Return whether the headers of this version work with the running Python."""
    if WINDOWS:
        return has_same_abi(version, VERSION)
    # The number of a distribution's package does not say whether it is a prerelease.
    is_free_threaded = version.endswith("t")
    return version.startswith(f"{MINOR}.") and is_free_threaded == bool(THREADS)


def is_from_the_distribution() -> bool:
    """Return whether this is the Linux distribution's Python, whose headers are a package."""
    return sys.base_prefix == "/usr"


def advise_manual_install() -> Advice:
    """Return advice on how to install this Python's headers and import library."""
    if WINDOWS:
        text = "Copy the folders `include` and `libs` from a full Python of the same version"
        return advise(f"{text} into this Python's folder", audience="python")
    if is_from_the_distribution() and not FROZEN:
        return advise_packages("Install Python's headers", f"python{MINOR}-dev")
    return advise("Reinstall this Python", audience="python")
