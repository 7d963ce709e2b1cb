"""Downloads a GPU runtime, and sets it up for this environment if it passes a test run.

Intel's builds are tested only here, on the user's machine. The test runs doctor's GPU checks with
and without the runtime, and compares the results.
"""

import graphlib
import os
import tempfile
from collections.abc import Collection, Sequence
from contextlib import suppress
from pathlib import Path

from .. import _settings
from .._advice import Advice
from .._cache import files
from .._cache.entry import Entry
from .._errors import SdkError
from .._gpu_runtime import cached, download, state
from .._gpu_runtime.download import Build
from .._gpu_runtime.load import ensure_aliases
from .._gpu_runtime.state import STATE_FILE_VARIABLE, DamagedError, Library, Runtime
from .._progress import show_timer
from .._settings import Changes
from .._system import installed_torch, libraries, linkage
from .child_runner import Children
from .facts import Facts, Result

MAIN_LIBRARY = {"loader": libraries.LOADER, "driver": libraries.DRIVER}  # Of each part.
# Every test run has these checks. `kernel` takes minutes, so it is added only if it matters.
GPU_CHECKS = ("loader", "kernel-compiler", "devices", "capabilities", "opencl", "matrix-product")
_PASSED = ("ok", "warning")
_WITHOUT_RUNTIME: Changes = {STATE_FILE_VARIABLE: os.devnull}


def set_up_runtime(
    facts: Facts, check: str, builds: Sequence[Build], by_hand: Advice, *, loader_first: bool
) -> None:
    """Download and test these builds, and then make this environment's torch use them.

    The check with the id `check` must pass with them. If the test fails, raise SdkError with the
    advice `by_hand`. With `loader_first`, first test the new Level Zero loader alone, and
    download the much larger GPU driver only if that test fails.
    """
    if loader_first:
        with suppress(SdkError):
            loader = [build for build in builds if build.part == "loader"]
            set_up_runtime(facts, check, loader, by_hand, loader_first=False)
            return

    entries = [download.ensure(build, facts.environ, facts.cache) for build in builds]
    must_pass = {check}
    if any(build.part == "driver" for build in builds):
        must_pass.add("devices")

    # If a runtime is already in use, keep the parts that these builds do not replace.
    current = Runtime([], [])
    with suppress(DamagedError):
        current = state.find_runtime(facts.environ) or current
    main_libraries = [MAIN_LIBRARY[build.part] for build in builds]
    replaced = {each.entry_name for each in current.libraries if each.name in main_libraries}
    kept = [each for each in current.libraries if each.entry_name not in replaced]

    with (
        show_timer("Testing the GPU runtime"),
        tempfile.TemporaryDirectory(prefix="lz-fix-") as scratch,
    ):
        candidates = [*kept, *list_libraries(entries)]
        loadable, load_errors = _find_loadable(candidates, facts, Path(scratch))
        runtime = Runtime(sorted(must_pass.union(current.checks)), loadable)
        state_file = Path(scratch, "state")
        state_file.write_bytes(runtime.encode())
        checks = _choose_checks(facts, must_pass)
        before = facts.recheck(checks, {})
        after = facts.recheck(checks, {STATE_FILE_VARIABLE: str(state_file)})

    failure = _compare_results(before, after, must_pass) or _explain_no_gain(facts, check, after)
    if failure:
        problem = "The GPU runtime failed its test run, so it is not used."
        if load_errors:
            problem += f" One of its libraries does not load: {load_errors[0]}."
        raise SdkError(f"{problem} {failure}", by_hand)
    ensure_aliases(loadable)  # The cache may be read-only later, as in a container image.
    cached.save(runtime, facts.cache)


def works_without_runtime(facts: Facts, runtime: Runtime) -> bool:
    """Return whether the GPU checks do as well with the system's own driver as with `runtime`."""
    # Start with the checks that the runtime was downloaded for, which usually still fail.
    first = facts.recheck(set(runtime.checks) - {"kernel"}, _WITHOUT_RUNTIME)
    # A warning is not enough, because the runtime may have been downloaded to fix that warning.
    if any(result.status != "ok" for result in first.values()):
        return False
    checks = _choose_checks(facts, runtime.checks)
    before, after = facts.recheck(checks, {}), facts.recheck(checks, _WITHOUT_RUNTIME)
    return _compare_results(before, after, runtime.checks) is None


