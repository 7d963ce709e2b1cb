"""Checks level-zero-sdk itself: its settings, its hook, the SDK and the SDK's variables."""

import os
import site
import sys
from functools import partial
from pathlib import Path

import _level_zero_sdk_hook as hook

from .. import _settings
from .._advice import Advice, advise, join_in_order
from .._cache.entry import Entry
from .._explain.known.build import SDK_MISSING, SDK_OLD
from .._prebuilt.mirrors import find_mirror_error
from .._release import Release
from .._sdk import cached, release_zip, search, variables
from .._sdk.cached import SDK
from .._sdk.install import install
from .._settings import as_path
from .._system import FROZEN, packages, process
from .._torch_install import installer
from .facts import AN_EARLIER_CHECK, Facts, Result, Step, ok, report_problem

NO_SDK = Result("skipped", "There is no Level Zero SDK yet.", AN_EARLIER_CHECK)
RESTART = advise("Restart Python. In a notebook, restart the kernel")
_PTH = "level_zero_sdk.pth"
_NEW_PYTHON_SECONDS = 30.0
_CALL_ARM = advise("Call level_zero_sdk.arm() in your program, before it imports torch")
_WORK_WITHOUT_HOOK = _CALL_ARM + advise(
    "Start your program with lz-sdk", ["lz-sdk", "run", "--", "python", "YOUR_SCRIPT"]
)


def check_settings(facts: Facts) -> Result:
    """Check that each `LZ_SDK_` variable is valid, and that the mirror can be read."""
    _settings.require_supported_platform()
    errors = _settings.list_errors(facts.shell)
    if errors:
        detail = " ".join(error.problem for error in errors)
        return Result("failure", detail, join_in_order(*(error.advice for error in errors)))

    error = find_mirror_error(facts.environ, facts.cache)
    if error:
        needs_mirror = not facts.sdk and not facts.coverage.is_complete
        return Result("failure" if needs_mirror else "warning", error.problem, error.advice)

    detail = f"The cache is in {facts.scratch_cache.home.root}."
    pin = variables.read_pin(facts.environ)
    if pin:
        detail += f" The SDK is pinned to release {pin}."
    mirror = _settings.mirror(facts.environ)
    if mirror:
        detail += f" Downloads come from the mirror {mirror}."
    if _settings.offline(facts.environ):
        detail += " Offline mode is on."
    return ok(detail)


def check_hook(facts: Facts) -> Result:
    """Check that the startup hook runs when this Python starts. If it does not, name the cause."""
    if _has_started_before_hook_was_installed(facts):
        detail = "This Python process started before level-zero-sdk was installed."
        return Result("failure", detail, RESTART)

    package = packages.find_own_folder()
    if package is None and not FROZEN:  # This Python is being checked through `--python`.
        detail = "level-zero-sdk is not installed in this Python, so it cannot set up Triton."
        pip_install = [*installer.build_command(facts.environ, "install"), "."]
        fix = advise("In the folder with the source code of level-zero-sdk, run", pip_install)
        triton_finds_sdk = facts.sdk is not None and facts.sdk.origin != "cache"
        return Result("warning" if triton_finds_sdk else "failure", detail, fix)
    if hook.armed:
        return ok(f"The startup hook runs in {sys.executable}.")
    if _settings.disabled(facts.environ):
        detail = "level-zero-sdk is turned off by LZ_SDK_DISABLE."
        return Result("warning", detail, _advise_unset("LZ_SDK_DISABLE"))
    if package is None or FROZEN:
        fix = advise("Ask its developers to call level_zero_sdk.arm() before importing torch")
        return Result("warning", "This application has not turned on level-zero-sdk.", fix)

    not_run = "level-zero-sdk does not start automatically"
    if sys.flags.no_site:
        path_files = list(Path(sys.executable).parent.glob("*._pth"))
        if path_files:
            detail = f"{not_run}, because {path_files[-1]} turns off .pth files."
            return Result("failure", detail, advise("Add the line `import site` to that file"))
        fix = advise("Start Python without -S") + _WORK_WITHOUT_HOOK
        return Result("failure", f"{not_run}, because Python was started with -S.", fix)
    folder = package.parent
    if (folder / _PTH).exists() and str(folder) not in site.getsitepackages():
        detail = (
            f"{not_run}, because it is installed in {folder}, where Python ignores .pth files. "
            "This happens with pip's --target option."
        )
        fix = advise("Install level-zero-sdk in this Python, without --target")
        return Result("failure", detail, fix + _WORK_WITHOUT_HOOK)
    fix = advise("Uninstall level-zero-sdk, and install it again") + _WORK_WITHOUT_HOOK
    return Result("failure", f"{not_run}, because {_PTH} did not run in {sys.executable}.", fix)


def _has_started_before_hook_was_installed(facts: Facts) -> bool:
    """Return whether the startup hook runs in a new Python process, but did not in this one."""
    is_turned_off = FROZEN or sys.flags.no_site or _settings.disabled(facts.environ)
    if is_turned_off or not hook.SUPPORTED or hook.armed:
        return False
    flags = ["-B", "-s"] if sys.flags.no_user_site else ["-B"]
    code = f"import sys; sys.exit(not sys.modules[{hook.__name__!r}].armed)"
    command = [sys.executable, *flags, "-c", code]
    return process.run(command, facts.environ, _NEW_PYTHON_SECONDS).code == 0


