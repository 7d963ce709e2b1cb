"""Runs `lz-sdk doctor`, and for it and `fix` chooses the Python and the checks."""

import os
import sys
from argparse import Namespace
from collections.abc import Callable, Sequence
from pathlib import Path

from .. import __version__
from .._doctor import checking, gpu_support, other_python
from .._doctor.checking import CHECKS, Results
from .._doctor.privacy import scrub
from .._errors import SdkError
from .._progress import show_timer
from .._sdk import variables
from .._settings import apply_changes
from .._system import host
from .._torch_install import installer
from . import console, report


def doctor(arguments: Namespace) -> int:
    with host.stopped_by_signals():
        return in_chosen_python(arguments, ("json", "quick"), _doctor)


def _doctor(arguments: Namespace, selected: set[str]) -> int:
    """Check this Python, print the report, and return the exit code."""
    if arguments.json:
        results = examine(arguments, selected, quick=arguments.quick)
        console.data(_as_json(results))
    else:
        for line in report.header(os.environ):
            console.prose(line)
        results = examine(arguments, selected, quick=arguments.quick)
        layout = report.every_check if arguments.verbose else report.summary
        for line in ["", *layout(results), "", *report.next_step(results)]:
            console.prose(line)
    return 1 if checking.has_failure(results) else 0


def _as_json(results: Results) -> dict[str, object]:
    return {
        "version": __version__,
        "python": f"{sys.version.split()[0]} {sys.platform}",
        "system": report.operating_system(),
        "executable": scrub(sys.executable, os.environ),
        "checks": [check._asdict() for check in checking.as_checks(results)],
    }


def in_chosen_python(
    arguments: Namespace, flags: Sequence[str], command: Callable[[Namespace, set[str]], int]
) -> int:
    """Call the command with the checks that are asked for, here or in the Python of `--python`.

    `flags` are those of the command's own that the other Python must be given.
    """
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
    environ = _without_own_export()
    uv = installer.uv(environ)
    if uv:  # The other Python may have no installer of its own.
        environ["UV"] = uv
    return host.run_in_terminal(words, environ)


def _without_own_export() -> dict[str, str]:
    """Return the variables without the SDK that the hook exported when this process started.

    The other Python's programs do not get that SDK. They do get one that `lz-sdk env` has set.
    """
    if variables.MARKER not in os.environ or _was_inherited(variables.MARKER):
        return dict(os.environ)
    return apply_changes(
        os.environ, {**variables.read_users_choice(os.environ).values, variables.MARKER: None}
    )


def _was_inherited(name: str) -> bool:
    """Tell whether this process started with the variable. Assume so if that cannot be read."""
    if sys.platform == "win32":
        import nt

        return name in nt.environ
    try:
        entries = Path("/proc/self/environ").read_bytes().split(b"\0")
    except OSError:
        return True
    return any(entry.startswith(f"{name}=".encode()) for entry in entries)


def examine(
    arguments: Namespace, selected: set[str], *, quick: bool = False, may_use_network: bool = False
) -> Results:
    """Run the checks, and show on a terminal which one is running."""
    console.show_log(verbose=False, quiet=True)  # The repairs are only rehearsed; the report tells.
    checks = checking.examine(os.environ, selected, quick=quick, may_use_network=may_use_network)
    results: Results = {}
    with show_timer(f"checking {CHECKS[0].id}") as ticker:
        for name, result in checks:
            results[name] = result
            if len(results) < len(CHECKS):
                ticker.label = f"checking {CHECKS[len(results)].id}"
    return gpu_support.adjust_plan(results, arguments.only, arguments.skip, os.environ)
