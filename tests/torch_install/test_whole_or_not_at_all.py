"""However real pip or real uv ends, the environment has the old builds or the new ones, whole."""

import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from support import index, rigs, swap
from support.index import Environment, statuses
from support.machine import WINDOWS
from support.servers import Server, status
from support.swap import OLD, TRITON_WHEEL, assert_fails_and_changes_nothing, assert_new
from support.zips import write_tree


@pytest.fixture
def server():
    with Server() as server:
        swap.fill(server)
        yield server


@pytest.fixture(params=[pytest.param("pip", marks=pytest.mark.linux), "uv"])
def either(machine, server, request):
    return swap.old_environment(machine, server, request.param)


@pytest.fixture
def environment(machine, server):
    return swap.old_environment(machine, server, "uv")


def break_the_new_torch(server):
    swap.replace_on_index(server, swap.new_torch(body="raise OSError('no ' + 'luck')"))


def add_to_record(info, path):
    with open(info / "RECORD", "a") as record:
        record.write(f"{path},,\n")


@pytest.mark.portable
def test_the_new_scripts_run_and_the_installer_can_uninstall_it_all(either):
    write_tree(either.site, {"torch/mine.txt": "the user's own"})
    assert either.fix("--yes").code == 0
    assert_new(either)
    assert (either.site / "torch/mine.txt").read_text() == "the user's own"
    script = either.python.with_name("torchrun.exe" if WINDOWS else "torchrun")
    assert either.machine.run(script).code == 0

    uninstall = rigs.uv if either.installer == "uv" else rigs.pip
    flags = [] if either.installer == "uv" else ["-y"]
    uninstall(either.python, "uninstall", *flags, "torch", "runtime")
    assert not script.exists()
    assert not list(either.root.rglob("part*.txt"))


@pytest.mark.linux
class TestWhatIsStaged:
    def test_a_dependency_that_is_met_stays_and_no_source_need_have_it(self, either):
        either.install("sympy==2.0")
        before = either.machine.snapshot(either.site / "sympy")
        del either.server.routes["/simple/sympy/"]
        assert either.fix("--yes").code == 0
        assert_new(either)
        assert either.machine.snapshot(either.site / "sympy") == before

    def test_a_choice_that_only_the_resolver_can_go_back_on(self, either):
        wheels = [index.wheel("base", "1"), index.wheel("base", "2")]
        wheels.append(index.wheel("picky", "1", None, ["base<2"]))
        index.publish(either.server, "/simple", wheels)
        swap.replace_on_index(either.server, swap.new_torch("base", "picky"))
        assert either.fix("--yes").code == 0
        assert_new(either, base="1", picky="1")

    def test_extras_and_what_an_installed_dependency_lacks(self, environment):
        needs = ["late; extra == 'more'", "other", "absent; extra == 'never'"]
        index.publish(environment.server, "/simple", [index.wheel("middle", "1", None, needs)])
        environment.install("--no-deps", "middle")
        swap.replace_on_index(environment.server, swap.new_torch("middle[more]"))
        assert environment.fix("--yes").code == 0
        assert_new(environment, middle="1", late="1", other="1")

    def test_a_pin_that_a_new_dependency_breaks_is_named(self, environment):
        index.publish(environment.server, "/simple", [index.wheel("calc", "1", None, ["sympy<2"])])
        environment.install("calc")
        [step] = environment.fix("--yes", "--json").json["steps"]
        assert "calc requires sympy<2" in step["summary"]

    def test_no_conflict_is_reported_with_a_package_that_was_replaced(self, either):
        wheels = [index.wheel("sycl-lib", version) for version in "12"]
        wheels += [index.wheel("sycl-rt", each, None, [f"sycl-lib=={each}"]) for each in "12"]
        index.publish(either.server, "/simple", wheels)
        either.install("sycl-rt==1")
        swap.replace_on_index(either.server, swap.new_torch("sycl-rt==2"))
        [step] = either.fix("--yes", "--json").json["steps"]
        assert_new(either, sycl_rt="2", sycl_lib="2")
        assert "sycl" not in step["summary"]

    @pytest.mark.parametrize("query", ["", "?key=s3cret"])
    def test_a_dependency_is_found_through_the_users_find_links(self, either, query):
        server = either.server
        index.publish(server, "/mine", [index.wheel("sycl-rt", "1")])
        swap.replace_on_index(server, swap.new_torch("sycl-rt"))
        link = f"{server.url}/mine/sycl-rt/{query}"
        done = either.fix("--yes", "--json", **{f"{either.installer.upper()}_FIND_LINKS": link})
        assert_new(either, sycl_rt="1")
        assert "s3cret" not in done.out + done.err
        pasted = " ".join(done.json["steps"][0]["commands"][-1])
        assert ("/mine/sycl-rt/" in pasted) == (either.installer == "uv")

    def test_no_path_is_more_than_12_characters_longer_and_no_other_file_is_touched(self, either):
        either.install("other")
        before = {path: path.stat() for path in either.site.glob("other*/*")}
        log = either.machine.folder / "renames"
        watcher = f"""if True:
            import sys
            def watch(event, args):
                if event == "os.rename" and "fix" in sys.argv:
                    print(*args[:2], sep="\\t", file=open({str(log)!r}, "a"))
            sys.addaudithook(watch)
        """
        write_tree(either.machine.site, {"sitecustomize.py": watcher})
        assert either.fix("--yes").code == 0
        renames = [line.split("\t") for line in log.read_text().splitlines()]
        incoming = [pair for pair in renames if ".lz-" not in pair[1]]
        assert len(incoming) > 2 * swap.FILES
        assert max(len(source) - len(target) for source, target in incoming) <= 12
        for path, earlier in before.items():  # A link to it would have changed this time.
            assert path.stat().st_ctime_ns == earlier.st_ctime_ns


