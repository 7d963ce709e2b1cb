"""Runs one command, and turns how it ends into an exit code."""

import gc
import sys
from collections.abc import Sequence
from importlib import import_module

from .._errors import SdkError
from . import console, grammar


def main(argv: Sequence[str] | None = None) -> int:
    gc.disable()  # The run is short, and collecting would add a tenth to it.
    try:
        try:
            arguments = grammar.parse(sys.argv[1:] if argv is None else argv)
        finally:
            if sys.stdout:
                console.write(b"")  # argparse may have left its help in the buffer.
        console.show_log(verbose=arguments.verbose, quiet=arguments.quiet)
        # Only the command's own module is imported, so that `path` stays quick.
        handler, _, _ = grammar.COMMANDS[arguments.command]
        module, function = handler.split(".")
        return int(getattr(import_module(f"{__package__}.commands.{module}"), function)(arguments))
    except SdkError as error:
        console.remark(str(error))
        return 1
    except BrokenPipeError:  # `lz-sdk list | head`
        return 1
    except KeyboardInterrupt:
        return 130
    finally:
        gc.freeze()  # Python collects once more as it exits.
