"""Lays out the results of the checks for a person, as `doctor` and `fix` print them."""

import os
import re
import shutil
import sys
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from .. import __version__, _log
from .._advice import local
from .._doctor.checking import CHECKS, Results
from .._doctor.facts import Result
from .._doctor.privacy import scrub
from .._gpu_runtime import find_loader, find_private_driver
from .._settings import Environ
from .._system import WINDOWS, advice, hardware, host, packages

INDENT = " " * 9
_WORD = r"(?:[^\s`]|`[^`]*`|`)+"  # A command in backquotes counts as one, so that it can be pasted.
# This warning is about /dev/dri/by-path, which oneCCL needs and no later check does.
_NEVER_A_CAUSE = {("gpu-access", "warning")}


class Triage(NamedTuple):
    """The ids of the checks that ran, by what they mean to the reader."""

    passed: list[str]
    repaired: list[str]
    to_mend: list[str]  # Failures before warnings, and root causes first.
    later: list[str]  # They fail or warn too, but mean nothing until those are mended.
    lacks_a_gpu: bool = False


def triage(results: Results) -> Triage:
    """Sort the checks. On a machine with no Intel GPU, that is the one thing to mend."""
    checks = Triage([], [], [], [])
    for check in CHECKS:
        result = results[check.id]
        earlier = {(name, results[name].status) for name in check.follows}
        causes = {status for _, status in earlier - _NEVER_A_CAUSE}
        if result.status == "skipped":
            continue
        if result.status == "ok" and result.repair:
            checks.repaired.append(check.id)
        elif result.status == "ok":
            checks.passed.append(check.id)
        elif "failure" in causes or result.status in causes:
            checks.later.append(check.id)
        else:
            checks.to_mend.append(check.id)
    checks.to_mend.sort(key=lambda name: results[name].status != "failure")

    missing_gpu = _check_that_misses_the_gpu(results)
    if missing_gpu is None:
        return checks
    others = [name for name in [*checks.to_mend, *checks.later] if name != missing_gpu]
    return Triage(checks.passed, [], [missing_gpu], others, lacks_a_gpu=True)


def _check_that_misses_the_gpu(results: Results) -> str | None:
    """Name the check that fails for want of an Intel GPU, if the bus shows that there is none."""
    name = "driver" if WINDOWS else "gpu-access"
    if results[name].status == "failure" and hardware.intel_gpus() == []:
        return name
    return None


def header(environ: Environ) -> list[str]:
    """Say which Python was checked, what it has, and on what machine."""
    torch = host.torch_version()
    triton = packages.assigned_string("triton", "__init__.py", "__version__")
    parts = [
        f"torch {torch}" if torch else "no torch",
        f"Triton {triton}" if triton else "no Triton",
        *_gpus(),
        *_driver_and_loader(environ),
    ]
    return [
        scrub(f"Python {sys.version.split()[0]}, {sys.executable}", environ),
        ", ".join(dict.fromkeys(parts)),
        f"level-zero-sdk {__version__} on {operating_system()}",
    ]


def operating_system() -> str:
    if sys.platform == "win32":  # `platform` would ask WMI, which is slow.
        return f"Windows build {sys.getwindowsversion().build}"
    name = local.read_os_release().get("PRETTY_NAME", "Linux")
    return f"{name}, kernel {os.uname().release}"


def _gpus() -> list[str]:
    gpus = hardware.intel_gpus()
    names = [f"Intel GPU {gpu}" for gpu in gpus or ()]
    names += [f"{name} with driver {version}" for name, version in hardware.intel_adapters()]
    if names:
        return names
    if gpus is None:
        return ["GPU unknown"]
    return ["no Intel GPU"]


def _driver_and_loader(environ: Environ) -> Iterator[str]:
    driver = hardware.linux_driver(environ, find_private_driver(environ))
    if driver:
        yield f"driver {driver.version or 'of unknown version'}"
    loader = find_loader(environ)
    if loader:
        yield f"loader {loader.version or 'of unknown version'}"
    else:
        yield "no GPU driver"


def every_check(results: Results) -> Iterator[str]:
    """Show each check with its detail and its advice."""
    longest_id = max(len(name) for name in results)
    for name, result in results.items():
        label = f"{result.status:<8} {name:<{longest_id}}"
        yield from wrap(label, result.detail)
        if result.fix:
            yield from wrap(" " * len(label), f"fix: {result.fix}")
            yield from _lines_to_paste(result)


