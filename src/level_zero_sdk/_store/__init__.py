"""Keeps the cache: lists, verifies, locks, stages and publishes its entries."""

from .store import LOCK_SECONDS, Store

__all__ = ["LOCK_SECONDS", "Store"]
