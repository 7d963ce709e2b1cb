"""Runs one command, and turns how it ends into an exit code."""

import sys
import traceback
from argparse import Namespace
from collections.abc import Sequence

from .. import _log
from .._errors import SdkError
from . import console, grammar


def main(argv: Sequence[str] | None = None) -> int:
    try:
        try:
            arguments = grammar.parse(sys.argv[1:] if argv is None else argv)
        finally:
            if sys.stdout:
                console.write(b"")  # argparse may have left its help in the buffer.
        console.show_log(verbose=arguments.verbose, quiet=arguments.quiet)
        return _run(arguments)
    except SdkError as error:
        console.remark(str(error))
    except BrokenPipeError:  # `lz-sdk list | head`
        pass
    except KeyboardInterrupt:
        return 130
    except Exception as error:  # noqa: BLE001 - other packages share our libraries, and break them
        _log.debug(traceback.format_exc())
        fix = "reinstall level-zero-sdk and its dependencies; else report this, with -v"
        console.remark(str(SdkError(f"unexpected error: {error!r}", fix)))
    return 1


def _run(arguments: Namespace) -> int:
    """Only the command's own module is imported, so that `path` stays quick."""
    match arguments.command:
        case "doctor":
            from .commands.doctor import doctor as command
        case "fix":
            from .commands.fix import fix as command
        case "explain":
            from .commands.explain import explain as command
        case "run":
            from .commands.run import run as command
        case "env":
            from .commands.env import env as command
        case "install":
            from .commands.fetch import install as command
        case "mirror":
            from .commands.fetch import mirror as command
        case "prebuild":
            from .commands.prebuild import prebuild as command
        case "list":
            from .commands.cache import list_entries as command
        case "clean":
            from .commands.cache import clean as command
        case _:
            from .commands.path import path as command
    return command(arguments)
