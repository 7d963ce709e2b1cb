"""Checks the GPU runtime that torch uses, and plans the steps that download or remove one."""

import platform
from collections.abc import Sequence
from functools import partial
from importlib.machinery import PathFinder
from pathlib import Path

import _level_zero_sdk_hook as hook

from .. import _settings
from .._advice import FIX, UPDATE, Advice, advise
from .._errors import SdkError
from .._gpu_runtime import cached, download, state
from .._gpu_runtime.state import DamagedError
from .._system import FROZEN, WINDOWS, hardware, interpreter
from . import runtime_test_run
from .driver_advice import PROVIDE_DEVICE_FILE, advise_gpu_access, explain_old_system
from .facts import AN_EARLIER_CHECK, Facts, Result, Step, report_only_for
from .runtime_test_run import GPU_CHECKS, MAIN_LIBRARY, works_without_runtime

LOADER, DRIVER = "loader", "driver"  # The two parts of the runtime.
CHECK = "gpu-runtime"
# The oldest Linux kernel that supports each of these GPU families.
_OLDEST_KERNEL = {"Alchemist": (6, 2), "Battlemage": (6, 12), "Panther Lake": (6, 17)}
# For pins that give no size. These come from other builds: Intel's files have not been measured.
_ESTIMATED_MEGABYTES = {LOADER: 1, DRIVER: 75}
_WHAT_CHANGES = (
    "This needs no root. It changes nothing outside the cache, except one small file in "
    "site-packages.",
    "Only this environment's torch uses the download, and only if it passes a test run.",
)


def check_runtime(facts: Facts) -> Result:
    """Check that this environment's GPU runtime, if it has one, is intact and still needed."""
    if WINDOWS:
        return report_only_for("Linux")
    if not state.is_enabled(facts.environ):
        return Result("skipped", "The hook does not load a GPU runtime here.", applies=False)
    try:
        runtime = state.find_runtime(facts.shell, checksums=True)
    except DamagedError as error:
        return _report_damage(facts, error)
    if runtime is None:
        return Result("skipped", "This environment has no GPU runtime.", applies=False)

    entries = dict.fromkeys(library.entry_name for library in runtime.libraries)
    detail = f"torch uses the GPU runtime {' and '.join(entries)} in {facts.cache.home.root}."
    if not facts.quick and works_without_runtime(facts, runtime):
        result = Result("warning", f"{detail} The system's own driver now works too.")
        return result.with_step(_plan_removal(facts))
    return Result("ok", detail, repair=detail)


def _report_damage(facts: Facts, error: DamagedError) -> Result:
    """Report an unusable GPU runtime. Plan to download it again, or remove it if not needed."""
    result = Result("warning", f"The GPU runtime in the cache is not used. {error}")
    if state.find_libraries_in_use(facts.shell):  # `import torch` checks only sizes and times.
        result = Result("failure", f"The GPU runtime in the cache can crash torch. {error}")
    if runtime_test_run.has_gpu_step(facts.results):  # That step replaces the runtime.
        return result._replace(fix=AN_EARLIER_CHECK)
    try:
        runtime = state.read_state_file(state.find_state_file(facts.shell) or "")
    except DamagedError:
        return result.with_step(_plan_removal(facts))
    if not facts.quick and works_without_runtime(facts, runtime):
        return result.with_step(_plan_removal(facts))

    names = [library.name for library in runtime.libraries]
    parts = [part for part, name in MAIN_LIBRARY.items() if name in names]
    check = next((name for name in GPU_CHECKS if name in runtime.checks), "devices")
    by_hand = advise("Set LZ_SDK_REPAIR=0 to run torch without the GPU runtime")
    return result.with_step(plan_download(facts, CHECK, check, parts, by_hand))


def _plan_removal(facts: Facts) -> Step:
    """Return the step that makes this environment stop using its current GPU runtime."""
    entries_when_planned = state.list_own_entries()

    def remove_runtime() -> str:
        if state.list_own_entries() != entries_when_planned:
            return "An earlier step has already replaced it."
        cached.remove(facts.cache)
        return "Its files stay in the cache, because other environments may use them."

    return Step(CHECK, "Stop using the GPU runtime in the cache", action=remove_runtime)


def has_newer(part: str, version: str) -> bool:
    """Return whether a pinned "loader" or "driver" that runs here is newer than `version`."""
    build = download.choose_build(part)
    if build is None:
        return False
    installed = hardware.parse_version(version)
    # The version in a driver's file lacks the last number of its release.
    return not installed or hardware.parse_version(build.version)[: len(installed)] > installed


def is_newest_in_use(facts: Facts, part: str) -> bool:
    """Return whether torch already gets the newest pinned "loader" or "driver" that runs here."""
    library = state.find_libraries_in_use(facts.environ).get(MAIN_LIBRARY[part])
    build = download.choose_build(part)
    return library is not None and build is not None and build.label in library.entry_name


