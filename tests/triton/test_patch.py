"""The patch and the repairs, on a stand-in that imitates Triton 3.5 to the main branch."""

import shutil

import pytest
from support import rigs
from support.helpers import (
    LOADED,
    STANDIN,
    STANDIN_ALL,
    add_standin,
    add_sycl,
    commands,
    edit,
    shared_library,
    use_standin,
)
from support.machine import LZ_SDK
from support.zips import read_tree, write_tree

pytestmark = pytest.mark.linux
OFF = {"LZ_SDK_REPAIR": "0"}
VERSIONS = ["3.5.0", "3.7.2", "3.8.0", "3.9.0"]
INFO = "import logging; logging.basicConfig(level='INFO', format='%(message)s')\n"
KERNELS = f"""{STANDIN}
for number in range(3):
    try:
        driver.compile_module_from_src(f"#include <sycl/sycl.hpp>\\n// {{number}}", "launcher")
    except Exception as error:
        print(type(error).__name__)
"""


@pytest.fixture
def driver(machine):
    use_standin(machine)
    return machine.site / "triton/backends/intel/driver.py"


def system_oneapi(machine, major, **options):
    machine.env["ONEAPI_ROOT"] = machine.folder / "oneapi"
    return add_sycl(machine.folder / "oneapi/compiler/latest", major, **options)


@pytest.mark.parametrize("version", VERSIONS)
def test_a_setup_that_works_is_untouched(machine, version):
    use_standin(machine, version)
    system_oneapi(machine, 8)
    runs = []
    for variables in (OFF, {}):
        runs.append(
            [machine.py(INFO + STANDIN_ALL, TORCHINDUCTOR_XPU_KERNEL_FORMAT="x", **variables)]
        )
        runs[-1] += [commands(machine), sorted(read_tree(machine.env["TRITON_CACHE_DIR"]))]
        shutil.rmtree(machine.env["TRITON_CACHE_DIR"])
    assert runs[0] == runs[1]
    assert runs[0][0] == LOADED
    assert len(runs[0][1]) == 3


class TestOneapi:
    @pytest.mark.parametrize("version", VERSIONS)
    def test_a_oneapi_without_a_compiler_is_bypassed(self, machine, version):
        use_standin(machine, version)
        machine.env["ONEAPI_ROOT"] = write_tree(machine.folder / "oneapi", {"mkl/a": ""})
        control = machine.py(STANDIN_ALL, TRITON_CACHE_DIR="control", **OFF)
        assert ("sycl/sycl.hpp: No such file" in control.err) == (version != "3.9.0")
        commands(machine)
        done = machine.py(INFO + STANDIN_ALL, TORCHINDUCTOR_XPU_KERNEL_FORMAT="x")
        assert done.out == LOADED[1]
        assert done.err.count("\n") == (version != "3.9.0")
        assert machine.py(STANDIN_ALL) == LOADED
        assert len(commands(machine)) == 3

    def test_a_runtime_with_headers_in_two_folders_gives_both(self, machine, driver):
        header = machine.site / "runtime/include/sycl/sycl.hpp"
        outside = {"include/CL/sycl.hpp": "", "include/ur_api.h": header.read_text()}
        write_tree(machine.site, outside)
        header.write_text("#include <ur_api.h>\n")
        with open(machine.site / "intel_sycl_rt-0.dist-info/RECORD", "a") as record:
            record.writelines(f"{path},,\n" for path in outside)
        assert machine.py(STANDIN_ALL, ONEAPI_ROOT=machine.folder / "oneapi") == LOADED

    def test_a_harmless_oneapi_without_a_compiler_is_left_alone(self, machine, driver):
        runtime = machine.site / "runtime"
        machine.env.update(CPATH=runtime / "include", LIBRARY_PATH=runtime / "lib")
        assert machine.py(STANDIN_ALL, ONEAPI_ROOT=machine.folder / "oneapi") == LOADED
        assert all("oneapi/compiler/latest" in command for command in commands(machine))

    @pytest.mark.parametrize("cached", [False, True])
    def test_another_major_version_is_bypassed_even_if_its_helper_loads(
        self, machine, driver, cached
    ):
        system_oneapi(machine, 9)
        control = {} if cached else {"TRITON_CACHE_DIR": "control"}
        assert machine.py(STANDIN_ALL, **control, **OFF).out == "9 9 9\n"
        commands(machine)
        assert machine.py(STANDIN_ALL) == machine.py(STANDIN_ALL) == LOADED
        assert len(commands(machine)) == 3

    def test_the_same_major_version_is_bypassed_after_its_helper_fails_to_load(
        self, machine, driver
    ):
        system_oneapi(machine, 8, function="newer")
        assert "undefined symbol: newer" in machine.py(STANDIN_ALL, TRITON_CACHE_DIR="c", **OFF).err
        commands(machine)
        assert machine.py(STANDIN_ALL) == LOADED
        assert len(commands(machine)) == 4  # Only the first helper is tried against it.
        assert machine.py(STANDIN_ALL) == LOADED
        assert commands(machine) == []

    def test_oneapi_is_kept_if_torch_runs_on_it(self, machine, driver):
        library = system_oneapi(machine, 9)
        edit(
            machine.site / "torch/__init__.py",
            str(machine.site / "runtime/lib/libsycl.so.8"),
            str(library),
        )
        assert machine.py(STANDIN_ALL) == (0, "9 9 9\n", "")

    def test_a_repair_that_fails_shows_tritons_own_error(self, machine, driver):
        machine.env["ONEAPI_ROOT"] = machine.folder / "oneapi"
        (machine.site / "runtime/include/sycl/sycl.hpp").write_text("#error the repair's own")
        assert machine.py(KERNELS) == (0, "RuntimeError\n" * 3, "")
        assert ["/runtime/" in command for command in commands(machine)] == [True, False] * 3
        err = machine.py(STANDIN_ALL).err
        assert "sycl/sycl.hpp: No such file" in err
        assert "the repair's own" not in err
        assert "(oneapi-clash)\nfix: " in err
        assert f"  {LZ_SDK} run --without-oneapi -- " in err