@pytest.mark.linux
class TestDuringTheDownload:
    def test_the_old_torch_imports_and_a_kill_leaves_it(self, either):
        with swap.at_the_download(either) as child:
            assert either.imports_torch()
            swap.kill(child)
        assert either.packages() == OLD
        assert either.imports_torch()
        assert either.fix("--yes").code == 0
        assert_new(either)

    def test_what_someone_else_writes_stays_when_it_fails(self, either):
        theirs = {"model.bin": "weights", "theirs.pth": "", "theirs/__init__.py": ""}
        with swap.at_the_download(either, then=status(500)) as child:
            write_tree(either.site, theirs)
        assert either.machine.finish(child).code == 1
        assert all((either.site / name).exists() for name in theirs)
        assert either.packages() == OLD

    def test_a_second_fix_with_another_cache_says_that_one_is_running(self, environment):
        with swap.at_the_download(environment) as first:
            second = environment.fix("--yes", LZ_SDK_CACHE="another")
        assert second.code == 1
        assert "is running" in second.out
        assert environment.machine.finish(first).code == 0
        assert_new(environment)

    @pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP] if not WINDOWS else [])
    def test_a_signal_ends_the_installer(self, either, number):
        before = either.files()
        with swap.at_the_download(either) as child:
            child.send_signal(number)
            assert either.machine.finish(child).code == 128 + number
            with pytest.raises(ProcessLookupError):
                os.killpg(child.pid, 0)
        assert either.files() == before


@pytest.mark.linux
class TestStopped:
    @pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGHUP"])
    def test_at_the_proof(self, environment, name):
        before = environment.files()
        child, importer = swap.at_the_proof(environment)
        child.send_signal(signal.Signals[name])
        done = environment.machine.finish(child)
        assert done.code == 128 + signal.Signals[name]
        assert "torch 2.12.0+cu128" in done.err
        assert environment.files() == before
        assert not os.path.exists(f"/proc/{importer}")

    def test_during_the_last_checks_it_says_that_the_new_builds_are_in_place(self, environment):
        second_import = """if True:
            import os, signal
            if os.path.exists("imported"):
                os.kill(os.getppid(), signal.SIGINT)
            open("imported", "w")
        """
        swap.replace_on_index(environment.server, swap.new_torch(body=second_import))
        done = environment.fix("--yes")
        assert done.code == 130
        assert "this environment has torch 2.12.0+xpu" in done.err
        assert environment.packages() == swap.NEW


