"""Finds out whether a GPU test fails because of a variable, or because there are several GPUs."""

from collections.abc import Callable, Iterator

from .._advice import advise
from .._explain.known.device import DEVICE_SELECTOR, GPU_SHARING
from .._settings import Changes
from .._system import WINDOWS
from .child_runner import ChildFailed
from .facts import Facts, Result

# A test that uses the GPU in a child process, with these changes to its environment variables.
GpuTest = Callable[[Changes], Result]
_SELECTORS = (
    *("ZE_AFFINITY_MASK", "ZE_ENABLE_ALT_DRIVERS", "ONEAPI_DEVICE_SELECTOR"),
    *("SYCL_DEVICE_FILTER", "SYCL_DEVICE_ALLOWLIST"),
)
_SUSPECTS = (*_SELECTORS, "SYCL_CACHE_PERSISTENT")


def run_test(test: GpuTest, changes: Changes, crash_message: str = "") -> Result:
    """Run a GPU test. If its child process fails, return a failure that has `crash_message`."""
    try:
        return test(changes)
    except ChildFailed as error:
        detail = f"{crash_message} {error.problem}".lstrip()
        return Result("failure", detail, error.advice, cause=error.cause)


def diagnose_failure(failure: Result, test: GpuTest, facts: Facts, gpu_count: int) -> Result:
    """Run a failed GPU test again without each suspect variable, and then on one GPU at a time.

    Return a result that names the first change with which the test passes, or else `failure`.
    """
    for changes, diagnosis in [*_list_variable_removals(facts), *_list_gpu_choices(gpu_count)]:
        if run_test(test, changes).status == "failure":
            continue
        # Repeat the original test. Its answer is cached, so pass the old values as new changes.
        unchanged = {name: facts.activated.get(name) for name in changes}
        if run_test(test, unchanged).status != "failure":
            detail = f"This check passes now, but it failed once. {failure.detail}"
            return Result("warning", detail, advise("If it fails again, update the GPU driver"))
        return diagnosis._replace(detail=f"{diagnosis.detail} {failure.detail}")
    return failure


def _list_variable_removals(facts: Facts) -> Iterator[tuple[Changes, Result]]:
    """Yield changes that unset each suspect variable, and then all, with the result if it helps."""
    present = [name for name in _SUSPECTS if name in facts.activated]
    groups = [[name] for name in present]
    if len(present) > 1:
        groups.append(present)
    for names in groups:
        values = " and ".join(f"{name}={facts.activated[name]}" for name in names)
        effect = "hides the GPU" if names[0] in _SELECTORS else "makes this check fail"
        detail = f"Setting {values} {effect}. The check passes without that setting."
        commands = [] if WINDOWS else [["unset", *names]]
        fix = advise(f"Remove {' and '.join(names)} from the environment variables", *commands)
        yield dict.fromkeys(names), Result("failure", detail, fix, cause=DEVICE_SELECTOR.id)


def _list_gpu_choices(gpu_count: int) -> Iterator[tuple[Changes, Result]]:
    """Yield changes that select one of several GPUs, each with the result if that helps."""
    if gpu_count < 2:
        return
    for index in range(gpu_count):
        detail = f"GPU {index} works alone, but this check fails with all {gpu_count} GPUs."
        ways = {"ZE_AFFINITY_MASK": f"{index}", "ONEAPI_DEVICE_SELECTOR": f"level_zero:{index}"}
        for name, value in ways.items():
            fix = advise(f"Use only GPU {index}", ["export", f"{name}={value}"], audience="linux")
            fix += advise(f"Set {name} to {value}, to use only GPU {index}", audience="windows")
            yield {name: value}, Result("failure", detail, fix, cause=GPU_SHARING.id)
