"""`lz-sdk prebuild`."""

import os
from argparse import Namespace

from ... import _activate, _log, _settings
from ..._cures import compiler
from ..._errors import SdkError, redact
from ..._machine import WINDOWS, packages, toolchain
from ..._machine.advice import for_system
from ..._prebuilt import key, stored
from ..._problems.compiler import INSTALL_COMPILER
from ..._sdk import search
from ..._sdk.sdk import Sdk
from ..._settings import as_path
from ..._triton import prebuild as building
from .. import console


def prebuild(arguments: Namespace) -> int:
    store = search.open_store()
    if "://" in (arguments.into or ""):
        raise SdkError(f"{redact(arguments.into)} is not a folder", "name the mirror's folder")
    rows = []
    for helper in building.prebuild(store, _prepare):
        entry = helper.entry
        path = os.path.realpath(entry.root / stored.file_name(entry.label))
        row = {"name": helper.name, "key": entry.label, "path": path, "built": helper.is_new}
        row["mirror"] = arguments.into and str(stored.add_to_mirror(entry, as_path(arguments.into)))
        rows.append(row)
    if arguments.json:
        console.data({"helpers": rows})
    else:
        for row in rows:
            console.value(str(row["mirror"] or row["path"]))
    if not any(row["built"] for row in rows):
        _log.info("the helpers were built already")
    if packages.triton_version() < key.NO_LAUNCHERS_FROM:
        _log.warning("with Triton up to 3.7.1, kernels still need a compiler for their launchers")
    return 0


def _prepare() -> Sdk:
    if compiler.is_needed(os.environ) and _settings.repair(os.environ):
        try:
            compiler.ensure(os.environ, search.open_store())
        except SdkError as error:
            raise SdkError(f"prebuild needs a compiler, and {error.problem}", error.fix) from None
    elif not WINDOWS:  # There activation may load one. Here nothing is downloaded in vain.
        _require_compiler()
    sdk, changes = _activate.on_request()
    _activate.apply(changes)
    _require_compiler()
    return sdk


def _require_compiler() -> None:
    problem = toolchain.in_use(os.environ).problem
    if problem:
        raise SdkError(f"prebuild needs a compiler, and {problem}", for_system(INSTALL_COMPILER))