@pytest.mark.linux
class TestTheProofFails:
    def test_torch(self, either):
        break_the_new_torch(either.server)
        assert_fails_and_changes_nothing(either, "the new torch does not import: OSError: no luck")
        assert not (either.root / "share").exists()
        assert not (either.site / "triton/backends/intel").exists()

    def test_the_new_build_is_not_blamed_when_the_old_torch_fails_too(self, either):
        (either.site / "torch/__init__.py").unlink()  # It may be a link into uv's cache.
        write_tree(either.site, {"torch/__init__.py": "import helper"})
        swap.replace_on_index(either.server, swap.new_torch(body="import helper"))
        words = ["No module named 'helper'", "the old torch 2.12.0+cu128 fails too"]
        done = assert_fails_and_changes_nothing(either, *words)
        assert "PyTorch" not in done.out + done.err
        assert "the new torch" not in done.out
        write_tree(either.site, {"helper.py": ""})
        assert either.fix("--yes").code == 0

    def test_torchvision(self, environment):
        files = {"torchvision/__init__.py": "import absent"}
        swap.replace_on_index(environment.server, index.wheel("torchvision", "0.27.0+xpu", files))
        assert_fails_and_changes_nothing(environment, "the new torchvision does not import")

    def test_not_for_a_package_that_did_not_import_before(self, environment):
        files = {"torchvision/__init__.py": "import absent"}
        swap.replace_on_index(environment.server, index.wheel("torchvision", "0.27.0+xpu", files))
        (environment.site / "torchvision/__init__.py").write_text("import absent")
        assert environment.fix("--yes").code == 0

    def test_relative_links_come_back_as_they_were(self, environment):
        for package in ("torch", "sympy"):
            (environment.site / package / "link.py").symlink_to("__init__.py")
            add_to_record(next(environment.site.glob(f"{package}-*")), f"{package}/link.py")
        break_the_new_torch(environment.server)
        assert_fails_and_changes_nothing(environment)
        assert os.readlink(environment.site / "torch/link.py") == "__init__.py"
        assert os.readlink(environment.site / "sympy/link.py") == "__init__.py"

    def test_an_egg_info_comes_back_and_later_goes(self, either):
        shutil.rmtree(either.site / "sympy-1.0.dist-info")
        egg = {
            "sympy-1.0-py3.egg-info/PKG-INFO": "Metadata-Version: 1.1\nName: sympy\nVersion: 1.0\n",
            "sympy-1.0-py3.egg-info/installed-files.txt": "../sympy/__init__.py\n../sympy/old.py\n",
            "sympy/old.py": "",
        }
        write_tree(either.site, egg)
        break_the_new_torch(either.server)
        assert_fails_and_changes_nothing(either)
        swap.replace_on_index(either.server, swap.new_torch())
        assert either.fix("--yes", UV_NO_CACHE="1").code == 0
        assert_new(either)
        assert not any((either.site / name).exists() for name in egg)


@pytest.mark.linux
class TestTheInstallerFails:
    def test_a_disk_that_fills(self, either):
        """The environment is copied to a small disk, and back from it to be looked at."""
        root = either.root
        script = """
            cp -a "$0" copy && mount -t tmpfs none "$0" && cp -a copy/. "$0" &&
            mount -o remount,size=$(($(du -sk "$0" | cut -f1) + 600))k "$0" || exit
            "$@"; code=$?
            cp -a "$0" after && umount "$0" && rm -r "$0" && mv after "$0" && exit $code
        """
        either.machine.use_system_programs()
        either.machine.wrapper = [*rigs.with_mounts(":"), "/bin/sh", "-c", script, root]
        done = assert_fails_and_changes_nothing(either, "the disk is full")
        assert "free some disk space" in done.err.rpartition("next ")[2]

    def test_an_index_that_goes_away(self, either):
        either.server.routes[TRITON_WHEEL] = status(500)
        assert_fails_and_changes_nothing(either, "500", UV_NO_CACHE="1")

    @pytest.mark.parametrize(
        "setting", ["require-hashes = true", "constraint = pins.txt", "dry-run = true"]
    )
    def test_a_setting_that_forbids_the_build(self, machine, server, setting):
        environment = swap.old_environment(machine, server, "pip")
        files = {"pip.conf": f"[install]\n{setting}\n", "pins.txt": "torch==2.12.0+cu128"}
        write_tree(machine.folder, files)
        name = f"`{setting.split()[0]}` under [install]"
        assert_fails_and_changes_nothing(environment, name, PIP_CONFIG_FILE="pip.conf")

    def test_an_installer_that_succeeds_somewhere_else(self, environment):
        write_tree(environment.machine.folder, {"uv.toml": '[pip]\ntarget = "elsewhere"\n'})
        assert_fails_and_changes_nothing(environment, UV_NO_CONFIG=None)

    def test_a_damaged_file_in_the_installers_cache(self, environment):
        break_the_new_torch(environment.server)
        environment.fix("--yes")
        for file in environment.machine.folder.glob("uv-cache/**/share/runtime/part1.txt"):
            file.write_text("cut")
        assert_fails_and_changes_nothing(environment, "part1.txt is not whole")


@pytest.mark.linux
class TestConda:
    def add_condas(self, environment, name, *paths):
        write_tree(environment.root, dict.fromkeys(paths, "conda's"))
        record = json.dumps({"name": name, "files": paths})
        write_tree(environment.root, {f"conda-meta/{name}-2025.0-h1_0.json": record})

    def test_the_plan_says_so_before_any_download_and_its_commands_work(self, environment):
        self.add_condas(environment, "mkl", "lib/libmkl_rt.so.2")
        before = environment.files()
        done = environment.fix("--yes", "--json")
        assert done.code == 1
        [step] = done.json["steps"]
        assert step["status"] == "skipped"
        assert "conda's mkl" in step["summary"]
        assert environment.server.paths(".whl") == []
        assert environment.files() == before

        make, fix = step["summary"].split("`")[1::2]
        machine = environment.machine
        assert machine.run("/bin/sh", "-c", f"{make} --without-pip").code == 0
        assert machine.run("/bin/sh", "-c", f"{fix} --only wheels --yes").code == 0
        assert list(machine.folder.glob("xpu-env/lib/*/site-packages/torch-*+xpu.dist-info"))

    def test_not_where_the_index_shows_that_this_torch_does_without(self, environment):
        self.add_condas(environment, "mkl", "lib/libmkl_rt.so.2")
        environment.server.pages.pop("/xpu/torch/")
        index.publish(environment.server, "/xpu", [swap.new_torch()], with_metadata=True)
        assert environment.fix("--yes").code == 0

    def test_a_file_that_only_the_staged_wheels_show(self, either):
        self.add_condas(either, "libruntime", "share/runtime/part3.txt")
        assert_fails_and_changes_nothing(either, "conda's libruntime", "-m venv")


