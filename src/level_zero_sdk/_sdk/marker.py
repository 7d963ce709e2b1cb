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
    """Holds the variables as the user set them, and the release that they pinned."""

    values: dict[str, str | None]
    pin: Release | None


def read(environ: Environ) -> UsersChoice:
    """Work out what the user set, by taking back each value that is still ours."""
    values = {name: environ.get(name) for name in VARIABLES}
    fields = [_unescape(field) for field in environ.get(NAME, "").split("*")]
    if len(fields) != 1 + 2 * len(VARIABLES):
        return UsersChoice(values, None)

    pin = Release.read(fields[0])
    for name, ours, replaced in zip(VARIABLES, fields[1::2], fields[2::2], strict=True):
        if not ours or values[name] != ours:
            pin = None  # The user has set a variable since, which ends the pin.
        elif replaced:
            values[name] = replaced.removeprefix("=")
        else:
            values[name] = None
    return UsersChoice(values, pin)


def write(users_choice: UsersChoice, ours: Environ) -> str:
    """Make the marker's value, for when `ours` replace the user's variables."""
    fields = [str(users_choice.pin or "")]
    for name in VARIABLES:
        replaced = users_choice.values[name]
        if name not in ours:
            fields += ["", ""]
        elif replaced is None:
            fields += [ours[name], ""]
        else:
            fields += [ours[name], f"={replaced}"]
    return "*".join(map(_escape, fields))


def pinned(environ: Environ, version: str | None = None) -> Release | None:
    """Return the release that is pinned: by this call, the setting, or an earlier `activate`."""
    if version is not None:
        return Release.parse(version)
    return _settings.version(environ) or read(environ).pin


def _escape(field: str) -> str:
    return field.replace("?", "?q").replace("*", "?s")


def _unescape(field: str) -> str:
    return field.replace("?s", "*").replace("?q", "?")