class TestStaleHelper:
    def test_two_environments_can_share_one_cache(self, machine, driver):
        newer = add_standin(machine.folder / "newer", runtime="2026.0.0", major=9)
        assert machine.py(STANDIN_ALL) == LOADED
        before = read_tree(machine.env["TRITON_CACHE_DIR"])
        assert machine.py(STANDIN_ALL, PYTHONPATH=newer, **OFF).out == "8 8 8\n"
        for _ in range(2):
            assert machine.py(STANDIN_ALL, PYTHONPATH=newer) == (0, "9 9 9\n", "")
            assert machine.py(STANDIN_ALL) == LOADED
        assert len(commands(machine)) == 6
        assert before.items() < read_tree(machine.env["TRITON_CACHE_DIR"]).items()

    def test_each_upgrade_gets_a_helper_of_its_own(self, machine, driver):
        for major in (8, 9, 10):
            shutil.rmtree(machine.site / "runtime")
            add_standin(machine.site, runtime=f"20{major + 17}.0.0", major=major)
            assert machine.py(STANDIN_ALL) == (0, f"{major} {major} {major}\n", "")

    def test_a_missing_loader_causes_no_rebuild(self, machine, driver):
        assert machine.py(STANDIN_ALL) == LOADED
        [helper] = machine.env["TRITON_CACHE_DIR"].glob("*/spirv_utils*")
        shared_library(
            helper, "", "-Wl,--no-as-needed", machine.folder / "driver/libze_loader.so.1"
        )
        commands(machine)
        err = machine.py(STANDIN_ALL, LD_LIBRARY_PATH=None).err
        assert "(loader-missing)\nfix: " in err
        assert "ignored" not in err
        assert commands(machine) == []


@pytest.mark.parametrize("encoding", ["GBK", "BIG5", "EUC-KR", "ISO-8859-1"])
def test_helpers_build_in_a_legacy_code_page(machine, driver, encoding):
    source = {"GBK": "zh_CN", "BIG5": "zh_TW", "EUC-KR": "ko_KR"}.get(encoding, "de_DE")
    rigs.tool(rigs.program("localedef"), "-i", source, "-f", encoding, machine.folder / "legacy")
    machine.env.update(LOCPATH=machine.folder, LC_ALL="legacy", PYTHONUTF8="0")
    control = machine.py(STANDIN_ALL, **OFF)
    assert ("UnicodeDecodeError" in control.err) == (encoding != "ISO-8859-1")
    built = commands(machine)
    assert machine.py(STANDIN_ALL) == LOADED
    assert len(built + commands(machine)) == 3


