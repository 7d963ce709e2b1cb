"""The repairs that export the SDK."""

from pathlib import Path

from _level_zero_sdk_hook import is_sdk

from .._errors import SdkError
from .._machine import WINDOWS, packages, toolchain, which
from .._sdk import build_tools, marker, search
from .._settings import Changes, Environ
from .._store import Store
from .._values import Sdk
from . import gxx
from .repair import Activation


def export(environ: Environ, activation: Activation) -> Changes:
    """Both variables are in the result, even if they are set already."""
    sdk = activation.sdk or _ensure(environ, activation)
    users_choice = marker.read(environ)
    pin = marker.pinned(environ, activation.version)
    if (
        activation.version or pin != users_choice.pin
    ):  # The marker carries only a pin of `activate`.
        users_choice = users_choice._replace(pin=pin if activation.version else None)
    changes: Changes = {}
    ours = {}
    for name, value in users_choice.values.items():
        if not pin and is_sdk(value):
            changes[name] = value
        else:
            changes[name] = ours[name] = str(sdk.root)
    if ours or marker.NAME in environ:
        changes[marker.NAME] = marker.write(users_choice, ours)
    return changes


def _ensure(environ: Environ, activation: Activation) -> Sdk:
    store = activation.store
    is_useless = (
        activation.implicit
        and not which(environ, "g++")  # The usual case, and quicker to tell than the next.
        and toolchain.in_use(environ).cxx is None
        and not _launchers_get_a_compiler(environ, store)
        and search.find(environ, store) is None
        and has_prebuilt_helpers(environ, store)
    )
    if is_useless:
        raise SdkError("the SDK was not fetched, as there is no compiler", "run `lz-sdk install`")
    return search.ensure(environ, store, implicit=activation.implicit)


def has_prebuilt_helpers(environ: Environ, store: Store) -> bool:
    from . import prebuilt  # Only where the SDK or a compiler is missing.

    return prebuilt.cover_triton(environ, store)


def _launchers_get_a_compiler(environ: Environ, store: Store) -> bool:
    has_launchers = packages.triton_version() < packages.NO_LAUNCHERS_FROM
    return has_launchers and gxx.is_needed(environ) and not gxx.obstacle(environ, store)


def show_to_build_tools(environ: Environ, activation: Activation) -> Changes:
    root = environ.get(marker.VARIABLES[0], "")
    if not is_sdk(root):
        return {}
    # On Windows, Triton and Inductor need only the variables: with the user's own, all is well.
    users_values = marker.read(environ).values.values()
    if WINDOWS and activation.implicit and any(map(is_sdk, users_values)):
        return {}
    sdk = search.sdk_at(Path(root), "environment")
    return dict(build_tools.variables(environ, sdk, activation.store))
