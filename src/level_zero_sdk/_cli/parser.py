"""The command line's grammar."""

from __future__ import annotations

import argparse
import re
from collections.abc import Callable, Sequence

from .. import __version__
from . import commands
from .console import Console

SHELLS = ("bash", "zsh", "fish", "powershell", "cmd", "github", "json")
Handler = Callable[[argparse.Namespace, Console], int]


def parse(argv: Sequence[str]) -> argparse.Namespace:
    parser = build()
    args = parser.parse_args(argv, argparse.Namespace(verbose=False, quiet=False))
    if args.handler is commands.run:
        args.words = args.words[1:] if args.words[:1] == ["--"] else args.words
        if not args.words:
            parser.error("name a command to run: lz-sdk run -- COMMAND...")
    return args


def build() -> argparse.ArgumentParser:
    # The flags work before and after the command's name, so neither place may set a default.
    shared = argparse.ArgumentParser(add_help=False, argument_default=argparse.SUPPRESS)
    shared.add_argument("-v", "--verbose", action="store_true", help="say what was tried")
    shared.add_argument("-q", "--quiet", action="store_true", help="silence notices")
    parser = argparse.ArgumentParser(
        prog="lz-sdk",
        description="Find or fetch the Level Zero SDK that Intel's Triton compiles against.",
        epilog="Settings: LZ_SDK_VERSION, LZ_SDK_CACHE, LZ_SDK_MIRROR, LZ_SDK_OFFLINE, "
        "LZ_SDK_DISABLE, LZ_SDK_COMPILER.",
        parents=[shared],
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=f"lz-sdk {__version__}")
    subparsers = parser.add_subparsers(metavar="COMMAND", required=True, prog="lz-sdk")

    def command(name: str, handler: Handler, summary: str) -> argparse.ArgumentParser:
        sub = subparsers.add_parser(
            name, help=summary, description=summary, parents=[shared], allow_abbrev=False
        )
        sub.set_defaults(handler=handler)
        return sub

    def flag(sub: argparse._ActionsContainer, name: str, summary: str = "print JSON") -> None:
        sub.add_argument(name, action="store_true", help=summary)

    sub = command("path", commands.path, "print the SDK's folder, fetching it if needed")
    part = sub.add_mutually_exclusive_group()
    flag(part, "--include", "print its include folder")
    flag(part, "--lib", "print its library folder")
    flag(sub, "--json")

    sub = command("install", commands.install, "put an SDK in the cache and choose it")
    sub.add_argument("what", nargs="?", metavar="VERSION|FILE", help="default: the matching one")
    sub.add_argument("--sha256", metavar="HEX", type=_digest, help="the digest the zip must have")
    flag(sub, "--force", "fetch it even if it is cached")

    sub = command("env", commands.env, "print the variables, quoted for a shell")
    sub.add_argument("--shell", choices=SHELLS, help="default: powershell on Windows, else bash")

    sub = command("run", commands.run, "run a command with the variables set")
    sub.add_argument("words", nargs=argparse.REMAINDER, metavar="-- COMMAND...")

    flag(command("list", commands.list_cache, "show the cache"), "--json")

    sub = command("clean", commands.clean, "remove the cached SDKs that are not chosen")
    flag(sub, "--all", "remove all of them")

    sub = command("mirror", commands.mirror, "write a mirror for machines without GitHub")
    sub.add_argument("folder", metavar="FOLDER")
    sub.add_argument(
        "versions", nargs="*", default=[], metavar="VERSION", help="default: every known release"
    )

    sub = command("doctor", commands.doctor, "check this machine for torch.compile on an Intel GPU")
    flag(sub, "--json")
    flag(sub, "--quick", "skip the checks that ask a device or run a compiler")

    sub = command("explain", commands.explain, "name the cause of a failure log, and its fix")
    sub.add_argument("log", nargs="?", default="-", metavar="LOG", help="default: standard input")
    flag(sub, "--json")
    return parser


def _digest(text: str) -> str:
    digest = text.strip().lower().removeprefix("sha256:")
    if not re.fullmatch("[0-9a-f]{64}", digest):
        raise argparse.ArgumentTypeError("give the 64 hexadecimal digits of a SHA-256 digest")
    return digest
