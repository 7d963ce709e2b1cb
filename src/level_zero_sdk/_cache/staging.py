"""The steps that every new cache entry goes through: lock, back-off and staging.

With the lock, processes that need the same entry download it only once. With the back-off, a
machine without a network does not wait at every import.
"""

import json
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from .._advice import advice_from_json
from .._errors import CacheError, SdkError, SourceError
from . import Cache, files
from .entry import BAD_DATA_ERRORS

_BACKOFF_SECONDS = 600
# The default wait is long, because the other process may be doing a download with no time limit.
_LOCK_SECONDS = 3 * 3600.0


class RecentFailureError(SourceError):
    """The same download failed in the last ten minutes, so it was not tried again."""


@contextmanager
def locked_stage(
    cache: Cache, name: str, *, seconds: float = _LOCK_SECONDS, retry_key: object = None
) -> Iterator[Path]:
    """Take the lock `name`, waiting at most `seconds`, and yield an empty staging folder.

    The caller should look in the cache again, because the last holder of the lock may have added
    the entry. The staging folder is deleted afterwards.

    A `retry_key` turns on the back-off: if the block fails, that failure is raised again without
    running the block, for ten minutes or until the key changes. The key is made of plain values
    that could make another attempt succeed, such as the proxy's address. A failure of the local
    disk is never remembered.
    """
    with cache.writable.locked(name, seconds) as staging, files.scratch(staging) as stage:
        if retry_key is not None and (failure := find_recent_failure(cache, name, retry_key)):
            raise failure
        stage.mkdir()  # Not mkdtemp, whose private permissions would stay on the published entry.
        try:
            yield stage
        except SdkError as error:
            if retry_key is not None and not isinstance(error, CacheError):
                state = {
                    "key": files.hash_values(retry_key),  # The key itself may hold a token.
                    "time": time.time(),
                    "problem": error.problem,
                    "advice": error.advice,
                }
                with suppress(CacheError):
                    cache.write(f"failed-{name}", json.dumps(state).encode())
            raise
        cache.drop(f"failed-{name}")


def find_recent_failure(cache: Cache, name: str, retry_key: object) -> RecentFailureError | None:
    """Return the failure that `locked_stage` saved for this key in the last ten minutes."""
    with suppress(*BAD_DATA_ERRORS):
        state = json.loads(cache.read(f"failed-{name}") or b"")
        is_recent = abs(time.time() - state["time"]) < _BACKOFF_SECONDS
        if is_recent and state["key"] == files.hash_values(retry_key):
            problem = f"{state['problem']} (Not retried, because this happened a few minutes ago.)"
            return RecentFailureError(problem, advice_from_json(state["advice"]))
    return None
