"""Any verified artifact: download, unpack, lock, stage, publish. It knows no kind by name."""

from .store import COMMAND_SECONDS, Store

__all__ = ["COMMAND_SECONDS", "Store"]
