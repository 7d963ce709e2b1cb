"""Gives torch Intel's GPU runtime from the cache on Linux, and checks that it is still needed.

Intel's builds are proven only here, on the user's machine: a runtime is recorded for this
environment only if the GPU's checks, run with it, are better than without.
"""

import graphlib
import os
import platform
import tempfile
from collections.abc import Collection, Iterator, Sequence
from functools import partial
from importlib.machinery import PathFinder
from pathlib import Path

import _level_zero_sdk_hook as hook

from .. import _settings
from .._cache import files
from .._cache.entry import Entry
from .._errors import SdkError
from .._gpu_runtime import cached, download, state
from .._gpu_runtime.download import Build
from .._gpu_runtime.load import ensure_aliases
from .._gpu_runtime.state import RECORD_VARIABLE, DamagedError, Library, Record
from .._progress import show_timer
from .._settings import Changes
from .._system import FROZEN, WINDOWS, advice, hardware, host, interpreter, libraries, linkage
from .facts import AN_EARLIER_CHECK, Children, Facts, Remedy, Result, only_on

LOADER, DRIVER = "loader", "driver"  # The two parts.
CHECK = "gpu-runtime"
_LIBRARY_OF = {LOADER: libraries.LOADER, DRIVER: libraries.DRIVER}
# The checks of every trial. `kernel` takes minutes, and joins them only where it matters.
_TRIED = ("loader", "kernel-compiler", "devices", "capabilities", "opencl", "matrix-product")
_PASSED = ("ok", "warning")
_WITHOUT: Changes = {RECORD_VARIABLE: os.devnull}
# The oldest Linux that drives each of these families.
_OLDEST_KERNEL = {"Alchemist": (6, 2), "Battlemage": (6, 12), "Panther Lake": (6, 17)}
_WHAT_CHANGES = (
    "it needs no root, and changes nothing outside the cache except one small file in "
    "site-packages; only this environment's torch uses it, and only if it passes a test run"
)


def remedy(facts: Facts, problem: str, check: str, parts: Sequence[str], by_hand: str) -> Remedy:
    """Plan to fetch these parts so that this check passes. `by_hand` is the system's own way."""
    what = " and ".join(parts)
    planned = Remedy(problem, f"fetch a current {what} for the GPU into the cache", by_hand=by_hand)
    comes_first = _obstacle_in_the_kernel(facts)
    if comes_first:
        then = advice.unless_frozen(advice.either(f"run {advice.lz_sdk('fix')}", by_hand), by_hand)
        return planned._replace(refusal=f"{comes_first}; then {then}")
    why_not = _obstacle(facts, parts)
    if why_not:
        return planned._replace(refusal=f"{why_not}. Instead, {by_hand}")

    builds = _builds(parts)
    missing = [build for build in builds if not download.find_cached(build, facts.cache)]
    sizes = [f"{build.part} {build.version}: {build.size_in_words}" for build in missing]
    return planned._replace(
        action=partial(_fetch_and_try, facts, check, builds, by_hand),
        notes=[*sizes, _WHAT_CHANGES],
        download_bytes=_download_bytes(missing),
        changes_the_system=True,
        changes_packages=True,
        must_show_the_gpu=True,
    )


def is_in_use(facts: Facts, part: str) -> bool:
    """Say whether torch gets the newest build of this part already."""
    library = state.in_use(facts.environ).get(_LIBRARY_OF[part])
    if library is None:
        return False
    return any(build.label in library.entry_name for build in _builds([part]))


def has_newer(part: str, version: str) -> bool:
    """Say whether this machine can run a build of this part that is newer than this version."""
    present = hardware.read_version(version)
    offered = [hardware.read_version(build.version) for build in _builds([part])]
    if present is None:
        return any(offered)
    # A driver's file does not give the last number of its release.
    return any(each and each.release[: len(present.release)] > present.release for each in offered)


def _glibc() -> str:
    name, version = platform.libc_ver()
    return version if name == "glibc" else ""


