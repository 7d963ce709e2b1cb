import os
import shutil
import signal
import ssl
import sys
from pathlib import Path

import pytest
from filelock import FileLock

pytest.register_assert_rewrite("support")

from support import rigs  # noqa: E402
from support.apt import apt_repository  # noqa: E402
from support.driver import use_real_torch, warm_triton_cache  # noqa: E402
from support.helpers import only  # noqa: E402
from support.machine import UNDER_WINE, WINDOWS, Machine  # noqa: E402
from support.servers import GitHub, Server  # noqa: E402
from support.windows import standin  # noqa: E402
from support.zips import write_tree  # noqa: E402

import level_zero_sdk  # noqa: E402


def pytest_addoption(parser):
    parser.addoption("--require-rigs", action="store_true", help="fail where a rig is missing")
    parser.addoption("--quick", action="store_true", help="only the tests that need just Python")


def pytest_configure(config):
    rigs.REQUIRED = config.getoption("--require-rigs")
    rigs.QUICK = config.getoption("--quick")
    sys.addaudithook(_only_loopback)
    # Under a shell's `&` Ctrl-C is ignored, which the tests' processes would inherit.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    installed = Path(level_zero_sdk.__file__).parents[1]
    for source in (rigs.ROOT / "src").rglob("*.py"):
        copy = installed / source.relative_to(rigs.ROOT / "src")
        if not copy.exists() or copy.read_bytes() != source.read_bytes():
            raise pytest.UsageError(f"{copy} is out of date: run `python scripts/test.py`")


def _only_loopback(event, args):
    host = None
    if event == "socket.getaddrinfo":
        host = args[0]
    elif event == "socket.connect" and isinstance(args[1], tuple):
        host = args[1][0]
    if host not in (None, "127.0.0.1", "localhost", "::1"):
        raise RuntimeError(f"a test tried to reach {host}")


def pytest_collection_modifyitems(config, items):
    """Leave out what is for another system. Wine is slow, so it repeats only some process tests."""

    def applies(item):
        marks = {mark.name for mark in item.iter_markers()}
        if rigs.QUICK and "slow" in marks:
            return False
        if not WINDOWS:
            return not marks & {"windows", "wine"}
        if "linux" in marks or ("wine" in marks and not UNDER_WINE):
            return False
        wanted = marks & {"windows", "wine", "portable"}
        return not UNDER_WINE or wanted or "machine" not in item.fixturenames

    config.hook.pytest_deselected(items=[item for item in items if not applies(item)])
    items[:] = filter(applies, items)


@pytest.fixture(scope="session", autouse=True)
def _outside_the_checkout(tmp_path_factory):
    """A program that a test starts may write to its current folder."""
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path_factory.mktemp("current"))
        yield


@pytest.fixture
def machine(tmp_path, request):
    """Its processes reach other hosts only through a proxy that refuses and fails the test."""
    for root in ("/usr", "/usr/local"):
        if not WINDOWS and os.path.exists(f"{root}/include/level_zero/ze_api.h"):
            rigs.missing(f"the SDK in {root} hides the failure that the tests must show")
    with Server() as guard:
        machine = Machine(tmp_path.resolve(), guard)
        if UNDER_WINE and request.node.get_closest_marker("portable"):
            # Coverage adds a second to each process here, and Linux measures the same test.
            machine.env["COVERAGE_PROCESS_START"] = None
        yield machine
        for child in machine.children:
            child.kill()
            child.wait()
    assert [path for path in guard.paths() if path not in guard.tunnels] == []


@pytest.fixture
def mirror(machine):
    with Server() as server:
        machine.env["LZ_SDK_MIRROR"] = server.url
        yield server


@pytest.fixture(scope="session")
def certificates(tmp_path_factory):
    """A folder with ca.pem and server.pem. The run under Wine is handed one."""
    if UNDER_WINE:
        return Path(os.environ["LZ_TEST_STANDINS"])
    import trustme

    folder, authority = tmp_path_factory.mktemp("certificates"), trustme.CA()
    authority.cert_pem.write_to_path(folder / "ca.pem")
    server = authority.issue_cert("127.0.0.1", *GitHub.HOSTS)
    server.private_key_and_cert_chain_pem.write_to_path(folder / "server.pem")
    return folder


