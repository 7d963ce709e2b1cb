"""A large download goes on where it stopped, and a bad reply loses nothing that had arrived."""

import random

import pytest
from support.servers import Server, status
from support.zips import sha256

from level_zero_sdk._cache import Cache
from level_zero_sdk._download import resume
from level_zero_sdk._download.downloader import Downloader, SourceFile
from level_zero_sdk._errors import SourceError
from level_zero_sdk._gpu_runtime.cached import RUNTIME

FILE = b"!" + random.Random(1).randbytes(50_000)
START = FILE[:8192]


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.setenv("LZ_SDK_CACHE", str(tmp_path))
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    with Server() as server:
        yield server


@pytest.fixture
def part(server, tmp_path):
    part = tmp_path / ".lz-sdk/runtime-payloads/a.deb.part"
    part.parent.mkdir(parents=True)
    part.write_bytes(START)
    return part


def download(server):
    source = SourceFile(f"{server.url}/a.deb", sha256(FILE))
    return resume.download(Downloader({}), source, Cache().writable.payloads(RUNTIME)).read_bytes()


@pytest.mark.parametrize(
    "reply",
    [
        *map(status, [400, 403, 416, 500, 501]),
        status(206, FILE[100:], Content_Range=f"bytes 100-{len(FILE) - 1}/{len(FILE)}"),
    ],
)
def test_the_whole_file_is_downloaded_if_the_server_rejects_the_range(server, part, reply):
    server.routes["/a.deb"] = lambda h: reply(h) if h.headers["Range"] else h.serve(FILE)
    assert download(server) == FILE
    assert server.ranges() == ["bytes=8192-", None]


@pytest.mark.parametrize("start", [START, b"the start of another file"], ids=["same", "other"])
def test_a_server_may_ignore_the_range(server, part, start):
    part.write_bytes(start)
    server.routes["/a.deb"] = status(200, FILE)
    assert download(server) == FILE


@pytest.mark.parametrize(
    "page",
    [b"", b'{"error": "sign in"}', b"<html>Sign in</html>", b"Blocked. " * 9000],
    ids=["empty", "json", "html", "longer than the file"],
)
def test_an_error_page_with_status_200_keeps_what_had_arrived(server, part, page):
    server.routes["/a.deb"] = status(200, page)
    with pytest.raises(SourceError):
        download(server)
    assert part.read_bytes() == START

    server.routes["/a.deb"] = FILE
    assert download(server) == FILE
    assert server.ranges()[-1] == "bytes=8192-"


def test_a_busy_server_is_asked_for_the_rest_again(server, part):
    server.routes["/a.deb"] = [status(503), FILE]
    assert download(server) == FILE
    assert server.ranges() == ["bytes=8192-"] * 2


def test_a_damaged_start_is_downloaded_again(server, part):
    part.write_bytes(bytes(8192))
    server.routes["/a.deb"] = FILE
    assert download(server) == FILE
    assert server.ranges() == ["bytes=8192-", None]
