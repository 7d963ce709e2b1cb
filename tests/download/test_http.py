"""Bad networks, against a mirror on loopback."""

import base64
import gzip
import random
import re
import socket
import time
from email.utils import formatdate

import pytest
from support.machine import fast_clock
from support.servers import Server, SocksProxy, endless, stall, status
from support.zips import asset, read_tree, release_in, sdk_files, sdk_zip

ZIP = sdk_zip("1.21.1")
FLIPPED = ZIP[:500] + bytes([ZIP[500] ^ 1]) + ZIP[501:]
OK = b"HTTP/1.0 200 OK\r\n"
HURRY = fast_clock(7)
PASSING = {
    "cut": (status(200, ZIP[:9000], Content_Length=len(ZIP)), "connection was cut"),
    "cut, no length": (status(200, ZIP[:9000], Content_Length=None), "its SHA-256 is"),
    "no answer": (lambda handler: None, "connection to the server failed"),
    "stall": (stall(ZIP[:9000], len(ZIP)), "stalled"),
    "trickle": (endless(OK + b"\r\n", b"P", 0.05), "stalled"),
    "trickling headers": (endless(OK + b"X: ", b"x", 0.05), "stalled"),
    "429": (status(429, Retry_After=21600), "HTTP 429"),
    "503": (status(503, Retry_After=formatdate(time.time() + 86400, usegmt=True)), "HTTP 503"),
    "403 for a while": (status(403, Retry_After=3), "limiting the rate of requests (HTTP 403)"),
    "500": (status(500, Retry_After="soon"), "HTTP 500"),
    "flipped bit": (FLIPPED, "its SHA-256 is"),
    "another zip": (sdk_zip("1.22.1"), "its SHA-256 is"),
}
LASTING = {
    "sign-in page": (b"\n<!DOCTYPE html><title>Sign in</title>", "a web page, not a zip"),
    "403": (status(403), "HTTP 403"),
    "404": (status(404), "HTTP 404"),
    "too large": (stall(b"PK", 65 << 20), "larger than 64 MB"),
    "flood": (endless(OK + b"\r\n", bytes(1 << 20), 0), "larger than 64 MB"),
    "redirect to a file": (status(302, Location="file:///etc/passwd"), "unsafe file: URL"),
    "redirect to nonsense": (status(302, Location="http://[bad"), "malformed"),
}


def assert_nothing_installed(machine, done, words):
    done.refused(asset("1.21.1"), words)
    assert machine.entries() == []
    assert machine.leftovers() == []


@pytest.mark.parametrize("fault", PASSING)
@pytest.mark.slow
def test_a_temporary_failure_is_retried_and_a_lasting_one_is_reported(machine, mirror, fault):
    route, words = PASSING[fault]
    mirror.publish("1.21.1", [route] * 4 + [ZIP])
    assert_nothing_installed(machine, machine.cli("-q", "path", before=HURRY), words)
    assert len(mirror.paths(".zip")) == 3
    assert release_in(machine.cli("path", before=HURRY).path) == "1.21.1"


@pytest.mark.parametrize("fault", LASTING)
@pytest.mark.slow
def test_a_permanent_failure_is_not_retried(machine, mirror, fault):
    route, words = LASTING[fault]
    mirror.publish("1.21.1", route)
    assert_nothing_installed(machine, machine.cli("-q", "path"), words)
    assert len(mirror.paths(".zip")) == 1


@pytest.mark.slow
def test_a_slow_download_that_was_asked_for_goes_on_while_it_makes_progress(machine, mirror):
    content = sdk_zip("", {**sdk_files("1.21.1"), "include/a.h": random.randbytes(1 << 20)})

    def slowly(handler):
        handler.reply(200, Content_Length=len(content))
        for start in range(0, len(content), 4096):
            handler.wfile.write(content[start : start + 4096])
            time.sleep(0.02)

    mirror.publish("1.21.1", slowly, content)
    # On that clock it takes longer than any limit that a command has had, and never stalls.
    patient = "import level_zero_sdk._download.http as http; http._STALL_SECONDS = (1e9,)\n"
    assert release_in(machine.cli("path", before=fast_clock(200) + patient).path) == "1.21.1"


