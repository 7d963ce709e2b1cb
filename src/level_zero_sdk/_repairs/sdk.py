"""Exports the SDK: in the two variables that Triton reads, and in those of other build tools."""

from pathlib import Path

from _level_zero_sdk_hook import is_sdk

from .._errors import SdkError
from .._machine import WINDOWS, packages, which
from .._sdk import build_tools, marker, search
from .._settings import Changes, Environ
from .._store import Store
from .._values import Sdk
from .activation import Activation


def export(environ: Environ, activation: Activation) -> Changes:
    """Give both variables an SDK: the user's own where one names that, and else the one found.

    Both are in the result, even if they are set already.
    """
    sdk = activation.sdk or _ensure(environ, activation)
    users_choice = marker.read(environ)
    pin = marker.pinned(environ, activation.version)
    # The marker carries a pin of `activate` to child processes, and no other pin.
    if activation.version:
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
    if ours or marker.NAME in environ:
        changes[marker.NAME] = marker.write(users_choice, ours)
    return changes


def _ensure(environ: Environ, activation: Activation) -> Sdk:
    """Find the SDK or fetch it. An import does not fetch one that nothing could use."""
    store = activation.store
    if activation.implicit and _would_be_useless(environ, store):
        from .._machine import advice  # A warm import gives none.

        fix = advice.unless_frozen(f"run {advice.lz_sdk('install')}")
        raise SdkError("the SDK was not fetched, as there is no compiler", fix)
    return search.ensure(environ, store, implicit=activation.implicit)


def _would_be_useless(environ: Environ, store: Store) -> bool:
    """Tell whether there is no SDK, no compiler to use one, and no helper that needs either."""
    if which(environ, "g++"):  # The usual case, and quicker to tell than the next.
        return False
    if _has_or_gets_a_compiler(environ, store):
        return False
    return search.find(environ, store) is None and has_prebuilt_helpers(environ, store)


def has_prebuilt_helpers(environ: Environ, store: Store) -> bool:
    """Tell whether prebuilt helpers serve for all that Triton builds, but launchers."""
    from . import prebuilt  # Only where the SDK or a compiler is missing.

    return prebuilt.cover_triton(environ, store)


def _has_or_gets_a_compiler(environ: Environ, store: Store) -> bool:
    """Tell whether Triton has a compiler, or builds launchers and gets the fetched g++."""
    from .._machine import toolchain  # Only where there is no g++.
    from . import gxx

    if toolchain.in_use(environ).cxx:
        return True
    if not packages.triton_has_launchers():
        return False
    return gxx.is_needed(environ) and not gxx.obstacle(environ, store)


def show_to_build_tools(environ: Environ, activation: Activation) -> Changes:
    """Add the exported SDK to the lists that compilers, CMake and pkg-config search."""
    root = environ.get(marker.VARIABLES[0], "")
    if not is_sdk(root):
        return {}
    # On Windows, Triton and Inductor need only the variables: with the user's own, all is well.
    users_values = marker.read(environ).values.values()
    if WINDOWS and activation.implicit and any(map(is_sdk, users_values)):
        return {}
    sdk = search.sdk_at(Path(root), "environment")
    return dict(build_tools.variables(environ, sdk, activation.store))
