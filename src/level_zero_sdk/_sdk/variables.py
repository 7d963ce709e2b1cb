"""Sets the two variables that tell Triton where the SDK is.

A child process inherits the variables, and must not mistake our values for the user's choice. So a
third variable, the marker LZ_SDK_EXPORTED, says which values are ours. It has five fields joined by
`*`: the release that `activate(version)` pinned, and then for each variable our value and the value
that it replaced (`=` and the value, or nothing if it was unset). Inside a field, `?` is written as
`?q` and `*` as `?s`. Every shell can carry this format.
"""

from typing import NamedTuple

from _level_zero_sdk_hook import is_sdk

from .. import _settings
from .._release import Release
from .._settings import Changes, Environ
from . import Sdk

MARKER = "LZ_SDK_EXPORTED"
# Triton prefers the first variable even when it is empty.
NAMES = ("LEVEL_ZERO_V1_SDK_PATH", "ZE_PATH")


class UsersChoice(NamedTuple):
    """The two variables as the user set them, and the release that `activate` pinned."""

    values: dict[str, str | None]
    pin: Release | None


def export(environ: Environ, sdk: Sdk, version: str | None = None) -> Changes:
    """Set both variables to `sdk`, keeping any that the user has set to a valid SDK.

    A pin overwrites both. `version` is the pin that was passed to `activate`, if any. The result
    has both variables, even if they do not change.
    """
    users_choice = read_users_choice(environ)
    pin = read_pin(environ, version)
    # The marker passes a pin from `activate` on to child processes, but no other pin.
    if version:
        users_choice = users_choice._replace(pin=pin)
    elif pin != users_choice.pin:
        users_choice = users_choice._replace(pin=None)

    changes: Changes = {}
    ours = {}
    for name, value in users_choice.values.items():
        if not pin and is_sdk(value):
            changes[name] = value
        else:
            changes[name] = ours[name] = str(sdk.root)
    if version and _settings.text(environ, "LZ_SDK_VERSION"):
        changes["LZ_SDK_VERSION"] = str(pin)  # Its old value would win at the import of Triton.
    if ours or MARKER in environ:
        changes[MARKER] = write_marker(users_choice, ours)
    return changes


def read_users_choice(environ: Environ) -> UsersChoice:
    """Return the variables as the user set them, by undoing each value that is still ours."""
    values = {name: environ.get(name) for name in NAMES}
    escaped = environ.get(MARKER, "").split("*")
    fields = [field.replace("?s", "*").replace("?q", "?") for field in escaped]
    if len(fields) != 1 + 2 * len(NAMES):
        return UsersChoice(values, None)

    pin = Release.read(fields[0])
    for name, ours, replaced in zip(NAMES, fields[1::2], fields[2::2], strict=True):
        if not ours or values[name] != ours:
            pin = None  # The user has changed a variable since then, which ends the pin.
        elif replaced:
            values[name] = replaced.removeprefix("=")
        else:
            values[name] = None
    return UsersChoice(values, pin)


def write_marker(users_choice: UsersChoice, ours: Environ) -> str:
    """Return the marker's value after the variables in `ours` have replaced the user's values."""
    fields = [str(users_choice.pin or "")]
    for name in NAMES:
        replaced = users_choice.values[name]
        if name not in ours:
            fields += ["", ""]
        elif replaced is None:
            fields += [ours[name], ""]
        else:
            fields += [ours[name], f"={replaced}"]
    return "*".join(field.replace("?", "?q").replace("*", "?s") for field in fields)


def read_pin(environ: Environ, version: str | None = None) -> Release | None:
    """Return the pinned release: from `version`, LZ_SDK_VERSION, or an earlier `activate`."""
    if version is not None:
        return Release.parse(version)
    return _settings.version(environ) or read_users_choice(environ).pin
