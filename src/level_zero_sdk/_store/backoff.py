"""Remembers a failure for ten minutes, so that workers and reruns do not each wait for it."""

import json
import time
from contextlib import suppress

from .._errors import CacheError, SdkError
from .entry import BAD_DATA_ERRORS
from .files import fingerprint
from .store import Store

_SECONDS = 600


class Backoff:
    """`circumstances` is whatever could make another try succeed. Only its digest is stored."""

    def __init__(self, store: Store, name: str, circumstances: object) -> None:
        self._store = store
        self._record = f"failed-{name}"
        self._digest = fingerprint(circumstances)

    def recall(self) -> SdkError | None:
        with suppress(*BAD_DATA_ERRORS):
            digest, when, problem, fix = json.loads(self._store.read(self._record) or b"")
            if digest == self._digest and abs(time.time() - when) < _SECONDS:
                return SdkError(f"{problem} (remembered from the last ten minutes)", str(fix))
        return None

    def remember(self, error: SdkError) -> None:
        content = json.dumps([self._digest, time.time(), error.problem, error.fix])
        with suppress(CacheError):
            self._store.write(self._record, content.encode())

    def forget(self) -> None:
        self._store.drop(self._record)