def plan_download(
    facts: Facts,
    problem: str,
    check: str,
    parts: Sequence[str],
    by_hand: Advice,
    *,
    loader_first: bool = False,
) -> Step:
    """Return the step that downloads and tests these parts of the GPU runtime to fix `check`.

    The step has the id `problem`, and is skipped if it is known that it cannot work. `by_hand` says
    how to fix the check without the runtime. With `loader_first`, the loader is tried alone first.
    """
    step = Step(problem, f"Download a current GPU {' and '.join(parts)}", by_hand=by_hand)
    error = _find_kernel_problem(facts)
    if error:
        advice = error.advice + advise("Set up the GPU driver", FIX, then=True)
        # An application's user does not see that tip, and `by_hand` is an alternative only to it.
        advice += tuple(
            tip._replace(audience="python") for tip in by_hand if tip.audience != "application"
        )
        return step._replace(skip_reason=error.problem, skip_advice=advice)
    error = _find_skip_reason(facts, parts)
    if error:
        return step._replace(skip_reason=error.problem, skip_advice=error.advice + by_hand)

    builds = list(filter(None, map(download.choose_build, parts)))
    missing = [build for build in builds if not download.find_cached(build, facts.cache)]
    notes = []
    for build in missing:
        size = f"about {_ESTIMATED_MEGABYTES[build.part]}"
        if build.download_bytes is not None:
            size = str(max(round(build.download_bytes / 1e6), 1))
        notes.append(f"The {build.part} (version {build.version}) is {size} MB.")
    notes += _WHAT_CHANGES
    if loader_first:
        notes.append("The driver is downloaded only if the loader alone does not help.")
    sizes = [build.download_bytes for build in missing]
    set_up = runtime_test_run.set_up_runtime
    return step._replace(
        action=partial(set_up, facts, check, builds, by_hand, loader_first=loader_first),
        notes=notes,
        download_bytes=None if None in sizes else sum(filter(None, sizes)),
        changes_the_system=True,
        changes_packages=True,
        must_show_the_gpu=True,
    )


def _find_kernel_problem(facts: Facts) -> SdkError | None:
    """Return a problem with the kernel driver or the device file, which no download can fix."""
    gpus = facts.intel_gpus or []
    errors = [_check_kernel_driver(gpu) for gpu in gpus]
    if errors and all(errors):
        return errors[0]
    nodes = hardware.list_render_nodes(gpus)
    if not nodes:
        return SdkError("The GPU has no device file (/dev/dri/renderD*).", PROVIDE_DEVICE_FILE)
    if not any(map(hardware.can_open, nodes)):
        problem = f"You do not have permission to open the GPU's device file, {nodes[0]}."
        return SdkError(problem, advise_gpu_access(nodes[0]))
    return None


def _check_kernel_driver(gpu: hardware.Gpu) -> SdkError | None:
    """Return an error if the Linux kernel is too old for this GPU, or does not drive it."""
    if gpu.kernel_driver in hardware.KERNEL_DRIVERS:
        return None  # Any kernel version is fine, because distributions backport the driver.
    running = hardware.parse_version(platform.release())
    oldest = _OLDEST_KERNEL.get(gpu.family)
    if oldest and running and running < oldest:
        return SdkError(
            f"Linux kernel {'.'.join(map(str, running))} is too old for GPU {gpu}.",
            f"Ask an administrator to install kernel {oldest[0]}.{oldest[1]} or newer",
        )
    if gpu.kernel_driver is None:
        return None
    bound = f"the kernel driver {gpu.kernel_driver}" if gpu.kernel_driver else "no kernel driver"
    return SdkError(
        f"GPU {gpu} is bound to {bound}.",
        "Ask an administrator to bind the GPU to the kernel driver i915 or xe",
    )


def _find_skip_reason(facts: Facts, parts: Sequence[str]) -> SdkError | None:
    """Return why these parts of the GPU runtime cannot be downloaded or loaded here, if known."""
    builds = []
    for part in parts:
        build = download.choose_build(part)
        if build is None:
            unavailable = f"There is no automatic {part} download for this system."
            return SdkError(explain_old_system(part) or unavailable)
        builds.append(build)
    if FROZEN:
        return SdkError("This application cannot download a GPU runtime.")
    if _settings.disabled(facts.environ) or not _settings.repair(facts.environ):
        return SdkError("LZ_SDK_DISABLE or LZ_SDK_REPAIR stops torch from loading a GPU runtime.")
    if not hook.armed:
        return SdkError("The hook that loads a GPU runtime does not run in this Python.")

    # With --python, that environment may have release 0.5.0, which ignores the new state file.
    spec = PathFinder.find_spec(hook.__name__) if interpreter.callers_python else None
    if spec and spec.origin and b".lz-sdk-gpu-runtime" not in Path(spec.origin).read_bytes():
        return SdkError(
            "This environment's level-zero-sdk is too old to load a GPU runtime.", UPDATE
        )
    if Path(hook.find_environment()).parent.name.startswith("builds-v"):
        problem = "uv deletes this environment after the command."
        return SdkError(problem, "Run the command in a permanent environment")
    for build in builds:
        error = download.find_skip_reason(build, facts.environ, facts.cache)
        if error:
            return SdkError(f"The GPU runtime cannot be downloaded. {error.problem}", error.advice)
    return None
