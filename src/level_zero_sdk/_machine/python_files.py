"""Tells which headers suit a Python, and how its user would get them by hand."""

import re
import sys

from .._settings import Environ
from . import advice
from .interpreter import FROZEN, MINOR, THREADS, VERSION
from .places import WINDOWS


def same_abi(first: str, second: str) -> bool:
    """Tell whether two versions of Python have one ABI, so that either's headers serve both.

    All patch releases of a minor version do. A prerelease has its own, and so has a free-threaded
    build, whose version ends in `t`.
    """
    patch = r"\.[0-9]+(?=t?$)"
    return re.sub(patch, "", first) == re.sub(patch, "", second)


def suits_this_python(version: str) -> bool:
    """Tell whether the headers of this version serve the Python that is running."""
    if WINDOWS:
        return same_abi(version, VERSION)
    # The number of a distribution's package does not say whether it is a prerelease.
    is_free_threaded = version.endswith("t")
    return version.startswith(f"{MINOR}.") and is_free_threaded == bool(THREADS)


def is_from_the_distribution() -> bool:
    """Tell whether this is Linux's own Python, whose headers its package manager has."""
    return sys.base_prefix == "/usr"


def by_hand(environ: Environ) -> str:
    """Say how the user gives this Python its headers and its import library."""
    if FROZEN:
        return advice.ASK_THE_MAKERS
    if WINDOWS:
        return "copy `include` and `libs` from a full Python of the same version beside this one"
    if is_from_the_distribution():
        return advice.install_advice([f"python{MINOR}-dev"], environ)
    return "install this Python anew"
