"""Finds out whether a failure on the GPU is due to a variable, or to there being several GPUs."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from .._explain.known.device import DEVICE_SELECTOR, GPU_SHARING
from .._settings import Changes
from .._system import WINDOWS, advice
from .facts import ChildFailed, Facts, Result

# One link of the GPU's chain. It is run with these changes to the variables.
Link = Callable[[Changes], Result]
_SELECTORS = (
    *("ZE_AFFINITY_MASK", "ZE_ENABLE_ALT_DRIVERS", "ONEAPI_DEVICE_SELECTOR"),
    *("SYCL_DEVICE_FILTER", "SYCL_DEVICE_ALLOWLIST"),
)
_SUSPECTS = (*_SELECTORS, "SYCL_CACHE_PERSISTENT")


class _Trial(NamedTuple):
    """One change to the variables, and what it means if the link works with it."""

    changes: Changes
    finding: str  # The failure's own words follow it.
    fix: str
    cause: str  # The id of the problem.


def with_other_selection(facts: Facts, link: Link, gpu_count: Callable[[], int]) -> Result:
    """Run a link. Where it fails, try it without each suspect variable, and a GPU at a time."""
    result = _outcome(link, {})
    if result.status != "failure":
        return result
    for trial in [*_without_variables(facts), *_one_gpu_each(gpu_count())]:
        if _outcome(link, trial.changes).status == "failure":
            continue
        # A child's answer is kept for the same changes, so these are spelled out to ask anew.
        as_before = {name: facts.activated.get(name) for name in trial.changes}
        if _outcome(link, as_before).status != "failure":
            detail = f"it works now, but failed once: {result.detail}"
            return Result("warning", detail, "if that happens again, update the GPU driver")
        return Result("failure", f"{trial.finding} {result.detail}", trial.fix, cause=trial.cause)
    return result


def _outcome(link: Link, changes: Changes) -> Result:
    try:
        return link(changes)
    except ChildFailed as failure:
        return Result("failure", failure.problem, failure.fix, cause=failure.cause)


def _without_variables(facts: Facts) -> Iterator[_Trial]:
    """Leave out each suspect that is set, and then all of them."""
    present = [name for name in _SUSPECTS if name in facts.activated]
    groups = [[name] for name in present]
    if len(present) > 1:
        groups.append(present)
    for names in groups:
        values = " and ".join(f"{name}={facts.activated[name]}" for name in names)
        effect = "hides the GPU" if names[0] in _SELECTORS else "is the cause"
        fix = f"remove {' and '.join(names)}"
        if not WINDOWS:
            fix = f"run {advice.command(['unset', *names])}"
        finding = f"{values} {effect}: it works without that, and with it"
        yield _Trial(dict.fromkeys(names), finding, fix, DEVICE_SELECTOR.id)


def _one_gpu_each(count: int) -> Iterator[_Trial]:
    """Select each of several GPUs, in both of the ways that there are."""
    if count < 2:
        return
    for index in range(count):
        ways = {"ZE_AFFINITY_MASK": f"{index}", "ONEAPI_DEVICE_SELECTOR": f"level_zero:{index}"}
        for name, value in ways.items():
            fix = f"set {name} to {value}"
            if not WINDOWS:
                fix = f"run {advice.command(['export', f'{name}={value}'])}"
            finding = f"GPU {index} works alone, but with all {count} GPUs"
            yield _Trial({name: value}, finding, fix, GPU_SHARING.id)
