"""However real pip or real uv ends, the environment has the old builds or the new ones, whole."""

import json
import os
import random
import shutil
import signal
import subprocess
import threading
import time

import pytest
from support import index, rigs
from support.index import Environment, statuses
from support.machine import SCRIPTS, WINDOWS
from support.servers import Server, status
from support.zips import write_tree

from _level_zero_sdk_hook import path_key

NEW = {"torch": "2.12.0+xpu", "triton_xpu": "3.7.1", "sympy": "2.0", "runtime": "1"}
TRITON_WHEEL = "/xpu/files/triton_xpu-3.7.1-py3-none-any.whl"
FILES = 40 if WINDOWS else 300


def padding(folder):
    """Enough files that writing a wheel takes a while."""
    return {f"{folder}/part{number}.txt": os.urandom(4000) for number in range(FILES)}


@pytest.fixture
def server():
    """The XPU build also needs a newer sympy, and a runtime that installs into the prefix."""
    with Server() as server:
        index.fill(server)
        files = {"torch/__init__.py": "", "torch/version.py": "__version__ = '2.12.0+xpu'"}
        needs = ["sympy>=2", "triton-xpu==3.7.1", "runtime"]
        torch = index.wheel("torch", "2.12.0+xpu", {**files, **padding("torch")}, needs)
        triton = index.triton("triton-xpu", "3.7.1", padding("triton/tools"))
        del server.pages["/xpu/torch/"], server.pages["/xpu/triton-xpu/"]
        index.publish(server, "/xpu", [torch, triton])
        runtime = index.wheel("runtime", "1", padding("runtime-1.data/data/share/runtime"))
        index.publish(server, "/simple", [runtime])
        yield server


def cuda_environment(machine, server, installer):
    environment = Environment(machine, server, installer)
    environment.install("torch==2.12.0+cu128", "sympy==1.0")
    return environment


@pytest.fixture(params=[pytest.param("pip", marks=pytest.mark.linux), "uv"])
def either(machine, server, request):
    return cuda_environment(machine, server, request.param)


@pytest.fixture
def environment(machine, server):
    return cuda_environment(machine, server, "uv")


def assert_failed_and_put_back(environment, *words, **options):
    before = environment.files()
    done = environment.fix("--yes", "--json", **options)
    assert statuses(done) == {"torch-without-xpu": "failed"}, done.err
    assert done.code == 1
    assert environment.files() == before
    for word in words:
        assert word in done.json["steps"][0]["summary"]
    return done


def assert_new(environment):
    assert environment.packages() == NEW
    assert environment.imports_triton()
    assert len(list(environment.site.glob("t*/**/part*.txt"))) == 2 * FILES
    assert len(list(environment.root.glob("share/runtime/*"))) == FILES
    assert not (environment.site / ".lz-sdk-fix").exists()


def stop_at(environment, moment, how):
    """`moment` is a path that the change writes, and how many entries it has by then."""
    path, count = moment
    if not WINDOWS:
        environment.machine.wrapper = [rigs.program("setsid")]
    child = environment.start_fix("--yes", UV_LINK_MODE="copy", UV_CONCURRENT_INSTALLS="1")
    # Until the old builds are set aside, `torch` and `triton` are theirs.
    for awaited, entries in [(environment.site / ".lz-sdk-fix/tmp", 0), (path, count)]:
        while child.poll() is None and not (awaited.is_dir() and has_entries(awaited, entries)):
            time.sleep(0.0005)
    if WINDOWS:
        subprocess.run(["taskkill", "/F", "/T", "/PID", str(child.pid)], capture_output=True)
    elif child.poll() is None:
        os.killpg(child.pid, how)
    done = environment.machine.finish(child)
    environment.machine.wrapper = []
    return done


def has_entries(folder, count):
    try:
        return len(os.listdir(folder)) >= count
    except OSError:
        return False


def moments(environment, seed, count):
    rng = random.Random(seed)
    site = environment.site
    folders = [site / "triton/tools", site / "torch", environment.root / "share/runtime"]
    last = [(site / "sympy-2.0.dist-info", 0), (site / "torch-2.12.0+xpu.dist-info", 1)]
    chosen = [(folders[n % 3], rng.randrange(FILES)) for n in range(count)]
    return [*chosen, rng.choice(last)]


