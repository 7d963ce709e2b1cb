"""Remembers which releases were installed while an installer replaces them.

Ctrl-C can stop it between removing one build and writing the other. The next run then still knows
the release.
"""

import json
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from _level_zero_sdk_hook import path_key

from ..._machine import wheels
from ..._store import Store
from ..._store.entry import GARBLED

Releases = dict[str, str]  # By the package's name, without the local version.
FAMILY = ("torch", "torchvision", "torchaudio")
_RECORD = f"fix-{path_key(sys.prefix)}"


def installed() -> dict[str, str]:
    return {wheel.name.lower(): wheel.version for wheel in wheels.installed(FAMILY)}


def unfinished() -> Releases:
    """The goal of a run that was stopped, unless the user has chosen another torch since."""
    now = installed()
    with suppress(*GARBLED):
        goal: Releases = json.loads(Store().read(_RECORD) or b"")
        is_same_torch = now.get("torch", goal["torch"]).partition("+")[0] == goal["torch"]
        if is_same_torch and not _is_reached(goal):
            return {name: goal[name] for name in FAMILY if name in goal}
    return {}


@contextmanager
def recording(goal: Releases) -> Iterator[None]:
    store = Store()
    before = None if unfinished() else installed()
    store.write(_RECORD, json.dumps(goal).encode())
    try:
        yield
    finally:
        wheels.forget()
        if installed() == before or _is_reached(goal):
            store.drop(_RECORD)


def _is_reached(goal: Releases) -> bool:
    now = installed()
    return all(now.get(name) == f"{release}+xpu" for name, release in goal.items())
