"""Decompresses zstd. As a program, it does so from its input to its output.

The library is native code, built for one version of Python. Under `--python` this package runs in
a Python of any version, so there the Python that has our dependencies does the work.
"""

import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, cast

from .._errors import SdkError
from .._machine import interpreter


@contextmanager
def opened(file: Path) -> Iterator[IO[bytes]]:
    """Give the file's content as a stream. A ValueError says that the file is not zstd."""
    with open(file, "rb") as compressed:
        if interpreter.callers_python:
            stream = _through_child(interpreter.callers_python, compressed, file.parent)
        else:
            stream = _in_this_process(compressed)
        with stream as content:
            yield content


@contextmanager
def _in_this_process(compressed: IO[bytes]) -> Iterator[IO[bytes]]:
    try:
        if sys.version_info >= (3, 14):
            from compression import zstd
        else:
            from backports import zstd
    except ImportError as error:
        raise SdkError(
            f"{sys.executable} cannot read zstd: {error}",
            "reinstall level-zero-sdk with its dependencies, or use a Python that has zstd",
        ) from None
    try:
        with zstd.open(compressed) as content:
            yield cast(IO[bytes], content)
    except zstd.ZstdError as error:
        raise ValueError(str(error)) from None


@contextmanager
def _through_child(python: str, compressed: IO[bytes], folder: Path) -> Iterator[IO[bytes]]:
    """Run this module in another Python. `-m` imports from the current folder, so that is ours."""
    pipe = subprocess.PIPE
    command = [python, "-B", "-m", __name__]
    with subprocess.Popen(command, stdin=compressed, stdout=pipe, stderr=pipe, cwd=folder) as child:
        assert child.stdout is not None
        try:
            yield child.stdout
        finally:
            # Where the child failed, that is also why its reader did.
            _, complaint = child.communicate()
            if child.returncode != 0:
                raise ValueError(complaint.decode(errors="replace").strip().rpartition("\n")[2])


def _main() -> None:
    try:
        with _in_this_process(sys.stdin.buffer) as content:
            shutil.copyfileobj(content, sys.stdout.buffer)
    except SdkError as error:
        sys.exit(error.problem)


if __name__ == "__main__":
    _main()
