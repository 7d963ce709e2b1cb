"""The public functions.

Each imports what it needs. `python -m level_zero_sdk` runs this module while the current folder is
still on the path, where a user's json.py could take the place of a library.
"""

import io
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from ._errors import SdkError
from ._values import Check, Finding, Sdk


@contextmanager
def _with_pasteable_fix() -> Iterator[None]:
    try:
        yield
    except SdkError as error:
        from ._machine.interpreter import pasteable

        error.problem, error.fix = pasteable(error.problem), pasteable(error.fix)
        raise


def find(version: str | None = None) -> Sdk | None:
    """Return the SDK that is already on this machine, or None. No network, no write."""
    from ._sdk import search

    return search.find(os.environ, search.open_store(), version)


def ensure(version: str | None = None) -> Sdk:
    """Return an SDK, fetching it if needed. `version` asks for that release and no other."""
    from ._sdk import search

    with _with_pasteable_fix():
        return search.ensure(os.environ, search.open_store(), version)


def activate(version: str | None = None) -> Sdk:
    """Ensure an SDK, update `os.environ` so that Triton builds against it, and arm the repairs."""
    from . import _activate

    with _with_pasteable_fix():
        return _activate.activate(version)


def doctor(
    *, quick: bool = False, only: Iterable[str] = (), skip: Iterable[str] = ()
) -> list[Check]:
    """Check this Python and this machine. `only` and `skip` take ids of checks, and groups."""
    from ._tool.doctor import checking

    results = checking.examine(os.environ, checking.select(only, skip), quick=quick)
    return checking.as_checks(dict(results))


def explain(log: str | bytes) -> list[Finding]:
    """Return each known cause that the text of a log shows, root cause first."""
    from ._explain import diagnosis

    if not isinstance(log, str | bytes | bytearray | memoryview):
        problem = f"explain takes the text of a log, not a {type(log).__name__}"
        raise SdkError(problem, "pass a str or bytes, such as `path.read_bytes()`")
    content = log.encode("utf-8-sig", "replace") if isinstance(log, str) else log
    return diagnosis.explain(io.BytesIO(content))
