"""Turns advice into text for one reader."""

import os
import sys
from collections.abc import Iterator

from . import Advice, Command, Tip, local

_FOR_APPLICATIONS = Tip("Update this application, or send this message to its developers")
_NEEDS_PYTHON = ("lz-sdk", "python", "python3", "pip", "uv", "conda", "poetry", "pdm", "pixi")
_INDENT = "    "


def render(
    advice: Advice, *, windows: bool | None = None, for_docs: bool = False, hide_home: bool = False
) -> str:
    """Write advice for a terminal: one line per sentence, and an indented line per command.

    `windows` chooses the reader's operating system (the default is this one). `for_docs` writes
    commands that do not depend on this machine. `hide_home` replaces the home folder with `~`.
    """
    lines = []
    for sentence, commands in _resolve(advice, windows, for_docs, hide_home):
        lines += [sentence, *(_INDENT + command for command in commands)]
    return "\n".join(lines)


def render_inline(
    advice: Advice, *, windows: bool | None = None, for_docs: bool = False, hide_home: bool = False
) -> str:
    """Write advice as one line with the commands in backticks, for JSON and the Python API."""
    parts = []
    for sentence, commands in _resolve(advice, windows, for_docs, hide_home):
        parts.append(sentence)
        if commands:
            parts.append(", then ".join(f"`{command}`" for command in commands) + ".")
    return " ".join(parts)


def add_label(text: str, label: str = "fix: ") -> str:
    """Put a label before rendered advice, and align the following lines with its first word."""
    return label + text.replace("\n", "\n" + " " * len(label))


def format_command(command: Command, *, for_docs: bool = False, hide_home: bool = False) -> str:
    """Write a command so that the user can paste it into a shell."""
    if command[0] == "lz-sdk" and not for_docs:
        command = local.find_lz_sdk_command(command[1:])
    return local.quote_without_home(command) if hide_home else local.quote(command)


def _resolve(
    advice: Advice, windows: bool | None, for_docs: bool, hide_home: bool
) -> Iterator[tuple[str, list[str]]]:
    """Yield the finished sentence and commands of each tip that the reader can use."""
    tips = _select_tips(advice, local.WINDOWS if windows is None else windows)
    # This machine's package manager and rights say nothing about another machine.
    is_generic_linux = for_docs or local.WINDOWS
    for number, tip in enumerate(tips):
        text, commands = tip.text, list(tip.commands)
        if tip.packages:
            commands = [] if is_generic_linux else local.list_install_commands(tip.packages)
            if not commands:
                text += f" (on Debian and Ubuntu: {', '.join(tip.packages)})"
        if tip.as_root and commands:
            prefix = ["sudo"] if is_generic_linux else local.find_root_prefix()
            if prefix is None:
                text += " (an administrator must run this)"
            commands = [[*(prefix or ()), *command] for command in commands]

        if number > 0:
            text = f"{'Then' if tip.then else 'Or'} {text[0].lower()}{text[1:]}"
        text = text.removesuffix(".") + (":" if commands else ".")
        if tip.verbatim:
            lines = [" ".join(command) for command in commands]
        else:
            lines = [
                format_command(each, for_docs=for_docs, hide_home=hide_home) for each in commands
            ]
        yield local.hide_home(text) if hide_home else text, lines


def _select_tips(advice: Advice, windows: bool) -> list[Tip]:
    """Keep the tips that are meant for this operating system, and for Python or an application."""
    audiences = {"everyone", "windows" if windows else "linux"}
    audiences.add("application" if local.FROZEN else "python")
    selected = []
    has_first_step = False
    for tip in advice:
        is_usable = tip.audience in audiences and not (local.FROZEN and _needs_python(tip))
        if not tip.then:
            has_first_step = is_usable
        if is_usable and has_first_step and (tip.then or tip not in selected):
            selected.append(tip)
    if advice and not selected and local.FROZEN:
        return [_FOR_APPLICATIONS]
    return selected


def _needs_python(tip: Tip) -> bool:
    return any(
        command[0] == sys.executable or os.path.basename(command[0]) in _NEEDS_PYTHON
        for command in tip.commands
    )
