"""Rewrites troubleshooting.md's tables and causes: `python scripts/write_tables.py [--check]`.

It needs the checkout's level-zero-sdk installed in the Python that runs it.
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


def check_rows() -> list[str]:
    """List doctor's checks. A star marks those that --quick leaves out."""
    rows = []
    for check in CHECKS:
        star = " *" if check.slow else ""
        rows.append(f"`{check.id}`{star} | {check.group} | {check.about}")
    return rows


def driver_rows() -> list[str]:
    """List the Windows drivers that have a known fault."""
    rows = []
    for bad in json.loads(BAD_DRIVERS.read_bytes()):
        if "versions" in bad:
            versions = ", ".join(bad["versions"])
        else:
            versions = f"some before {bad['before']}"
        rows.append(f"{versions} | {bad['symptom']} | {bad['remedy']} | {bad['source']}")
    return rows


def tables() -> dict[str, list[str]]:
    """Give the rows of each table, by its header."""
    return {
        "check | group | looks at": check_rows(),
        "driver | symptom | remedy | source": driver_rows(),
    }


def with_table(page: str, header: str, rows: list[str]) -> str:
    """Replace the rows of the page's table that has this header."""
    [old] = re.findall(rf"^\| {re.escape(header)} \|\n(?:\|.*\n)+", page, re.MULTILINE)
    rule = "|---" * (header.count("|") + 1) + "|"
    lines = [f"| {header} |", rule, *(f"| {row} |" for row in rows)]
    return page.replace(old, "\n".join(lines) + "\n")


def rewritten(page: str) -> str:
    """Renew the page's tables, and all from the first family's heading on."""
    first_family = next(iter(FAMILIES))
    page = page[: page.index(f"\n### {first_family}")] + f"\n{write_causes()}\n"
    for header, rows in tables().items():
        page = with_table(page, header, rows)
    return page


def main() -> None:
    before = PAGE.read_text("utf-8")
    after = rewritten(before)
    if "--check" not in sys.argv:
        PAGE.write_text(after, "utf-8", newline="\n")
    elif after != before:
        sys.exit(f"{PAGE.name} is out of date\nfix: run `python scripts/write_tables.py`")


if __name__ == "__main__":
    main()
