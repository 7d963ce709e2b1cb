"""Parses the command line, runs one command, and turns its errors into an exit code."""

import argparse
import importlib
import sys
from collections.abc import Sequence
from functools import partial
from typing import Any

from .. import __version__, _log
from .._advice import advise
from .._errors import SdkError
from . import console

# The commands, grouped as `--help` shows them.
_GROUPS = {
    "get torch.compile working": {
        "doctor": "Check whether torch.compile works on your Intel GPU",
        "fix": "Fix the problems that doctor finds (shows the plan and asks first)",
        "explain": "Find the cause of an error in a log, and show how to fix it",
    },
    "use the Level Zero SDK in scripts and native builds": {
        "path": "Print the SDK's folder (downloads the SDK if needed)",
        "env": "Print shell commands that set the SDK's environment variables",
        "run": "Run a command with the SDK's environment variables set",
    },
    "manage the cache": {
        "install": "Add an SDK to the cache and use it from now on",
        "list": "Show what is in the cache",
        "clean": "Remove unused files from the cache",
    },
    "prepare other machines": {
        "mirror": "Create a download mirror for machines that cannot reach GitHub",
        "prebuild": "Build Triton's helper libraries for machines without a compiler",
    },
}
COMMANDS = {name: summary for group in _GROUPS.values() for name, summary in group.items()}
_INTRODUCTION = """\
Get torch.compile working on an Intel GPU. To start, run:
  lz-sdk fix"""
_EPILOG = """\
To see a command's options, run:
  lz-sdk COMMAND --help

environment variables:
  LZ_SDK_VERSION      Use this SDK release
  LZ_SDK_CACHE        Use this folder as the cache
  LZ_SDK_MIRROR       Download from this URL or folder
  LZ_SDK_OFFLINE=1    Never use the network
  LZ_SDK_DISABLE=1    Do nothing when Python starts
  LZ_SDK_COMPILER=0   Do not set up a compiler automatically
  LZ_SDK_REPAIR=0     Turn the automatic repairs off
  LZ_SDK_TORCH_INDEX  Install the XPU build of torch from this package index"""
_PARSER_OPTIONS: dict[str, Any] = {
    "add_help": False,
    "allow_abbrev": False,
    "formatter_class": partial(argparse.RawDescriptionHelpFormatter, width=79),
}


def main(argv: Sequence[str] | None = None) -> int:
    """Run `lz-sdk`, and return its exit code."""
    console.drop_broken_streams()
    try:
        try:
            args = parse(sys.argv[1:] if argv is None else argv)
        except SystemExit:
            if sys.stdout:
                console.write_result(b"")  # argparse may have left its help in the buffer.
            console.require_results_written()
            raise
        console.show_log(verbose=args.verbose, quiet=args.quiet)
        code: int = args.run(args)
        console.require_results_written()
        return code
    except SdkError as error:
        console.print_message(str(error))
    except BrokenPipeError:  # As in `lz-sdk list | head`.
        pass
    except KeyboardInterrupt as stop:
        return int(getattr(stop, "exit_code", 130))  # Other signals than Ctrl-C have their own.
    except Exception as error:  # noqa: BLE001 - other packages share our libraries, and break them
        import traceback

        _log.debug(traceback.format_exc())
        advice = advise("Reinstall level-zero-sdk and its dependencies")
        advice += advise("Run the command again with -v, and report this bug with the output")
        console.print_message(str(SdkError(f"An unexpected error occurred: {error!r}", advice)))
    finally:
        console.drop_broken_streams()
    return 1


def parse(argv: Sequence[str]) -> argparse.Namespace:
    """Parse the arguments. For --help, --version and wrong usage, print a text and exit.

    Only the named command's module is imported, so that `lz-sdk path` starts quickly.
    """
    # These flags work before and after the command's name, so neither place may set a default.
    shared = argparse.ArgumentParser(argument_default=argparse.SUPPRESS, **_PARSER_OPTIONS)
    shared.add_argument("-h", "--help", action="help", help="Show this help")
    shared.add_argument("-v", "--verbose", action="store_true", help="Show more detail")
    shared.add_argument("-q", "--quiet", action="store_true", help="Hide progress messages")

    overview = [_INTRODUCTION]
    for title, group in _GROUPS.items():
        overview += ["", f"{title}:", *(f"  {name:<10}{group[name]}" for name in group)]
    parser = argparse.ArgumentParser(
        prog="lz-sdk",
        usage="lz-sdk [-v] [-q] COMMAND ...",
        description="\n".join(overview),
        epilog=_EPILOG,
        parents=[shared],
        **_PARSER_OPTIONS,
    )
    version = f"lz-sdk {__version__}"
    parser.add_argument("--version", action="version", version=version, help="Show the version")

    name = next((arg for arg in argv if not arg.startswith("-")), None)
    if name is None:
        parser.parse_args(argv)
        parser.print_help()
        parser.exit()
    if name not in COMMANDS:
        if {"-h", "--help", "--version"} & set(argv[: argv.index(name)]):
            parser.parse_args(argv)  # These flags print their text and exit.
        parser.error(_describe_unknown_command(name))

    module = importlib.import_module(f"{__package__}.{name}")
    subparsers = parser.add_subparsers(dest="command", prog="lz-sdk", help=argparse.SUPPRESS)
    subparser = subparsers.add_parser(
        name,
        description=f"{COMMANDS[name]}.",
        epilog=f"example:\n  lz-sdk {name} {module.EXAMPLE}",
        parents=[shared],
        **_PARSER_OPTIONS,
    )
    module.add_arguments(subparser)
    return parser.parse_args(argv, argparse.Namespace(verbose=False, quiet=False, run=module.run))


def _describe_unknown_command(name: str) -> str:
    """Write the error for an unknown command, with the most similar command or a list of all."""
    from difflib import get_close_matches

    from .._advice.render import format_command

    similar = get_close_matches(name.lower(), COMMANDS, n=1)
    if similar:
        command = format_command(["lz-sdk", similar[0]])
        return f"There is no command {name!r}. Did you mean this?\n    {command}"
    return f"There is no command {name!r}. The commands are:\n    {', '.join(COMMANDS)}"
