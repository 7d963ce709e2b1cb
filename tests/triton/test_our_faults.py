"""Whatever goes wrong in our code or its libraries, Triton works as well as it would without us."""

import pytest
from support.helpers import LOADED, STANDIN, STANDIN_ALL, commands, edit, use_standin
from support.zips import write_tree

pytestmark = pytest.mark.linux
FORMAT = "TORCHINDUCTOR_XPU_KERNEL_FORMAT"
DEBUG = "import logging; logging.basicConfig(level='DEBUG', format='%(message)s')\n"
LAUNCHERS = f"""{STANDIN}
import sys
for source in sys.argv[1:]:
    try:
        driver.compile_module_from_src(source, "__triton_launcher")
        print("built", end="\\0")
    except Exception as error:
        print(*getattr(error, "__notes__", [error.__cause__]), end="\\0")
"""


@pytest.fixture
def driver(machine):
    use_standin(machine)
    return machine.site / "triton/backends/intel/driver.py"


@pytest.mark.parametrize("library", ["urllib3", "requests", "filelock", "charset_normalizer"])
def test_a_dependency_that_fails_to_import_stops_only_the_download(machine, mirror, library):
    machine.add_triton()
    mirror.publish("1.21.1")
    write_tree(machine.site, {f"{library}.py": "raise RuntimeError('broken')"})
    done = machine.py(f"import os, triton; print(os.environ['{FORMAT}'])")
    assert done.out == "spv\n"
    assert done.err.count("level-zero-sdk:") == 1
    assert "RuntimeError('broken')" in done.err
    machine.cli("-q", "path").refused("broken")


def test_triton_is_still_patched_after_an_activation_step_has_crashed(machine, driver):
    edit(
        machine.own_copy() / "_sdk/build_tools.py",
        "    root = environ.get",
        "    1 / 0; root = environ.get",
    )
    machine.env["LIBRARY_PATH"] = machine.folder / "driver"
    (machine.folder / "driver/libze_loader.so").symlink_to("libze_loader.so.1")
    done = machine.py(STANDIN_ALL, ONEAPI_ROOT=machine.folder)
    assert done.out == LOADED[1]
    assert done.err.count("level-zero-sdk: Cannot prepare Triton: ZeroDivisionError") == 1


class TestRemovedWhileTritonRuns:
    REMOVE = f"{STANDIN}import level_zero_sdk, shutil; shutil.rmtree(level_zero_sdk.__path__[0])\n"

    def test_a_build_that_needs_no_repair_still_works(self, machine, driver):
        copy = machine.own_copy()
        assert machine.py(self.REMOVE + STANDIN_ALL) == LOADED
        assert len(commands(machine)) == 3
        assert not copy.exists()

    def test_a_failed_build_gives_tritons_own_error(self, machine, driver):
        machine.own_copy()
        err = machine.py(self.REMOVE + STANDIN_ALL, PATH="").err
        assert err.splitlines()[-1].startswith("RuntimeError: Failed to find C compiler")
        assert err.count("Traceback") == 1


@pytest.mark.parametrize(
    "broken",
    [
        "job.get_helper",
        "repairs.list_alternatives",
        "repairs.complete_build",
        "calls.read_build",
        "job.sycl.list_loaded_runtimes",
    ],
)
def test_a_fault_in_the_patch_runs_tritons_own_call_and_logs_a_debug_line(machine, driver, broken):
    code = f"{STANDIN}from level_zero_sdk._triton import calls, job, repairs\n"
    code += f"{broken} = lambda *args: 1 / 0\n{DEBUG}{STANDIN_ALL}"
    done = machine.py(code)
    assert done.out == LOADED[1]
    assert "ZeroDivisionError" in done.err
    assert len(commands(machine)) == 3


def test_a_fault_while_changing_a_build_is_not_raised_as_tritons_error(machine, driver):
    code = f"{STANDIN}from level_zero_sdk._triton import calls\n"
    code += f"calls.replace_build = lambda *args: 1 / 0\n{STANDIN_ALL}"
    err = machine.py(code, ONEAPI_ROOT=machine.folder).err
    assert "sycl/sycl.hpp: No such file" in err
    assert "ZeroDivisionError" not in err


def test_two_launchers_that_fail_get_their_own_output_and_cause(machine):
    use_standin(machine, "3.5.0")
    (machine.folder / "bin/g++").rename(machine.folder / "bin/real-g++")
    write_tree(machine.folder, {"bin/g++": '#!/bin/sh\nexec real-g++ "$@" 2>&1'})
    (machine.folder / "bin/g++").chmod(0o755)
    done = machine.py(LAUNCHERS, "#include <CL/cl.h>", "#include <level_zero/zes_api.h>")
    first, second, _ = done.out.split("\0")
    assert "CL/cl.h" in first
    assert "(sycl-headers)" in first
    assert "CL/cl.h" not in second
    assert "(sdk-missing)" in second


def test_a_repair_that_fails_for_one_helper_still_works_for_the_next(machine, driver):
    good = "#include <sycl/sycl.hpp>"
    done = machine.py(LAUNCHERS, f"{good}\ntypo", good, ONEAPI_ROOT=machine.folder)
    first, second, _ = done.out.split("\0")
    assert first != "built"
    assert second == "built"


@pytest.mark.parametrize("caught", ["Exception", "BaseException"])
def test_repairs_work_if_triton_wraps_the_errors_of_its_build(machine, driver, caught):
    [line] = [line for line in driver.read_text().splitlines() if "= _build(" in line]
    indent = line[: line.index("built")]
    wrapped = f"{indent}try:\n    {line}\n{indent}except {caught} as error:\n"
    edit(driver, line, f"{wrapped}{indent}    raise ValueError(error) from None")
    assert machine.py(STANDIN_ALL, ONEAPI_ROOT=machine.folder, TRITON_CACHE_DIR="other") == LOADED
    assert machine.cli("prebuild").code == 0
    assert machine.py(STANDIN_ALL, PATH="") == LOADED
