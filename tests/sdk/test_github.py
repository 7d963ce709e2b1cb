"""The default source, against an HTTPS stand-in behind HTTPS_PROXY."""

import base64
import json
import random
import shutil
import ssl
from types import SimpleNamespace

import pytest
from support import rigs
from support.servers import Server, status
from support.zips import read_tree, release_in, sdk_zip, sha256

from level_zero_sdk import SdkError
from level_zero_sdk._download import github as api
from level_zero_sdk._release import Release
from level_zero_sdk._sdk import release_zip, sources

TAG = "/repos/oneapi-src/level-zero/releases/tags/v1.22.1"


def test_the_catalog_has_valid_releases_and_checksums():
    known = release_zip.read_catalog()
    assert known[1, 34, 0] == "3050280cc94b7a5db7fb173391fcced9b7284ae196bcaf05a566d2911baa7733"
    assert all(len(bytes.fromhex(digest)) == 32 for digest in known.values())


@pytest.mark.linux
@pytest.mark.parametrize(
    ("trouble", "expected"),
    [(None, "1.22.1"), *((t, "1.21.1") for t in (403, 429, "missing", "null", "wrong", "text"))],
)
@pytest.mark.slow
def test_the_loaders_release_is_preferred_to_the_catalogs(machine, github, trouble, expected):
    machine.set_catalog({version: sha256(sdk_zip(version)) for version in ("1.21.1", "1.24.1")})
    machine.set_loader("1.22.1")
    machine.add_triton()
    for version in ("1.21.1", "1.22.1", "1.24.1"):
        github.release(version, digest=trouble != "null")
    if trouble in (403, 429):
        github.routes[TAG] = status(trouble, x_ratelimit_remaining=0)
    if trouble in ("missing", "text"):
        github.routes[TAG] = status(404) if trouble == "missing" else b"Welcome"
    if trouble == "wrong":
        github.routes["/blob/1.22.1"] = sdk_zip("1.9.9")
    done = machine.import_triton()
    assert release_in(done.path) == expected
    assert done.err.count("\n") == 1
    assert github.paths("/repos/") == [TAG]
    assert bool(github.paths("/blob/1.22.1")) == (trouble in (None, "wrong"))


def test_a_pinned_release_that_fails_reports_the_reason(machine, github):
    machine.cli("install", "1.22.1").refused("GitHub has no Level Zero release 1.22.1")
    github.release("1.22.1", digest=False)
    machine.cli("install", "1.22.1").refused("no checksum", "--sha256")
    github.routes[TAG] = status(403, x_ratelimit_remaining=0)
    machine.cli("install", "1.22.1").refused("rate limit", "GITHUB_TOKEN")
    done = machine.cli("install", "1.22.1", "--sha256", sha256(sdk_zip("1.22.1")))
    assert release_in(done.path) == "1.22.1"


def test_the_catalogs_checksum_overrides_the_apis(machine, github):
    machine.set_catalog({"1.22.1": sha256(sdk_zip("1.22.1"))})
    github.release("1.22.1", content=sdk_zip("1.9.9"))
    machine.cli("-q", "install", "1.22.1").refused("SHA-256")
    assert github.paths("/repos/") == []


def test_a_redirect_cannot_drop_tls(machine, github):
    github.routes[TAG] = status(302, Location="http://api.github.com/x")
    machine.cli("install", "1.22.1").refused("unsafe http: URL")


def test_a_mutated_reply_gives_a_checksum_or_an_sdk_error():
    rng = random.Random(9)
    asset = {"name": "level-zero-win-sdk-1.22.1.zip", "digest": "sha256:" + "a" * 64}
    junk = [None, 7, "x", [], {}, [[]], [None], "sha256:", 1e400, True]
    outcomes = set()
    for _ in range(2000):
        assets = [
            rng.choice(junk),
            {**asset, rng.choice(["name", "digest", "size"]): rng.choice(junk)},
        ]
        reply = bytearray(json.dumps(rng.choice([{"assets": assets}] * 9 + junk)).encode())
        for _ in range(rng.randrange(2)):
            reply[rng.randrange(len(reply))] = rng.randrange(256)
        content = rng.choice([bytes(reply)] * 50 + [b"[" * 100_000])
        network = SimpleNamespace(read=lambda file, content=content: content, environ={})
        try:
            outcomes.add(sources.read_github_sha256(api.ask(network, TAG), Release(1, 22, 1))[:3])
        except SdkError:
            outcomes.add("refused")
    assert outcomes >= {"aaa", "refused"}