def check_sdk(facts: Facts) -> Result:
    """Check that there is a Level Zero SDK, and that it is new enough for Triton."""
    if facts.sdk is None:
        return _report_missing_sdk(facts)
    release = Release.read(facts.sdk.version or "")
    location = f"{facts.sdk.root} (from the {facts.sdk.origin})"
    if release is None:
        return ok(f"The SDK is in {location}. Its release is unknown.")

    detail = f"SDK {release} is in {location}."
    if facts.loader and facts.loader.release:
        if cached.matches(release, facts.loader.release):
            detail += " It matches the Level Zero loader."
        else:
            comparison = "older" if release < facts.loader.release else "newer"
            detail += f" It is {comparison} than the Level Zero loader ({facts.loader.version})."
    if release < cached.OLDEST_FOR_TRITON:
        too_old = f"The SDK is too old for Triton, which needs {cached.OLDEST_FOR_TRITON} or newer."
        fix = advise("Install a newer SDK", ["lz-sdk", "install", str(release_zip.find_newest())])
        return report_problem(SDK_OLD, "warning", f"{too_old} {detail}", fix)
    return ok(detail)


def _report_missing_sdk(facts: Facts) -> Result:
    """Report that there is no usable SDK, and whether the first import of Triton can get one."""
    read_error = facts.cache.find_read_error(SDK)
    if read_error:
        raise read_error

    entry = _find_cached_entry(facts)
    pin = variables.read_pin(facts.environ)
    if entry and entry.state() == "damaged":
        detail = "The cached SDK is damaged."
    elif pin:
        detail = f"Release {pin} of the Level Zero SDK is not installed yet."
    else:
        detail = "The Level Zero SDK is not installed yet."

    # doctor tried to get the SDK offline. That error is real only if an import is offline too.
    error = facts.unrepaired.get(SDK_MISSING.id)
    has_folder_mirror = isinstance(_settings.mirror(facts.environ), Path)
    if error and (has_folder_mirror or _settings.offline(facts.environ)):
        return facts.report_missing(SDK_MISSING, f"{detail} {error.problem}", error.advice)

    if error:
        detail += " The first import of Triton would have to download it."
        result = facts.report_missing(SDK_MISSING, detail)
    else:
        result = Result("warning", f"{detail} The first import of Triton will unpack it.")
    step = Step(
        SDK_MISSING.id,
        "Download the Level Zero SDK",
        action=partial(search.ensure, facts.environ, facts.cache, facts.loader),
        instead=advise("Connect to the internet, and start this application again"),
    )
    return result.with_step(step)


def _find_cached_entry(facts: Facts) -> Entry | None:
    """Return the cache entry of the SDK in use, or else the damaged entry that would be used."""
    pin = variables.read_pin(facts.environ)
    is_outside_cache = facts.sdk is not None and facts.sdk.origin != "cache"
    if pin is None and not is_outside_cache:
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
    """Check each file of the cached SDK against its checksum."""
    entry = _find_cached_entry(facts)
    if facts.sdk and entry is None:
        return Result("skipped", "The SDK is not from the cache, so it has no checksums.")
    if entry is None or entry.manifest() == "newer" or facts.cache.find_read_error(SDK):
        return NO_SDK
    if entry.state(checksums=True) == "ok":
        return ok("Every file of the SDK matches its checksum.")

    detail = f"The cached SDK is damaged. Files in {entry.root} are changed or missing."
    delete = advise("Delete that folder, and start this application again", audience="application")
    if entry.release is None:  # Only the user has the zip that this SDK came from.
        reinstall = ["lz-sdk", "install", "FILE", "--force"]
        fix = advise("Install the SDK again from your zip file", reinstall)
        return Result("failure", detail, fix + delete)
    # Installing a pinned release by name would keep it chosen after the pin is removed.
    release = None if variables.read_pin(facts.environ) else entry.release
    step = Step(
        SDK_MISSING.id,
        f"Download the Level Zero SDK {entry.release} again",
        action=partial(install, facts.environ, facts.cache, facts.loader, release, force=True),
        instead=delete,
    )
    return Result("failure", detail).with_step(step)


def check_variables(facts: Facts) -> Result:
    """Check that LEVEL_ZERO_V1_SDK_PATH and ZE_PATH, if the user set them, point to one SDK."""
    valid = {}
    problems = {}
    for name, value in variables.read_users_choice(facts.environ).values.items():
        if value is None:
            continue
        if value == "":
            problems[name] = f"{name} is set but empty."
        elif hook.is_sdk(value):
            valid[name] = value
        else:
            problems[name] = f"{name}={value} does not point to a Level Zero SDK."
    if problems:
        effect = "level-zero-sdk corrects this for Python, but not for other programs."
        return Result("warning", " ".join([*problems.values(), effect]), _advise_unset(*problems))
    if not valid:
        return ok("Neither LEVEL_ZERO_V1_SDK_PATH nor ZE_PATH is set, so level-zero-sdk sets both.")

    settings = " and ".join(f"{name}={value}" for name, value in valid.items())
    folders = {os.path.realpath(as_path(value)) for value in valid.values()}
    if len(folders) > 1:
        detail = (
            f"{settings} point to different SDKs. Triton 3.2 uses ZE_PATH, "
            "and newer versions use LEVEL_ZERO_V1_SDK_PATH."
        )
        return Result("warning", detail, advise("Unset the variable for the SDK you do not want"))
    return ok(f"You have set {settings}.")


def _advise_unset(*names: str) -> Advice:
    """Create advice to remove these environment variables."""
    text = f"Remove {' and '.join(names)} from your environment variables"
    return advise(text, ["unset", *names], audience="linux") + advise(text, audience="windows")
