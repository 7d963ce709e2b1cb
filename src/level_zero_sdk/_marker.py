"""Tells the SDK variables that we exported from those that the user set.

LZ_SDK_EXPORTED holds five fields joined by `*`: the release that `activate(version)` pinned, then
for each variable our value and the one that it replaced (`=` and the value; nothing if it was
unset). Inside a field `?` is written `?q` and `*` is written `?s`. Every shell can carry that.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from . import _release
from ._release import Release

NAME = "LZ_SDK_EXPORTED"
# Triton prefers the first even when it is empty.
VARIABLES = ("LEVEL_ZERO_V1_SDK_PATH", "ZE_PATH")


class Intent(NamedTuple):
    """What the user meant, with our own exports seen through."""

    values: dict[str, str | None]
    pin: Release | None


def read(environ: Mapping[str, str]) -> Intent:
    values = {name: environ.get(name) for name in VARIABLES}
    fields = [f.replace("?s", "*").replace("?q", "?") for f in environ.get(NAME, "").split("*")]
    if len(fields) != 5:
        return Intent(values, None)
    pin = _release.read(fields[0])
    for name, ours, replaced in zip(VARIABLES, fields[1::2], fields[2::2], strict=True):
        if ours and values[name] == ours:
            values[name] = replaced[1:] if replaced else None
        else:
            pin = None
    return Intent(values, pin)


def write(intent: Intent, ours: Mapping[str, str]) -> str:
    fields = [str(intent.pin or "")]
    for name in VARIABLES:
        replaced = intent.values[name] if name in ours else None
        fields += [ours.get(name, ""), "" if replaced is None else "=" + replaced]
    return "*".join(field.replace("?", "?q").replace("*", "?s") for field in fields)
