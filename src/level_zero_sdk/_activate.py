"""Repairs the process at Triton's import: asks each repair for its changes, and applies them."""

import os

from . import _log, _settings
from ._errors import SdkError, as_sdk_error
from ._machine import WINDOWS, which
from ._repairs import ocloc, sdk
from ._repairs.activation import Activation, ProcessRepair
from ._sdk import search
from ._settings import Changes, Environ, changed
from ._store import Store
from ._triton import seam
from ._values import Sdk


def _use_stored_gxx(environ: Environ, activation: Activation) -> Changes:
    """Put the cache's g++ on PATH. Where the system has its own, that repair is not even loaded."""
    if which(environ, "g++"):
        return {}

    from ._repairs import gxx

    return gxx.use_stored(environ, activation)


# The compiler's repairs are imported for this operating system alone.
if WINDOWS:
    from ._repairs import visual_studio

    _FOR_THE_COMPILER: dict[str, ProcessRepair] = {
        "no-compiler": visual_studio.load_msvc,
        "compiler-flags": visual_studio.respell_cl,
    }
else:
    _FOR_THE_COMPILER = {"no-compiler": _use_stored_gxx}

# By their problem's id. Each sees the changes of those before it.
PROCESS_REPAIRS: dict[str, ProcessRepair] = {
    **_FOR_THE_COMPILER,
    "sdk-missing": sdk.export,
    "loader-link": sdk.show_to_build_tools,
    "ocloc-missing": ocloc.do_without,
}


def plan(environ: Environ, activation: Activation) -> tuple[Changes, dict[str, SdkError]]:
    """Work out the changes to the variables, and by their problem's id the repairs that failed."""
    changes: Changes = {}
    failures = {}
    for problem, repair in PROCESS_REPAIRS.items():
        try:
            changes.update(repair(changed(environ, changes), activation))
        except Exception as error:  # noqa: BLE001 - no repair's failure cancels another
            failures[problem] = as_sdk_error(error)
    return changes, failures


def on_import() -> None:
    """Repair this process, with at most one warning. The hook calls it at Triton's import."""
    environ = os.environ.copy()
    store = Store()
    changes, failures = plan(environ, Activation(store, implicit=True))
    apply(changes)
    alias_errors = _add_loader_alias(store)
    seam.arm(store, failures)
    # With prebuilt helpers Triton may need none of these. If it builds, its error's note tells.
    if failures and sdk.has_prebuilt_helpers(environ, store):
        failures = {}
    _warn([*_settings.errors(environ), *failures.values(), *alias_errors])


def on_request(version: str | None = None, first: Changes | None = None) -> tuple[Sdk, Changes]:
    """Find an SDK or raise, and work out the changes that follow those in `first`."""
    first = first or {}
    environ = changed(os.environ, first)
    store = search.open_store()
    sdk = search.ensure(environ, store, version)
    changes, failures = plan(environ, Activation(store, version=version, sdk=sdk))
    _warn(list(failures.values()))
    return sdk, {**first, **changes}


def activate(version: str | None) -> Sdk:
    """Repair this process now, as `level_zero_sdk.activate` is asked to."""
    sdk, changes = on_request(version)
    apply(changes)
    store = Store()
    _warn(_add_loader_alias(store))
    seam.arm(store, {})
    return sdk


def _add_loader_alias(store: Store) -> list[SdkError]:
    """On Linux, make `libze_loader.so` open the loader in use. Return the error if that fails."""
    if WINDOWS:
        return []
    try:
        from ._repairs import library_aliases

        library_aliases.add_link_name(os.environ, store)
    except Exception as error:  # noqa: BLE001 - no repair's failure cancels another
        return [as_sdk_error(error)]
    return []


def apply(changes: Changes) -> None:
    """Make these changes to this process's variables."""
    for name, value in changes.items():
        if value is None:
            os.environ.pop(name, None)
        elif os.environ.get(name) != value:
            os.environ[name] = value
    ocloc.tell_inductor(changes)


def _warn(errors: list[SdkError]) -> None:
    if errors:
        _log.warning("\n".join(dict.fromkeys(map(str, errors))))