@pytest.fixture
def tls(certificates):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificates / "server.pem")
    return context


@pytest.fixture
def github(machine, tls, certificates):
    """The default source, behind HTTPS_PROXY."""
    with GitHub(tls) as server:
        machine.guard.tunnels.update({f"{host}:443": server.port for host in GitHub.HOSTS})
        machine.env["SSL_CERT_FILE"] = certificates / "ca.pem"
        machine.set_catalog({})
        yield server


@pytest.fixture(scope="session")
def distributions(tmp_path_factory, worker_id):
    """The sdist, and the wheel built from it. The workers of a run share one build."""
    rigs.not_quick()
    own = tmp_path_factory.getbasetemp()
    folder = (own if worker_id == "master" else own.parent) / "distributions"
    with FileLock(f"{folder}.lock"):
        if not folder.exists():
            source = rigs.copy_checkout(folder / "checkout")
            built = rigs.tool(sys.executable, "-m", "build", "--installer=uv", "-o", folder, source)
            (folder / "log").write_text(built.stdout + built.stderr)
    files = {"sdist": next(folder.glob("*.tar.gz")), "wheel": next(folder.glob("*.whl"))}
    return {**files, "log": (folder / "log").read_text()}


@pytest.fixture
def windows_loader():
    """Under Wine: call it with a version to put that stand-in in System32."""
    target = Path(os.environ["SYSTEMROOT"], "System32/ze_loader.dll")
    yield lambda version: shutil.copy(standin(f"{version}.dll"), target)
    target.unlink(missing_ok=True)


@pytest.fixture
def real_triton(machine):
    """Intel's Triton and the real loader. The one stand-in is a torch that claims to have a GPU."""
    torch = "class xpu:\n    is_available = staticmethod(lambda: True)\n"
    write_tree(machine.site, {"torch/__init__.py": torch})
    machine.env["PYTHONPATH"] = f"{machine.site}:{rigs.packages('triton')}"
    machine.env["LD_LIBRARY_PATH"] = rigs.rig("loader") / "lib"
    machine.use_system_programs()


@pytest.fixture
def real_torch(machine):
    """Real torch with an xpu device on Intel's real driver. Triton's cache is empty."""
    use_real_torch(machine)


@pytest.fixture
def warm_torch(machine, real_torch, tmp_path_factory, worker_id):
    """The same, but Triton's helpers are already built, which saves most of a compile's time."""
    own = tmp_path_factory.getbasetemp()
    warm_triton_cache(machine, own if worker_id == "master" else own.parent)


@pytest.fixture
def debian_python(machine):
    """Debian's python3 without its headers, as a user who is not root. Gives apt's repository."""
    if not os.path.isfile("/usr/bin/python3.11"):
        rigs.missing("there is no /usr/bin/python3.11")
    machine.python = rigs.new_venv(machine.folder / "venv", "/usr/bin/python3.11")
    installed = Path(level_zero_sdk.__file__).parents[1]
    line = f"import site; site.addsitedir({str(installed)!r})"
    # An editable install has its dependencies in another folder.
    line += f"; site.addsitedir({str(Path(pytest.__file__).parents[1])!r})"
    write_tree(machine.folder / "venv/lib/python3.11/site-packages", {"tests.pth": line})
    hide = "for d in /usr/include/python3.11 /usr/include/*/python3.11; do "
    hide += "[ ! -d $d ] || mount -t tmpfs none $d; done"
    machine.wrapper = [*rigs.with_mounts(hide), *rigs.works("unshare", "--map-user=54321")]
    tools = only("apt-get", "dpkg", "dpkg-deb", "tar", into=machine.folder / "apt-tools")
    machine.env["PATH"] = f"{machine.env['PATH']}:{tools}"
    with apt_repository(machine, rigs.rig("python-dev")) as server:
        yield server
