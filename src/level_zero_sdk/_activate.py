"""From an SDK to environment variables."""

from __future__ import annotations

import os
import sys
from functools import partial

from . import _marker, _resolve, _settings
from ._errors import SdkError, printable
from ._report import Report
from ._sdk import Sdk, is_sdk
from ._search import Search


def activate(search: Search) -> Sdk:
    sdk = _resolve.ensure(search)
    _apply(variables(search, sdk))
    return sdk


def on_import() -> None:
    """What the hook calls. Each part works without the others, and they share one warning."""
    report, problems = Report(), []
    try:
        search = Search(_settings.read(os.environ), report, implicit=True)
    except SdkError as error:
        problems.append(error)
    else:
        try:
            sdk = _resolve.ensure(search)
            _apply(sdk_variables(search, sdk))
            _apply(_link_variables(search, sdk))
        except SdkError as error:
            problems.append(error)
        try:
            _apply(_compiler_variables(search))
        except SdkError as error:
            problems.append(error)
    if problems:
        report.warning(printable("\n".join(map(str, problems))))


def variables(search: Search, sdk: Sdk) -> dict[str, str]:
    """All that activation sets. Both SDK variables are in it, even if they are set already."""
    result = {**sdk_variables(search, sdk), **_link_variables(search, sdk)}
    try:
        result.update(_compiler_variables(search))
    except SdkError as error:
        search.report.warning(str(error))
    return result


def sdk_variables(search: Search, sdk: Sdk) -> dict[str, str]:
    kept = {
        name: value
        for name, value in search.intent.values.items()
        if value and not search.pin and is_sdk(value)
    }
    ours = {name: str(sdk.root) for name in _marker.VARIABLES if name not in kept}
    marked = ours or _marker.NAME in search.environ
    return {
        **kept,
        **ours,
        **({_marker.NAME: _marker.write(search.intent, ours)} if marked else {}),
    }


def _link_variables(search: Search, sdk: Sdk) -> dict[str, str]:
    if sys.platform != "linux":
        return {}
    from . import _link

    return _link.variables(
        search.environ, sdk, search.loader, partial(_link.in_cache, search.cache)
    )


def _compiler_variables(search: Search) -> dict[str, str]:
    if sys.platform == "win32" and search.settings.compiler:
        from . import _compiler

        return _compiler.variables(search)
    return {}


def _apply(changes: dict[str, str]) -> None:
    for name, value in changes.items():
        if os.environ.get(name) != value:
            os.environ[name] = value
