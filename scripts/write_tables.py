"""Rewrites the tables of docs/troubleshooting.md: `python scripts/write_tables.py [--check]`.

It needs the checkout's level-zero-sdk installed in the Python that runs it.
"""

import json
import re
import sys
from pathlib import Path

from level_zero_sdk._explain.diagnosis import PROBLEMS
from level_zero_sdk._machine.advice import Advice, for_system
from level_zero_sdk._tool.doctor.checking import CHECKS
from level_zero_sdk._tool.doctor.driver import BAD_DRIVERS

PAGE = Path(__file__).resolve().parents[1] / "docs/troubleshooting.md"


def for_both(advice: Advice) -> str:
    linux, windows = (for_system(advice, each, is_here=False) for each in (False, True))
    return linux if linux == windows else f"Linux: {linux}<br>Windows: {windows}"


def tables() -> dict[str, list[str]]:
    """The rows of each table, by its header."""
    drivers = []
    for bad in json.loads(BAD_DRIVERS.read_bytes()):
        versions = ", ".join(bad.get("versions", ())) or f"some before {bad['before']}"
        drivers.append(f"{versions} | {bad['symptom']} | {bad['remedy']} | {bad['source']}")
    return {
        "you see | cause | do this": [
            f"`{problem.symptom}` | `{problem.id}` | {for_both(problem.fix)}"
            for problem in PROBLEMS
        ],
        "check | group | looks at": [
            f"`{check.id}`{' *' if check.slow else ''} | {check.group} | {check.about}"
            for check in CHECKS
        ],
        "driver | symptom | remedy | source": drivers,
    }


def main() -> None:
    before = text = PAGE.read_text("utf-8")
    for header, rows in tables().items():
        [old] = re.findall(rf"^\| {re.escape(header)} \|\n(?:\|.*\n)+", text, re.MULTILINE)
        rule = "|---" * (header.count("|") + 1) + "|\n"
        text = text.replace(old, f"| {header} |\n{rule}" + "".join(f"| {row} |\n" for row in rows))
    if "--check" not in sys.argv:
        PAGE.write_text(text, "utf-8", newline="\n")
    elif text != before:
        sys.exit(f"{PAGE.name} is out of date\nfix: run `python scripts/write_tables.py`")


if __name__ == "__main__":
    main()
