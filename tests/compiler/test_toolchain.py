"""Triton's choice of compiler. The rules for Windows run on every system."""

import os
import struct

import pytest
from support.machine import WINDOWS
from support.zips import write_tree

from level_zero_sdk._compiler import toolchain
from level_zero_sdk._compiler.visual_studio import add_folders
from level_zero_sdk._system import paths
from level_zero_sdk._system.paths import which

X64 = "VC/bin/Hostx64/x64"
X86 = "VC/bin/Hostx64/x86"


@pytest.fixture
def programs(tmp_path, monkeypatch):
    """Call it with the programs' paths, for the variables of a machine that has them on PATH."""

    def programs(*files, windows=True, content=b""):
        suffix = ".EXE" if windows or WINDOWS else ""
        monkeypatch.setattr(paths, "WINDOWS", bool(suffix))
        for path in files:
            write_tree(tmp_path, {path + suffix: content})
            (tmp_path / (path + suffix)).chmod(0o755)
        folders = dict.fromkeys(str((tmp_path / path).parent) for path in files)
        return {"PATH": os.pathsep.join(folders), "PATHEXT": suffix}

    return programs


def name(path):
    return path and os.path.basename(path).removesuffix(".EXE")


@pytest.mark.parametrize(
    ("present", "variables", "triton", "expected"),
    [
        (["g++", "clang++"], {}, (3, 7), "clang++"),
        (["g++", "icpx", "dpclang++"], {}, (3, 8), "icpx"),
        (["g++", "dpclang++"], {}, (3, 8), "dpclang++"),
        (["g++", "dpclang++"], {}, (3, 7, 2), "g++"),
        (["icpx", "mine"], {"TRITON_INTEL_SYCL_COMPILER": "mine"}, (3, 8), "mine"),
        (["icpx", "mine"], {"TRITON_INTEL_SYCL_COMPILER": "mine"}, (3, 7, 2), "icpx"),
        (["icpx"], {"TRITON_INTEL_SYCL_COMPILER": "gone"}, (3, 8), "icpx"),
        (["g++", "mine"], {"TRITON_INTEL_SYCL_COMPILER": "mine", "CXX": "g++"}, (3, 8), "g++"),
    ],
)
def test_the_compiler_on_linux_is_chosen_in_tritons_order(
    programs, present, variables, triton, expected
):
    environ = {**programs("gcc", *present, windows=False), **variables}
    found = toolchain.inspect(environ, triton, windows=False)
    assert name(found.cxx) == expected
    assert found.problem is None
    assert found.needs_msvc is False


PROMPT = {"INCLUDE": "somewhere", "LIB": "somewhere"}


@pytest.mark.parametrize(
    ("present", "variables", "triton", "problem", "needs_msvc"),
    [
        ([], {}, (3, 7), "No C compiler", True),
        (["icpx"], {}, (3, 7), "No C compiler", True),
        (["gcc"], {}, (3, 7), "No C++ compiler", True),
        (["gcc", "icpx"], {}, (3, 7), None, True),
        (["gcc", "icpx"], {"CXX": "icpx"}, (3, 5), None, False),
        (["gcc", "icpx"], {"CXX": "icpx"}, (3, 4), "No C compiler (cl)", True),
        (["icpx"], {"CC": "cl"}, (3, 7), "is set to cl", True),
        ([f"{X64}/cl"], PROMPT, (3, 7), None, False),
        ([f"{X64}/cl", "icpx"], PROMPT, (3, 7), None, False),
        ([f"{X64}/cl"], {}, (3, 7), "INCLUDE and LIB are not set up", True),
        ([f"{X86}/cl", f"{X64}/cl"], PROMPT, (3, 7), "not an x64 compiler", True),
    ],
)
def test_msvc_is_needed_unless_a_working_compiler_is_set_up(
    programs, present, variables, triton, problem, needs_msvc
):
    found = toolchain.inspect({**programs(*present), **variables}, triton, windows=True)
    assert found.needs_msvc == needs_msvc
    assert problem in found.problem if problem else found.problem is None


def test_a_32_bit_cl_by_its_full_path_is_the_users_choice(programs, tmp_path):
    environ = {**programs(f"{X86}/cl"), "CXX": str(tmp_path / X86 / "cl.EXE")}
    found = toolchain.inspect(environ, (3, 7), windows=True)
    assert "not an x64" in found.problem
    assert found.needs_msvc is False


@pytest.mark.parametrize(("machine_type", "needs_msvc"), [(0x14C, True), (0x8664, False)])
def test_a_cl_elsewhere_is_judged_by_its_header(programs, machine_type, needs_msvc):
    content = bytes(0x3C) + struct.pack("<I4sH", 0x40, b"PE", machine_type)
    environ = {**programs("old/cl", content=content), **PROMPT}
    assert toolchain.inspect(environ, (3, 7), windows=True).needs_msvc == needs_msvc


def test_include_must_have_msvcs_own_headers(programs, tmp_path):
    write_tree(tmp_path, {"VC/include/vcruntime.h": ""})
    environ = {**programs(f"{X64}/cl"), **PROMPT}
    assert toolchain.inspect(environ, (3, 7), windows=True).needs_msvc
    environ["INCLUDE"] = str(tmp_path / "VC/include")
    assert not toolchain.inspect(environ, (3, 7), windows=True).needs_msvc


def test_the_current_folder_is_not_searched(programs, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert which({**programs("cl"), "PATH": f"{os.pathsep}."}, "cl") is None


@pytest.mark.linux
def test_pathext_means_nothing_on_linux(programs):
    assert which({**programs("g++", windows=False), "PATHEXT": ".COM;.EXE"}, "g++")


def test_msvc_goes_last_on_path_or_before_an_unusable_cl_and_first_elsewhere(programs, tmp_path):
    added = {"PATH": ["new"], "INCLUDE": ["new", "mine"]}
    environ = {**programs("a/tool"), "INCLUDE": "mine"}
    changes = add_folders(environ, added)
    lists = {name: value.split(os.pathsep) for name, value in changes.items()}
    assert lists == {"PATH": [str(tmp_path / "a"), "new"], "INCLUDE": ["new", "mine"]}
    environ = programs("a/tool", f"{X86}/cl")
    environ.update(add_folders(environ, added))
    assert environ["PATH"].split(os.pathsep)[1:] == ["new", str(tmp_path / X86)]
    assert add_folders(environ, added) == {}