def test_a_redirect_loop_is_reported(machine, mirror):
    mirror.publish("1.21.1", status(302, Location=asset("1.21.1")))
    assert_nothing_installed(machine, machine.cli("-q", "path"), "redirects in a loop")


def test_a_redirects_endless_body_is_not_read(machine, mirror):
    mirror.publish("1.21.1", endless(b"HTTP/1.0 302 Found\r\nLocation: /real\r\n\r\n", b"x", 0.01))
    mirror.routes["/real"] = status(200, gzip.compress(ZIP), Content_Encoding="gzip")
    assert release_in(machine.cli("path").path) == "1.21.1"
    assert {headers["Accept-Encoding"] for _, headers in mirror.requests} == {"identity"}


def test_retry_after_is_obeyed(machine, mirror):
    mirror.publish("1.21.1", [status(503, Retry_After=7), ZIP])
    done = machine.cli("-q", "path", before="import time; time.sleep = lambda s: print('slept', s)")
    assert "slept 7" in done.out.splitlines()


def test_a_sign_in_page_instead_of_the_index_is_reported(machine, mirror):
    mirror.routes["/SHA256SUMS"] = b"<html>Sign in</html>"
    machine.cli("-q", "path").refused("SHA256SUMS: the server sent a web page")


@pytest.mark.portable
def test_an_unreachable_host_is_not_tried_again(machine):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        done = machine.cli(
            "-v", "path", LZ_SDK_MIRROR=f"http://127.0.0.1:{closed.getsockname()[1]}"
        )
    done.refused("connection to the server failed")
    assert done.err.count("GET ") == 3


class TestSocks:
    def test_without_pysocks_the_reason_is_named(self, machine):
        (machine.site / "socks.py").write_text("raise ImportError")
        done = machine.cli("path", HTTPS_PROXY="socks5h://127.0.0.1:9")
        done.refused("SOCKS proxy", "Install PySocks")

    @pytest.mark.linux
    def test_with_pysocks_the_proxy_is_used(self, machine, github):
        github.release("1.21.1")
        with SocksProxy(github.port) as proxy:
            done = machine.cli("install", "1.21.1", HTTPS_PROXY=proxy.url)
        assert release_in(done.path) == "1.21.1"
        assert proxy.hosts == list(github.HOSTS[:3])


@pytest.mark.slow
class TestAtImport:
    @pytest.fixture(autouse=True)
    def _triton(self, machine):
        machine.add_triton()

    def test_a_black_hole_costs_one_wait_and_one_warning(self, machine, mirror):
        mirror.routes["/SHA256SUMS"] = lambda handler: mirror.closing.wait(120)
        first = machine.import_triton(HURRY)
        assert first.code == 0, first.err
        assert first.out == "/usr/local\n"
        assert first.err.count("Cannot get") == 1
        assert "timed out" in first.err
        assert first.err.startswith("level-zero-sdk: Downloading the Level Zero SDK (waiting for")
        mirror.requests.clear()
        second = machine.import_triton()
        assert second.code == 0, second.err
        assert second.err.count("Cannot get") == 1
        assert mirror.requests == []

    @pytest.mark.linux
    @pytest.mark.parametrize(("near", "attempts"), [("none", 3), ("cache", 1), ("bundle", 1)])
    def test_an_import_stops_downloading_at_its_time_limit(self, machine, mirror, near, attempts):
        if near == "cache":
            machine.install("1.21.1")
        if near == "bundle":
            machine.add_zip("1.21.1", machine.own_copy() / "_bundle" / asset("1.21.1"))
        machine.set_loader("1.22.1")
        mirror.routes["/SHA256SUMS"] = lambda handler: mirror.closing.wait(120)
        # The first attempt is given up after 10 s, and the second after 15 s more.
        root = machine.import_triton(fast_clock(3)).out
        assert len(mirror.requests) == attempts
        assert ("1.21.1" in root) == (near != "none")

    @pytest.mark.parametrize("change", ["proxy", "token", "time", "explicit", "api"])
    def test_the_back_off_ends_after_a_change_of_settings_or_ten_minutes(
        self, machine, mirror, change
    ):
        assert "fix: " in machine.import_triton().err
        mirror.publish("1.21.1")
        assert re.search(
            r"(?s)Not retried.*try again now:\n +lz-sdk install\n", machine.import_triton().err
        )
        later = "import time; now = time.time; time.time = lambda: now() + 601"
        done = {
            "proxy": lambda: machine.import_triton(NO_PROXY="127.0.0.1,localhost"),
            "token": lambda: machine.import_triton(GH_TOKEN="new"),
            "time": lambda: machine.import_triton(later),
            "explicit": lambda: machine.cli("path"),
            "api": lambda: machine.py("import level_zero_sdk as lz; print(lz.activate().root)"),
        }[change]()
        assert release_in(done.path) == "1.21.1"


