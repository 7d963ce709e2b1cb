"""Formats the results of the checks for a person, as `doctor` and `fix` print them."""

import os
import sys
import textwrap
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from .. import __version__
from .._advice import FIX, advise, local
from .._doctor.checking import CHECKS, Results, list_failures
from .._doctor.driver_advice import explain_unsupported_gpus
from .._doctor.facts import Result
from .._doctor.privacy import scrub
from .._gpu_runtime import find_driver, find_loader
from .._settings import Environ
from .._system import WINDOWS, hardware, installed_torch, packages
from .layout import LABEL_WIDTH, format_advice, measure_width, wrap

FIX_LABEL = f"{'':<{LABEL_WIDTH}} fix:"
# This warning is about /dev/dri/by-path, which oneCCL needs and no later check does.
_NEVER_A_CAUSE = {("gpu-access", "warning")}


class Triage(NamedTuple):
    """The ids of the checks that found a problem."""

    causes: list[str]  # The problems to fix: failures before warnings, and root causes first.
    effects: list[str]  # The problems that mean nothing until the causes are fixed.
    has_no_gpu: bool = False


def triage(results: Results) -> Triage:
    """Sort failures and warnings into causes and effects. A missing Intel GPU is the only cause."""
    causes, effects = [], []
    for check in CHECKS:
        status = results[check.id].status
        earlier = {(name, results[name].status) for name in check.follows}
        earlier_statuses = {each for _, each in earlier - _NEVER_A_CAUSE}
        if status in ("ok", "skipped"):
            continue
        if "failure" in earlier_statuses or status in earlier_statuses:
            effects.append(check.id)
        else:
            causes.append(check.id)
    # Without access to the GPU, no other fix makes it work.
    causes.sort(key=lambda name: (results[name].status != "failure", name != "gpu-access"))

    gpu_check = "driver" if WINDOWS else "gpu-access"
    if results[gpu_check].status == "failure" and hardware.list_intel_gpus() == []:
        others = [name for name in [*causes, *effects] if name != gpu_check]
        return Triage([gpu_check], others, has_no_gpu=True)
    return Triage(causes, effects)


def format_header(environ: Environ) -> list[str]:
    """Return three lines that name this Python, its torch, the GPU, its driver and the system."""
    torch = installed_torch.read_version()
    triton = packages.read_constant("triton", "__init__.py", "__version__")
    parts = [f"torch {torch}" if torch else "no torch"]
    parts.append(f"Triton {triton}" if triton else "no Triton")

    gpus = hardware.list_intel_gpus()
    names = [f"Intel GPU {gpu}" for gpu in gpus or ()]
    names += [f"{name} with driver {version}" for name, version in hardware.list_intel_adapters()]
    parts += names or ["GPU unknown" if gpus is None else "no Intel GPU"]

    driver = find_driver(environ)
    if driver:
        parts.append(f"driver {driver.version or 'of unknown version'}")
    loader = find_loader(environ)
    parts.append(f"loader {loader.version or 'of unknown version'}" if loader else "no GPU driver")
    return [
        scrub(f"Python {sys.version.split()[0]}, {sys.executable}", environ),
        ", ".join(dict.fromkeys(parts)),
        f"level-zero-sdk {__version__} on {describe_system()}",
    ]


def describe_system() -> str:
    """Return the name and version of the operating system."""
    if sys.platform == "win32":  # `platform` would ask WMI, which is slow.
        return f"Windows build {sys.getwindowsversion().build}"
    name = local.read_os_release().get("PRETTY_NAME", "Linux")
    return f"{name}, kernel {os.uname().release}"


def format_all(results: Results) -> Iterator[str]:
    """Yield the lines of `doctor -v`: every check with its detail and its advice."""
    longest_id = max(len(name) for name in results)
    for name, result in results.items():
        label = f"{result.status:<{LABEL_WIDTH}} {name:<{longest_id}}"
        yield from wrap(label, scrub(f"{result.full_detail} {result.skip_reason}", os.environ))
        yield from _format_fix(f"{'':<{len(label)}} fix:", result)


def format_summary(results: Results) -> Iterator[str]:
    """Yield the short report: what passed, what is handled automatically, and the problems."""
    passed = [name for name, each in results.items() if each.status == "ok" and not each.repair]
    if passed:
        yield _format_id_list("passed", "", passed)
    for result in results.values():
        if result.status == "ok" and result.repair and not triage(results).has_no_gpu:
            text = f"Handled automatically: {result.detail}"
            yield from wrap("repair", scrub(text, os.environ))
    gpus = hardware.list_intel_gpus()
    if gpus and all(gpu.is_older_than_arc for gpu in gpus) and results["kernel"].status != "ok":
        yield from wrap("note", explain_unsupported_gpus(gpus))
    yield from format_problems(results)


