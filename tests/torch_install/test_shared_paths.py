"""`fix` compares paths by what they point to, and moves only what belongs to the old packages."""

import os
import shlex
import shutil

import pytest
from support import index, rigs, swap
from support.index import Environment, statuses
from support.servers import Server
from support.swap import assert_fails_and_changes_nothing, assert_new


@pytest.fixture
def server():
    with Server() as server:
        swap.fill(server)
        yield server


@pytest.fixture
def environment(machine, server):
    return swap.old_environment(machine, server, "uv")


@pytest.mark.linux
@pytest.mark.parametrize("installer", ["pip", "uv"])
def test_platform_packages_are_swapped_where_lib64_links_to_lib(machine, server, installer):
    """This is the layout of a virtual environment on Fedora."""
    environment = Environment(machine, server, installer, "my env")
    (environment.site / "fedora.pth").write_text("import sys; sys.platlibdir = 'lib64'")
    platlib = "import sysconfig; print(sysconfig.get_path('platlib'))"
    assert "/lib64/" in machine.run(environment.python, "-c", platlib).out
    assert os.readlink(environment.root / "lib64") == "lib"
    environment.install(*(f"{name}=={version}" for name, version in swap.OLD.items()))

    swap.replace_on_index(server, swap.new_torch(body="raise OSError", pure=False))
    assert_fails_and_changes_nothing(environment, "The new torch does not import")
    swap.replace_on_index(server, swap.new_torch(pure=False))
    assert environment.fix("--yes", UV_NO_CACHE="1").code == 0
    assert_new(environment)
    assert machine.run(environment.python.with_name("torchrun")).code == 0
    environment.run_installer("uninstall", "torch", "runtime")
    assert not list(environment.root.rglob("part*.txt"))


@pytest.mark.linux
@pytest.mark.parametrize("installer", ["pip", "uv"])
def test_platform_packages_go_to_a_separate_lib64(machine, server, installer):
    """This is the layout of /usr/local on Fedora."""
    environment = Environment(machine, server, installer, "my env")
    (environment.root / "lib64").unlink()
    platlib = environment.root.joinpath("lib64", *environment.site.parts[-2:])
    platlib.mkdir(parents=True)
    (environment.site / "fedora.pth").write_text(f"import sys; sys.platlibdir = 'lib64'\n{platlib}")
    environment.install(*(f"{name}=={version}" for name, version in swap.OLD.items()))

    swap.replace_on_index(server, swap.new_torch(pure=False))
    assert environment.fix("--yes").code == 0
    assert {path.name for path in platlib.iterdir()} == {"torch", "torch-2.12.0+xpu.dist-info"}
    assert not (environment.site / "torch").exists()
    assert environment.packages().keys() == swap.NEW.keys() - {"torch"}
    assert environment.imports_torch()


@pytest.mark.portable
def test_a_name_that_changes_only_in_case_is_swapped_and_restored(environment):
    old = {"cased/__init__.py": "", "cased/Name.py": "old = 1", "cased/Folder/part.py": ""}
    new = {"cased/__init__.py": "", "cased/name.py": "new = 1", "cased/folder/part.py": ""}
    wheels = [index.wheel("cased", "1", old), index.wheel("cased", "2", new)]
    index.publish(environment.server, "/simple", wheels)
    environment.install("cased==1")

    def list_names():
        return set(os.listdir(environment.site / "cased")) - {"__pycache__", "__init__.py"}

    swap.replace_on_index(environment.server, swap.new_torch("cased>=2", body="raise OSError"))
    assert_fails_and_changes_nothing(environment, "The new torch does not import")
    assert list_names() == {"Name.py", "Folder"}
    swap.replace_on_index(environment.server, swap.new_torch("cased>=2"))
    assert environment.fix("--yes", UV_NO_CACHE="1").code == 0
    assert list_names() == {"name.py", "folder"}
    assert (environment.site / "cased/name.py").read_text() == "new = 1"


@pytest.mark.portable
def test_a_file_that_is_shared_with_a_package_that_stays_is_kept(environment):
    def make_wheel(name, version, *paths):
        files = {path.replace("PREFIX", f"{name}-{version}.data/data"): "" for path in paths}
        return index.wheel(name, version, files)

    shared = ["space/__init__.py", "PREFIX/share/notice.txt"]
    wheels = [make_wheel("leaves", "1", *shared, "space/old.py"), make_wheel("stays", "1", *shared)]
    index.publish(
        environment.server, "/simple", [*wheels, make_wheel("leaves", "2", "space/new.py")]
    )
    environment.install("leaves==1", "stays")
    swap.replace_on_index(environment.server, swap.new_torch("leaves>=2"))
    assert environment.fix("--yes").code == 0
    assert {path.name for path in environment.site.glob("space/*.py")} == {"__init__.py", "new.py"}
    assert (environment.root / "share/notice.txt").exists()


@pytest.mark.linux
@pytest.mark.parametrize(("package", "status"), [("torch", "skipped"), ("sympy", "failed")])
def test_a_package_that_links_into_another_environment_is_left_alone(environment, package, status):
    other = Environment(environment.machine, environment.server, "uv", "other")
    shutil.move(environment.site / package, other.site / package)
    (environment.site / package).symlink_to(other.site / package)
    before = environment.files(), other.files()
    done = environment.fix("--yes", "--json")
    assert statuses(done) == {"torch-without-xpu": status}
    assert f"is a link to {other.site / package}" in done.json["steps"][0]["summary"]
    assert (environment.files(), other.files()) == before

    (environment.site / package).unlink()
    shutil.copytree(other.site / package, environment.site / package)
    assert environment.fix("--yes").code == 0
    assert other.files() == before[1]


@pytest.mark.linux
class TestAnotherUsersFolders:
    @pytest.mark.parametrize(
        ("packages", "status"), [(["torch", "triton"], "skipped"), (["sympy"], "failed")]
    )
    def test_chown_is_advised_for_only_the_packages_own_folders(
        self, environment, packages, status
    ):
        patterns = [pattern for name in packages for pattern in (name, f"{name}-*")]
        folders = sorted(path for pattern in patterns for path in environment.site.glob(pattern))
        for folder in folders:
            folder.chmod(0o555)
        before = environment.files()
        environment.machine.wrapper = rigs.unprivileged()
        [step] = environment.fix("--yes", "--json").json["steps"]
        assert step["status"] == status
        assert environment.files() == before
        [command] = [part for part in step["summary"].split("`") if part.startswith("sudo chown")]
        assert shlex.split(command)[4:] == list(map(str, folders))

        for folder in folders:
            folder.chmod(0o755)
        assert environment.fix("--yes").code == 0

    def test_a_virtual_environment_is_advised_for_a_folder_of_the_prefix(self, environment):
        (environment.root / "bin").chmod(0o555)
        environment.machine.wrapper = rigs.unprivileged()
        done = assert_fails_and_changes_nothing(environment, "Create a virtual environment")
        assert "sudo chown" not in done.out + done.err