def _builds(parts: Sequence[str]) -> list[Build]:
    """Choose the newest build of each part that this machine's glibc can run, if there is one."""
    if WINDOWS or not _glibc():
        return []
    chosen = [download.choose(part, _glibc()) for part in parts]
    return [build for build in chosen if build]


def _download_bytes(builds: Sequence[Build]) -> int | None:
    sizes = [build.download_bytes for build in builds]
    if None in sizes:
        return None
    return sum(size or 0 for size in sizes)


def _obstacle_in_the_kernel(facts: Facts) -> str:
    """Say what to do about the half of the driver that no library can replace, if it is amiss."""
    gpus = facts.intel_gpus or []
    reasons = [_kernels_fault(gpu) for gpu in gpus]
    if reasons and all(reasons):
        return reasons[0]
    nodes = hardware.render_nodes(gpus)
    if not nodes:
        return (
            "first make the GPU's render node available, as there is no /dev/dri/renderD*: "
            "give a container `--device /dev/dri` (WSL: /dev/dxg), or load the kernel's module"
        )
    if not any(map(hardware.can_open, nodes)):
        how = advice.explain_gpu_access(nodes[0], facts.environ)
        return f"first get permission to open the render node {nodes[0]}: {how}"
    return ""


def _kernels_fault(gpu: hardware.Gpu) -> str:
    """Say what this GPU needs of the kernel that it does not have."""
    running = hardware.read_version(platform.release())
    oldest = _OLDEST_KERNEL.get(gpu.family)
    # A distribution may have brought the driver to an older kernel. Then it is bound.
    is_bound = gpu.kernel_driver in hardware.KERNEL_DRIVERS
    if oldest and running and running.release < oldest and not is_bound:
        return (
            f"have an administrator install kernel {oldest[0]}.{oldest[1]} or later, as kernel "
            f"{running} is too old for GPU {gpu}"
        )
    if gpu.kernel_driver is None or is_bound:
        return ""
    state = f"it is bound to {gpu.kernel_driver}" if gpu.kernel_driver else "none is bound to it"
    return f"have an administrator give GPU {gpu} the kernel driver i915 or xe, as {state}"


def _obstacle(facts: Facts, parts: Sequence[str]) -> str:
    """Say why these parts cannot be fetched, or would not be loaded."""
    for part in parts:
        if not _builds([part]):
            oldest = download.oldest_glibc(part)
            if oldest is None:
                return f"we know of no {part} to fetch"
            return (
                f"the {part} that we fetch needs glibc {oldest}, not {_glibc() or 'another libc'}"
            )
    if FROZEN:
        return "a frozen application cannot fetch a GPU runtime"
    if _settings.disabled(facts.environ) or not _settings.repair(facts.environ):
        return "LZ_SDK_DISABLE or LZ_SDK_REPAIR keeps torch from loading a fetched one"
    if not hook.armed:
        return "level-zero-sdk's hook, which would load a fetched one, does not run in this Python"
    if _has_hook_of_0_5_0():
        return "this environment's level-zero-sdk is too old to load it, and must be upgraded first"
    if Path(hook.find_environment()).parent.name.startswith("builds-v"):
        return "uv deletes this environment after the command, so run it in a permanent one"
    for build in _builds(parts):
        error = download.find_skip_reason(build, facts.environ, facts.cache)
        if error:
            return f"it cannot be fetched: {error.problem} ({error.fix})"
    return ""


def _has_hook_of_0_5_0() -> bool:
    """Tell whether the environment that `--python` names looks for a runtime only in the cache."""
    spec = PathFinder.find_spec(hook.__name__)
    if interpreter.callers_python is None or spec is None or spec.origin is None:
        return False
    return b".lz-sdk-gpu-runtime" not in Path(spec.origin).read_bytes()


