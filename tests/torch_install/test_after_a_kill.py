"""The next `fix` recovers from a change that was killed, in this release or an earlier one."""

import copy
import json
import os
import shutil

import pytest
from support import index, rigs, swap
from support.index import statuses
from support.servers import Server
from support.swap import NEW, OLD, assert_new
from support.zips import write_tree

from _level_zero_sdk_hook import path_key

OFFLINE = {"LZ_SDK_OFFLINE": "1"}


@pytest.fixture
def environment(machine):
    with Server() as server:
        swap.fill(server)
        yield swap.old_environment(machine, server, "uv")


@pytest.fixture(params=["pip", "uv"])
def either(machine, request):
    with Server() as server:
        swap.fill(server)
        yield swap.old_environment(machine, server, request.param)


def copy_of(environment):
    """A copy that has lost its files' times."""
    other = copy.copy(environment)
    other.root = environment.root.with_name("the copy")
    shutil.copytree(environment.root, other.root, symlinks=True, copy_function=shutil.copy)
    other.site = other.root / environment.site.relative_to(environment.root)
    other.python = other.root / environment.python.relative_to(environment.root)
    return other


@pytest.mark.linux
@pytest.mark.slow
def test_a_kill_during_the_swap_or_its_reversal_is_undone_exactly(environment):
    swap.replace_on_index(environment.server, swap.new_torch(body="raise OSError"))
    before = environment.files()
    number = 0
    while swap.kill_at_rename(environment, number):
        environment.run_installer("list")
        environment.fix("--yes", **OFFLINE)
        assert environment.files() == before, number
        number += 17
    assert number > 100


@pytest.mark.linux
def test_a_dist_info_is_complete_or_absent_before_every_rename(either):
    watcher = """if True:
        import glob, os, sys, sysconfig
        def watch(event, args):
            if event in ("os.rename", "os.remove", "os.rmdir") and "fix" in sys.argv:
                site = glob.escape(sysconfig.get_path("purelib"))
                with open("seen", "a") as seen:
                    for info in glob.glob(site + "/*.dist-info"):
                        names = {"METADATA", "RECORD", "WHEEL", "INSTALLER"}
                        print(names <= set(os.listdir(info)), os.path.basename(info), file=seen)
        sys.addaudithook(watch)
    """
    write_tree(either.machine.site, {"sitecustomize.py": watcher})
    swap.replace_on_index(either.server, swap.new_torch(body="raise OSError"))
    assert either.fix("--yes").code == 1
    seen = set((either.machine.folder / "seen").read_text().splitlines())
    assert "True torch-2.12.0+xpu.dist-info" in seen
    assert [line for line in seen if line.startswith("False")] == []


