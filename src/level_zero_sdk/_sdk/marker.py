"""Tells the SDK variables that we exported from those that the user set.

LZ_SDK_EXPORTED holds five fields joined by `*`: the release that `activate(version)` pinned, then
for each variable our value and the one that it replaced (`=` and the value; nothing if it was
unset). Inside a field `?` is written `?q` and `*` is written `?s`. Every shell can carry that.
"""

from typing import NamedTuple

from .. import _settings
from .._settings import Environ
from .._values import Release

NAME = "LZ_SDK_EXPORTED"
# Triton prefers the first even when it is empty.
VARIABLES = ("LEVEL_ZERO_V1_SDK_PATH", "ZE_PATH")


class UsersChoice(NamedTuple):
    """What the user meant, with our own exports seen through."""

    values: dict[str, str | None]
    pin: Release | None


def read(environ: Environ) -> UsersChoice:
    values = {name: environ.get(name) for name in VARIABLES}
    escaped = environ.get(NAME, "").split("*")
    if len(escaped) != 5:
        return UsersChoice(values, None)
    pinned, *pairs = [field.replace("?s", "*").replace("?q", "?") for field in escaped]
    pin = Release.read(pinned)
    for name, ours, replaced in zip(VARIABLES, pairs[::2], pairs[1::2], strict=True):
        if ours and values[name] == ours:
            values[name] = replaced.removeprefix("=") if replaced else None
        else:
            pin = None
    return UsersChoice(values, pin)


def write(users_choice: UsersChoice, ours: Environ) -> str:
    fields = [str(users_choice.pin or "")]
    for name in VARIABLES:
        replaced = users_choice.values[name]
        fields.append(ours.get(name, ""))
        fields.append("" if replaced is None or name not in ours else f"={replaced}")
    return "*".join(field.replace("?", "?q").replace("*", "?s") for field in fields)


def pinned(environ: Environ, version: str | None = None) -> Release | None:
    """The release that is pinned: by this call, by the setting, or by an earlier `activate`."""
    if version is not None:
        return Release.parse(version)
    return _settings.version(environ) or read(environ).pin