def has_gpu_step(results: dict[str, Result]) -> bool:
    """Return whether one of the failed GPU checks has a step that `fix` can run."""
    failed = [results[name] for name in GPU_CHECKS if results[name].status == "failure"]
    return any(result.step and not result.step.is_skipped for result in failed)


def list_libraries(entries: Sequence[Entry]) -> list[Library]:
    """List the shared libraries in these GPU runtime cache entries that torch may need."""
    found = []
    for entry in entries:
        for path in sorted((entry.root / "lib").iterdir()):
            if path.is_symlink() or path.name.startswith(state.UNUSED_LIBRARY):
                continue
            links = linkage.read(path)
            if links:
                status = path.stat()
                file = f"{entry.root.name}/lib/{path.name}"
                sha256 = files.hash_file(path)
                found.append(Library(links.name, file, status.st_size, status.st_mtime_ns, sha256))
    return found


def sort_for_loading(candidates: Sequence[Library]) -> list[Library]:
    """Sort libraries so that each one comes after the libraries that it needs.

    In another order, the dynamic linker would take a dependency from the system's older driver.
    """
    by_name = {library.name: library for library in candidates}
    needs = {name: _list_dependencies(library, by_name) for name, library in by_name.items()}
    try:
        return [by_name[name] for name in graphlib.TopologicalSorter(needs).static_order()]
    except graphlib.CycleError:
        return list(by_name.values())


def _list_dependencies(library: Library, names: Collection[str]) -> list[str]:
    """Return the libraries in `names` that this library links to."""
    links = linkage.read(Path(library.path))
    return [name for name in links.needs if name in names] if links else []


def _find_loadable(
    candidates: Sequence[Library], facts: Facts, scratch: Path
) -> tuple[list[Library], list[str]]:
    """Load libraries in a child process. Return those that load, in order, and any errors."""
    ordered = sort_for_loading(candidates)
    children = Children(_settings.apply_changes(facts.environ, _WITHOUT_RUNTIME), scratch)
    errors = children.ask("load_in_turn", *(library.path for library in ordered))["errors"]

    names = [library.name for library in ordered]
    loadable: dict[str, Library] = {}
    for library in ordered:
        has_dependencies = all(name in loadable for name in _list_dependencies(library, names))
        if library.path not in errors and has_dependencies:
            loadable[library.name] = library
    return list(loadable.values()), list(errors.values())


def _choose_checks(facts: Facts, must_pass: Collection[str]) -> set[str]:
    """Return the ids of the checks for a test run. The slow `kernel` is added if it passes now."""
    kernel = facts.results.get("kernel")
    if kernel and kernel.status in _PASSED:
        return {*GPU_CHECKS, *must_pass, "kernel"}
    return {*GPU_CHECKS, *must_pass}


def _compare_results(
    before: dict[str, Result], after: dict[str, Result], must_pass: Collection[str]
) -> str | None:
    """Compare the checks before and after a change of driver, and return why it is bad, if it is.

    It is bad if a check in `must_pass` does not pass, a check starts to fail, or a GPU is lost.
    """
    for name, result in after.items():
        lost_a_gpu = (name, before[name].status, result.status) == ("devices", "ok", "warning")
        started_to_fail = before[name].status in _PASSED and result.status == "failure"
        is_not_fixed = name in must_pass and result.status not in _PASSED
        if lost_a_gpu or started_to_fail or is_not_fixed:
            return f"The {name} check does not pass with it. {result.detail}"
    return None


def _explain_no_gain(facts: Facts, check: str, after: dict[str, Result]) -> str | None:
    """Return a message if the test results `after` show that the GPU runtime does not help.

    That is so if an installed XPU torch still sees no GPU, or `check` still gives its warning.
    """
    # If another step may give torch the GPU, `fix` checks torch again after that step.
    has_later_step = facts.has_failed("torch") or has_gpu_step(after)
    if (
        installed_torch.has_xpu()
        and after["capabilities"].status not in _PASSED
        and not has_later_step
    ):
        cause = after["devices"] if after["devices"].status == "failure" else after["capabilities"]
        return f"With it, torch still sees no GPU. {cause.detail}"
    was_warning = check in facts.results and facts.results[check].status == "warning"
    if was_warning and after[check].status == "warning":
        return f"The {check} check still gives a warning. {after[check].detail}"
    return None