@pytest.mark.linux
class TestTheWorkingTorchIsNeverLost:
    def test_the_installer_works_after_a_kill_among_the_renames(self, either):
        swap.kill_in_the_swap(either)
        either.run_installer("install", "sympy", "late")
        listed = either.run_installer("list").lower()
        assert "warning" not in listed
        assert "torchvision" not in listed
        assert either.fix("--yes").code == 0
        assert_new(either, late="1")

    def test_a_broken_torch_is_undone_and_the_users_upgrade_stays(self, either):
        swap.kill_while_a_broken_torch_imports(either)
        index.publish(either.server, "/simple", [index.wheel("sympy", "2.1", None, ["runtime"])])
        either.run_installer("install", "--upgrade", "sympy==2.1")
        done = either.fix("--yes")
        assert done.code == 1
        assert "sympy 2.1" in " ".join(done.out.split())
        assert either.packages() == {**OLD, "sympy": "2.1", "runtime": "1"}
        assert either.imports_torch()
        assert len(list(either.root.glob("share/runtime/*"))) == swap.FILES
        assert swap.leftovers(either) == []

    @pytest.mark.parametrize(("need", "version"), [("mpmath>=2", "2"), ("mpmath", "1")])
    def test_a_replaced_package_stays_new_only_if_the_users_upgrade_needs_that(
        self, environment, need, version
    ):
        wheels = [index.wheel("mpmath", "1"), index.wheel("mpmath", "2")]
        index.publish(environment.server, "/simple", wheels)
        environment.install("mpmath==1")
        swap.kill_while_a_broken_torch_imports(environment, "mpmath>=2")
        index.publish(environment.server, "/simple", [index.wheel("sympy", "2.1", None, [need])])
        environment.install("sympy==2.1")
        environment.fix("--yes", **OFFLINE)
        assert environment.packages() == {**OLD, "sympy": "2.1", "mpmath": version}
        assert environment.imports_torch()

    def test_the_old_files_are_kept_and_named_when_the_users_torch_fails(self, environment):
        old_version = (environment.site / "torch/version.py").read_text()
        swap.kill_at_the_import_check(environment)
        files = {"torch/__init__.py": "raise OSError", "torch/version.py": "__version__ = '9+cpu'"}
        index.publish(environment.server, "/simple", [index.wheel("torch", "9+cpu", files)])
        environment.install("torch==9+cpu")
        done = environment.fix("--yes", "--json", **OFFLINE)
        [kept] = environment.site.glob("lz-sdk-old-files-*")
        assert str(kept) in done.json["steps"][0]["summary"]
        assert environment.packages()["torch"] == "9+cpu"
        environment.fix("--yes", **OFFLINE)
        assert (kept / "torch/version.py").read_text() == old_version
        assert (kept / "torch-2.12.0+cu128.dist-info/METADATA").exists()
        assert swap.leftovers(environment) == []

    def test_the_same_release_is_installed_after_the_user_uninstalls_the_new_torch(self, either):
        swap.kill_at_the_import_check(either)
        either.run_installer("uninstall", "torch")
        assert either.fix("--yes").code == 0
        assert_new(either)

    def test_the_release_is_remembered_from_the_download_until_torch_imports(self, environment):
        with swap.at_the_download(environment) as child:
            swap.kill(child)
        environment.run_installer("uninstall", "torch")
        assert environment.fix("--yes", **OFFLINE).code == 1
        other = copy_of(environment)
        assert other.fix("--yes", LZ_SDK_CACHE="another").code == 0
        assert_new(other)

        other.run_installer("uninstall", "torch", "torchvision")
        assert other.fix("--yes").code == 0
        assert other.packages()["torch"] == "2.13.0+xpu"

    def test_a_recovery_that_is_killed_loses_no_file(self, environment):
        """The old and the new Triton have files with the same content."""
        before = environment.files()
        swap.kill_while_a_broken_torch_imports(environment)
        environment.run_installer("uninstall", "triton-xpu")
        kills = 0
        while swap.kill_at_rename(environment, 13, **OFFLINE):
            kills += 1
        assert kills > 2
        assert environment.files() == before

    def test_a_torchvision_that_the_user_uninstalls_stays_uninstalled(self, environment):
        swap.kill_at_the_import_check(environment)
        environment.run_installer("uninstall", "torchvision")
        assert environment.fix("--yes").code == 0
        assert environment.packages().keys() == NEW.keys() - {"torchvision"}


@pytest.mark.portable
def test_doctor_reports_the_kill_and_fix_installs_the_same_release(environment):
    swap.kill_in_the_swap(environment)
    words = ["doctor", "--quick", "--only=torch", "--python", environment.root]
    assert "has not finished" in " ".join(environment.machine.cli(*words).out.split())
    assert environment.fix("--yes").code == 0
    assert_new(environment)


@pytest.mark.linux
class TestWhatTheUserDoesNext:
    @pytest.mark.parametrize("renames", [12, 40])
    def test_a_copy_of_the_environment_is_fixed_and_the_original_is_not_changed(
        self, environment, renames
    ):
        assert swap.kill_at_rename(environment, renames)
        before = environment.files()
        other = copy_of(environment)
        assert other.fix("--yes").code == 0
        assert_new(other)
        assert environment.files() == before

    @pytest.mark.parametrize("kill", [swap.kill_in_the_swap, swap.kill_at_the_import_check])
    def test_changes_to_other_packages_are_kept(self, environment, kill):
        environment.install("other", "numpy")
        kill(environment)
        shutil.rmtree(environment.site / "other")
        shutil.rmtree(environment.site / "other-1.dist-info")
        (environment.site / "numpy/__init__.py").write_text("edited = True")
        write_tree(environment.site, {"late/__init__.py": "", "torch/mine.py": ""})
        assert environment.fix("--yes").code == 0
        assert_new(environment, numpy="2.0")
        assert (environment.site / "numpy/__init__.py").read_text() == "edited = True"
        assert (environment.site / "late/__init__.py").exists()
        assert (environment.site / "torch/mine.py").exists()

    @pytest.mark.parametrize("flags", [[], ["--reinstall"]])
    def test_xpu_builds_that_were_installed_by_hand_are_kept(self, environment, flags):
        swap.kill_at_the_import_check(environment)
        environment.install(*flags, "torch==2.12.0+xpu", "torchvision==0.27.0+xpu")
        environment.server.routes.clear()
        assert environment.fix("--yes").code == 0
        assert_new(environment)

    def test_another_torch_is_kept(self, environment):
        swap.kill_at_the_import_check(environment)
        environment.install("torch==2.13.0+cpu")
        rigs.uv(environment.python, "uninstall", "torchvision")
        environment.fix("--yes", **OFFLINE)
        assert environment.packages()["torch"] == "2.13.0+cpu"
        assert "torchvision" not in environment.packages()
        assert swap.leftovers(environment) == []

    def test_one_reinstalled_package_is_kept_and_the_others_are_restored(self, environment):
        swap.kill_in_the_swap(environment)
        environment.install("sympy==2.0")
        environment.fix("--yes", **OFFLINE)
        assert environment.packages() == {**OLD, "sympy": "2.0"}
        assert environment.imports_torch()


