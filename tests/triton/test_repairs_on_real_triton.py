"""Each repair on Triton 3.3.0b1, beside a control that fails with the users' own error."""

import re
import shutil

import pytest
from support import rigs
from support.helpers import (
    REAL,
    REAL_SMALL,
    REAL_SPIRV,
    SMALL_SOURCE,
    commands,
    shared_library,
    use_real_triton,
)
from support.zips import read_tree, write_tree

pytestmark = pytest.mark.linux
OFF = {"LZ_SDK_REPAIR": "0"}
SEES_ONEAPI = """
import subprocess, sys
subprocess.run([sys.executable, "-Sc", "import os; print(os.environ['ONEAPI_ROOT'])"])
"""


@pytest.fixture(autouse=True)
def _real(machine):
    use_real_triton(machine)


def assert_fails(done, message):
    assert done.code == 1, done
    assert message in done.err, done
    assert "level-zero-sdk" not in done.err, done


def assert_repaired(done, output):
    assert done.code == 0, done
    assert done.out == output, done
    assert not re.search("Traceback|Exception ignored|error:", done.err), done.err


def test_a_setup_that_works_is_untouched(machine):
    runs = []
    for variables in (OFF, {}):
        done = machine.py(REAL_SMALL, **variables)
        runs.append(re.sub(r"/tmp\w{8}\b", "", str([done, commands(machine)])))
        shutil.rmtree(machine.env["TRITON_CACHE_DIR"])
    assert runs[0] == runs[1]
    assert runs[0].count("main.cpp -O3") == 1


def test_a_oneapi_with_only_vtune_is_bypassed(machine):
    root = machine.env["ONEAPI_ROOT"] = write_tree(machine.folder / "oneapi", {"vtune/a": ""})
    assert_fails(machine.py(REAL_SPIRV, **OFF), "sycl/sycl.hpp: No such file")
    commands(machine)
    assert_repaired(machine.py(REAL_SPIRV + SEES_ONEAPI), f"SpirvUtils\n{root}\n")
    assert_repaired(machine.py(REAL_SPIRV), "SpirvUtils\n")
    assert len(commands(machine)) == 1


def test_a_oneapi_of_another_major_version_is_bypassed(machine):
    root = machine.env["ONEAPI_ROOT"] = rigs.rig("oneapi")
    assert_fails(machine.py(REAL_SPIRV, **OFF), "LIBUR_LOADER_0.12' not found")
    commands(machine)
    # The control has left its helper in Triton's cache.
    assert_repaired(machine.py(REAL_SPIRV + SEES_ONEAPI), f"SpirvUtils\n{root}\n")
    assert_repaired(machine.py(REAL_SPIRV), "SpirvUtils\n")
    [command] = commands(machine)
    assert str(root) not in command


def test_an_icpx_of_another_major_version_on_path_is_bypassed(machine):
    """That runtime comes without a compiler, so its icpx is a script for g++."""
    top = machine.folder / "2026"
    script = 'for a; do shift; [ "$a" = -fsycl ] || set -- "$@" "$a"; done; exec g++ "$@"'
    write_tree(top, {"bin/icpx": f"#!/bin/sh\n{script}"})
    (top / "bin/icpx").chmod(0o755)
    for name in ("include", "lib"):
        (top / name).symlink_to(rigs.rig("oneapi") / "compiler/latest" / name)
    machine.env["PATH"] = f"{top}/bin:{machine.env['PATH']}"
    control = machine.py(REAL_SMALL, TRITON_CACHE_DIR="control", **OFF)
    assert_fails(control, "LIBUR_LOADER_0.12' not found")
    commands(machine)
    done = machine.py(REAL_SMALL + "import shutil; print(shutil.which('icpx'))")
    assert_repaired(done, f"ArchParser\n{top}/bin/icpx\n")
    [command] = commands(machine)
    assert str(top) not in command


def test_a_system_oneapi_that_works_is_still_used(machine):
    path = f"{rigs.rig('icpx')}/bin:{machine.env['PATH']}"
    done = machine.py(REAL_SMALL, PATH=path, VERBOSE="1")
    command, name = done.out.splitlines()
    assert command.split()[0] == f"{rigs.rig('icpx')}/bin/icpx"
    assert name == "ArchParser"


def test_a_stale_helper_from_an_earlier_torch_is_rebuilt(machine):
    assert machine.py(REAL_SMALL).code == 0
    cache = machine.env["TRITON_CACHE_DIR"]
    [helper] = cache.glob("*/arch_utils.so")
    gone = shared_library(machine.folder / "gone/libsycl.so.7")
    shared_library(helper, "", "-Wl,--no-as-needed", gone)
    gone.unlink()
    before = read_tree(cache)
    commands(machine)
    assert_fails(machine.py(REAL_SMALL, **OFF), "libsycl.so.7: cannot open shared object file")
    # Triton's own classes come from a second copy of driver.py, which it loads by path.
    by_path = (
        "import triton; driver = triton.backends.backends['intel'].driver.is_active.__globals__"
    )
    by_path += "\nprint(type(driver['compile_module_from_src'](source, 'arch_utils')).__name__)"
    source = f"source = {SMALL_SOURCE!r}\n"
    assert_repaired(machine.py(REAL + source + by_path), "ArchParser\n")
    assert_repaired(machine.py(REAL_SMALL), "ArchParser\n")
    assert len(commands(machine)) == 1
    assert before.items() < read_tree(cache).items()


def test_debians_python_gets_its_headers_without_root(machine, debian_python):
    repository = debian_python
    assert_fails(machine.py(REAL_SPIRV, **OFF), "Python.h: No such file")
    done = machine.py(REAL_SPIRV)
    assert_repaired(done, "SpirvUtils\n")
    assert done.err.startswith("level-zero-sdk: Downloading the headers of Python 3.11 (libpython")
    assert len(repository.paths(".deb")) == 1


def test_what_cannot_be_repaired_is_named_in_the_traceback(machine):
    machine.env.update(LZ_SDK_CACHE="empty", LZ_SDK_OFFLINE="1")
    control, done = (machine.py(REAL_SPIRV, **variables) for variables in (OFF, {}))
    error = r"\nsubprocess.CalledProcessError: Command '\[.*\]' returned non-zero exit status 1.\n"
    assert re.search(error + "$", control.err)
    note = re.split(error, done.err)[-1]
    assert note.startswith(
        "level-zero-sdk: The compiler cannot find the Level Zero SDK. (sdk-missing)"
    )
    assert (
        "turned off by LZ_SDK_OFFLINE.\nfix: Remove the environment variable LZ_SDK_OFFLINE" in note
    )


def test_a_link_error_without_the_sdk_is_blamed_on_the_sdk(machine):
    """Such as `arch_utils` of Triton 3.7, which can be the first to be built."""
    without_sdk = machine.py(REAL_SMALL, LZ_SDK_CACHE="empty", LZ_SDK_OFFLINE="1")
    assert "cannot find -lze_loader" in without_sdk.err
    note = without_sdk.err.split("level-zero-sdk: ")[-1]
    assert note.startswith("The compiler cannot find the Level Zero SDK. (sdk-missing)")
    assert (
        "turned off by LZ_SDK_OFFLINE.\nfix: Remove the environment variable LZ_SDK_OFFLINE" in note
    )
    without_loader = machine.py(REAL_SMALL, LD_LIBRARY_PATH=None)
    assert "(loader-link)" in without_loader.err
