"""`lz-sdk explain`."""

import sys
from argparse import Namespace

from ... import _log
from ..._errors import SdkError, reason
from ..._findings import Finding
from ..._problems import diagnosis
from ..._settings import as_path
from .. import causes, console


def explain(arguments: Namespace) -> int:
    try:
        findings = _read_findings(arguments.log)
    except OSError as error:
        raise SdkError(
            f"cannot read {arguments.log}: {reason(error)}",
            "name a log file, or run `lz-sdk run --explain -- python YOUR_SCRIPT`",
        ) from None
    if arguments.json:
        console.data({"causes": [finding._asdict() for finding in findings]})
    else:
        for line in causes.lines(findings):
            console.prose(line)
    if not findings:
        _log.info(causes.NONE_KNOWN)
    return 0 if findings else 1


def _read_findings(name: str) -> list[Finding]:
    if name != "-":
        with open(as_path(name), "rb") as file:
            return diagnosis.explain(file)
    if sys.stdin is None:
        raise OSError("standard input is closed")
    if sys.stdin.isatty():
        _log.info("paste the log, then press Ctrl-D (Windows: Ctrl-Z and Enter)")
    return diagnosis.explain(sys.stdin.buffer)
