"""zstd is read within a limit, in this process and through another Python."""

import sys

import pytest

from level_zero_sdk._download import zstd
from level_zero_sdk._system import interpreter

pytestmark = pytest.mark.linux
MB = 1 << 20


@pytest.fixture(params=[None, sys.executable], ids=["here", "under --python"], autouse=True)
def _reader(request, monkeypatch):
    monkeypatch.setattr(interpreter, "callers_python", request.param)


def write_zeros(file, megabytes):
    library = pytest.importorskip(
        "compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd"
    )
    file.write_bytes(library.compress(bytes(MB)) * megabytes)
    return file


def size_of(file, limit):
    with zstd.open_stream(file, limit) as stream:
        return sum(map(len, iter(lambda: stream.read(MB), b"")))


def test_content_within_the_limit_is_read(tmp_path):
    assert size_of(write_zeros(tmp_path / "a.zst", 3), 3 * MB) == 3 * MB


def test_content_past_the_limit_is_refused_without_reading_the_rest(tmp_path):
    with pytest.raises(ValueError, match="unpacks to more than 3 MB"):
        size_of(write_zeros(tmp_path / "a.zst", 200_000), 3 * MB)


def test_a_file_that_is_not_zstd_is_refused(tmp_path):
    (tmp_path / "a.zst").write_bytes(b"something else")
    with pytest.raises(ValueError, match=r"zstd|Zstandard"):
        size_of(tmp_path / "a.zst", MB)
