"""Makes text fit for a bug report: no secret, and not the user's name."""

import os
import re
import shlex
from collections.abc import Sequence

from ..._errors import redact
from ..._machine import WINDOWS, advice, interpreter
from ..._settings import TOKEN_VARIABLES, Environ, text

# A path starts after something that is no part of a name, or after a compiler's -I or -L.
_START_OF_PATH = r"(?:(?<![\w.])|(?<=[-/][IL]))"
_END_OF_NAME = r"(?![\w.-])"
# A placeholder such as `1` or `none` is no secret, and hiding it would garble other words.
_COULD_BE_SECRET = r".{16,}|(?=.*[0-9])(?=.*[A-Za-z]).{5,}"


def scrub(words: str, environ: Environ) -> str:
    """Return the text as one line, without secrets and with `~` for the home folder."""
    words = without_secrets(_without_home(words), environ)
    return re.sub(r"\s*\n\s*", " ", words)


def without_secrets(words: str, environ: Environ) -> str:
    """Remove GitHub's tokens, and the login and query of each URL."""
    for name in TOKEN_VARIABLES:
        token = text(environ, name)
        if re.fullmatch(_COULD_BE_SECRET, token):
            words = words.replace(token, "***")
    return redact(words)


def _without_home(words: str) -> str:
    """Write `~` for the home folder, and keep each command of the advice fit to be pasted."""
    homes = _home_folders()
    if not homes:
        return words

    def hide(match: re.Match[str]) -> str:
        if match[0] in advice.written:
            return f"`{_command_without_home(advice.written[match[0]], homes)}`"
        return "~"

    commands = [re.escape(command) for command in list(advice.written) if command in words]
    folders = [_in_any_spelling(home) for home in homes]
    return re.sub("|".join([*commands, *folders]), hide, words)


def _home_folders() -> list[str]:
    """List the home folder, also with its links resolved, the longer first. `/` names nobody."""
    home = os.path.expanduser("~")
    folders = {home.rstrip("/\\"), os.path.realpath(home).rstrip("/\\")}
    named = [folder for folder in folders if "/" in folder or "\\" in folder]
    return sorted(named, key=len, reverse=True)


def _in_any_spelling(folder: str) -> str:
    """Make a pattern for the folder in any case, with either slash, doubled or not."""
    names = [re.escape(name) for name in re.split(r"[/\\]+", folder)]
    path = r"[/\\]+".join(names)
    return f"{_START_OF_PATH}(?i:{path}){_END_OF_NAME}"


def _command_without_home(words: Sequence[str], homes: Sequence[str]) -> str:
    if WINDOWS:  # No name for the home folder is known to both cmd and PowerShell.
        return interpreter.quoted(words)
    return " ".join(_word_without_home(word, homes) for word in words)


def _word_without_home(word: str, homes: Sequence[str]) -> str:
    """Quote one word for a POSIX shell, which puts the home folder back."""
    for home in homes:
        if word == home:
            return "~"
        if word.startswith(f"{home}/"):
            return "~/" + shlex.quote(word.removeprefix(f"{home}/"))
    # Inside a word, as after `--prefix=` or `file://`, the shell leaves `~` as it is.
    any_home = "|".join(re.escape(home) for home in homes)
    pieces = re.split(f"{_START_OF_PATH}(?:{any_home}){_END_OF_NAME}", word)
    return '"$HOME"'.join(shlex.quote(piece) for piece in pieces)
