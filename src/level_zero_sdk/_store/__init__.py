"""Any verified artifact: download, unpack, lock, stage, publish. It knows no kind by name."""

from .store import LOCK_SECONDS, Store

__all__ = ["LOCK_SECONDS", "Store"]
