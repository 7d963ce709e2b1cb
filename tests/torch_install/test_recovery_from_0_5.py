"""Today's `fix` recovers from a kill of the real release 0.5.0, which is built from git history."""

import pytest
from support import rigs, swap
from support.servers import Server
from support.swap import OLD, assert_new

pytestmark = [pytest.mark.linux, pytest.mark.xdist_group("release-0.5")]
OFFLINE = {"LZ_SDK_OFFLINE": "1"}


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    folder = tmp_path_factory.mktemp("release")
    command = [rigs.program("git"), "archive", "--prefix=source/", "-o", folder / "source.tar"]
    if rigs.tool(*command, "40f60d8", cwd=rigs.ROOT, check=False).returncode:
        rigs.missing("this checkout's history lacks release 0.5.0")
    rigs.tool("tar", "-xf", "source.tar", cwd=folder)
    python = rigs.new_venv(folder / "venv")
    rigs.uv(python, "install", "--compile-bytecode", folder / "source", "uv")
    return python


@pytest.fixture
def environment(machine):
    with Server() as server:
        swap.fill(server)
        yield swap.old_environment(machine, server, "uv")


def has_half_a_dist_info(environment):
    return any(not (info / "METADATA").exists() for info in environment.site.glob("*.dist-info"))


def install_with_pip(environment, page, requirement):
    """Unlike uv, pip writes over the files that are there, and adds some to the .dist-info."""
    flags = ["--ignore-installed", "--no-deps", "--isolated", "--no-index", "--no-cache-dir"]
    link = f"--find-links={environment.server.url}{page}"
    rigs.pip(environment.python, "install", *flags, link, requirement)


@pytest.mark.parametrize("renames", [8, 60])
def test_a_kill_among_the_renames_is_reversed_exactly(environment, released, renames):
    before = environment.files()
    assert swap.kill_at_rename(environment, renames, python=released)
    assert has_half_a_dist_info(environment)
    environment.fix("--yes", **OFFLINE)
    assert environment.files() == before


def test_half_a_dist_info_is_removed_after_the_user_installs_that_package(environment, released):
    assert swap.kill_at_rename(environment, 8, python=released)
    assert has_half_a_dist_info(environment)
    install_with_pip(environment, "/simple/sympy/", "sympy==2.0")
    environment.fix("--yes", **OFFLINE)
    assert environment.packages() == {**OLD, "sympy": "2.0"}
    assert environment.imports_torch()


def test_a_broken_torch_is_undone_and_the_users_upgrade_stays(environment, released):
    swap.kill_while_a_broken_torch_imports(environment, python=released)
    environment.install("sympy==3.0", f"--find-links={environment.server.url}/xpu/sympy/")
    assert environment.fix("--yes").code == 1
    assert environment.packages() == {**OLD, "sympy": "3.0"}
    assert environment.imports_torch()
    assert swap.leftovers(environment) == []


def test_no_half_dist_info_is_left_after_the_user_reinstalls_the_broken_torch(
    environment, released
):
    swap.kill_while_a_broken_torch_imports(environment, python=released)
    install_with_pip(environment, "/xpu/torch/", "torch==2.12.0+xpu")
    environment.fix("--yes", **OFFLINE)
    assert environment.packages() == OLD
    assert environment.imports_torch()
    assert "2.12.0+cu128" in environment.run_installer("list")


def test_the_same_release_is_installed_after_the_user_uninstalls_torch(environment, released):
    swap.kill_at_the_import_check(environment, python=released)
    environment.run_installer("uninstall", "torch")
    assert environment.fix("--yes").code == 0
    assert_new(environment)
