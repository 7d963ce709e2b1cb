"""`lz-sdk doctor`."""

import os
import sys
from argparse import Namespace

from ... import __version__
from ..._doctor import checking, triage
from .. import console, examining, report


def doctor(arguments: Namespace) -> int:
    return examining.in_chosen_python(arguments, ("json", "quick"), _doctor)


def _doctor(arguments: Namespace, selected: set[str]) -> int:
    if arguments.json:
        results = examining.examine(selected, quick=arguments.quick)
        content: dict[str, object] = {"version": __version__}
        content["python"] = f"{sys.version.split()[0]} {sys.platform}"
        content["executable"] = checking.scrub(sys.executable, os.environ)
        content["checks"] = [check._asdict() for check in checking.as_checks(results)]
        console.data(content)
    else:
        for line in triage.header(os.environ):
            console.prose(line)
        results = examining.examine(selected, quick=arguments.quick)
        layout = report.every_check if arguments.verbose else report.summary
        for line in ["", *layout(results), "", *report.next_step(results)]:
            console.prose(line)
    return 1 if checking.has_failure(results) else 0
