"""Lays out doctor's checks for a terminal."""

import re
import shutil
import sys
from collections.abc import Iterator

from .._doctor import triage
from .._doctor.checking import Results, as_checks

_INDENT = " " * 9
_WORD = r"(?:[^\s`]|`[^`]*`|`)+"  # A command in backquotes counts as one, so that it can be pasted.


def width() -> int:
    """Some consoles add a blank row after a full one."""
    columns = shutil.get_terminal_size().columns if sys.stdout and sys.stdout.isatty() else 80
    return min(columns, 120) - 1


def wrap(label: str, text: str) -> Iterator[str]:
    """No word is cut: one that is longer than a line gets a line to itself.

    What follows the first line of the text is for pasting, and stays as it is.
    """
    text, *verbatim = text.split("\n")
    line = label.ljust(len(_INDENT) - 1)
    indent = " " * len(line)
    for word in re.findall(_WORD, text):
        if len(f"{line} {word}") > width():
            if line.strip():
                yield line
            line = indent if len(f"{indent} {word}") <= width() else ""
        line += f" {word}"
    yield line
    if verbatim:
        yield from ["", *verbatim, ""]


def every_check(results: Results) -> Iterator[str]:
    for check in as_checks(results):
        label = f"{check.status:<8} {check.id:<13}"
        yield from wrap(label, check.detail)
        if check.fix:
            yield from wrap(" " * len(label), f"fix: {check.fix}")


def summary(results: Results) -> Iterator[str]:
    checks = triage.sort(results)
    if checks.passed:
        yield _in_one_line("passed", checks.passed)
    for name in checks.repaired:
        yield from wrap("repair", f"{name}: {results[name].repair}")
    yield from what_is_left(results)


def what_is_left(results: Results) -> Iterator[str]:
    """The first thing to mend has its fix in `next_step`."""
    checks = triage.sort(results)
    for place, name in enumerate(checks.to_mend):
        yield from wrap(results[name].status, f"{name}: {results[name].detail}")
        if place > 0:
            yield from wrap("", f"fix: {results[name].fix}")
    if checks.following:
        yield from wrap("later", f"only as a result of the above: {', '.join(checks.following)}")


def next_step(results: Results) -> Iterator[str]:
    to_mend = triage.sort(results).to_mend
    if not to_mend:
        return wrap("next", "nothing: no check failed")
    first = results[to_mend[0]]
    verdict = "" if first.status == "failure" else "no check failed; "
    return wrap("next", f"{verdict}for {to_mend[0]}, {first.fix}")


def _in_one_line(label: str, ids: list[str]) -> str:
    for count in range(len(ids), 0, -1):
        rest = f" and {len(ids) - count} more (see -v)" if count < len(ids) else ""
        line = label.ljust(len(_INDENT)) + ", ".join(ids[:count]) + rest
        if len(line) <= width():
            break
    return line
