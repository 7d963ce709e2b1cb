"""`lz-sdk`: words in, text out. The only code that prints or exits."""

from __future__ import annotations

import os
import sys
from collections.abc import Sequence

from .._errors import SdkError
from . import parser
from .console import Console


def main(argv: Sequence[str] | None = None) -> int:
    args = parser.parse(sys.argv[1:] if argv is None else argv)
    console = Console(verbose=args.verbose, quiet=args.quiet)
    try:
        return int(args.handler(args, console))
    except SdkError as error:
        console.error(str(error))
        return 1
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:  # `lz-sdk list | head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
