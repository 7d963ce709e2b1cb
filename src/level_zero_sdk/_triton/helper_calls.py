"""Asks the installed Triton how it would build its helpers, for `prebuild` and `doctor`.

Triton's own function chooses the flags, and is stopped where it would compile. This imports Triton
and changes it for good, so the caller must be a process that runs no kernels.
"""

import importlib
import io
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path

from .. import _log
from .._errors import SdkError
from .._prebuilt import known_helpers
from .._system import advice
from . import failure, patch, repairs
from .attempt import Attempt, load_cached
from .calls import Call
from .diversion import divertible

_CANNOT = "cannot build Triton's helpers"


class _ToStderr(io.StringIO):
    """Passes what is written on to stderr, whatever state that is in."""

    def write(self, text: str) -> int:
        _log.write(text)
        return len(text)


@contextmanager
def calls_by_label() -> Iterator[dict[str, Call]]:
    """Give a call of `compile_module_from_src` for each variant of each helper.

    Inside the block Triton's cache is an empty folder, and what Triton prints goes to stderr.
    """
    with tempfile.TemporaryDirectory() as empty, redirect_stdout(_ToStderr()):
        os.environ.update(TRITON_CACHE_DIR=empty, LZ_SDK_DISABLE="1")
        calls: dict[str, Call] = {}
        for call in _every_call(_import_driver()):
            calls.setdefault(_label_of(call), call)
        yield calls


def labels() -> list[str]:
    """List the label of each variant of each helper."""
    with calls_by_label() as calls:
        return list(calls)


def as_sdk_error(attempt: Attempt, unrepaired: failure.Unrepaired) -> SdkError:
    """Put an error of Triton's in the words of a command, which shows no traceback."""
    cause = failure.cause_of(attempt, unrepaired)
    if cause:
        lines = [f"{_CANNOT}: {cause.finding.evidence}", *cause.lines]
        return SdkError("\n".join(lines), cause.fix)
    lines = [f"{_CANNOT}: {type(attempt.error).__name__}: {attempt.error}"]
    lines += failure.dropped_output(attempt)
    return SdkError("\n".join(lines), f"run {advice.lz_sdk('doctor')}")


def _import_driver() -> patch.Namespace:
    """Import Intel's driver.py, and prepare it to be asked on a machine with no GPU."""
    try:
        driver = vars(importlib.import_module(patch.DRIVER))
    except Exception as error:  # noqa: BLE001 - a broken Triton can raise anything
        raise as_sdk_error(Attempt(error=error), []) from None
    if not patch.defines_expected_function(driver):
        raise _unknown_triton()
    build = driver["_build"]
    # `_build` gives the flags for SYCL only where this function of its module sees a GPU.
    getattr(build, "__globals__", {})["is_xpu"] = lambda: True
    driver["_build"] = divertible(build)
    patch.repair_code_page([driver])
    return driver


def _every_call(driver: patch.Namespace) -> Iterator[Call]:
    """Yield each call that Triton may make for a helper. Some give the same library."""
    path_class = driver.get("Path", Path)  # So the source is decoded as Triton would.
    for helper in known_helpers.inspect_installed().helpers:
        source = path_class(helper.source).read_text()
        for options in helper.options:
            yield Call(driver[patch.COMPILE], (source, helper.name), options)


def _label_of(call: Call) -> str:
    """Make the call as far as the compile, and label what it would build."""
    attempt = load_cached(call)
    if attempt.build:
        return repairs.make_label(attempt.build)
    if attempt.error and not attempt.stopped:
        raise as_sdk_error(attempt, [])
    raise _unknown_triton()


def _unknown_triton() -> SdkError:
    return SdkError(
        "this Triton builds its helpers in a way that level-zero-sdk does not know",
        "update level-zero-sdk",
    )