def _fetch_and_try(facts: Facts, check: str, builds: Sequence[Build], by_hand: str) -> None:
    """Fetch the builds, and record them for this environment if their trial shows them to help."""
    entries = [download.ensure(build, facts.environ, facts.cache) for build in builds]
    must_pass = {check}
    if any(build.part == DRIVER for build in builds):
        must_pass.add("devices")
    earlier = _undamaged_record(facts)

    with show_timer("trying it"), tempfile.TemporaryDirectory(prefix="lz-fix-") as scratch:
        kept = _libraries_of_other_parts(earlier, builds)
        loadable, load_errors = _loadable([*kept, *list_libraries(entries)], facts, Path(scratch))
        record = Record(sorted(must_pass.union(earlier.checks if earlier else ())), loadable)
        trial = Path(scratch, "record")
        trial.write_bytes(record.encode())
        tried = _checks_to_try(facts, must_pass)
        before = facts.recheck(tried, {})
        after = facts.recheck(tried, {RECORD_VARIABLE: str(trial)})
    fault = _fault(before, after, must_pass) or _find_why_torch_has_no_gpu(facts, after)
    was_a_warning = check in facts.results and facts.results[check].status == "warning"
    if not fault and was_a_warning and after[check].status == "warning":
        fault = f"the {check} check still finds that {after[check].detail}"
    if fault:
        why = "; ".join([fault, *load_errors[:1]])
        raise SdkError(f"it is not used, since with it {why}", by_hand)
    ensure_aliases(loadable)  # The cache may be read-only later, as in a container image.
    cached.save(record, facts.cache)


def _find_why_torch_has_no_gpu(facts: Facts, after: dict[str, Result]) -> str:
    """Say why an installed XPU torch saw no GPU in the trial, unless another step may fix that."""
    if not host.torch_has_xpu() or after["capabilities"].status in _PASSED:
        return ""
    # `fix` looks at torch again after the last step.
    if facts.has_failed("torch") or _has_next_step(after):
        return ""
    cause = after["devices"] if after["devices"].status == "failure" else after["capabilities"]
    return f"torch still sees no GPU: {cause.detail}"


def _has_next_step(results: dict[str, Result]) -> bool:
    """Tell whether `fix` can act on one of the GPU's failed checks."""
    failed = [results[name] for name in _TRIED if results[name].status == "failure"]
    return any(result.remedy and not result.remedy.refusal for result in failed)


def _undamaged_record(facts: Facts) -> Record | None:
    try:
        return state.verified(facts.environ)
    except DamagedError:
        return None


def _libraries_of_other_parts(record: Record | None, builds: Sequence[Build]) -> list[Library]:
    """List the libraries in use that these builds do not replace."""
    if record is None:
        return []
    names = [_LIBRARY_OF[build.part] for build in builds]
    replaced = {each.entry_name for each in record.libraries if each.name in names}
    return [each for each in record.libraries if each.entry_name not in replaced]


def list_libraries(entries: Sequence[Entry]) -> Iterator[Library]:
    """Describe each library that these entries hold and that torch may need."""
    for entry in entries:
        for path in sorted((entry.root / "lib").iterdir()):
            if path.is_symlink() or path.name.startswith(state.UNUSED_LIBRARY):
                continue
            links = linkage.read(path)
            if links:
                status = path.stat()
                file = f"{entry.root.name}/lib/{path.name}"
                size, modified = status.st_size, status.st_mtime_ns
                yield Library(links.name, file, size, modified, files.hash_file(path))


def sort_for_loading(candidates: Sequence[Library]) -> list[Library]:
    """Put each library after those that it needs.

    In another order, the dynamic linker would take what is needed from the system's older driver.
    """
    by_name = {library.name: library for library in candidates}
    needs = {name: _needs_among(library, by_name) for name, library in by_name.items()}
    try:
        return [by_name[name] for name in graphlib.TopologicalSorter(needs).static_order()]
    except graphlib.CycleError:
        return list(by_name.values())


def _loadable(
    candidates: Sequence[Library], facts: Facts, scratch: Path
) -> tuple[list[Library], list[str]]:
    """Return the libraries that load, in their order, and the errors of those that do not."""
    ordered = sort_for_loading(candidates)
    children = Children(_settings.apply_changes(facts.environ, _WITHOUT), scratch)
    errors = children.ask("load_in_turn", *(library.path for library in ordered))["errors"]

    names = [library.name for library in ordered]
    loadable: dict[str, Library] = {}
    for library in ordered:
        has_its_needs = all(need in loadable for need in _needs_among(library, names))
        if library.path not in errors and has_its_needs:
            loadable[library.name] = library
    return list(loadable.values()), list(errors.values())


