"""Reads the command line, runs one command, and turns how it ends into an exit code."""

import argparse
import re
import sys
import traceback
from argparse import Namespace
from collections.abc import Sequence
from difflib import get_close_matches
from functools import partial
from typing import Any

from .. import __version__, _log
from .._errors import SdkError
from .._system import advice
from . import console

_SHELLS = ("bash", "zsh", "fish", "powershell", "cmd", "github", "json")
_USUAL_SHELL = "powershell" if sys.platform == "win32" else "bash"
_FORMATTER = partial(argparse.RawDescriptionHelpFormatter, width=79)
_STYLE: dict[str, Any] = {"allow_abbrev": False, "formatter_class": _FORMATTER}
# By who needs them: what each command does, and an example's words.
_AUDIENCES = {
    "to get torch.compile working": {
        "doctor": ("check this machine for torch.compile on an Intel GPU", "--python .venv"),
        "fix": ("mend what doctor finds, after showing the plan and asking", "--dry-run"),
        "explain": ("name the cause of a failure log, and its fix", "train.log"),
    },
    "for scripts and native builds": {
        "path": ("print the SDK's folder, fetching it if needed", "--include"),
        "env": ("print the variables, quoted for a shell", "--shell json"),
        "run": ("run a command with the variables set", "--explain -- python train.py"),
    },
    "to look after the cache": {
        "install": ("put an SDK in the cache and choose it", "1.34.0"),
        "list": ("show the cache", "--json"),
        "clean": ("remove from the cache what is not in use", "--dry-run"),
    },
    "for labs and shipped applications": {
        "mirror": ("write a mirror for machines without GitHub", "share 1.34.0"),
        "prebuild": ("build Triton's helpers once, for machines with no compiler", "--into share"),
    },
}
COMMANDS = {name: texts for group in _AUDIENCES.values() for name, texts in group.items()}
_SETTINGS = """settings:
  LZ_SDK_VERSION, LZ_SDK_CACHE, LZ_SDK_MIRROR, LZ_SDK_OFFLINE, LZ_SDK_DISABLE,
  LZ_SDK_COMPILER, LZ_SDK_REPAIR, LZ_SDK_TORCH_INDEX"""


def main(argv: Sequence[str] | None = None) -> int:
    """Run `lz-sdk`, and return its exit code."""
    console.drop_broken_streams()
    try:
        code = _parse_and_run(sys.argv[1:] if argv is None else argv)
        console.require_results_written()
        return code
    except SdkError as error:
        console.remark(str(error))
    except BrokenPipeError:  # `lz-sdk list | head`
        pass
    except KeyboardInterrupt as stop:
        return int(getattr(stop, "exit_code", 130))  # Another signal than Ctrl-C brings its own.
    except Exception as error:  # noqa: BLE001 - other packages share our libraries, and break them
        _log.debug(traceback.format_exc())
        fix = "reinstall level-zero-sdk and its dependencies; else report this, with -v"
        console.remark(str(SdkError(f"unexpected error: {error!r}", fix)))
    finally:
        console.drop_broken_streams()
    return 1


def _parse_and_run(argv: Sequence[str]) -> int:
    try:
        arguments = parse(argv)
    except SystemExit:
        if sys.stdout:
            console.write(b"")  # argparse may have left its help in the buffer.
        console.require_results_written()
        raise
    console.show_log(verbose=arguments.verbose, quiet=arguments.quiet)
    return _run(arguments)


def _run(arguments: Namespace) -> int:
    """Import the command's own module and no other, so that `path` stays quick, and call it."""
    match arguments.command:
        case "doctor":
            from .doctor import doctor as command
        case "fix":
            from .fix import fix as command
        case "explain":
            from .explain import explain as command
        case "run":
            from .env import run as command
        case "env":
            from .env import env as command
        case "install":
            from .sdk import install as command
        case "mirror":
            from .sdk import write_mirror as command
        case "prebuild":
            from .prebuild import prebuild as command
        case "list":
            from .cache import list_entries as command
        case "clean":
            from .cache import clean as command
        case _:
            from .path import path as command
    return command(arguments)


def parse(argv: Sequence[str]) -> Namespace:
    """Return the arguments. For --help, --version and wrong usage, print and exit."""
    parser = _parser()
    name = next((word for word in argv if not word.startswith("-")), None)
    if name and name not in COMMANDS:
        close = get_close_matches(name.lower(), COMMANDS, n=1)
        if close:
            guess = advice.lz_sdk(close[0])
            parser.error(f"there is no command {name!r}; did you mean {guess}?")
    arguments = parser.parse_args(argv, argparse.Namespace(verbose=False, quiet=False))
    if arguments.command is None:
        parser.print_help()
        parser.exit()
    if arguments.command == "run":
        if arguments.words[:1] == ["--"]:
            del arguments.words[0]
        if not arguments.words:
            parser.error("name a command to run: lz-sdk run -- COMMAND...")
    return arguments