class TestToken:
    @pytest.mark.parametrize("name", ["GITHUB_TOKEN", "GH_TOKEN"])
    def test_the_token_is_sent_only_to_the_api_host(self, machine, github, name):
        github.release("1.22.1")
        github.routes["/moved"] = github.routes[TAG]
        github.routes[TAG] = status(301, Location="https://assets.example/moved")
        done = machine.cli("-v", "install", "1.22.1", **{name: "t0ken\n"})
        assert release_in(done.path) == "1.22.1"
        sent = {(headers["Host"], headers["Authorization"]) for _, headers in github.requests}
        assert sent == {
            ("api.github.com", "Bearer t0ken"),
            ("github.com", None),
            ("assets.example", None),
        }
        assert "t0ken" not in done.err + str(read_tree(machine.cache))

    @pytest.mark.parametrize("code", [401, 403])
    def test_a_rejected_token_falls_back_to_an_anonymous_request(self, machine, github, code):
        github.release("1.22.1")
        github.routes[TAG] = [status(code), github.routes[TAG]]
        assert release_in(machine.cli("install", "1.22.1", GH_TOKEN="old").path) == "1.22.1"
        assert [h["Authorization"] for p, h in github.requests if p == TAG] == ["Bearer old", None]

    def test_a_secondary_rate_limit_is_waited_out_with_the_token(self, machine, github):
        github.release("1.22.1")
        github.routes[TAG] = [status(403, Retry_After=1), github.routes[TAG]]
        done = machine.cli("install", "1.22.1", GH_TOKEN="good")
        assert release_in(done.path) == "1.22.1"
        assert "rejected" not in done.err
        assert [h["Authorization"] for p, h in github.requests if p == TAG] == ["Bearer good"] * 2


