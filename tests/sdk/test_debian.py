"""The real apt-get and Debian's real packages, from a repository on loopback."""

import os
import queue
import signal

import pytest
from support import rigs
from support.apt import apt_repository, make_package
from support.machine import fast_clock
from support.zips import HEADER, release_in, sdk_zip, sha256, write_tree

pytestmark = pytest.mark.linux


@pytest.fixture
def repository(machine, github):
    """A fresh container: apt has sources but no lists."""
    machine.use_system_programs()
    with apt_repository(machine, rigs.rig("headers")) as server:
        yield server


def assert_real(root):
    assert (root / HEADER).read_bytes() == rigs.real_sdk_files()[HEADER]
    assert os.listdir(root / "lib") == ["libze_loader.so"]


def test_the_sdk_comes_from_apt_without_root_or_package_lists(machine, repository, github):
    machine.wrapper = rigs.works("unshare", "--map-user=54321")
    before = machine.snapshot(machine.folder / "apt")
    root = machine.cli("path").path
    assert_real(root)
    assert machine.snapshot(machine.folder / "apt") == before
    assert github.requests == []
    assert machine.cli("env", "--shell", "json").json["LIBRARY_PATH"] == str(root / "lib")


@pytest.mark.parametrize("name", ["level-zero-dev", "level-zero-devel"])
def test_the_package_names_of_intels_repositories_are_tried(machine, repository, name):
    index = repository.routes["/./Packages"].decode()
    index = index.replace("Package: libze-dev", f"Package: {name}")
    repository.routes["/./Packages"] = index.replace("libze1\n", "level-zero\n").encode()
    done = machine.cli("path")
    assert_real(done.path)
    assert f"from apt ({name}_1.8.12" in done.err


@pytest.mark.parametrize("stale", [False, True])
def test_the_systems_package_lists_are_used_unless_stale(machine, repository, stale):
    current = repository.routes["/./Packages"]
    if stale:
        repository.routes["/./Packages"] = current.replace(b"Filename: ", b"Filename: old/")
    assert machine.run("apt-get", "update").code == 0
    repository.routes["/./Packages"] = current
    repository.requests.clear()
    assert_real(machine.cli("path").path)
    assert bool(repository.paths("Packages")) == stale


def test_the_loaders_release_on_github_is_preferred_to_another_from_apt(
    machine, repository, github
):
    github.release("1.22.1")
    machine.set_loader("1.22.1")
    assert release_in(machine.cli("path").path) == "1.22.1"
    machine.set_loader("1.23.1")
    assert_real(machine.cli("path", LZ_SDK_CACHE="other").path)


@pytest.mark.parametrize("trouble", ["unsigned", "tampered", "hung"])
def test_github_is_used_if_apt_fails(machine, repository, github, trouble):
    machine.set_catalog({"1.21.1": sha256(sdk_zip("1.21.1"))})
    github.release("1.21.1")
    before = None
    if trouble == "unsigned":
        (machine.folder / "apt/sources.list").write_text(f"deb {repository.url}/ ./\n")
    elif trouble == "tampered":
        for path in [path for path in repository.routes if path.endswith(".deb")]:
            repository.routes[path] = repository.routes[path][:-1] + b"?"
    else:
        repository.routes["/./InRelease"] = lambda handler: repository.closing.wait(120)
        before = fast_clock(15)
    done = machine.cli("path", before=before)
    assert release_in(done.path) == "1.21.1"
    assert "Cannot download libze-dev with apt" in done.err


def test_packages_without_the_headers_are_refused(machine, github):
    machine.use_system_programs()
    for name in ("libze-dev", "libze1"):
        tree = write_tree(machine.folder / name, {f"usr/share/doc/{name}/copyright": ""})
        make_package(tree, machine.folder / "empty", name, "1.8.12")
    with apt_repository(machine, machine.folder / "empty"):
        machine.cli("path").refused("has no Level Zero headers or loader")
    assert machine.entries() == []


def test_ctrl_c_ends_apt_too(machine, repository):
    ended = queue.Queue()

    def interrupt(handler):
        machine.children[-1].send_signal(signal.SIGINT)
        ended.put(handler.rfile.read())  # Returns when apt's connection closes.

    repository.routes["/./InRelease"] = interrupt
    assert machine.cli("path").code == 130
    assert ended.get(timeout=60) == b""
    assert machine.leftovers() == []
