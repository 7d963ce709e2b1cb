"""Remembers a failure for ten minutes, so that workers and reruns do not each wait for it."""

import json
import time
from contextlib import suppress

from .._errors import CacheError, SdkError
from .entry import GARBLED
from .files import fingerprint
from .store import Store

_SECONDS = 600


class Backoff:
    """`circumstances` is whatever could make another try succeed. Only its digest is stored."""

    def __init__(self, store: Store, name: str, circumstances: object) -> None:
        self._store = store
        self._record = f"failed-{name}"
        self._key = fingerprint(circumstances)

    def recall(self) -> SdkError | None:
        with suppress(*GARBLED):
            key, when, problem, fix = json.loads(self._store.read(self._record) or b"")
            if key == self._key and abs(time.time() - when) < _SECONDS:
                return SdkError(str(problem), str(fix))
        return None

    def remember(self, error: SdkError) -> None:
        content = json.dumps([self._key, time.time(), error.problem, error.fix])
        with suppress(CacheError):
            self._store.write(self._record, content.encode())

    def forget(self) -> None:
        self._store.drop(self._record)