@pytest.mark.slow
class TestPasswords:
    @pytest.mark.parametrize("host", ["default", "machine api.github.com", "machine github.com"])
    def test_netrc_is_not_sent_to_a_public_source(self, machine, github, host):
        github.release("1.21.1")
        (machine.folder / "home/.netrc").write_text(f"{host} login me password stale\n")
        assert release_in(machine.cli("install", "1.21.1").path) == "1.21.1"
        assert [headers["Authorization"] for _, headers in github.requests] == [None] * 3

    def test_netrc_is_used_for_a_mirror_unless_it_is_rejected(self, machine, mirror):
        mirror.publish("1.21.1", [status(401), ZIP])
        (machine.folder / "home/.netrc").write_text("machine 127.0.0.1 login me password pw\n")
        assert release_in(machine.cli("path").path) == "1.21.1"
        basic = "Basic " + base64.b64encode(b"me:pw").decode()
        assert [headers["Authorization"] for _, headers in mirror.requests] == [basic, basic, None]

    def test_the_password_is_sent_only_to_the_mirror(self, machine, mirror):
        with Server() as other:
            other.routes["/zip"] = ZIP
            mirror.publish("1.21.1", status(302, Location=f"{other.url}/zip"))
            url = mirror.url.replace("//", "//me:s3cret%2F@") + "/?key=s3cret"
            done = machine.cli("-v", "path", LZ_SDK_MIRROR=url, GITHUB_TOKEN="s3cret")
        assert release_in(done.path) == "1.21.1"
        basic = "Basic " + base64.b64encode(b"me:s3cret/").decode()
        assert {(p.partition("?")[2], h["Authorization"]) for p, h in mirror.requests} == {
            ("key=s3cret", basic)
        }
        assert other.requests[0][1]["Authorization"] is None
        assert "s3cret" not in done.err + str(read_tree(machine.cache))

    @pytest.mark.parametrize("password", ["s3cret", "a@s3cret", "s3cret%20x"])
    def test_the_password_is_in_no_error_message(self, machine, mirror, password):
        mirror.routes["/SHA256SUMS"] = status(401)
        machine.env["LZ_SDK_MIRROR"] = mirror.url.replace("//", f"//me:{password}@")
        machine.add_triton()
        debug = "import logging; logging.basicConfig(level='DEBUG')\n"
        runs = [
            machine.import_triton(debug),
            machine.py("import level_zero_sdk as lz; lz.ensure()"),
            machine.cli("-v", "path"),
        ]
        assert all("HTTP 401" in done.err for done in runs)
        assert "s3cret" not in str(
            [runs, read_tree(machine.cache), machine.cli("doctor", "--quick")]
        )
