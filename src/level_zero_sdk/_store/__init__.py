"""The cache: its entries, and how they are listed, verified, locked, staged and published."""

from .store import LOCK_SECONDS, Store

__all__ = ["LOCK_SECONDS", "Store"]
