"""Whatever real pip or uv does, the environment has all old builds or all new builds."""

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
    def test_an_installed_dependency_is_kept_even_if_no_index_has_it(self, either):
        either.install("sympy==2.0")
        before = either.machine.snapshot(either.site / "sympy")
        del either.server.routes["/simple/sympy/"]
        assert either.fix("--yes").code == 0
        assert_new(either)
        assert either.machine.snapshot(either.site / "sympy") == before

    def test_the_resolver_revises_a_version_that_a_later_requirement_rejects(self, either):
        wheels = [index.wheel("base", "1"), index.wheel("base", "2")]
        wheels.append(index.wheel("picky", "1", None, ["base<2"]))
        index.publish(either.server, "/simple", wheels)
        swap.replace_on_index(either.server, swap.new_torch("base", "picky"))
        assert either.fix("--yes").code == 0
        assert_new(either, base="1", picky="1")

    def test_extras_and_the_missing_dependencies_of_an_installed_package_are_installed(
        self, environment
    ):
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
    def test_the_old_torch_imports_and_survives_a_kill(self, either):
        with swap.at_the_download(either) as child:
            assert either.imports_torch()
            swap.kill(child)
        assert either.packages() == OLD
        assert either.imports_torch()
        assert either.fix("--yes").code == 0
        assert_new(either)

    def test_files_that_someone_else_writes_are_kept_when_the_download_fails(self, either):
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
    def test_a_signal_during_the_import_check_restores_the_old_packages(self, environment, name):
        before = environment.files()
        child, importer = swap.at_the_import_check(environment)
        child.send_signal(signal.Signals[name])
        done = environment.machine.finish(child)
        assert done.code == 128 + signal.Signals[name]
        assert "torch 2.12.0+cu128" in done.err
        assert environment.files() == before
        assert not os.path.exists(f"/proc/{importer}")

    def test_a_signal_during_the_last_checks_reports_the_new_builds(self, environment):
        second_import = """if True:
            import os, signal
            if os.path.exists("imported"):
                os.kill(os.getppid(), signal.SIGINT)
            open("imported", "w")
        """
        swap.replace_on_index(environment.server, swap.new_torch(body=second_import))
        done = environment.fix("--yes")
        assert done.code == 130
        assert "This environment has torch 2.12.0+xpu" in done.err
        assert environment.packages() == swap.NEW


@pytest.mark.linux
class TestTheImportCheckFails:
    def test_a_broken_torch_is_undone(self, either):
        break_the_new_torch(either.server)
        assert_fails_and_changes_nothing(
            either, "The new torch does not import", "OSError: no luck"
        )
        assert not (either.root / "share").exists()
        assert not (either.site / "triton/backends/intel").exists()

    def test_the_new_build_is_not_blamed_when_the_old_torch_fails_too(self, either):
        (either.site / "torch/__init__.py").unlink()  # It may be a link into uv's cache.
        write_tree(either.site, {"torch/__init__.py": "import helper"})
        swap.replace_on_index(either.server, swap.new_torch(body="import helper"))
        words = ["No module named 'helper'", "the old torch 2.12.0+cu128 fails too"]
        done = assert_fails_and_changes_nothing(either, *words)
        assert "PyTorch" not in done.out + done.err
        assert "new torch" not in done.out
        write_tree(either.site, {"helper.py": ""})
        assert either.fix("--yes").code == 0

    def test_a_broken_torchvision_is_undone(self, environment):
        files = {"torchvision/__init__.py": "import absent"}
        swap.replace_on_index(environment.server, index.wheel("torchvision", "0.27.0+xpu", files))
        assert_fails_and_changes_nothing(environment, "The new torchvision does not import")

    def test_a_package_that_did_not_import_before_need_not_import(self, environment):
        files = {"torchvision/__init__.py": "import absent"}
        swap.replace_on_index(environment.server, index.wheel("torchvision", "0.27.0+xpu", files))
        (environment.site / "torchvision/__init__.py").write_text("import absent")
        assert environment.fix("--yes").code == 0

    def test_relative_links_are_restored(self, environment):
        for package in ("torch", "sympy"):
            (environment.site / package / "link.py").symlink_to("__init__.py")
            add_to_record(next(environment.site.glob(f"{package}-*")), f"{package}/link.py")
        break_the_new_torch(environment.server)
        assert_fails_and_changes_nothing(environment)
        assert os.readlink(environment.site / "torch/link.py") == "__init__.py"
        assert os.readlink(environment.site / "sympy/link.py") == "__init__.py"

    def test_an_egg_info_is_restored_after_a_failure_and_removed_after_a_success(self, either):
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
    def test_a_full_disk_changes_nothing(self, either):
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
        done = assert_fails_and_changes_nothing(either, "The disk is full")
        assert "Free some disk space" in done.err.rpartition("failed ")[2]

    def test_a_server_error_changes_nothing(self, either):
        either.server.routes[TRITON_WHEEL] = status(500)
        assert_fails_and_changes_nothing(either, "500", UV_NO_CACHE="1")

    @pytest.mark.parametrize(
        "setting", ["require-hashes = true", "constraint = pins.txt", "dry-run = true"]
    )
    def test_a_setting_that_blocks_the_install_is_named(self, machine, server, setting):
        environment = swap.old_environment(machine, server, "pip")
        files = {"pip.conf": f"[install]\n{setting}\n", "pins.txt": "torch==2.12.0+cu128"}
        write_tree(machine.folder, files)
        name = f"`{setting.split()[0]}` under [install]"
        assert_fails_and_changes_nothing(environment, name, PIP_CONFIG_FILE="pip.conf")

    def test_an_unreachable_index_is_not_blamed_on_a_constraint(self, either):
        with Server() as stopped:
            url = f"{stopped.url}/simple"
        write_tree(either.machine.folder, {"pins.txt": "numpy<9"})
        either.machine.env.update(PIP_INDEX_URL=url, PIP_RETRIES="1", PIP_CONSTRAINT="pins.txt")
        either.machine.env.update(UV_DEFAULT_INDEX=url, UV_CONSTRAINT="pins.txt")
        done = assert_fails_and_changes_nothing(either, "Check your network connection")
        assert "_CONSTRAINT" not in done.json["steps"][0]["summary"]

    def test_an_install_into_another_folder_is_a_failure(self, environment):
        write_tree(environment.machine.folder, {"uv.toml": '[pip]\ntarget = "elsewhere"\n'})
        assert_fails_and_changes_nothing(environment, UV_NO_CONFIG=None)

    def test_a_damaged_file_in_the_installers_cache_is_named(self, environment):
        break_the_new_torch(environment.server)
        environment.fix("--yes")
        for file in environment.machine.folder.glob("uv-cache/**/share/runtime/part1.txt"):
            file.write_text("cut")
        assert_fails_and_changes_nothing(environment, "part1.txt is missing or damaged")


