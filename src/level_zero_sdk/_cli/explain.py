"""`lz-sdk explain`."""

import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator

from .. import _log
from .._advice import DOCTOR, advise
from .._advice.render import add_label, render
from .._errors import SdkError, describe_error
from .._explain.diagnosis import Diagnosis, diagnose_log
from .._settings import as_path
from . import console

EXAMPLE = "train.log"
NO_KNOWN_CAUSE = SdkError(
    "This log shows no known cause.", advise("Check this machine for problems", DOCTOR)
)


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("log", nargs="?", default="-", metavar="LOG", help="The log file (default: standard input)")
    add("--json", action="store_true", help="Print JSON")


def run(args: Namespace) -> int:
    """Print the known problems in a log. The exit code is 1 if there are none."""
    try:
        findings = _read_findings(args.log)
    except OSError as error:
        run_and_explain = ["lz-sdk", "run", "--explain", "--", "python", "YOUR_SCRIPT"]
        advice = advise("Give the path of a log file")
        advice += advise("Let lz-sdk read your program's output", run_and_explain)
        raise SdkError(f"Cannot read {args.log}: {describe_error(error)}.", advice) from None
    if args.json:
        console.print_json({"causes": [finding.to_finding()._asdict() for finding in findings]})
    else:
        for line in format_findings(findings):
            console.print_text(line)
    if not findings:
        _log.info(str(NO_KNOWN_CAUSE))
    return 0 if findings else 1


def _read_findings(name: str) -> list[Diagnosis]:
    """Find the known problems in a file, or in standard input if the name is `-`."""
    if name != "-":
        with open(as_path(name), "rb") as file:
            return diagnose_log(file)
    if sys.stdin is None:
        raise OSError("standard input is closed")
    if sys.stdin.isatty():
        keys = "Ctrl-Z and Enter" if sys.platform == "win32" else "Ctrl-D"
        _log.info(f"Paste the log, then press {keys}.")
    return diagnose_log(sys.stdin.buffer)


def format_findings(findings: list[Diagnosis]) -> Iterator[str]:
    """Yield the lines that show each finding. They are not wrapped, so scripts can read them."""
    for finding in findings:
        yield f"{finding.id}: {finding.summary}"
        yield f"  evidence: {finding.evidence}"
        yield add_label(render(finding.advice, windows=finding.windows), "  fix: ")
