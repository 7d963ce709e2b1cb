"""Results go to stdout; progress, notices and errors go to stderr."""

from __future__ import annotations

import json
import sys
from typing import TYPE_CHECKING, NoReturn

from .._errors import printable
from .._report import Report

if TYPE_CHECKING:
    from tqdm import tqdm


class Console(Report):
    def __init__(self, *, verbose: bool, quiet: bool) -> None:
        self._verbose = verbose
        self._quiet = quiet
        self._bar: tqdm[NoReturn] | None = None

    def value(self, text: str, encoding: str | None = None, newline: str = "\n") -> None:
        """Print what a script will read, unchanged."""
        try:
            content = (text + newline).encode(encoding or sys.stdout.encoding, "surrogateescape")
        except UnicodeEncodeError:  # A pipe on Windows has a legacy code page.
            content = (text + newline).encode("utf-8", "surrogatepass")
        sys.stdout.buffer.write(content)
        sys.stdout.buffer.flush()

    def text(self, text: str) -> None:
        """Print what a person will read."""
        encoding = sys.stdout.encoding
        self.value(printable(text).encode(encoding, "backslashreplace").decode(encoding))

    def json(self, data: object) -> None:
        self.value(json.dumps(data, indent=2))

    def error(self, message: str) -> None:
        sys.stderr.write(f"lz-sdk: {printable(message)}\n")

    def warning(self, message: str) -> None:
        self.error(f"warning: {message}")

    def notice(self, message: str) -> None:
        if not self._quiet:
            self.error(message)

    def detail(self, message: str) -> None:
        if self._verbose:
            self.error(message)

    def progress(self, name: str, done: int, total: int | None) -> None:
        if self._quiet or not sys.stderr.isatty():
            return
        if self._bar is None:
            from tqdm import tqdm

            self._bar = tqdm(desc=printable(name), total=total, unit="B", unit_scale=True)
        self._bar.update(done - self._bar.n)

    def end_progress(self) -> None:
        if self._bar is not None:
            self._bar.close()
            self._bar = None
