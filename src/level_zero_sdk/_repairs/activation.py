"""Defines what a repair of the process is: a change to its variables, made before Triton runs."""

from collections.abc import Callable
from typing import NamedTuple

from .._settings import Changes, Environ
from .._store import Store
from .._values import Sdk


class Activation(NamedTuple):
    """Holds what a repair of the process is told beside the variables."""

    store: Store
    implicit: bool = False  # Inside someone's import: wait less, and remember failure.
    version: str | None = None  # What `activate(version)` pins.
    sdk: Sdk | None = None  # Where the caller has found it already.


# Returns its changes to the variables. It does not touch os.environ.
ProcessRepair = Callable[[Environ, Activation], Changes]
