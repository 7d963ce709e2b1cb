"""`lz-sdk path`. Scripts call it often, so it imports nothing that only the other commands need."""

import gc
import os
from argparse import Namespace

from ..._sdk import search
from . import console


def path(arguments: Namespace) -> int:
    gc.disable()  # The run is short, and collecting would add a tenth to it.
    sdk = search.ensure(os.environ, search.open_store())
    if arguments.json:
        console.data({name: value and str(value) for name, value in sdk._asdict().items()})
    elif arguments.include:
        console.value(str(sdk.include_dir))
    elif arguments.lib:
        console.value(str(sdk.library_dir))
    else:
        console.value(str(sdk.root))
    gc.freeze()  # Python collects once more as it exits.
    return 0
