"""`lz-sdk doctor`, and what `fix` shares: the choice of the Python, and the report's layout."""

import os
import re
import shutil
import sys
from argparse import Namespace
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from tqdm import tqdm

from ... import __version__
from ..._errors import SdkError
from ..._machine import advice, packages, system
from ..._settings import Environ
from .. import hardware, host
from ..doctor import checking, other_python
from ..doctor.checking import CHECKS, Results, as_checks, scrub
from ..doctor.facts import Result
from ..wheels import installer
from . import console

_INDENT = " " * 9
_WORD = r"(?:[^\s`]|`[^`]*`|`)+"  # A command in backquotes counts as one, so that it can be pasted.


def doctor(arguments: Namespace) -> int:
    return in_chosen_python(arguments, ("json", "quick"), _doctor)


def _doctor(arguments: Namespace, selected: set[str]) -> int:
    if arguments.json:
        results = examine(selected, quick=arguments.quick)
        content: dict[str, object] = {"version": __version__}
        content["python"] = f"{sys.version.split()[0]} {sys.platform}"
        content["system"] = _operating_system()
        content["executable"] = checking.scrub(sys.executable, os.environ)
        content["checks"] = [check._asdict() for check in checking.as_checks(results)]
        console.data(content)
    else:
        for line in header(os.environ):
            console.prose(line)
        results = examine(selected, quick=arguments.quick)
        layout = _every_check if arguments.verbose else _summary
        for line in ["", *layout(results), "", *next_step(results)]:
            console.prose(line)
    return 1 if checking.has_failure(results) else 0


def in_chosen_python(
    arguments: Namespace, flags: Sequence[str], command: Callable[[Namespace, set[str]], int]
) -> int:
    """Call the command with the checks that are asked for, here or in the Python of `--python`."""
    try:
        selected = checking.select(arguments.only, arguments.skip)
    except SdkError as error:
        console.remark(str(error))
        return 2
    if arguments.python is None:
        return command(arguments, selected)
    python = other_python.find_python(arguments.python, os.environ)
    words = [*other_python.command(python, "level_zero_sdk"), arguments.command]
    for flag in (*flags, "verbose", "quiet"):
        if getattr(arguments, flag):
            words.append(f"--{flag.replace('_', '-')}")
    words += [f"--only={name}" for name in arguments.only]
    words += [f"--skip={name}" for name in arguments.skip]
    uv = installer.uv(os.environ)  # The other Python may have no installer of its own.
    return host.run_in_terminal(words, {**os.environ, "UV": uv} if uv else os.environ)


def examine(
    selected: set[str], *, quick: bool = False, may_use_network: bool = False
) -> checking.Results:
    console.show_log(verbose=False, quiet=True)  # The repairs are only rehearsed; the report tells.
    results: Iterable[tuple[str, Result]]
    results = checking.examine(os.environ, selected, quick=quick, may_use_network=may_use_network)
    if sys.stderr and sys.stderr.isatty():
        shape = "checking {n} of {total}"
        results = tqdm(results, total=len(CHECKS), leave=False, bar_format=shape, mininterval=0)
    return dict(results)


class Triage(NamedTuple):
    """The ids of the checks."""

    passed: list[str]
    repaired: list[str]
    to_mend: list[str]  # Failures before warnings, and root causes first.
    following: list[str]


def _triage(results: Results) -> Triage:
    triage = Triage([], [], [], [])
    for check in CHECKS:
        result = results[check.id]
        causes = {results[cause].status for cause in check.follows.split()}
        if result.status == "ok":
            (triage.repaired if result.repair else triage.passed).append(check.id)
        elif result.status != "skipped":
            only_follows = "failure" in causes or result.status in causes
            (triage.following if only_follows else triage.to_mend).append(check.id)
    triage.to_mend.sort(key=lambda name: results[name].status != "failure")
    return triage