@pytest.mark.linux
class TestConda:
    def add_conda_package(self, environment, name, *paths):
        write_tree(environment.root, dict.fromkeys(paths, "conda's"))
        record = json.dumps({"name": name, "files": paths})
        write_tree(environment.root, {f"conda-meta/{name}-2025.0-h1_0.json": record})

    def test_a_conflict_is_reported_before_any_download_and_the_advice_works(self, environment):
        self.add_conda_package(environment, "mkl", "lib/libmkl_rt.so.2")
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

    def test_there_is_no_conflict_if_the_index_shows_that_torch_needs_no_mkl(self, environment):
        self.add_conda_package(environment, "mkl", "lib/libmkl_rt.so.2")
        environment.server.pages.pop("/xpu/torch/")
        index.publish(environment.server, "/xpu", [swap.new_torch()], with_metadata=True)
        assert environment.fix("--yes").code == 0

    def test_a_conflicting_file_in_a_staged_package_changes_nothing(self, either):
        self.add_conda_package(either, "libruntime", "share/runtime/part3.txt")
        assert_fails_and_changes_nothing(either, "conda's libruntime", "-m venv")


@pytest.mark.linux
class TestUnusualEnvironments:
    @pytest.mark.parametrize("other_disk", [False, True])
    def test_site_packages_can_be_a_link(self, either, other_disk, tmp_path):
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
class TestIncompleteInstalls:
    @pytest.mark.parametrize("lost", ["triton_xpu-3.7.1.dist-info", "triton/runtime"])
    def test_an_incomplete_triton_is_reinstalled(self, environment, lost):
        assert environment.fix("--yes").code == 0
        shutil.rmtree(environment.site / lost)
        assert statuses(environment.fix("--yes", "--json")) == {"wrong-triton": "done"}
        assert_new(environment)

    def test_an_incomplete_torch_is_reinstalled(self, environment):
        assert environment.fix("--yes").code == 0
        (environment.site / "torch/__init__.py").unlink()  # It is a link into uv's cache.
        write_tree(environment.site, {"torch/__init__.py": "from . import cut"})
        assert statuses(environment.fix("--yes", "--json")) == {"torch-without-xpu": "done"}
        assert environment.imports_torch()


@pytest.mark.wine
class TestWindows:
    def test_an_open_file_fails_the_step_until_it_is_closed(self, environment):
        with open(environment.site / "torch/version.py"):
            assert_fails_and_changes_nothing(environment, "Close every program")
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
    assert b"Downloading and unpacking (0 s)" in shown
    assert b"Importing the new packages (1 s)" in shown