def _parser() -> argparse.ArgumentParser:
    # The flags work before and after the command's name, so neither place may set a default.
    shared = argparse.ArgumentParser(add_help=False, argument_default=argparse.SUPPRESS, **_STYLE)
    shared.add_argument("-v", "--verbose", action="store_true", help="say what was tried")
    shared.add_argument("-q", "--quiet", action="store_true", help="silence notices")
    parser = argparse.ArgumentParser(prog="lz-sdk", parents=[shared], **_STYLE)
    parser.usage = "lz-sdk [-v] [-q] COMMAND ..."
    parser.description = _overview()
    parser.epilog = f"`lz-sdk COMMAND --help` gives a command's options.\n\n{_SETTINGS}"
    parser.add_argument("--version", action="version", version=f"lz-sdk {__version__}")
    choice = parser.add_subparsers(
        dest="command", metavar="COMMAND", prog="lz-sdk", help=argparse.SUPPRESS
    )
    for name, (summary, example) in COMMANDS.items():
        sub = choice.add_parser(name, description=summary, parents=[shared], **_STYLE)
        sub.epilog = f"example:\n  lz-sdk {name} {example}"
        _add_arguments(name, sub)
    return parser


def _overview() -> str:
    """List the commands by who needs them."""
    lines = ["Get torch.compile working on an Intel GPU. Start with `lz-sdk fix`."]
    for audience, commands in _AUDIENCES.items():
        lines += ["", f"{audience}:"]
        lines += [f"    {name:<10}{summary}" for name, (summary, _) in commands.items()]
    return "\n".join(lines)


def _add_arguments(command: str, parser: argparse.ArgumentParser) -> None:
    """Give one command's parser its arguments and flags."""
    add = parser.add_argument
    flag = partial(add, action="store_true")
    if command == "path":
        part = parser.add_mutually_exclusive_group()
        part.add_argument("--include", action="store_true", help="print its include folder")
        part.add_argument("--lib", action="store_true", help="print its library folder")
    elif command == "install":
        add("what", nargs="?", metavar="VERSION|FILE", help="default: the matching one")
        add("--sha256", metavar="HEX", type=_digest, help="the digest that the zip must have")
        flag("--force", help="fetch it even if it is cached")
    elif command == "env":
        add("--shell", choices=_SHELLS, default=_USUAL_SHELL, help=f"default: {_USUAL_SHELL}")
    elif command == "run":
        flag("--explain", help="if it fails, name the cause from its output")
        add("words", nargs=argparse.REMAINDER, metavar="-- COMMAND...")
    elif command == "clean":
        flag("--all", help="empty the cache")
        flag("--dry-run", help="list what would go, and remove nothing")
    elif command == "mirror":
        add("folder", metavar="FOLDER")
        add("versions", nargs="*", default=[], metavar="VERSION|FILE", help="default: all known")
        add(
            "--python", action="append", default=[], metavar="X.Y.Z", help="add its Windows headers"
        )
        flag("--gpu-runtime", help="add Intel's GPU runtime for Linux")
    elif command == "prebuild":
        add("--into", metavar="FOLDER", help="also add them to this mirror")
    elif command == "doctor":
        flag("--quick", help="skip the checks that ask a device or run a compiler")
    elif command == "fix":
        flag("--dry-run", help="show the plan, and change nothing")
        flag("--yes", help="do not ask")
        flag("--edit-project", help="write the change to pyproject.toml or pixi.toml")
        flag("--accept-license", help="accept Microsoft's licences, if MSVC must be fetched")
    elif command == "explain":
        add("log", nargs="?", default="-", metavar="LOG", help="default: standard input")
    if command in ("doctor", "fix"):
        add("--python", metavar="PATH", help="take that Python's environment, not this one")
        several = partial(add, action="append", default=[], metavar="NAME")
        several("--only", help="run only this check or group: sdk, compiler, wheels or gpu")
        several("--skip", help="leave out this check or group")
    if command in ("env", "run"):
        flag("--without-oneapi", help="take a system oneAPI out of the variables")
    if command in ("path", "list", "prebuild", "doctor", "fix", "explain"):
        flag("--json", help="print JSON")


def _digest(text: str) -> str:
    """Read the value of --sha256, as people copy it."""
    digest = text.strip().lower().removeprefix("sha256:")
    if not re.fullmatch("[0-9a-f]{64}", digest):
        raise argparse.ArgumentTypeError("give the 64 hexadecimal digits of a SHA-256 digest")
    return digest
