"""Runs `lz-sdk` as `python -m level_zero_sdk`."""

import os
import sys
from contextlib import suppress

# `python -m` puts the current folder first, where a file could take the place of a library.
with suppress(FileNotFoundError):
    if sys.path[0] == os.getcwd():
        del sys.path[0]

from ._cli.main import main

sys.exit(main())