@pytest.mark.linux
def test_an_empty_journal_is_named_and_the_old_files_are_kept(environment):
    swap.kill_in_the_swap(environment)
    (environment.site / ".lz-sdk-swap.json").write_text("")
    done = environment.fix("--json")
    [check] = [check for check in done.json["checks"] if check["id"] == "torch"]
    assert "is empty or damaged" in check["detail"]
    assert environment.fix("--yes").code == 0
    assert environment.imports_triton()
    assert list(environment.site.glob("torch-2.12.0+xpu.dist-info"))
    assert list(environment.site.glob("lz-sdk-old-files-*/*"))


def leave_as_release_0_4_did(environment):
    """torch, torchvision and Triton are renamed into its folder, and sympy's files are linked."""
    site = environment.site
    folder = site / ".lz-sdk-fix"
    names = [str(path) for path in site.iterdir()]
    folder.mkdir()
    kept = []
    for path in [*site.glob("sympy*/*"), *site.glob("t[or]*")]:
        is_linked = path.parent != site
        (os.link if is_linked else os.rename)(path, folder / str(len(kept)))
        kept.append(["sympy" if is_linked else path.name.partition("-")[0], str(path)])
    torches = [OLD["torch"], NEW["torch"]]
    record = {"problem": "torch-without-xpu", "torches": torches, "names": names, "kept": kept}
    (folder / "record.json").write_text(json.dumps(record))


@pytest.mark.linux
class TestEarlierReleases:
    @pytest.fixture
    def half_changed(self, environment):
        write_tree(environment.site, {"torch/mine.txt": "the user's own"})
        leave_as_release_0_4_did(environment)
        environment.install("late")
        return environment

    def assert_finished(self, environment):
        assert environment.fix("--yes").code == 0
        assert_new(environment, late="1")
        assert (environment.site / "torch/mine.txt").read_text() == "the user's own"

    def test_the_old_torch_is_restored_without_an_index(self, half_changed):
        half_changed.fix("--yes", **OFFLINE)
        assert half_changed.packages() == {**OLD, "late": "1"}
        self.assert_finished(half_changed)

    def test_a_copy_is_fixed_and_the_original_is_not_changed(self, half_changed):
        before = half_changed.files()
        self.assert_finished(copy_of(half_changed))
        assert half_changed.files() == before

    @pytest.mark.parametrize("lost", ["torch-2.12.0+xpu.dist-info/INSTALLER", "torch/version.py"])
    def test_a_half_written_new_torch_is_replaced(self, half_changed, lost):
        half_changed.install("torch==2.12.0+xpu")
        (half_changed.site / lost).unlink()
        self.assert_finished(half_changed)

    def test_a_new_torch_that_the_user_has_installed_stays(self, half_changed):
        half_changed.install("torch==2.12.0+xpu")
        half_changed.fix("--yes", **OFFLINE)
        assert half_changed.packages()["torch"] == NEW["torch"]
        self.assert_finished(half_changed)

    def test_the_old_files_are_kept_and_named_when_the_users_torch_fails(self, half_changed):
        files = {"torch/__init__.py": "raise OSError", "torch/version.py": "__version__ = '9+cpu'"}
        index.publish(half_changed.server, "/simple", [index.wheel("torch", "9+cpu", files)])
        half_changed.install("torch==9+cpu")
        done = half_changed.fix("--yes", "--json", **OFFLINE)
        [kept] = half_changed.site.glob("lz-sdk-old-files-*")
        assert str(kept) in done.json["steps"][0]["summary"]
        assert any(OLD["torch"] in path.read_text() for path in kept.glob("*/version.py"))
        assert half_changed.packages()["torch"] == "9+cpu"

    def test_the_old_files_are_kept_if_the_journal_is_empty(self, half_changed):
        (half_changed.site / ".lz-sdk-fix/record.json").write_text("")
        assert half_changed.fix("--yes").code == 0
        assert half_changed.packages() == {**NEW, "late": "1"}
        assert list(half_changed.site.glob("lz-sdk-old-files-*/*/mine.txt"))

    def test_the_release_that_0_3_saved_is_installed(self, environment):
        rigs.uv(environment.python, "uninstall", "torch")
        name = f".lz-sdk/fix-{path_key(str(environment.root))}"
        write_tree(environment.machine.cache, {name: json.dumps({"torch": "2.12.0"})})
        assert statuses(environment.fix("--yes", "--json")) == {"torch-without-xpu": "done"}
        assert_new(environment)
        assert list(environment.machine.cache.glob(".lz-sdk/fix-*")) == []