def summary(results: Results) -> Iterator[str]:
    """Show in a few lines what passed, what will be repaired, and what is left to mend."""
    checks = triage(results)
    if checks.passed:
        yield _in_one_line("passed", checks.passed)
    for name in checks.repaired:
        yield from wrap("repair", f"{name}: {results[name].repair}")
    yield from what_is_left(results)


def what_is_left(results: Results) -> Iterator[str]:
    """Show each thing to mend, with its advice unless `next_step` gives that."""
    checks = triage(results)
    in_next_step = _mended_by_next_step(results, checks)
    first_for_fix = None
    for name in checks.to_mend:
        result = results[name]
        yield from wrap(result.status, f"{name}: {result.detail}")
        if name in in_next_step or not result.fix:
            continue
        if result.needs_only_fix and first_for_fix:
            yield from wrap("", f"fix: as for {first_for_fix}")
            continue
        if result.needs_only_fix:
            first_for_fix = name
        yield from wrap("", f"fix: {result.fix}")
        yield from _lines_to_paste(result)
    if checks.later and checks.lacks_a_gpu:
        yield from wrap("later", f"of no use without one: {', '.join(checks.later)} (see -v)")
    elif checks.later:
        yield from wrap("later", f"only as a result of the above: {', '.join(checks.later)}")


def next_step(results: Results) -> Iterator[str]:
    """Say the one thing to do next."""
    checks = triage(results)
    if not checks.to_mend:
        yield from wrap("next", "nothing: no check failed")
        return
    first = results[checks.to_mend[0]]
    names = _mended_by_next_step(results, checks)
    if checks.lacks_a_gpu:
        elsewhere = _own_command("fix", "--skip", "gpu")
        text = f"{first.fix}. To prepare for another machine, run {elsewhere}"
    elif len(names) > 1:
        text = f"for {_listed(names)}, run {_own_command('fix')}, which shows its plan first"
    elif first.fix and first.remedy and first.remedy.refusal:  # It may start with its reason.
        text = first.fix
    elif first.fix:
        text = f"for {names[0]}, {first.fix}"
    else:
        text = f"see what the {names[0]} check says, above"
    if first.status != "failure":
        text = f"no check failed; {text}"
    yield from wrap("next", text)
    yield from _lines_to_paste(first)


def _mended_by_next_step(results: Results, checks: Triage) -> list[str]:
    """Return the first check to mend. If `fix` mends that, add all others that it mends."""
    first = checks.to_mend[:1]
    if first and results[first[0]].needs_only_fix:
        return [name for name in checks.to_mend if results[name].needs_only_fix]
    return first


def _own_command(*words: str) -> str:
    return scrub(advice.lz_sdk(*words), os.environ)


def _listed(names: Sequence[str]) -> str:
    return f"{', '.join(names[:-1])} and {names[-1]}"


def _lines_to_paste(result: Result) -> list[str]:
    """Return the lines that the advice speaks of, unwrapped and set apart."""
    if result.remedy and result.remedy.lines:
        return ["", *result.remedy.lines, ""]
    return []


def wrap(label: str, text: str) -> Iterator[str]:
    """Fill lines with the text, indented past its label.

    No word is cut: one that does not fit after the indent starts at the margin.
    """
    width = _width()
    line = label.ljust(len(INDENT) - 1)
    indent = " " * len(line)
    for word in re.findall(_WORD, text):
        if len(f"{line} {word}") > width:
            if line.strip():
                yield line
            line = indent if len(f"{indent} {word}") <= width else ""
        line += f" {word}"
    yield line


def _in_one_line(label: str, ids: list[str]) -> str:
    """Name as many of the checks as fit in a line, and count the rest."""
    start = label.ljust(len(INDENT))
    line = start + ", ".join(ids)
    shown = len(ids)
    while len(line) > _width() and shown > 1:
        shown -= 1
        line = f"{start}{', '.join(ids[:shown])} and {len(ids) - shown} more (see -v)"
    return line


def _width() -> int:
    """Return the length of a line. Some consoles add a blank row after a full one."""
    if not _log.is_terminal("stdout"):
        return 79
    return min(shutil.get_terminal_size().columns, 120) - 1
