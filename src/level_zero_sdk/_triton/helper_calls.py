"""Asks the installed Triton how it would build its helpers, for `prebuild` and `doctor`.

Triton's own function chooses the flags, and is stopped before it compiles. This imports Triton and
patches it permanently, so the calling process must not run kernels afterwards.
"""

import importlib
import io
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from functools import partial
from pathlib import Path

from .. import _log
from .._advice import UPDATE
from .._errors import SdkError
from .._prebuilt import known_helpers
from . import failure, patch, repairs
from .attempt import Attempt, make_attempt
from .calls import Call
from .interception import wrap_build

_UNKNOWN_TRITON = "level-zero-sdk does not know how this version of Triton builds its helpers."


class _ToStderr(io.StringIO):
    """A stream that writes to stderr, and does not fail if stderr is closed or missing."""

    def write(self, text: str) -> int:
        _log.write(text)
        return len(text)


@contextmanager
def collect_calls() -> Iterator[dict[str, Call]]:
    """Yield a call of `compile_module_from_src` for each variant of each helper, by its label.

    Inside the block, Triton's cache is an empty folder, and what Triton prints goes to stderr.
    """
    with tempfile.TemporaryDirectory() as empty, redirect_stdout(_ToStderr()):
        os.environ.update(TRITON_CACHE_DIR=empty, LZ_SDK_DISABLE="1")
        driver = _import_driver()
        path_class = driver.get("Path", Path)  # This decodes the source as Triton would.
        calls: dict[str, Call] = {}
        for helper in known_helpers.inspect_installed().helpers:
            source = path_class(helper.source).read_text()
            for options in helper.options:  # Several may give the same library.
                call = partial(driver[patch.COMPILE], source, helper.name, **options)
                calls.setdefault(_find_label(call), call)
        yield calls


def list_labels() -> list[str]:
    """List the label of each variant of each helper that the installed Triton builds."""
    with collect_calls() as calls:
        return list(calls)


def _import_driver() -> patch.Namespace:
    """Import driver.py of Intel's backend, and patch it to work on a machine without a GPU."""
    try:
        driver = vars(importlib.import_module(patch.DRIVER))
    except Exception as error:  # noqa: BLE001 - a broken Triton can raise anything
        raise failure.make_command_error(Attempt(error=error), []) from None
    if not patch.is_unpatched_driver(driver):
        raise SdkError(_UNKNOWN_TRITON, UPDATE)
    build = driver["_build"]
    # `_build` adds the flags for SYCL only if this function of its module finds a GPU.
    getattr(build, "__globals__", {})["is_xpu"] = lambda: True
    driver["_build"] = wrap_build(build)
    patch.repair_code_page([driver])
    return driver


def _find_label(call: Call) -> str:
    """Make Triton's call up to the compile, and return the label of the helper it would build."""
    attempt = make_attempt(call, None)
    if attempt.build:
        return repairs.make_label(attempt.build)
    if attempt.error and not attempt.stopped:
        raise failure.make_command_error(attempt, [])
    raise SdkError(_UNKNOWN_TRITON, UPDATE)
