"""This package's own state: its settings and its hook."""

import site
import sys
from pathlib import Path

import _level_zero_sdk_hook as hook

from ... import _settings
from ..._machine import interpreter
from ..._sdk import marker, search
from ..._store import mirror
from ..facts import Facts
from ..remedies import installer
from ..result import Result, ok

_PTH = "level_zero_sdk.pth"
_WITHOUT_HOOK = "call level_zero_sdk.activate() before importing Triton, or use `lz-sdk run`"


def check_settings(facts: Facts) -> Result:
    search.require_platform()
    errors = _settings.errors(facts.shell)
    if errors:
        problems = "; ".join(error.problem for error in errors)
        return Result("failure", problems, "; ".join(error.fix for error in errors))
    fault = mirror.fault(facts.environ, facts.cache)
    if fault:
        return Result(
            "warning" if facts.sdk or facts.prebuilt else "failure", fault.problem, fault.fix
        )
    parts = [f"cache {facts.store.home.root}"]
    if marker.pinned(facts.environ):
        parts.append(f"pinned to {marker.pinned(facts.environ)}")
    if _settings.mirror(facts.environ):
        parts.append(f"mirror {_settings.mirror(facts.environ)}")
    if _settings.offline(facts.environ):
        parts.append("offline")
    return ok(", ".join(parts))


def check_hook(facts: Facts) -> Result:
    if interpreter.FROZEN:
        fix = "call level_zero_sdk.activate() before importing Triton"
        return Result("skipped", "a frozen application runs no .pth file", fix)
    command = interpreter.quoted([*installer.command(facts.environ, "install"), "."])
    install = f"in a checkout of level-zero-sdk, run `{command}`"
    package = interpreter.own_package()
    if package is None:
        is_needed = facts.sdk is None or facts.sdk.origin == "cache"
        detail = "level-zero-sdk is not installed in this Python, so nothing is set or repaired"
        return Result("failure" if is_needed else "warning", detail, install)
    if hook.armed:
        return ok(f"runs in {sys.executable}")
    if _settings.disabled(facts.environ):
        return Result("warning", "LZ_SDK_DISABLE turns it off", "unset LZ_SDK_DISABLE")
    home = package.parent
    if sys.flags.no_site:
        why, fix = "Python runs with -S", f"leave out -S, or {_WITHOUT_HOOK}"
        for file in Path(sys.executable).parent.glob("*._pth"):
            why, fix = f"{file} turns off .pth files", "add `import site` to that file"
    elif (home / _PTH).exists() and str(home) not in site.getsitepackages():
        why = f"{home} is not a site folder (pip's --target?), so Python ignores {_PTH} there"
        fix = f"install level-zero-sdk in this Python itself, or {_WITHOUT_HOOK}"
    else:
        why = f"{_PTH} did not run in {sys.executable}"
        fix = f"uninstall level-zero-sdk and install it again, or {_WITHOUT_HOOK}"
    return Result("failure", why, fix)