def header(environ: Environ) -> list[str]:
    """Which Python was checked, and what it has."""
    torch = host.torch_version()
    triton = packages.assigned_string("triton", "__init__.py", "__version__")
    parts = [f"torch {torch}" if torch else "no torch"]
    parts.append(f"Triton {triton}" if triton else "no Triton")
    python = f"Python {sys.version.split()[0]}, {sys.executable}"
    own = f"level-zero-sdk {__version__} on {_operating_system()}"
    return [scrub(python, environ), ", ".join([*parts, _gpu_and_driver(environ)]), own]


def _operating_system() -> str:
    if sys.platform == "win32":  # `platform` would ask WMI, which is slow.
        return f"Windows build {sys.getwindowsversion().build}"
    name = advice.os_release().get("PRETTY_NAME", "Linux")
    return f"{name}, kernel {os.uname().release}"


def _gpu_and_driver(environ: Environ) -> str:
    gpus = hardware.intel_gpus()
    parts = [f"Intel GPU {gpu}" for gpu in gpus or ()]
    parts += [f"{name} with driver {version}" for name, version in hardware.intel_adapters()]
    if not parts:
        parts.append("GPU unknown" if gpus is None else "no Intel GPU")
    driver, loader = hardware.linux_driver(environ), system.find_loader(environ)
    if driver:
        parts.append(f"driver {driver.version or 'of unknown version'}")
    parts.append(f"loader {loader.release or 'of unknown version'}" if loader else "no GPU driver")
    return ", ".join(dict.fromkeys(parts))


def _width() -> int:
    """Some consoles add a blank row after a full one."""
    columns = shutil.get_terminal_size().columns if sys.stdout and sys.stdout.isatty() else 80
    return min(columns, 120) - 1


def wrap(label: str, text: str) -> Iterator[str]:
    """No word is cut: one that is longer than a line gets a line to itself.

    What follows the first line of the text is for pasting, and stays as it is.
    """
    text, *verbatim = text.split("\n")
    line = label.ljust(len(_INDENT) - 1)
    indent = " " * len(line)
    for word in re.findall(_WORD, text):
        if len(f"{line} {word}") > _width():
            if line.strip():
                yield line
            line = indent if len(f"{indent} {word}") <= _width() else ""
        line += f" {word}"
    yield line
    if verbatim:
        yield from ["", *verbatim, ""]


def _every_check(results: Results) -> Iterator[str]:
    for check in as_checks(results):
        label = f"{check.status:<8} {check.id:<13}"
        yield from wrap(label, check.detail)
        if check.fix:
            yield from wrap(" " * len(label), f"fix: {check.fix}")


def _summary(results: Results) -> Iterator[str]:
    checks = _triage(results)
    if checks.passed:
        yield _in_one_line("passed", checks.passed)
    for name in checks.repaired:
        yield from wrap("repair", f"{name}: {results[name].repair}")
    yield from what_is_left(results)


def what_is_left(results: Results) -> Iterator[str]:
    """The first thing to mend has its fix in `next_step`."""
    checks = _triage(results)
    for place, name in enumerate(checks.to_mend):
        yield from wrap(results[name].status, f"{name}: {results[name].detail}")
        if place > 0 and results[name].fix:
            yield from wrap("", f"fix: {results[name].fix}")
    if checks.following:
        yield from wrap("later", f"only as a result of the above: {', '.join(checks.following)}")


def next_step(results: Results) -> Iterator[str]:
    to_mend = _triage(results).to_mend
    if not to_mend:
        return wrap("next", "nothing: no check failed")
    first = results[to_mend[0]]
    verdict = "" if first.status == "failure" else "no check failed; "
    return wrap("next", f"{verdict}for {to_mend[0]}, {first.fix or first.detail}")


def _in_one_line(label: str, ids: list[str]) -> str:
    for count in range(len(ids), 0, -1):
        rest = f" and {len(ids) - count} more (see -v)" if count < len(ids) else ""
        line = label.ljust(len(_INDENT)) + ", ".join(ids[:count]) + rest
        if len(line) <= _width():
            break
    return line
