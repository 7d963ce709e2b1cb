"""Regenerates the tables and the list of errors in docs/troubleshooting.md.

Usage: `python scripts/write_tables.py [--check]`, in a Python that has this checkout installed.
"""

import json
import re
import sys
from pathlib import Path

from level_zero_sdk._advice.render import render_inline
from level_zero_sdk._doctor.checking import CHECKS
from level_zero_sdk._doctor.driver import BAD_DRIVERS
from level_zero_sdk._explain.known.table import FAMILIES

PAGE = Path(__file__).resolve().parents[1] / "docs/troubleshooting.md"


def write_causes() -> str:
    """Write a short section for each known problem, under the heading of its family."""
    parts = []
    for title, problems in FAMILIES.items():
        parts.append(f"### {title}")
        for problem in problems:
            parts += [f"#### {problem.id}", f"> `{problem.symptom}`", problem.summary]
            advice = problem.advice_without_package or problem.advice
            linux = render_inline(advice, windows=False, for_docs=True)
            windows = render_inline(advice, windows=True, for_docs=True)
            if linux == windows:
                parts.append(f"**Fix:** {linux}")
            else:
                parts += [f"**Fix on Linux:** {linux}", f"**Fix on Windows:** {windows}"]
    return "\n\n".join(parts)


def list_check_rows() -> list[str]:
    """Return a table row for each of doctor's checks. A star marks those that --quick skips."""
    rows = []
    for check in CHECKS:
        star = " *" if check.slow else ""
        rows.append(f"`{check.id}`{star} | {check.group} | {check.about}")
    return rows


def list_driver_rows() -> list[str]:
    """Return a table row for each Windows driver that has a known bug."""
    rows = []
    for bad in json.loads(BAD_DRIVERS.read_bytes()):
        versions = ", ".join(bad.get("versions", ())) or f"some before {bad['before']}"
        rows.append(f"{versions} | {bad['symptom']}. | {bad['fix']}. | {bad['source']}")
    return rows


def replace_table(page: str, header: str, rows: list[str]) -> str:
    """Return the Markdown page with new rows in the table that has this header."""
    [old] = re.findall(rf"^\| {re.escape(header)} \|\n(?:\|.*\n)+", page, re.MULTILINE)
    rule = "|---" * (header.count("|") + 1) + "|"
    lines = [f"| {header} |", rule, *(f"| {row} |" for row in rows)]
    return page.replace(old, "\n".join(lines) + "\n")


def main() -> None:
    """Update the page. With --check, change nothing, and fail if the page is out of date."""
    before = PAGE.read_text("utf-8")
    introduction = before[: before.index(f"\n### {next(iter(FAMILIES))}")]
    after = f"{introduction}\n{write_causes()}\n"
    after = replace_table(after, "Check | Group | What it checks", list_check_rows())
    after = replace_table(after, "Driver | Symptom | Fix | Source", list_driver_rows())
    if "--check" not in sys.argv:
        PAGE.write_text(after, "utf-8", newline="\n")
    elif after != before:
        sys.exit(f"{PAGE.name} is out of date. Update it:\n    python scripts/write_tables.py")


if __name__ == "__main__":
    main()
