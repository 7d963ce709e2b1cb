"""`lz-sdk doctor`."""

import os
import subprocess
import sys
from argparse import Namespace
from collections.abc import Iterable
from contextlib import suppress

from ... import __version__
from ..._doctor import checking, other_python, triage
from ..._doctor.checks.table import CHECKS
from ..._doctor.result import Result
from ..._errors import SdkError, importing
from .. import console, report


def doctor(arguments: Namespace) -> int:
    try:
        selected = checking.select(arguments.only, arguments.skip)
    except SdkError as error:
        console.remark(str(error))
        return 2
    if arguments.python is not None:
        return _in_another_python(arguments)

    console.show_log(verbose=False, quiet=True)  # The cures are only rehearsed; the report tells.
    if arguments.json:
        results = dict(checking.examine(os.environ, selected, quick=arguments.quick))
        content: dict[str, object] = {"version": __version__}
        content["python"] = f"{sys.version.split()[0]} {sys.platform}"
        content["executable"] = checking.scrub(sys.executable, os.environ)
        console.data(
            {**content, "checks": [check._asdict() for check in checking.as_checks(results)]}
        )
    else:
        _show(triage.header(os.environ))
        results = _with_progress(checking.examine(os.environ, selected, quick=arguments.quick))
        _show(["", *(report.every_check if arguments.verbose else report.summary)(results)])
        _show(["", *report.next_step(results)])
    return 1 if checking.has_failure(results) else 0


def _in_another_python(arguments: Namespace) -> int:
    python = other_python.find_python(arguments.python, os.environ)
    words = [f"--{flag}" for flag in ("json", "quick", "verbose", "quiet") if vars(arguments)[flag]]
    words += [f"--only={name}" for name in arguments.only]
    words += [f"--skip={name}" for name in arguments.skip]
    return subprocess.call([*other_python.command(python, "level_zero_sdk"), "doctor", *words])


def _with_progress(results: Iterable[tuple[str, Result]]) -> checking.Results:
    if sys.stderr and sys.stderr.isatty():
        with suppress(SdkError), importing("tqdm"):  # A check reports a broken library.
            from tqdm import tqdm

            shape = "checking {n} of {total}"
            results = tqdm(results, total=len(CHECKS), leave=False, bar_format=shape, mininterval=0)
    return dict(results)


def _show(lines: Iterable[str]) -> None:
    for line in lines:
        console.labelled(line)
