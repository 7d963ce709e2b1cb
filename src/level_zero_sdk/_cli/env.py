"""`lz-sdk env`."""

import os
from argparse import ArgumentParser, Namespace

from .. import _activate
from .._system import WINDOWS
from . import console, shells, without_oneapi

EXAMPLE = "--shell json"


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--shell",
        choices=[*shells.SYNTAX, "json"],
        default="powershell" if WINDOWS else "bash",
        help="The output format (default: %(default)s)",
    )
    parser.add_argument("--without-oneapi", action="store_true", help=without_oneapi.HELP)


def run(args: Namespace) -> int:
    """Print a script that sets the environment variables."""
    first = without_oneapi.list_changes(os.environ) if args.without_oneapi else {}
    _, changes = _activate.plan_on_request(first=first)
    console.write_result(shells.format_script(args.shell, changes))
    return 0