def format_problems(results: Results) -> Iterator[str]:
    """Yield each problem to fix, with its advice unless `format_next_step` gives that advice."""
    problems = triage(results)
    in_next_step = _list_fixed_by_next_step(results, problems)
    first_for_fix = None
    for name in problems.causes:
        result = results[name]
        # To fit one screen, only the next step says why `fix` cannot do it. -v says it for all.
        reason = result.skip_reason if name in in_next_step else ""
        yield from wrap(result.status, scrub(f"{name}: {result.detail} {reason}", os.environ))
        if name in in_next_step:
            if len(in_next_step) > 1 and result.step:  # The next step then only says to run `fix`.
                yield from format_advice("", result.fix[len(result.step.advice) :])
            continue
        if result.advises_fix and first_for_fix:
            yield from wrap(FIX_LABEL, f"The same command as for {first_for_fix}.")
            continue
        if result.advises_fix:
            first_for_fix = name
        yield from _format_fix(FIX_LABEL, result)
    if problems.effects and problems.has_no_gpu:
        yield _format_id_list("later", "Not shown (no Intel GPU): ", problems.effects)
    elif problems.effects:
        yield from wrap("later", f"Caused by the problems above: {', '.join(problems.effects)}")


def format_next_step(results: Results) -> Iterator[str]:
    """Yield the `next` lines of a report: the advice for the first problem.

    If `lz-sdk fix` solves the first problem and others too, advise running it once for all of them.
    """
    problems = triage(results)
    names = _list_fixed_by_next_step(results, problems)
    if not names:
        # Nothing failed. The GPU test (the `kernel` check) has advice only if it was skipped
        # because something must be downloaded first.
        yield from format_advice("next", results["kernel"].fix)
        return
    first = results[names[0]]
    if problems.has_no_gpu:
        elsewhere = advise("Prepare this environment for another machine", [*FIX, "--skip", "gpu"])
        yield from format_advice("next", first.fix + elsewhere)
    elif len(names) > 1:
        text = f"To fix {_join_names(names)}, run"
        yield from format_advice("next", advise(text, FIX))
    elif len(problems.causes) > 1:
        yield from _format_fix(f"{'next':<{LABEL_WIDTH}} {names[0]}:", first)
    else:
        yield from _format_fix("next", first)


def format_verdict(results: Results, failed_steps: Sequence[str] = ()) -> list[str]:
    """Return the last line of `doctor` and `fix`, wrapped. It claims only what was checked."""
    failures = list_failures(results)
    warnings = sum(result.status == "warning" for result in results.values())
    kernel = results["kernel"]
    is_interpreted = os.environ.get("TRITON_INTERPRET") == "1"  # Triton then runs on the CPU.
    works = kernel.status == "ok" and not is_interpreted
    problems = triage(results)

    if failures or failed_steps:
        noun = "check" if failures else "step"
        names = [name for name in problems.causes if name in failures] or failed_steps
        what_failed = f"the {_join_names(names)} {noun}{'s' * (len(names) > 1)} failed"
        if works:
            verdict = f"torch.compile works on your GPU, but {what_failed}."
        elif problems.has_no_gpu:
            verdict = "Not ready: this machine has no Intel GPU."
        else:
            verdict = f"Not ready: {what_failed}."
    elif works:
        verdict = "Ready: torch.compile works on your GPU."
    elif kernel.status != "skipped" and not is_interpreted:
        verdict = "No check failed. torch.compile ran on your GPU, but with a warning."
    else:
        verdict = "No check failed, but torch.compile was not tested on a GPU."
        if kernel.applies and kernel.status == "skipped":
            verdict += f" {kernel.detail}"
    if warnings and works and not failures:
        verdict += f" See the {'warnings' if warnings > 1 else 'warning'} above."
    return textwrap.wrap(scrub(verdict, os.environ), measure_width(), break_on_hyphens=False)


def _join_names(names: Sequence[str]) -> str:
    """Join names as in `a, b and c`."""
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def _list_fixed_by_next_step(results: Results, problems: Triage) -> list[str]:
    """Return the id of the first problem. If `fix` solves it, add the others that `fix` solves."""
    first = problems.causes[:1]
    if first and results[first[0]].advises_fix:
        return [name for name in problems.causes if results[name].advises_fix]
    return first


def _format_fix(label: str, result: Result) -> Iterator[str]:
    """Yield a result's advice, followed by the lines that the advice refers to, such as a diff."""
    yield from format_advice(label, result.fix)
    if result.fix and result.step and result.step.lines:
        yield from ["", *result.step.lines, ""]


def _format_id_list(label: str, text: str, ids: list[str]) -> str:
    """Return one line with the label, the text and as many ids as fit. The rest are counted."""
    start = f"{label:<{LABEL_WIDTH}} {text}"
    line = start + ", ".join(ids)
    shown = len(ids)
    while len(line) > measure_width() and shown > 1:
        shown -= 1
        line = f"{start}{', '.join(ids[:shown])} and {len(ids) - shown} more (see -v)"
    return line