@pytest.mark.linux
@pytest.mark.slow
def test_ctrl_c_at_seeded_moments(either):
    before = either.files()
    for moment in moments(either, 21, 5):
        done = stop_at(either, moment, signal.SIGINT)
        assert done.code == 130, done
        assert "back as they were" in done.err
        assert either.files() == before, moment
    either.machine.cli("clean", "--all")
    assert either.fix("--yes").code == 0
    assert_new(either)


@pytest.mark.linux
@pytest.mark.slow
def test_a_kill_at_seeded_moments(either):
    before = either.packages()
    for moment in moments(either, 22, 3):
        stop_at(either, moment, signal.SIGKILL)
        words = ["doctor", "--quick", "--only=wheels", "--python", either.root]
        assert "has not finished" in " ".join(either.machine.cli(*words).out.split())
        either.fix("--yes", LZ_SDK_OFFLINE="1")
        assert {name: either.packages()[name] for name in ("torch", "triton")}.items() <= (
            before.items()
        )
        assert "triton_xpu" not in either.packages()
        assert either.imports_torch()
        assert not list(either.site.glob("t*/**/part*.txt"))
        either.install("sympy==1.0")
        rigs.uv(either.python, "uninstall", "runtime")
        shutil.rmtree(either.root / "share", ignore_errors=True)
    stop_at(either, (either.site / "triton/tools", 5), signal.SIGKILL)
    assert either.fix("--yes").code == 0
    assert_new(either)


@pytest.mark.wine
def test_a_kill_on_windows(environment):
    for moment in moments(environment, 23, 1):
        stop_at(environment, moment, None)
    assert environment.fix("--yes").code == 0
    assert_new(environment)


@pytest.mark.linux
@pytest.mark.slow
def test_a_kill_at_each_of_our_own_changes(environment):
    """Both while the old builds are set aside, and while they are put back."""
    killer = """if True:
        import os, sys
        left = int(os.environ.get("STEPS", -1))
        def count(event, args):
            global left
            if event in ("os.rename", "os.link") and ".lz-sdk-fix" in str(args):
                left -= 1
                if left == -1:
                    os._exit(99)
        sys.addaudithook(count)
    """
    write_tree(environment.machine.site, {"sitecustomize.py": killer})
    environment.server.routes[TRITON_WHEEL] = status(500)
    before = environment.files()
    for step in range(0, 100, 3):
        if environment.fix("--yes", STEPS=step).code != 99:
            break
        environment.fix("--yes", LZ_SDK_OFFLINE="1")
        assert environment.files() == before, step
    assert 10 < step < 98


@pytest.mark.linux
class TestAfterAKill:
    def test_what_the_user_has_installed_since_then_stays(self, environment):
        stop_at(environment, (environment.site / "triton/tools", 5), signal.SIGKILL)
        environment.install("--reinstall", "numpy", "torch==2.13.0+cpu")
        write_tree(environment.site, {"mine.py": ""})
        environment.fix("--yes", LZ_SDK_OFFLINE="1")
        assert environment.packages()["torch"] == "2.13.0+cpu"
        assert environment.packages()["numpy"] == "2.0"
        assert (environment.site / "mine.py").exists()

    def test_a_second_fix_does_not_undo_one_that_is_running(self, environment):
        content = environment.server.routes[TRITON_WHEEL]
        asked, go_on = threading.Event(), threading.Event()
        environment.server.routes[TRITON_WHEEL] = lambda handler: (
            asked.set(),
            go_on.wait(60),
            handler.reply(200, content),
        )
        first = environment.start_fix("--yes")
        assert asked.wait(60)
        assert "another process" in " ".join(environment.fix("--yes").out.split())
        go_on.set()
        assert environment.machine.finish(first).code == 0
        assert_new(environment)

    def test_the_record_that_release_0_3_left(self, environment):
        rigs.uv(environment.python, "uninstall", "torch")
        record = {f".lz-sdk/fix-{path_key(str(environment.root))}": json.dumps({"torch": "2.12.0"})}
        write_tree(environment.machine.cache, record)
        index.publish(environment.server, "/xpu", [index.torch("2.13.0+xpu")])
        assert environment.fix("--yes").code == 0
        assert_new(environment)
        assert list(environment.machine.cache.glob(".lz-sdk/fix-*")) == []


