"""What compilers, CMake and pkg-config get."""

import os
import random
import shlex
from pathlib import Path

import pytest
from support import rigs
from support.zips import sdk_zip, write_tree

ACTIVATE = "import level_zero_sdk as lz; lz.activate()"
LISTS = {
    *("C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH", "LIBRARY_PATH"),
    *("CMAKE_INCLUDE_PATH", "CMAKE_LIBRARY_PATH", "PKG_CONFIG_PATH"),
}
PROGRAM = (rigs.STANDINS / "program.c").read_text()


@pytest.fixture
def real(machine):
    """The real headers in the cache, the real loader, and the system's tools."""
    machine.use_system_programs()
    machine.env["LD_LIBRARY_PATH"] = rigs.rig("loader") / "lib"
    machine.cli("install", machine.add_zip("1.28.2", content=sdk_zip("", rigs.real_sdk_files())))
    write_tree(machine.folder, {"m.c": PROGRAM, "m.cpp": "#include <cstdlib>\n" + PROGRAM})


@pytest.mark.linux
@pytest.mark.usefixtures("real")
class TestRealTools:
    @pytest.mark.parametrize("command", [["gcc", "m.c"], ["g++", "m.cpp"]])
    def test_a_compiler_needs_no_flag(self, machine, command):
        command = [*command, "-lze_loader"]
        assert "ze_api.h" in machine.run(*command).err
        assert machine.cli("run", "--", *command) == (0, "", "")
        assert machine.run("./a.out").out.split()[0] == "zeInit"

    def test_a_compiler_needs_no_flag_after_the_import_of_triton(self, machine):
        machine.add_triton()
        build = "import subprocess; subprocess.run(['g++', 'm.cpp', '-lze_loader'], check=True)"
        assert machine.py(build).code == 1
        assert machine.py(f"import triton; {build}") == (0, "", "")

    @pytest.mark.parametrize("package", ["level-zero", "libze_loader"])
    def test_pkg_config_gives_flags_that_build(self, machine, package):
        ask = ["run", "--", rigs.program("pkg-config"), package]
        assert machine.cli(*ask, "--modversion").out == "1.28.2\n"
        flags = shlex.split(machine.cli(*ask, "--cflags", "--libs").out)
        # pkg-config leaves out a folder that is on LIBRARY_PATH.
        folders = machine.cli("env", "--shell", "json").json["LIBRARY_PATH"]
        assert machine.run("gcc", "m.c", *flags, LIBRARY_PATH=folders) == (0, "", "")

    def test_special_characters_in_a_path_are_escaped_for_pkg_config(self, machine):
        rng = random.Random(11)
        for number in range(8):
            own = machine.add_sdk(f"{number}{''.join(rng.choices(ODD, k=6))}z")
            ask = ["run", "--", rigs.program("pkg-config"), "--cflags", "level-zero"]
            [flag] = shlex.split(machine.cli(*ask, ZE_PATH=own).out)
            assert flag == f"-I{own}/include"


ODD = [" ", "'", '"', "#", "$", "${x}", "\\", "&", "a"]


@pytest.mark.linux
class TestLists:
    def test_our_folders_go_last_and_no_run_time_path_changes(self, machine):
        machine.set_loader("1.21.1")
        machine.install("1.21.1")
        machine.env.update(dict.fromkeys(LISTS, "/mine"), LZ_SDK_REPAIR="0")
        before, after = machine.environ_after(), machine.environ_after(ACTIVATE)
        assert {name for name in after if after[name] != before[name]} == LISTS
        assert {after[name].split(":")[0] for name in LISTS} == {"/mine"}
        _, added = after["LIBRARY_PATH"].split(":")
        links = {path.name: path.readlink() for path in Path(added).iterdir()}
        assert links == {"libze_loader.so": machine.folder / "driver/libze_loader.so.1"}
        assert machine.environ_after(ACTIVATE, **after) == after

    def test_a_child_process_replaces_our_folders_instead_of_keeping_them(self, machine):
        machine.install("1.21.1")
        parent = machine.environ_after(ACTIVATE)
        newer = machine.install("1.22.1")
        sdk = machine.cli("path", "--json", **parent).json
        assert sdk["root"] == str(newer)
        assert sdk["origin"] == "cache"
        [folder] = machine.environ_after(ACTIVATE, **parent)["CPLUS_INCLUDE_PATH"].split(":")
        assert Path(folder, "level_zero").resolve() == newer / "include/level_zero"

    def test_a_conda_prefix_brings_no_other_librarys_files(self, machine):
        files = {"include/zlib.h": "", "lib/libze_loader.so": "", "lib/libz.so": ""}
        files["lib/pkgconfig/level-zero.pc"] = "Name: its own\nVersion: 1.26.2\n"
        prefix = write_tree(machine.add_sdk("conda"), files)
        after = machine.environ_after(ACTIVATE, CONDA_PREFIX=prefix)
        assert os.listdir(after["CPLUS_INCLUDE_PATH"]) == ["level_zero"]
        assert os.listdir(after["CMAKE_LIBRARY_PATH"]) == ["libze_loader.so"]
        assert "Version: 1.26.2" in Path(after["PKG_CONFIG_PATH"], "level-zero.pc").read_text()

    def test_the_systems_own_sdk_needs_no_search_variables(self, machine):
        usr = rigs.rig("headers") / "usr"
        machine.wrapper = rigs.with_mounts(
            f"mount --bind {usr}/include /usr/local/include && "
            f"mount --bind {usr}/lib/*-gnu /usr/local/lib"
        )
        assert not LISTS & set(machine.environ_after(ACTIVATE))

    @pytest.mark.parametrize("lib", ["lib", "lib64"])
    def test_the_linker_gets_the_sdks_own_library_if_it_has_one(self, machine, lib):
        own = write_tree(machine.add_sdk("own"), {f"{lib}/libze_loader.so": ""})
        assert machine.environ_after(ACTIVATE, ZE_PATH=own)["LIBRARY_PATH"] == str(own / lib)
        assert machine.cli("path", "--lib", ZE_PATH=own).path == own / lib

    def test_library_path_is_not_set_if_it_is_unneeded_or_there_is_no_library(self, machine):
        machine.install("1.21.1")
        assert "LIBRARY_PATH" not in machine.environ_after(ACTIVATE)
        machine.set_loader("1.21.1")
        mine = write_tree(machine.add_sdk("mine"), {"libze_loader.so": ""})
        after = machine.environ_after(ACTIVATE, LIBRARY_PATH=mine, CPATH=mine / "include")
        assert after["LIBRARY_PATH"] == str(mine)
        assert "CPLUS_INCLUDE_PATH" not in after


@pytest.mark.windows
def test_on_windows_include_and_lib_grow_only_if_they_are_set(machine):
    root = machine.install("1.21.1")
    assert not {"INCLUDE", "LIB"} & set(machine.environ_after(ACTIVATE))
    after = machine.environ_after(ACTIVATE, INCLUDE="C:\\mine", LIB="C:\\mine")
    assert after["LIB"] == f"C:\\mine;{root / 'lib'}"
    mine, ours = after["INCLUDE"].split(";")
    assert mine == "C:\\mine"
    assert Path(ours).resolve() == root / "include"
    assert machine.cli("path", "--json", **after).json["origin"] == "cache"
