"""What `doctor` and `fix` share: the choice of checks and of the Python, and a line of progress."""

import os
import sys
from argparse import Namespace
from collections.abc import Callable, Iterable, Sequence

from tqdm import tqdm

from .._doctor import checking, other_python
from .._doctor.checks.table import CHECKS
from .._doctor.remedies import installer
from .._doctor.result import Result
from .._errors import SdkError
from .._machine import process
from . import console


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
    return process.run_in_terminal(words, {**os.environ, "UV": uv} if uv else os.environ)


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
