"""`libze_loader.so`, which Inductor's launcher opens, is the loader in use."""

import shutil

import pytest
from support import rigs
from support.runtime import standin_loader, use_own_venv
from support.zips import sdk_zip, write_tree

pytestmark = pytest.mark.linux
# Opens the name as torch's native code does, and prints the file that has its functions.
OPEN = """
import ctypes, os
info = (ctypes.c_char_p * 4)()
ctypes.CDLL(None).dladdr(ctypes.CDLL("libze_loader.so").zeInit, info)
print(os.path.realpath(os.fsdecode(info[0])))
"""
TRITON = f"import triton\n{OPEN}"
NOEXEC = "mount --bind {0} {0} && mount -o remount,bind,noexec {0}"


@pytest.fixture
def loader(machine):
    """The real loader without its development link, as the package libze1 installs it."""
    machine.env["LD_LIBRARY_PATH"] = rigs.rig("loader") / "lib"
    machine.add_triton()
    machine.install("1.28.2")
    return (rigs.rig("loader") / "lib/libze_loader.so.1").resolve()


def aliases(machine):
    return list(machine.folder.glob("**/.lz-sdk/alias-*"))


@pytest.mark.parametrize("code", ["import triton", "import level_zero_sdk as lz; lz.activate()"])
def test_the_name_opens_the_loader_without_the_development_package(machine, loader, code):
    assert machine.py(f"{code}\n{OPEN}") == (0, f"{loader}\n", "")
    assert "cannot open" in machine.py(f"{code}\n{OPEN}", LZ_SDK_REPAIR="0").err


def test_a_process_that_does_not_import_triton_gets_no_alias(machine, loader):
    write_tree(machine.site, {"torch/__init__.py": ""})
    assert "cannot open" in machine.py(f"import torch\n{OPEN}").err
    assert aliases(machine) == []


def test_a_working_link_is_left_alone(machine, loader):
    folder = shutil.copytree(loader.parent, machine.folder / "dev", symlinks=True)
    (folder / "libze_loader.so").symlink_to(loader.name)
    code = f"import triton; print('libze_loader' in open('/proc/self/maps').read())\n{OPEN}"
    assert machine.py(code, LD_LIBRARY_PATH=folder).out == f"False\n{folder / loader.name}\n"
    assert aliases(machine) == []


def test_a_link_to_another_loader_is_overridden(machine, loader):
    old = machine.folder / "old"
    (standin_loader(old, "1.8.12") / "libze_loader.so").symlink_to("libze_loader.so.1")
    machine.env["LD_LIBRARY_PATH"] = f"{loader.parent}:{old}"
    assert machine.py(TRITON, LZ_SDK_REPAIR="0").path.parent == old
    assert machine.py(TRITON).path == loader


def test_a_loader_that_the_program_has_loaded_is_the_one_in_use(machine, loader):
    own = standin_loader(machine.folder / "own", "1.21.1") / "libze_loader.so.1.21.1"
    assert machine.py(f"import ctypes; ctypes.CDLL('{own}')\n{TRITON}").path == own


def test_a_loader_in_the_environment_keeps_its_place_in_sycls_search(machine, loader):
    use_own_venv(machine)
    own = machine.folder / "venv/lib/libze_loader.so.1"
    shutil.copy(loader, own)
    assert machine.py(TRITON).path == loader
    system = f"mount --bind {loader.parent} /usr/local/lib"
    machine.wrapper = rigs.with_mounts(system)
    assert machine.py(TRITON, LD_LIBRARY_PATH=None, ZE_PATH=machine.entries()[0]).path == own


def test_processes_that_start_together_all_get_it(machine, loader):
    """As Inductor's compile workers do."""
    children = [machine.start(machine.python, "-c", TRITON) for _ in range(3)]
    assert [machine.finish(child) for child in children] == [(0, f"{loader}\n", "")] * 3


def test_the_file_is_written_once_and_again_if_it_is_damaged(machine, loader):
    machine.py(TRITON)
    before = machine.snapshot()
    assert machine.py(TRITON).path == loader
    assert machine.snapshot() == before
    [alias] = aliases(machine)
    alias.write_bytes(bytes(alias.stat().st_size))
    assert machine.py(TRITON) == (0, f"{loader}\n", "")


@pytest.mark.parametrize("mount", [NOEXEC.format("cache"), "mount --bind -o ro cache cache"])
def test_it_works_with_a_noexec_or_read_only_cache(machine, loader, mount):
    machine.wrapper = rigs.with_mounts(mount)
    assert machine.py(TRITON) == (0, f"{loader}\n", "")


def test_noexec_is_named_if_no_folder_can_hold_a_library(machine, loader):
    machine.wrapper = rigs.with_mounts(f"{NOEXEC.format('cache')} && {NOEXEC.format('tmp')}")
    done = machine.py("import triton")
    assert done.code == 0
    assert done.err.count("level-zero-sdk: ") == 1
    assert "noexec" in done.err


def test_a_cache_with_a_colon_in_its_path_can_build_and_load(machine):
    machine.use_system_programs()
    machine.env.update(LD_LIBRARY_PATH=rigs.rig("loader") / "lib", LZ_SDK_CACHE="a:b")
    machine.add_triton()
    machine.cli("install", machine.add_zip("1.28.2", content=sdk_zip("", rigs.real_sdk_files())))
    build = ["gcc", str(rigs.STANDINS / "program.c"), "-lze_loader"]
    done = machine.py(f"{TRITON}import subprocess; subprocess.run({build}, check=True)")
    assert (done.code, done.err) == (0, "")

    (machine.folder / "c:d").mkdir()
    assert "colon" in machine.py("import triton", TMPDIR=machine.folder / "c:d").err
