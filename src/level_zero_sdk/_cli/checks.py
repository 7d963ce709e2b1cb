"""What `doctor` and `fix` share: choosing the Python and the checks, and running the checks."""

import os
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from pathlib import Path

from .._doctor import checking, gpu_support, other_python
from .._doctor.checking import CHECKS, Results
from .._errors import SdkError
from .._progress import show_timer
from .._sdk import variables
from .._settings import apply_changes
from .._system import signals
from .._torch_install import installer
from . import console


def add_arguments(parser: ArgumentParser) -> None:
    """Add the flags that `doctor` and `fix` both have."""
    add = parser.add_argument
    add("--python", metavar="PATH", help="Use this Python or virtual environment")
    add(
        "--only",
        action="append",
        default=[],
        metavar="NAME",
        help="Run only this check, or this group of checks: sdk, compiler, wheels or gpu",
    )
    add("--skip", action="append", default=[], metavar="NAME", help="Skip this check or group")
    add("--json", action="store_true", help="Print JSON")


def run_in_chosen_python(args: Namespace, handler: Callable[[Namespace, set[str]], int]) -> int:
    """Call `handler` with the ids of the selected checks, and return its exit code.

    With `--python`, the same command is started in that Python instead.
    """
    try:
        selected = checking.select(args.only, args.skip)
    except SdkError as error:
        console.print_message(str(error))
        return 2
    with signals.raise_on_stop():
        if args.python is None:
            return handler(args, selected)

        python = other_python.find_python(args.python, os.environ)
        argv = [*other_python.make_command(python, "level_zero_sdk"), args.command]
        argv += [f"--{flag.replace('_', '-')}" for flag, on in vars(args).items() if on is True]
        argv += [f"--only={name}" for name in args.only]
        argv += [f"--skip={name}" for name in args.skip]
        environ = dict(os.environ)
        if variables.MARKER in environ and not _was_inherited(variables.MARKER):
            # Our hook has exported an SDK in this process. The other Python's programs do not get
            # that SDK, although they do get an SDK that `lz-sdk env` has set in the shell.
            users_values = variables.read_users_choice(environ).values
            environ = apply_changes(environ, {**users_values, variables.MARKER: None})
        uv = installer.find_uv(environ)
        if uv:  # The other Python may have no installer of its own.
            environ["UV"] = uv
        return signals.run_in_terminal(argv, environ)


def _was_inherited(name: str) -> bool:
    """Return whether this process started with the variable set, or True if that is unknown."""
    if sys.platform == "win32":
        import nt

        return name in nt.environ
    try:
        entries = Path("/proc/self/environ").read_bytes().split(b"\0")
    except OSError:
        return True
    return any(entry.startswith(f"{name}=".encode()) for entry in entries)


def run_checks(
    args: Namespace, selected: set[str], *, quick: bool = False, may_use_network: bool = False
) -> Results:
    """Run the selected checks. On a terminal, show which check is running."""
    # The checks simulate the repairs, whose messages would be misleading here.
    console.show_log(verbose=False, quiet=True)
    checks = checking.examine(os.environ, selected, quick=quick, may_use_network=may_use_network)
    results: Results = {}
    with show_timer(f"Checking {CHECKS[0].id}") as timer:
        for name, result in checks:
            results[name] = result
            if len(results) < len(CHECKS):
                timer.label = f"Checking {CHECKS[len(results)].id}"
    return gpu_support.adjust_plan(results, args.only, args.skip, os.environ)
