"""Runs `lz-sdk env` and `lz-sdk run`, which give our variables to a shell or to one command."""

import os
import re
import signal
import sys
from argparse import Namespace

from .. import _activate
from .._errors import SdkError, describe_error
from .._settings import Changes, apply_changes
from .._system.paths import which
from . import console, shells, without_oneapi
from . import explain as explaining


def env(arguments: Namespace) -> int:
    """Print a script that sets the variables."""
    console.write(shells.script(arguments.shell, _requested_changes(arguments)))
    return 0


def _requested_changes(arguments: Namespace) -> Changes:
    first = without_oneapi.changes(os.environ) if arguments.without_oneapi else {}
    _, changes = _activate.plan_on_request(first=first)
    return changes


def run(arguments: Namespace) -> int:
    """Run a command with the variables, and return its exit code."""
    words = arguments.words
    changes = _requested_changes(arguments)
    try:
        return _launch(words, apply_changes(os.environ, changes), arguments.explain)
    except (OSError, ValueError) as error:
        missing = isinstance(error, FileNotFoundError | ValueError)
        why = "command not found" if missing else describe_error(error)
        raise SdkError(
            f"cannot run {words[0]!r}: {why}",
            "name a program that is on PATH, or give its full path",
        ) from None


if sys.platform == "win32":
    import locale
    import subprocess

    from .._system import MULTIBYTE_CODE_PAGES, windows

    def _launch(words: list[str], environ: dict[str, str], explain: bool) -> int:
        if locale.getpreferredencoding() in MULTIBYTE_CODE_PAGES:
            environ["PYTHONUTF8"] = environ.get("PYTHONUTF8") or "1"
        # Windows would search our PATH, not the new one, and only for .exe files.
        here = os.path.join(os.curdir, words[0])  # The user has typed it, as in cmd.
        program = which(environ, here, words[0], f"{words[0]}.exe") or words[0]
        command: list[str] | str = [program, *words[1:]]
        if program.lower().endswith((".bat", ".cmd")):
            line = " ".join(map(_for_batch, command))
            command = f'"{windows.system32(environ) / "cmd.exe"}" /d /v:off /s /c "{line}"'
        # The console sends Ctrl-C to the command too. It decides, and we report how it ended.
        for number in (signal.SIGINT, signal.SIGBREAK):
            signal.signal(number, lambda *_: None)
        if explain:
            code = explaining.run_and_explain(program, command, environ)
        else:
            code = subprocess.call(command, env=environ)
        return code - (1 << 32) if code >= 1 << 31 else code  # sys.exit takes a signed number.

    def _for_batch(word: str) -> str:
        """Quote one argument of a batch file, or raise an error if cmd would change it."""
        if re.search(r'["\r\n]|%.+%', word):
            raise SdkError(
                f"cmd would change the argument {word!r} on its way to a batch file",
                "run the program that the batch file starts, or pass the value in a variable",
            )
        return word if re.fullmatch(r"[\w.:/\\+@-]+", word) else f'"{word}"'

else:

    def _launch(words: list[str], environ: dict[str, str], explain: bool) -> int:
        if explain:
            return explaining.run_and_explain(words[0], words, environ)
        # Python ignores these two, and the command would inherit that.
        for number in (signal.SIGPIPE, signal.SIGXFSZ):
            signal.signal(number, signal.SIG_DFL)
        return os.execvpe(words[0], words, environ)
