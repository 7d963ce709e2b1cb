"""`lz-sdk path`. Scripts call it often, so it imports only what it needs."""

import gc
import os
from argparse import ArgumentParser, Namespace

from .._cache import open_cache
from .._gpu_runtime import find_loader
from .._sdk import search
from . import console

EXAMPLE = "--include"


def add_arguments(parser: ArgumentParser) -> None:
    part = parser.add_mutually_exclusive_group()
    part.add_argument("--include", action="store_true", help="Print the SDK's include folder")
    part.add_argument("--lib", action="store_true", help="Print the SDK's library folder")
    parser.add_argument("--json", action="store_true", help="Print JSON")


def run(args: Namespace) -> int:
    """Print the SDK's folder, after downloading the SDK if it is missing."""
    gc.disable()  # The run is short, and garbage collection would add a tenth to it.
    sdk = search.ensure(os.environ, open_cache(), find_loader(os.environ))
    if args.json:
        console.print_json(
            {
                "root": str(sdk.root),
                "include_dir": str(sdk.include_dir),
                "library_dir": str(sdk.library_dir),
                "version": sdk.version,
                "origin": sdk.origin,
            }
        )
    elif args.include:
        console.print_value(str(sdk.include_dir))
    elif args.lib:
        console.print_value(str(sdk.library_dir))
    else:
        console.print_value(str(sdk.root))
    gc.freeze()  # Python collects once more when it exits.
    return 0
