"""Runs `lz-sdk path`. Scripts call it often, so it imports only what it needs."""

import gc
import os
from argparse import Namespace

from .._cache import open_cache
from .._gpu_runtime import find_loader
from .._sdk import Sdk, search
from . import console


def path(arguments: Namespace) -> int:
    """Print the SDK's folder, and fetch the SDK if need be."""
    gc.disable()  # The run is short, and collecting would add a tenth to it.
    sdk = search.ensure(os.environ, open_cache(), find_loader(os.environ))
    if arguments.json:
        console.data(_fields(sdk))
    elif arguments.include:
        console.value(str(sdk.include_dir))
    elif arguments.lib:
        console.value(str(sdk.library_dir))
    else:
        console.value(str(sdk.root))
    gc.freeze()  # Python collects once more as it exits.
    return 0


def _fields(sdk: Sdk) -> dict[str, str | None]:
    return {
        "root": str(sdk.root),
        "include_dir": str(sdk.include_dir),
        "library_dir": str(sdk.library_dir),
        "version": sdk.version,
        "origin": sdk.origin,
    }