@pytest.mark.slow
class TestTrust:
    @pytest.fixture(autouse=True)
    def _untrusted(self, machine, github):
        github.release("1.22.1")
        machine.env.update(SSL_CERT_FILE=None, LZ_SDK_VERSION="1.22.1")

    @pytest.mark.portable
    def test_an_unknown_authority_is_refused(self, machine, github, tls, certificates):
        # The server sends the root too: Wine accepts any chain that lacks its root.
        chain = [(certificates / name).read_bytes() for name in ("server.pem", "ca.pem")]
        (machine.folder / "chain.pem").write_bytes(b"".join(chain))
        tls.load_cert_chain(machine.folder / "chain.pem")
        done = machine.cli("path", CURL_CA_BUNDLE="", REQUESTS_CA_BUNDLE="", PYTHONHTTPSVERIFY="0")
        done.refused("certificate is not trusted", "SSL_CERT_FILE")
        assert github.requests == []

    @pytest.mark.parametrize("name", ["SSL_CERT_FILE", "REQUESTS_CA_BUNDLE"])
    def test_an_authority_named_by_a_variable_is_trusted(self, machine, certificates, name):
        machine.cli("path", **{name: "gone.pem"}).refused(f"{name} names")
        assert release_in(machine.cli("path", **{name: certificates / "ca.pem"}).path) == "1.22.1"

    def test_no_two_handshakes_share_a_context(self, machine, github, certificates):
        spy = """
            import truststore
            real, seen = truststore.SSLContext.wrap_socket, []
            def wrap_socket(self, *args, **options):
                print(self in seen, flush=True)
                seen.append(self)
                return real(self, *args, **options)
            truststore.SSLContext.wrap_socket = wrap_socket
        """
        done = machine.cli("path", before=spy, SSL_CERT_FILE=certificates / "ca.pem")
        assert done.out.split()[:-1] == ["False"] * 3  # The API, the redirect and the zip.

    def test_a_certificate_for_another_host_is_refused(self, machine, github, certificates):
        machine.guard.tunnels["other.example:443"] = github.port
        variables = {
            "LZ_SDK_MIRROR": "https://other.example",
            "SSL_CERT_FILE": certificates / "ca.pem",
        }
        machine.cli("path", **variables).refused("certificate is not trusted")

    @pytest.mark.linux
    def test_the_systems_certificates_are_trusted(self, machine, certificates):
        store = ssl.get_default_verify_paths().openssl_cafile
        folder = machine.folder / "store"
        folder.mkdir()
        for name in ("cert.pem", "ca-certificates.crt"):
            shutil.copy(certificates / "ca.pem", folder / name)
        machine.wrapper = rigs.with_mounts(
            f"mount --bind {folder} /etc/ssl/certs && "
            f"if [ -f {store} ]; then mount --bind {folder}/cert.pem {store}; fi"
        )
        code = "import ssl, level_zero_sdk as lz; before = ssl.SSLContext; sdk = lz.ensure()\n"
        assert (
            release_in(machine.py(code + "assert ssl.SSLContext is before; print(sdk.root)").path)
            == "1.22.1"
        )

    def test_no_proxy_bypasses_the_proxy(self, machine, tls, certificates):
        with Server(tls) as server:
            server.publish("1.22.1")
            machine.guard.tunnels[f"127.0.0.1:{server.port}"] = server.port
            machine.env.update(LZ_SDK_MIRROR=server.url, SSL_CERT_FILE=certificates / "ca.pem")
            assert machine.cli("path").code == 0
            assert machine.guard.requests == []
            assert machine.cli("install", "--force", NO_PROXY=None).code == 0
            assert len(machine.guard.requests) == 2

    def test_a_tls_proxy_with_a_password_works(self, machine, tls, certificates):
        with Server(tls) as proxy:
            proxy.refusal = 407
            url = proxy.url.replace("//", "//me:s3cret@")
            machine.env.update(HTTPS_PROXY=url, SSL_CERT_FILE=certificates / "ca.pem")
            done = machine.cli("-v", "path")
            done.refused("the proxy answered HTTP 407")
            assert "s3cret" not in done.err
            proxy.tunnels = machine.guard.tunnels
            assert release_in(machine.cli("path").path) == "1.22.1"
            expected = "Basic " + base64.b64encode(b"me:s3cret").decode()
            assert proxy.requests[-1][1]["Proxy-Authorization"] == expected


@pytest.mark.slow
class TestRefreshCatalog:
    @pytest.fixture
    def refresh(self, machine, github):
        pages = [
            [github.release("1.24.1"), {**github.release("1.25.0"), "prerelease": True}],
            [
                github.release("1.22.1"),
                github.release("1.20.2", digest=False),
                {"tag_name": "nightly"},
            ],
            [],
        ]
        for number, page in enumerate(pages, 1):
            github.routes[f"{github.API}?per_page=100&page={number}"] = json.dumps(page).encode()

        def refresh(known, *flags):
            file = machine.folder / "catalog.json"
            file.write_text(json.dumps(known))
            done = machine.run(
                machine.python, rigs.ROOT / "scripts/refresh_catalog.py", file, *flags
            )
            return done, json.loads(file.read_text())

        return refresh

    def test_every_page_of_releases_is_read(self, refresh):
        expected = {version: sha256(sdk_zip(version)) for version in ("1.22.1", "1.24.1")}
        assert refresh({})[1] == expected
        assert refresh(expected, "--check")[0].code == 0
        done, after = refresh({}, "--check")
        assert done.code == 1, done.err
        assert after == {}

    def test_a_known_checksum_is_never_changed(self, refresh):
        done, after = refresh({"1.22.1": "0" * 64})
        assert done.code == 1, done.err
        assert after == {"1.22.1": "0" * 64}
        assert "GitHub now gives" in done.err

    def test_each_zip_is_verified(self, refresh, github):
        github.routes["/blob/1.24.1"] = sdk_zip("1.9.9")
        done, after = refresh({})
        assert done.code == 1, done.err
        assert after == {}
        assert "its SHA-256 is" in done.err