@pytest.mark.linux
class TestTheInstallerFails:
    def test_a_disk_that_fills(self, either):
        """The environment is copied to a small disk, and back from it to be looked at."""
        before, root = either.files(), either.root
        room = sum(path.lstat().st_blocks for path in root.rglob("*")) * 512 + 2 * FILES * 4096
        script = f"""
            cp -a "$0" copy && mount -t tmpfs -o size={room} none "$0" && cp -a copy/. "$0" || exit
            "$@"; code=$?
            cp -a "$0" after && umount "$0" && rm -r "$0" && mv after "$0" && exit $code
        """
        either.machine.use_system_programs()
        either.machine.wrapper = [*rigs.with_mounts(":"), "/bin/sh", "-c", script, root]
        done = assert_failed_and_put_back(either, "the disk is full")
        assert "free some disk space" in done.err.rpartition("next ")[2]
        assert either.files() == before

    def test_an_index_that_goes_away(self, either):
        either.server.routes[TRITON_WHEEL] = status(500)
        assert_failed_and_put_back(either, "500", UV_NO_CACHE="1")

    @pytest.mark.parametrize("setting", ["require-hashes = true", "constraint = pins.txt"])
    def test_a_setting_that_forbids_the_build(self, machine, server, setting):
        environment = cuda_environment(machine, server, "pip")
        files = {"pip.conf": f"[install]\n{setting}\n", "pins.txt": "torch==2.12.0+cu128"}
        write_tree(machine.folder, files)
        name = f"`{setting.split()[0]}` under [install]"
        assert_failed_and_put_back(environment, name, PIP_CONFIG_FILE="pip.conf")

    def test_an_installer_that_succeeds_somewhere_else(self, environment):
        write_tree(environment.machine.folder, {"uv.toml": '[pip]\ntarget = "elsewhere"\n'})
        assert_failed_and_put_back(environment, "reported success, but", UV_NO_CONFIG=None)

    def test_a_new_build_that_does_not_import(self, environment):
        files = {"torch/__init__.py": "raise OSError('no ' + 'luck')"}
        del environment.server.pages["/xpu/torch/"]
        broken = index.wheel("torch", "2.12.0+xpu", files, ["sympy>=2", "runtime"])
        index.publish(environment.server, "/xpu", [broken])
        assert_failed_and_put_back(environment, "the new torch does not import: OSError: no luck")


@pytest.mark.portable
def test_a_program_that_has_torch_loaded(environment):
    """Windows then refuses to rename the folder. Wine does not, so the refusal is injected."""
    refuse = """if True:
        import os, time
        real = os.replace
        def replace(source, target):
            if os.path.basename(source) == "torch":
                time.monotonic = lambda later=iter(range(10**9, 10**10, 100)): next(later)
                raise PermissionError(13, "Access is denied")
            real(source, target)
        os.replace = replace
    """
    write_tree(environment.machine.site, {"sitecustomize.py": refuse})
    assert_failed_and_put_back(environment, "close every program")


@pytest.mark.linux
class TestWhatAnotherInstallLeftHalfDone:
    @pytest.mark.parametrize("lost", ["triton_xpu-3.7.1.dist-info", "triton/runtime"])
    def test_triton(self, environment, lost):
        assert environment.fix("--yes").code == 0
        shutil.rmtree(environment.site / lost)
        assert statuses(environment.fix("--yes", "--json")) == {"wrong-triton": "done"}
        assert_new(environment)

    def test_torch(self, environment):
        assert environment.fix("--yes").code == 0
        (environment.site / "torch/__init__.py").unlink()  # It is a link into uv's cache.
        write_tree(environment.site, {"torch/__init__.py": "from . import cut"})
        assert statuses(environment.fix("--yes", "--json")) == {"torch-without-xpu": "done"}
        assert environment.imports_torch()


@pytest.mark.linux
def test_a_file_system_with_no_hard_links_and_no_renaming_of_folders(environment):
    """As exFAT has the one, and the layers of a Docker image the other."""
    refuse = """if True:
        import errno, os
        real = os.replace
        def replace(source, target):
            if os.path.basename(source) in ("torch", "triton"):
                raise OSError(errno.EXDEV, "Invalid cross-device link")
            real(source, target)
        def link(*args):
            raise PermissionError
        os.replace, os.link = replace, link
    """
    write_tree(environment.machine.site, {"sitecustomize.py": refuse})
    script = f'#!/bin/sh\n{SCRIPTS / "uv"} "$@"\nexit 1'
    failing = write_tree(environment.machine.folder, {"failing": script}) / "failing"
    failing.chmod(0o755)
    assert_failed_and_put_back(environment, UV=failing)
    assert environment.fix("--yes").code == 0
    assert_new(environment)
