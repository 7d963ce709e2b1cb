"""Checks this package's own state: its settings, its hook, the SDK and the variables for it."""

import os
import site
import sys
from functools import partial
from pathlib import Path

import _level_zero_sdk_hook as hook

from .. import _settings
from .._cache.entry import Entry
from .._explain.known.build import SDK_MISSING, SDK_OLD
from .._prebuilt.mirrors import find_mirror_error
from .._release import Release
from .._sdk import cached, release_zip, search, variables
from .._sdk.cached import SDK
from .._sdk.install import install
from .._settings import as_path
from .._system import FROZEN, WINDOWS, advice, host
from .._torch_install import installer
from .facts import AN_EARLIER_CHECK, Facts, Remedy, Result, found, ok

_PTH = "level_zero_sdk.pth"
_ARM = "call level_zero_sdk.arm() before importing torch"
NO_SDK = Result("skipped", "there is no SDK yet", AN_EARLIER_CHECK)


def check_settings(facts: Facts) -> Result:
    """Check that each `LZ_SDK_` variable can be read, and that the mirror can."""
    _settings.require_supported_platform()
    errors = _settings.errors(facts.shell)
    if errors:
        problems = "; ".join(error.problem for error in errors)
        fixes = "; ".join(error.fix for error in errors)
        return Result("failure", problems, fixes)

    fault = find_mirror_error(facts.environ, facts.cache)
    if fault and (facts.sdk or facts.cover.is_whole):
        return Result("warning", fault.problem, fault.fix)
    if fault:
        return Result("failure", fault.problem, fault.fix)
    return ok(_settings_in_words(facts))


def _settings_in_words(facts: Facts) -> str:
    parts = [f"cache {facts.scratch_cache.home.root}"]
    pin = variables.read_pin(facts.environ)
    if pin:
        parts.append(f"pinned to {pin}")
    mirror = _settings.mirror(facts.environ)
    if mirror:
        parts.append(f"mirror {mirror}")
    if _settings.offline(facts.environ):
        parts.append("offline")
    return ", ".join(parts)


def check_hook(facts: Facts) -> Result:
    """Check that the hook runs when this Python starts."""
    package = host.own_package()
    if package is None and not FROZEN:
        return _not_installed(facts)
    if hook.armed:
        return ok(f"runs in {sys.executable}")
    if _settings.disabled(facts.environ):
        return Result("warning", "LZ_SDK_DISABLE turns it off", "unset LZ_SDK_DISABLE")
    if package is None or FROZEN:
        return Result("warning", "this frozen application has not armed it", _ARM)
    return _why_the_pth_did_not_run(package.parent)


def _not_installed(facts: Facts) -> Result:
    """Report a Python that is checked through `--python`, and lacks this package."""
    detail = "level-zero-sdk is not installed in this Python, so nothing is set or repaired"
    command = advice.command([*installer.pip_command(facts.environ, "install"), "."])
    fix = f"in a checkout of level-zero-sdk, run {command}"
    if facts.sdk and facts.sdk.origin != "cache":  # Triton finds that SDK without us.
        return Result("warning", detail, fix)
    return Result("failure", detail, fix)


def _why_the_pth_did_not_run(home: Path) -> Result:
    """Name the cause. `home` is the folder that this package is installed in."""
    without_hook = f"{_ARM}, or use {advice.lz_sdk('run')}"
    if sys.flags.no_site:
        path_files = list(Path(sys.executable).parent.glob("*._pth"))
        if path_files:
            why = f"{path_files[-1]} turns off .pth files"
            return Result("failure", why, "add `import site` to that file")
        return Result("failure", "Python runs with -S", f"leave out -S, or {without_hook}")
    if (home / _PTH).exists() and str(home) not in site.getsitepackages():
        why = f"{home} is not a site folder (pip's --target?), so Python ignores {_PTH} there"
        fix = f"install level-zero-sdk in this Python itself, or {without_hook}"
        return Result("failure", why, fix)
    fix = f"uninstall level-zero-sdk and install it again, or {without_hook}"
    return Result("failure", f"{_PTH} did not run in {sys.executable}", fix)


def check_sdk(facts: Facts) -> Result:
    """Check that there is an SDK, and that Triton can build with its release."""
    if facts.sdk is None:
        return _no_sdk(facts)
    release = Release.read(facts.sdk.version or "")
    detail = f"{facts.sdk.root} (from the {facts.sdk.origin}), release {release or 'unknown'}"
    detail += _beside_the_loader(release, facts)
    if release and release < cached.OLDEST_FOR_TRITON:
        detail += f"; too old for Triton, which needs {cached.OLDEST_FOR_TRITON} or later"
        fix = advice.unless_frozen(
            f"run {advice.lz_sdk('install', str(release_zip.find_newest()))}"
        )
        return found(SDK_OLD, "warning", detail, fix)
    return ok(detail)


