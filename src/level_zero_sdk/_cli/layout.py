"""Lays out the text of `doctor` and `fix` in two columns: a label, then wrapped text."""

import os
import re
import shutil
from collections.abc import Iterator

from .. import _log
from .._advice import Advice
from .._advice.render import render
from .._doctor.privacy import hide_secrets

LABEL_WIDTH = 8
_WORD = r"(?:[^\s`]|`[^`]*`|`)+"  # Text in backticks counts as one word.


def wrap(label: str, text: str) -> Iterator[str]:
    """Yield the label and the text, wrapped so that every line of text starts in the same column.

    A word is never split, so a line with a long path can be wider than the terminal.
    """
    width = measure_width()
    start = label.ljust(LABEL_WIDTH)
    line = start
    for word in re.findall(_WORD, text):
        if len(line) > len(start) and len(f"{line} {word}") > width:
            yield line
            line = " " * len(start)
        line += f" {word}"
    yield line


def format_advice(label: str, advice: Advice, *, hide_home: bool = True) -> Iterator[str]:
    """Yield the label and the advice. Sentences are wrapped, and each command gets one line."""
    indent = " " * max(len(label), LABEL_WIDTH)
    text = hide_secrets(render(advice, hide_home=hide_home), os.environ)
    for line in text.splitlines():
        if line.startswith(" "):
            yield f"{indent} {line}"
        else:
            yield from wrap(label, line)
        label = indent


def measure_width() -> int:
    """Return the longest line to print. Some consoles add a blank row after a full row."""
    if not _log.is_terminal("stdout"):
        return 79
    return min(shutil.get_terminal_size().columns, 120) - 1
