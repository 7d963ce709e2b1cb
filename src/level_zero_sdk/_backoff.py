"""Remembers a failure for ten minutes, so that workers and reruns do not each wait for it."""

from __future__ import annotations

import hashlib
import json
import time

from ._cache import Cache
from ._errors import SdkError

_SECONDS = 600


class Backoff:
    """`circumstances` is whatever could make another try succeed. Only its digest is stored."""

    def __init__(self, cache: Cache, name: str, circumstances: object) -> None:
        self._cache = cache
        self._record = f"failed-{name}"
        self._key = hashlib.sha256(ascii(circumstances).encode()).hexdigest()

    def recall(self) -> SdkError | None:
        try:
            key, when, problem, fix = json.loads(self._cache.read(self._record) or b"")
            if key == self._key and abs(time.time() - when) < _SECONDS:
                return SdkError(str(problem), str(fix))
        except (ValueError, TypeError, OverflowError, RecursionError):
            pass
        return None

    def remember(self, error: SdkError) -> None:
        content = json.dumps([self._key, time.time(), error.problem, error.fix])
        self._cache.try_write(self._record, content.encode())

    def forget(self) -> None:
        self._cache.drop(self._record)