@pytest.mark.linux
class TestUnusualEnvironments:
    @pytest.mark.parametrize("other_disk", [False, True])
    def test_site_packages_is_a_link(self, either, other_disk, tmp_path):
        real = Path("/dev/shm" if other_disk else tmp_path, f"site-{os.urandom(6).hex()}")
        shutil.move(either.site, real)
        try:
            either.site.symlink_to(real)
            assert (real.stat().st_dev != either.root.stat().st_dev) == other_disk
            assert either.fix("--yes").code == 0
            assert_new(either)
            assert either.machine.run(either.python.with_name("torchrun")).code == 0
        finally:
            shutil.rmtree(real)

    def test_a_layer_of_a_container_holds_only_what_changed(self, environment):
        big = {"big/__init__.py": "", "big/weights": bytes(5_000_000)}
        index.publish(environment.server, "/simple", [index.wheel("big", "1", big)])
        environment.install("big")
        machine = environment.machine
        (machine.folder / "lower").symlink_to(environment.root)
        script = """
            mkdir layer && mount -t tmpfs none layer && mkdir layer/upper layer/work &&
            mount -t overlay -o userxattr,lowerdir=lower/,upperdir=layer/upper,workdir=layer/work \
                none "$0" && "$@" >&2 && cd layer/upper && find . -type f
        """
        machine.use_system_programs()
        machine.wrapper = [*rigs.with_mounts(":"), "/bin/sh", "-c", script, environment.root]
        done = environment.fix("--yes")
        assert done.code == 0, done.err
        assert "torch/new/part1.txt" in done.out
        assert "big" not in done.out
        assert ".lz-" not in done.out

    def test_bytecode_that_root_has_left_blocks_nothing(self, environment):
        left = write_tree(environment.site / "triton/backends/nvidia", {"__init__.py": ""})
        add_to_record(next(environment.site.glob("triton-*")), "triton/backends/nvidia/__init__.py")
        for folder in (left, environment.site / "torch"):
            write_tree(folder, {"__pycache__/__init__.cpython-311.pyc": ""})
            (folder / "__pycache__").chmod(0o555)
        environment.machine.wrapper = rigs.unprivileged()
        assert environment.fix("--yes").code == 0
        assert not left.exists()
        [leftover] = swap.leftovers(environment)

        environment.install("triton")
        assert statuses(environment.fix("--yes", "--json")) == {"wrong-triton": "done"}
        for folder in leftover.rglob("__pycache__"):
            folder.chmod(0o755)
        environment.fix("--yes")
        assert swap.leftovers(environment) == []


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


@pytest.mark.wine
class TestWindows:
    def test_a_file_that_a_program_holds_open(self, environment):
        with open(environment.site / "torch/version.py"):
            assert_fails_and_changes_nothing(environment, "close every program")
        assert environment.fix("--yes").code == 0
        assert_new(environment)

    def test_a_leftover_that_cannot_be_deleted_blocks_nothing(self, environment):
        assert swap.kill_at_rename(environment, 0)
        leftover = next(environment.root.glob(".lz-*"))
        with open(leftover / "held.dll", "w"):
            assert environment.fix("--yes").code == 0
        assert swap.leftovers(environment) == [leftover]
        environment.fix("--yes")
        assert_new(environment)


@pytest.mark.linux
def test_a_slow_step_shows_the_seconds_on_a_terminal(machine, server):
    import pty

    environment = Environment(machine, server, "uv")
    environment.install("torch==2.12.0+cpu")
    swap.replace_on_index(server, swap.new_torch(body="import time; time.sleep(1.5)"))
    screen, terminal = pty.openpty()
    words = environment.words("--yes")
    child = machine.start(sys.executable, "-m", "level_zero_sdk", *words, stderr=terminal)
    os.close(terminal)
    shown = subprocess.run([rigs.program("cat")], stdin=screen, capture_output=True).stdout
    os.close(screen)
    assert machine.finish(child).code == 0
    assert b"downloading and unpacking, 0 s" in shown
    assert b"trying the new builds, 1 s" in shown
