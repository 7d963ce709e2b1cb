"""`lz-sdk run`."""

import argparse
import os
import re
import signal
import sys
from typing import Any

from .. import _activate
from .._errors import SdkError, describe_error
from .._settings import apply_changes
from .._system.paths import which
from . import without_oneapi

EXAMPLE = "--explain -- python train.py"


class _StoreCommand(argparse.Action):
    """Stores the command without the `--` before it, and rejects an empty command."""

    def __call__(self, parser: Any, namespace: Any, values: Any, option: Any = None) -> None:
        namespace.argv = values[1:] if values[:1] == ["--"] else values
        if not namespace.argv:
            parser.error("Name the command to run, as in:\n    lz-sdk run -- python train.py")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "lz-sdk run [-h] [-v] [-q] [--explain] [--without-oneapi] -- COMMAND..."
    add = parser.add_argument
    add("--explain", action="store_true", help="If the command fails, find the cause in its output")
    add("--without-oneapi", action="store_true", help=without_oneapi.HELP)
    add(
        "argv",
        nargs=argparse.REMAINDER,
        action=_StoreCommand,
        metavar="COMMAND",
        help="The program to run, and its arguments",
    )


def run(args: argparse.Namespace) -> int:
    """Run a command with the SDK's environment variables, and return its exit code."""
    first = without_oneapi.list_changes(os.environ) if args.without_oneapi else {}
    _, changes = _activate.plan_on_request(first=first)
    try:
        return _launch(args.argv, apply_changes(os.environ, changes), args.explain)
    except (OSError, ValueError) as error:
        is_missing = isinstance(error, FileNotFoundError | ValueError)
        reason = "command not found" if is_missing else describe_error(error)
        raise SdkError(
            f"Cannot run {args.argv[0]!r}: {reason}.",
            "Name a program that is on PATH, or give its full path",
        ) from None


if sys.platform == "win32":
    import locale
    import subprocess

    from .._system import MULTIBYTE_CODE_PAGES, windows

    def _launch(argv: list[str], environ: dict[str, str], explain: bool) -> int:
        """Run a program or a batch file as a child process, and return its exit code."""
        if locale.getpreferredencoding() in MULTIBYTE_CODE_PAGES:
            environ["PYTHONUTF8"] = environ.get("PYTHONUTF8") or "1"
        # Windows would search our PATH instead of the new one, and only for .exe files.
        in_current_folder = os.path.join(os.curdir, argv[0])  # cmd looks there first too.
        program = which(environ, in_current_folder, argv[0], f"{argv[0]}.exe") or argv[0]
        command: list[str] | str = [program, *argv[1:]]
        if program.lower().endswith((".bat", ".cmd")):
            line = " ".join(map(_quote_for_batch_file, command))
            command = f'"{windows.find_system32(environ) / "cmd.exe"}" /d /v:off /s /c "{line}"'
        # The console sends Ctrl-C to the command too, so the command decides whether to stop.
        for number in (signal.SIGINT, signal.SIGBREAK):
            signal.signal(number, lambda *_: None)
        if explain:
            from .run_explain import run_and_explain

            code = run_and_explain(program, command, environ)
        else:
            code = subprocess.call(command, env=environ)
        return code - (1 << 32) if code >= 1 << 31 else code  # sys.exit takes a signed number.

    def _quote_for_batch_file(arg: str) -> str:
        """Quote one argument of a batch file, or raise an error if cmd would change it."""
        if re.search(r'["\r\n]|%.+%', arg):
            raise SdkError(
                f"The argument {arg!r} cannot be passed to a batch file: cmd would change it.",
                "Run the program that the batch file starts, or pass the value in a variable",
            )
        return arg if re.fullmatch(r"[\w.:/\\+@-]+", arg) else f'"{arg}"'

else:

    def _launch(argv: list[str], environ: dict[str, str], explain: bool) -> int:
        """Replace this process with the command. With `explain`, run it as a child instead."""
        if explain:
            from .run_explain import run_and_explain

            return run_and_explain(argv[0], argv, environ)
        # Python ignores these two signals, and the command would inherit that.
        for number in (signal.SIGPIPE, signal.SIGXFSZ):
            signal.signal(number, signal.SIG_DFL)
        return os.execvpe(argv[0], argv, environ)
