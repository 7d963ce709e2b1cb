"""Installs the XPU builds of torch and Triton, without ever losing the torch that works.

`change.py` is the entry point. pip or uv unpacks the new packages in a work folder (`staging.py`),
and they replace the old packages by journaled renames (`swap.py`). `recovery.py` deals with a swap
that was killed. In a project with a lock file, `projects.py` edits the project's file instead.
"""

from .._advice import FIX, advise
from .._errors import SdkError

THEN_RETRY = advise("Try again", FIX, then=True)


class CannotChange(SdkError):
    """`fix` must not or cannot change this environment's packages. Nothing has been changed."""
