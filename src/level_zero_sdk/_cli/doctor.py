"""`lz-sdk doctor`."""

import os
import sys
from argparse import ArgumentParser, Namespace

from .. import __version__
from .._doctor import checking
from .._doctor.privacy import scrub
from . import checks, console, report

EXAMPLE = "--python .venv"


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--quick", action="store_true", help="Skip the checks that use the GPU or a compiler")
    checks.add_arguments(parser)


def run(args: Namespace) -> int:
    return checks.run_in_chosen_python(args, _check_this_python)


def _check_this_python(args: Namespace, selected: set[str]) -> int:
    """Run the selected checks and print the report. Return 1 if a check failed, or else 0."""
    if args.json:
        results = checks.run_checks(args, selected, quick=args.quick)
        console.print_json(
            {
                "version": __version__,
                "python": f"{sys.version.split()[0]} {sys.platform}",
                "system": report.describe_system(),
                "executable": scrub(sys.executable, os.environ),
                "checks": [check._asdict() for check in checking.as_checks(results)],
            }
        )
    else:
        for line in report.format_header(os.environ):
            console.print_text(line)
        results = checks.run_checks(args, selected, quick=args.quick)
        body = report.format_all(results) if args.verbose else report.format_summary(results)
        ending = [*report.format_next_step(results), *report.format_verdict(results)]
        for line in ["", *body, "", *ending]:
            console.print_text(line)
    return 1 if checking.list_failures(results) else 0
