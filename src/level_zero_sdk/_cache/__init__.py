"""The cache: a folder of immutable entries, with small state files beside them.

An entry is one downloaded thing, such as an SDK. It is built in a staging folder and published with
one rename, so a partly written entry is never visible. This package knows no kind of entry.
"""

from .cache import LOCK_SECONDS, Cache, open_cache

__all__ = ["LOCK_SECONDS", "Cache", "open_cache"]
