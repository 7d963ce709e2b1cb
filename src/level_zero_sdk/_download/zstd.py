"""Decompresses zstd. When run as a program, it decompresses stdin to stdout.

The zstd library is native code for one Python version. With `--python`, this package runs in a
Python of any version, so the Python that has our dependencies does the work in a child process.
"""

import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, cast

from .._advice import REINSTALL
from .._errors import SdkError
from .._system import interpreter


class _LimitedStream:
    """Reads a stream in blocks, as tarfile does, and refuses to go past a limit."""

    def __init__(self, stream: IO[bytes], limit: int) -> None:
        self._stream = stream
        self._limit = limit
        self._size = 0

    def read(self, size: int) -> bytes:
        block = self._stream.read(size)
        self._size += len(block)
        if self._size > self._limit:
            raise ValueError(f"it unpacks to more than {self._limit >> 20} MB")
        return block


@contextmanager
def open_stream(file: Path, limit: int) -> Iterator[IO[bytes]]:
    """Open a zstd file as a stream of its content.

    Raise ValueError if the file is not zstd, or if its content is larger than `limit`.
    """
    with open(file, "rb") as compressed:
        if interpreter.callers_python:
            stream = _open_in_child(interpreter.callers_python, compressed, file.parent)
        else:
            stream = _open_in_this_process(compressed)
        with stream as content:
            yield cast(IO[bytes], _LimitedStream(content, limit))


@contextmanager
def _open_in_this_process(compressed: IO[bytes]) -> Iterator[IO[bytes]]:
    try:
        if sys.version_info >= (3, 14):
            from compression import zstd
        else:
            from backports import zstd
    except ImportError as error:
        raise SdkError(
            f"{sys.executable} cannot read zstd files: {error}.",
            REINSTALL,
        ) from None
    try:
        with zstd.open(compressed) as content:
            yield cast(IO[bytes], content)
    except zstd.ZstdError as error:
        raise ValueError(str(error)) from None


@contextmanager
def _open_in_child(python: str, compressed: IO[bytes], folder: Path) -> Iterator[IO[bytes]]:
    """Run this module in another Python. `-m` imports from `folder`, so that must be ours."""
    pipe = subprocess.PIPE
    command = [python, "-B", "-m", __name__]
    with subprocess.Popen(command, stdin=compressed, stdout=pipe, stderr=pipe, cwd=folder) as child:
        assert child.stdout is not None
        assert child.stderr is not None
        try:
            yield child.stdout
        finally:
            child.stdout.close()  # The rest may be of any size. This stops the child.
            complaint = child.stderr.read().decode(errors="replace")
            if child.wait() != 0:  # That is also why the reader failed.
                raise ValueError(complaint.strip().rpartition("\n")[2])


def _main() -> None:
    try:
        with _open_in_this_process(sys.stdin.buffer) as content:
            shutil.copyfileobj(content, sys.stdout.buffer)
    except BrokenPipeError:  # The reader has all that it wants.
        os._exit(0)
    except SdkError as error:
        sys.exit(error.problem)


if __name__ == "__main__":
    _main()