def _needs_among(library: Library, names: Collection[str]) -> list[str]:
    links = linkage.read(Path(library.path))
    return [need for need in links.needs if need in names] if links else []


def _checks_to_try(facts: Facts, must_pass: Collection[str]) -> set[str]:
    kernel = facts.results.get("kernel")
    if kernel and kernel.status in _PASSED:
        return {*_TRIED, *must_pass, "kernel"}
    return {*_TRIED, *must_pass}


def _fault(before: dict[str, Result], after: dict[str, Result], must_pass: Collection[str]) -> str:
    """Say which check speaks against a change: one that must pass, or one that passed before."""
    for name, result in after.items():
        has_lost_a_gpu = (name, before[name].status, result.status) == ("devices", "ok", "warning")
        if result.status in _PASSED and not has_lost_a_gpu:
            continue
        has_become_worse = before[name].status in _PASSED and result.status == "failure"
        if name in must_pass or has_become_worse or has_lost_a_gpu:
            return f"the {name} check finds that {result.detail}"
    return ""


def check_runtime(facts: Facts) -> Result:
    """Check that a runtime which is recorded is whole, and that the system's own would not do."""
    if WINDOWS:
        return only_on("Linux")
    if not state.is_switched_on(facts.environ):
        return Result("skipped", "the hook loads none here", applies=False)
    try:
        record = state.verified(facts.shell, checksums=True)
    except DamagedError as error:
        return _report_damage(facts, error)
    if record is None:
        return Result("skipped", "torch uses none from the cache", applies=False)

    entries = dict.fromkeys(library.entry_name for library in record.libraries)
    detail = f"torch uses the GPU runtime {' and '.join(entries)} in {facts.cache.home.root}"
    if not facts.quick and _systems_own_works(facts, record):
        result = Result("warning", f"{detail}, but the system's own now works too")
        return result.with_remedy(_drop(facts))
    return Result("ok", detail, repair=detail)


def _report_damage(facts: Facts, error: DamagedError) -> Result:
    """Report a runtime that cannot be used. Plan to download it again, unless it is not needed."""
    result = Result("warning", f"the GPU runtime in the cache is not used: {error}")
    if state.in_use(facts.shell):  # `import torch` checks only sizes and times.
        result = Result("failure", f"the GPU runtime in the cache can crash torch: {error}")
    if _has_next_step(facts.results):  # That step installs a driver, or downloads the runtime.
        return result._replace(fix=AN_EARLIER_CHECK)
    try:
        record = state.read_record(state.find_record(facts.shell) or "")
    except DamagedError:
        return result.with_remedy(_drop(facts))
    if not facts.quick and _systems_own_works(facts, record):
        return result.with_remedy(_drop(facts))

    names = [library.name for library in record.libraries]
    parts = [part for part, name in _LIBRARY_OF.items() if name in names]
    check = next((name for name in _TRIED if name in record.checks), "devices")
    by_hand = "set LZ_SDK_REPAIR=0 to run torch without the GPU runtime"
    return result.with_remedy(remedy(facts, CHECK, check, parts, by_hand))


def _systems_own_works(facts: Facts, record: Record) -> bool:
    """Try without the runtime: first the checks that it was fetched for, and then the rest."""
    first = facts.recheck(set(record.checks) - {"kernel"}, _WITHOUT)
    # A warning is not enough: the runtime may have been downloaded because of that warning.
    if any(result.status != "ok" for result in first.values()):
        return False
    tried = _checks_to_try(facts, record.checks)
    return not _fault(facts.recheck(tried, {}), facts.recheck(tried, _WITHOUT), record.checks)


def _drop(facts: Facts) -> Remedy:
    planned_for = state.list_own_entries()

    def drop() -> str:
        if state.list_own_entries() != planned_for:
            return "an earlier step has replaced it"
        cached.remove(facts.cache)
        return "its files stay in the cache, because other environments may use them"

    return Remedy(CHECK, "stop using the GPU runtime in the cache", action=drop)
