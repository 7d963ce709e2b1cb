"""Where the library's remarks go: to the `level_zero_sdk` logger, unless the CLI takes them."""

from __future__ import annotations

import sys

_DEBUG, _INFO, _WARNING = 10, 20, 30


class Report:
    def detail(self, message: str) -> None:
        """What was tried."""
        self._log(_DEBUG, message)

    def notice(self, message: str) -> None:
        self._log(_INFO, message)

    def warning(self, message: str) -> None:
        self._log(_WARNING, message)

    def progress(self, name: str, done: int, total: int | None) -> None:
        """A download has got this far."""

    def end_progress(self) -> None:
        """The download is over, well or badly."""

    def _log(self, level: int, message: str) -> None:
        # Nobody can be listening below WARNING until logging, a slow import, is loaded.
        if level >= _WARNING or "logging" in sys.modules:
            import logging

            logging.getLogger("level_zero_sdk").log(level, "level-zero-sdk: %s", message)
