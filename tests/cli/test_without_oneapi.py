"""`run --without-oneapi` and `env --without-oneapi`."""

import os
import sys

import pytest
from support import rigs
from support.helpers import add_standin
from support.machine import DUMP
from support.zips import write_tree

RUN = ["--", sys.executable, "-Sc", DUMP]


@pytest.fixture
def oneapi(machine):
    """The variables as setvars leaves them."""
    machine.install("1.21.1")
    root = machine.folder / "intel/oneapi"
    compiler = root / "compiler/2026.0"
    files = {"bin/icpx": "", "bin/icpx.exe": "", "bin/sycl9.dll": "", "lib/libsycl.so.9": ""}
    write_tree(compiler, files)
    (compiler / "bin/icpx").chmod(0o755)
    lists = {
        "PATH": [compiler / "bin", root / "vtune/bin64", machine.env["PATH"]],
        "LD_LIBRARY_PATH": [compiler / "lib", machine.folder / "intel/oneapi-notes"],
        "CPATH": [root / "mkl/include"],
    }
    machine.env.update({name: os.pathsep.join(map(str, lists[name])) for name in lists})
    machine.env.update(ONEAPI_ROOT=root, MKLROOT=root / "mkl", SETVARS_COMPLETED="1", CXX="icpx")
    machine.env.update(OLDPWD=root, CFLAGS="-O2")
    return root


@pytest.mark.portable
@pytest.mark.parametrize("named", [True, False])
def test_run_takes_it_out_of_every_variable_and_leaves_the_rest(machine, oneapi, named):
    if not named:
        del machine.env["ONEAPI_ROOT"]
    usual = machine.cli("run", *RUN).json
    assert usual["MKLROOT"] == str(oneapi / "mkl")
    environ = machine.cli("run", "--without-oneapi", *RUN).json
    gone = {"MKLROOT", "SETVARS_COMPLETED", "CPATH", "CXX", *["ONEAPI_ROOT"] * named}
    assert set(usual) - set(environ) == gone
    assert {name for name in environ if environ[name] != usual[name]} == {"PATH", "LD_LIBRARY_PATH"}
    assert environ["PATH"] == usual["PATH"].split(os.pathsep)[-1]
    assert environ["LD_LIBRARY_PATH"] == str(machine.folder / "intel/oneapi-notes")


@pytest.mark.linux
def test_env_does_the_same_in_a_shell(machine, oneapi):
    script = f'eval "$(lz-sdk env --without-oneapi)"; exec {sys.executable} -Sc "$0"'
    environ = machine.run(rigs.program("bash"), "-c", script, DUMP).json
    assert not {"ONEAPI_ROOT", "MKLROOT", "CPATH"} & set(environ)
    assert str(oneapi / "compiler") not in environ["PATH"] + environ["LD_LIBRARY_PATH"]


@pytest.mark.linux
@pytest.mark.parametrize("root", ["/", "/usr", "/usr/local", "{home}", "{prefix}", "relative"])
def test_a_general_folder_is_never_taken_for_oneapi(machine, root):
    machine.install("1.21.1")
    machine.use_system_programs()
    add_standin(machine.site)
    machine.env["LD_LIBRARY_PATH"] = f"{machine.site}/runtime/lib:{machine.env['HOME']}/lib"
    machine.env["ONEAPI_ROOT"] = root.format(home=machine.env["HOME"], prefix=sys.prefix)
    usual = machine.cli("env", "--shell", "json").json
    changes = machine.cli("env", "--shell", "json", "--without-oneapi").json
    assert changes == {**usual, "ONEAPI_ROOT": None}


@pytest.mark.linux
def test_real_runtime_that_does_not_load_is_fixed(machine):
    """pip's libsycl, as torch loads it, meets an older system's libur_loader."""
    machine.install("1.21.1")
    root = machine.folder / "oneapi"
    (root / "compiler").mkdir(parents=True)
    (root / "compiler/latest").symlink_to(rigs.rig("triton"))
    machine.env.update(ONEAPI_ROOT=root, LD_LIBRARY_PATH=root / "compiler/latest/lib")
    library = rigs.rig("oneapi") / "compiler/latest/lib/libsycl.so.9"
    load = ["--", sys.executable, "-c", f"import ctypes; ctypes.CDLL({str(library)!r})"]
    assert "LIBUR_LOADER_0.12' not found" in machine.cli("run", *load).err
    assert machine.cli("run", "--without-oneapi", *load) == (0, "", "")