class TestAnotherTriton:
    @pytest.mark.parametrize(
        ("old", "new"),
        [
            ("compile_module_from_src", "compile_helper"),
            ("_build", "_compile"),
            ("(src, name):", "(name, src):"),
            ("(src, name):", "(src, name, *more, new=1):"),
            ("_build(name, path, scratch,", "_build(name, Path(path).as_posix(), Path(scratch),"),
        ],
    )
    def test_a_triton_with_other_functions_runs_unchanged(self, machine, driver, old, new):
        for file in (machine.site / "triton").rglob("*.py"):
            file.write_text(
                file.read_text().replace(old, new).replace("ace(srcdir", "ace(str(srcdir)")
            )
        runs = [
            (
                machine.py(STANDIN_ALL, TRITON_CACHE_DIR=f"c{repair}", LZ_SDK_REPAIR=repair),
                commands(machine),
            )
            for repair in "01"
        ]
        assert runs[0] == runs[1]
        assert runs[0][0] == LOADED

    def test_other_backends_and_direct_callers_keep_the_real_build(self, machine, driver):
        code = STANDIN + "from triton.runtime import build\n"
        code += (
            "print(build._build.__code__.co_filename, driver._build.__wrapped__ is build._build)"
        )
        assert machine.py(code).out == f"{machine.site}/triton/runtime/build.py True\n"
        assert "TypeError: _build() missing" in machine.py(STANDIN + "driver._build('a')").err

    def test_a_triton_that_imports_its_driver_later_is_patched(self, machine, driver):
        (machine.site / "triton/backends/__init__.py").write_text("")
        assert machine.py(STANDIN_ALL, ONEAPI_ROOT=machine.folder) == LOADED

    def test_the_users_own_builder_gets_tritons_own_arguments(self, machine, driver):
        write_tree(machine.site, {"triton/knobs.py": "class build:\n    impl = print"})
        done = machine.py(f"import triton.knobs\n{STANDIN_ALL}", ONEAPI_ROOT=machine.folder)
        assert done.code == 1, done.err
        assert len(commands(machine)) == 1


@pytest.mark.parametrize("first", ["", "import triton"])
def test_activate_enables_the_repairs_when_the_hook_does_not_run(machine, driver, first):
    machine.env.update(LZ_SDK_DISABLE="1", ONEAPI_ROOT=machine.folder)
    code = f"{first}\nimport level_zero_sdk as lz; lz.activate(); lz.activate()\n{STANDIN_ALL}"
    assert machine.py(code) == LOADED
    assert len(commands(machine)) == 3


def test_a_forked_child_builds_while_a_thread_of_its_parent_does(machine, driver):
    code = f"""{STANDIN}
import os, threading, time, warnings
warnings.simplefilter("ignore")
thread = threading.Thread(target=driver.utilities)
thread.start()
while not os.path.exists("commands.log"):
    time.sleep(0.001)
if os.fork() == 0:
    os._exit(compiler.architecture().shared_library.runtime())
print(os.waitstatus_to_exitcode(os.wait()[1] if thread.join() is None else 0))
"""
    assert machine.py(code, ONEAPI_ROOT=machine.folder) == (0, "8\n", "")


class TestTheNote:
    CATCH = f"""{STANDIN}
try:
    driver.utilities()
except Exception as error:
    print(repr(error))
    raise
"""

    @pytest.mark.parametrize("version", ["3.10", "3.11"])
    def test_the_error_keeps_its_type_and_text(self, machine, driver, distributions, version):
        python = rigs.rig("pythons") / version / "bin/python"
        machine.python = rigs.new_venv(machine.folder / "venv", python)
        rigs.uv(machine.python, "install", distributions["wheel"])
        control, done = (machine.py(self.CATCH, PATH="", **variables) for variables in (OFF, {}))
        assert control.out == done.out != ""
        assert "fix: " not in control.err
        assert done.err.count("level-zero-sdk: No C++ compiler was found. (no-compiler)\n") == 1

    def test_the_note_is_also_logged_because_torch_compile_drops_notes(self, machine, driver):
        write_tree(machine.site, {"torch/_dynamo.py": ""})
        code = self.CATCH.replace("    raise\n", "    raise ValueError(str(error)) from None\n")
        err = machine.py(f"import torch._dynamo\n{code}", PATH="").err
        assert err.count("(no-compiler)\n") == 1

    @pytest.mark.parametrize(
        ("header", "cause"),
        [("level_zero/ze_api.h", "sdk-missing"), ("Python.h", "python-dev-files")],
    )
    def test_the_note_does_not_advise_installing_this_package(self, machine, driver, header, cause):
        complaint = f"#error {header}: No such file or directory\n"
        driver.with_name("driver.c").write_text(complaint)
        note = machine.py(STANDIN_ALL).err.partition("level-zero-sdk: ")[2]
        assert f"({cause})\nfix: " in note
        assert "install level-zero-sdk" not in note.lower()
        assert "pip install" not in note

    def test_an_error_with_no_known_cause_gets_no_note(self, machine, driver):
        edit(driver.with_name("driver.c"), "sycl_major()", "typo")
        err = machine.py(STANDIN_ALL).err
        assert "typo" in err
        assert "level-zero-sdk:" not in err