def _beside_the_loader(release: Release | None, facts: Facts) -> str:
    """Say how the SDK's release compares with the loader's, if both are known."""
    if release is None or facts.loader is None or facts.loader.release is None:
        return ""
    if cached.matches(release, facts.loader.release):
        return ", the loader's own"
    comparison = "older" if release < facts.loader.release else "newer"
    return f", {comparison} than the loader ({facts.loader.version})"


def _no_sdk(facts: Facts) -> Result:
    """Say what the first import of Triton would do about it, as the rehearsal has shown."""
    unreadable = facts.cache.find_read_error(SDK)
    if unreadable:
        raise unreadable
    state = _what_is_lacking(facts)
    error = facts.unrepaired.get(SDK_MISSING.id)
    # The rehearsal is always offline, so it fails as a real import would only if that is too.
    has_folder_mirror = isinstance(_settings.mirror(facts.environ), Path)
    if error and (has_folder_mirror or _settings.offline(facts.environ)):
        return facts.lacking(SDK_MISSING, f"{state}; {error.problem}", error.fix)

    if error:
        detail = f"{state}; importing Intel's Triton would have to download it"
        result = facts.lacking(SDK_MISSING, detail)
    else:
        result = Result("warning", f"{state}; importing Intel's Triton would unpack it")
    remedy = Remedy(
        SDK_MISSING.id,
        "fetch the Level Zero SDK into the cache",
        action=partial(search.ensure, facts.environ, facts.cache, facts.loader),
        instead="connect to the network, and start this application again",
    )
    return result.with_remedy(remedy)


def _what_is_lacking(facts: Facts) -> str:
    entry = _cached_entry(facts)
    if entry and entry.state() == "damaged":
        return "the cached SDK is damaged"
    pin = variables.read_pin(facts.environ)
    if pin:
        return f"release {pin} is not installed or cached yet"
    return "no SDK is installed or cached yet"


def _cached_entry(facts: Facts) -> Entry | None:
    """Find the entry in use, or else the damaged one that the search has passed over."""
    pin = variables.read_pin(facts.environ)
    is_from_elsewhere = facts.sdk is not None and facts.sdk.origin != "cache"
    if pin is None and not is_from_elsewhere:
        chosen = cached.read_choice(facts.cache, facts.loader.release if facts.loader else None)
        if chosen:
            return chosen
    if facts.sdk:
        return SDK.entry_at(facts.sdk.root)
    for entry in facts.cache.entries(SDK):
        if pin in (None, entry.release):
            return entry
    return None


def check_integrity(facts: Facts) -> Result:
    """Check each file of the cached SDK against its digest."""
    entry = _cached_entry(facts)
    if facts.sdk and entry is None:
        return Result("skipped", "an SDK from elsewhere has no digests")
    if entry is None or entry.manifest() == "newer" or facts.cache.find_read_error(SDK):
        return NO_SDK
    if entry.state(checksums=True) == "ok":
        return ok("every file matches its digest")

    detail = f"files in {entry.root} are changed or missing"
    delete_it = f"delete {entry.root}, and start this application again"
    if entry.release is None:  # Only the user has that zip.
        fix = f"run {advice.lz_sdk('install', 'FILE', '--force')}"
        return Result("failure", detail, advice.unless_frozen(fix, delete_it))
    # Naming a pinned release would make it the choice for when the pin is gone.
    release = None if variables.read_pin(facts.environ) else entry.release
    remedy = Remedy(
        SDK_MISSING.id,
        f"fetch the Level Zero SDK {entry.release} again",
        action=partial(install, facts.environ, facts.cache, facts.loader, release, force=True),
        instead=delete_it,
    )
    return Result("failure", detail).with_remedy(remedy)


def check_variables(facts: Facts) -> Result:
    """Check the two variables that name an SDK, as the user's shell has them."""
    usable = {}
    dead = {}
    for name, value in variables.read_users_choice(facts.environ).values.items():
        if value is None:
            continue
        if value == "":
            dead[name] = f"{name} is set but empty"
        elif hook.is_sdk(value):
            usable[name] = value
        else:
            dead[name] = f"{name}={value} is not an SDK"
    if dead:
        fix = (
            f"{_how_to_unset(list(dead))}: the hook repairs it for Python, but not for other tools"
        )
        return Result("warning", "; ".join(dead.values()), fix)
    if not usable:
        return ok("the shell sets neither, so this package does")

    shown = ", ".join(f"{name}={value}" for name, value in usable.items())
    folders = {os.path.realpath(as_path(value)) for value in usable.values()}
    if len(folders) > 1:
        fix = "unset one: Triton 3.2 reads ZE_PATH, later ones prefer LEVEL_ZERO_V1_SDK_PATH"
        return Result("warning", f"they disagree: {shown}", fix)
    return ok(shown)


def _how_to_unset(names: list[str]) -> str:
    if WINDOWS:
        return f"remove {' and '.join(names)}"
    return f"run {advice.command(['unset', *names])}"
