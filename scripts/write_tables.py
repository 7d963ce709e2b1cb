"""Rewrites troubleshooting.md's tables and causes: `python scripts/write_tables.py [--check]`.

It needs the checkout's level-zero-sdk installed in the Python that runs it.
"""

import json
import re
import sys
from pathlib import Path

from level_zero_sdk._explain import build, device, loading, wheels
from level_zero_sdk._explain.signs import Problem
from level_zero_sdk._machine.advice import Advice, for_system
from level_zero_sdk._tool.doctor.checking import CHECKS
from level_zero_sdk._tool.doctor.driver import BAD_DRIVERS

PAGE = Path(__file__).resolve().parents[1] / "docs/troubleshooting.md"


FAMILIES = {
    "torch and Triton as installed": wheels,
    "Building a helper": build,
    "Loading a library": loading,
    "The GPU and its driver": device,
}


def causes() -> str:
    """A short section for each problem."""
    parts = []
    for title, module in FAMILIES.items():
        parts.append(f"### {title}")
        for problem in vars(module).values():
            if isinstance(problem, Problem):
                parts += [
                    f"#### {problem.id}",
                    f"> `{problem.symptom}`",
                    f"Cause: {problem.summary}.",
                ]
                parts.append(fix_for_both_systems(problem.fix))
    return "\n\n".join(parts)


def fix_for_both_systems(advice: Advice) -> str:
    linux, windows = (for_system(advice, each, is_here=False) for each in (False, True))
    if linux == windows:
        return f"Fix: {linux}."
    return f"- Fix on Linux: {linux}.\n- Fix on Windows: {windows}."


def tables() -> dict[str, list[str]]:
    """The rows of each table, by its header."""
    drivers = []
    for bad in json.loads(BAD_DRIVERS.read_bytes()):
        versions = ", ".join(bad.get("versions", ())) or f"some before {bad['before']}"
        drivers.append(f"{versions} | {bad['symptom']} | {bad['remedy']} | {bad['source']}")
    return {
        "check | group | looks at": [
            f"`{check.id}`{' *' if check.slow else ''} | {check.group} | {check.about}"
            for check in CHECKS
        ],
        "driver | symptom | remedy | source": drivers,
    }


def main() -> None:
    before = PAGE.read_text("utf-8")
    text = before[: before.index(f"\n### {next(iter(FAMILIES))}")] + f"\n{causes()}\n"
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
