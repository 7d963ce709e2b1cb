"""One loop: ask each cure for its changes, apply them, and give one warning."""

import os

from . import _log, _settings
from ._cures import ocloc
from ._cures import sdk as sdk_cures
from ._cures.cure import Activation
from ._cures.table import CURES
from ._errors import SdkError, as_sdk_error
from ._sdk import search
from ._sdk.sdk import Sdk
from ._settings import Changes, Environ, changed
from ._store import Store
from ._triton import seam


def plan(environ: Environ, activation: Activation) -> tuple[Changes, dict[str, SdkError]]:
    """The changes, and by their problem's id the cures that failed."""
    changes: Changes = {}
    failures = {}
    for problem, cure in CURES.items():
        try:
            changes.update(cure(changed(environ, changes), activation))
        except Exception as error:  # noqa: BLE001 - no cure's failure cancels another
            failures[problem] = as_sdk_error(error)
    return changes, failures


def on_import() -> None:
    """What the hook calls before `triton.backends` runs."""
    environ = os.environ.copy()
    store = Store()
    changes, failures = plan(environ, Activation(store, implicit=True))
    apply(changes)
    seam.arm(store, failures)
    # With prebuilt helpers Triton may need no cure. If it does build, the note on its error tells.
    if failures and sdk_cures.has_prebuilt_helpers(environ, store):
        failures = {}
    _warn([*_settings.errors(environ), *failures.values()])


def on_request(version: str | None = None, first: Changes | None = None) -> tuple[Sdk, Changes]:
    """For `activate`, `env` and `run`, which fail without an SDK. The cures see `first` done."""
    first = first or {}
    environ = changed(os.environ, first)
    store = search.open_store()
    sdk = search.ensure(environ, store, version)
    changes, failures = plan(environ, Activation(store, version=version, sdk=sdk))
    _warn(list(failures.values()))
    return sdk, {**first, **changes}


def activate(version: str | None) -> Sdk:
    sdk, changes = on_request(version)
    apply(changes)
    seam.arm(Store(), {})
    return sdk


def apply(changes: Changes) -> None:
    for name, value in changes.items():
        if value is None:
            os.environ.pop(name, None)
        elif os.environ.get(name) != value:
            os.environ[name] = value
    ocloc.tell_inductor(changes)


def _warn(errors: list[SdkError]) -> None:
    if errors:
        _log.warning("\n".join(dict.fromkeys(map(str, errors))))
