"""What an application gets that also serves users of other GPUs, frozen or not."""

import re
import shutil
import sys
import sysconfig
from pathlib import Path

import pytest
from support import rigs
from support.doctor import with_gpus
from support.helpers import LOADED, STANDIN_ALL, add_standin, only, shared_library
from support.machine import VARIABLES
from support.recipes import blocks
from support.zips import release_in, write_tree

import _level_zero_sdk_hook
import level_zero_sdk

ARM = "import level_zero_sdk; level_zero_sdk.arm()"
# Fails the process at the first child process or connection.
WATCH = """
import os, sys
def watch(event, arguments):
    if event.startswith(("subprocess.", "socket.", "os.exec", "os.fork", "os.posix_spawn")):
        os._exit(9)
sys.addaudithook(watch)
"""
ASK = f"{WATCH}\nimport level_zero_sdk; print(level_zero_sdk.has_intel_gpu())"


def without_pth(machine, code):
    """Run the code in a Python that can import the package, but has not run its .pth file."""
    folders = [Path(_level_zero_sdk_hook.__file__).parent, Path(pytest.__file__).parents[1]]
    path = f"import sys; sys.path += {list(map(str, folders))!r}"
    return machine.run(machine.python, "-S", "-c", f"{path}\n{code}")


def test_the_documented_names_are_public():
    for name in level_zero_sdk.__all__:
        assert getattr(level_zero_sdk, name).__name__ == name
        assert name in dir(level_zero_sdk)
    assert not hasattr(level_zero_sdk, "os")


class TestHasIntelGpu:
    @pytest.mark.linux
    @pytest.mark.parametrize(
        ("vendors", "bus", "answer"),
        [(["10de", "8086"], True, "True"), (["10de"], True, "False"), ([], False, "None")],
    )
    def test_the_answer_follows_the_pci_bus(self, machine, vendors, bus, answer):
        with_gpus(machine, *vendors, bus=bus)
        assert machine.py(ASK) == (0, f"{answer}\n", "")

    @pytest.mark.portable
    def test_no_process_is_started(self, machine):
        done = machine.py(ASK)
        assert done.code == 0
        assert done.out.strip() in ("True", "False", "None")

    def test_an_internal_error_is_not_raised(self, machine):
        (machine.own_copy() / "_system/hardware.py").write_text("raise OSError")
        assert machine.py(ASK) == (0, "None\n", "")


class TestArm:
    SEEN = "import triton; print(triton.backends.seen)"
    CHANGES = f"""{WATCH}
before = dict(os.environ)
{ARM}
import triton
print(sorted(set(os.environ.items()) ^ set(before.items())))
"""

    @pytest.mark.portable
    def test_arm_does_the_work_of_the_pth_file(self, machine, mirror):
        mirror.publish("1.21.1")
        machine.add_triton()
        assert without_pth(machine, self.SEEN).out == "/usr/local\n"
        assert without_pth(machine, ARM) == (0, "", "")
        assert mirror.requests == []
        assert release_in(without_pth(machine, f"{ARM}\n{ARM}\n{self.SEEN}").path) == "1.21.1"

    def test_another_vendors_triton_gets_nothing(self, machine):
        machine.add_triton("nvidia")
        assert without_pth(machine, self.CHANGES) == (0, "[]\n", "")
        assert not machine.cache.exists()

    @pytest.mark.linux
    def test_another_vendors_gpu_gets_nothing_even_with_intels_triton(self, machine):
        machine.install("1.21.1")
        machine.add_triton()
        with_gpus(machine, "10de")
        assert without_pth(machine, self.CHANGES) == (0, "[]\n", "")
        with_gpus(machine, "10de", "8086")
        assert VARIABLES[0] in without_pth(machine, self.CHANGES).out

    def test_arm_never_raises(self, machine):
        machine.env.update(LZ_SDK_VERSION="banana", LZ_SDK_OFFLINE="2")
        assert without_pth(machine, ARM) == (0, "", "")
        broken = "sys.modules['_level_zero_sdk_hook'] = None"
        assert without_pth(machine, f"{broken}\n{ARM}") == (0, "", "")


@pytest.mark.linux
class TestTheRecipeForASetUp:
    @pytest.fixture
    def application(self, machine, mirror):
        mirror.publish("1.21.1")
        machine.add_triton()
        [code] = blocks("An application's own set-up", "python")
        # This machine's driver and the tests' own packages are not ours to mend.
        return code.replace('"--json"', '"--json", "--only=sdk"')

    def test_the_recipe_shows_the_plan_and_acts_only_with_consent(self, machine, application):
        with_gpus(machine, "8086")
        declined = machine.py(application, stdin=b"n\n")
        assert "Download the Level Zero SDK" in declined.out
        assert machine.entries() == []
        assert machine.py(application, stdin=b"y\n").out == declined.out
        assert len(machine.entries()) == 1
        assert machine.py(application).out == ""

    def test_a_failure_is_shown_with_its_advice(self, machine, application):
        with_gpus(machine, "8086")
        done = machine.py(application, stdin=b"y\n", LZ_SDK_VERSION="1.2.3")
        assert done.code == 0, done.err
        assert "Release 1.2.3 of the Level Zero SDK is not" in done.out

    def test_a_user_of_another_gpu_notices_nothing(self, machine, application):
        with_gpus(machine, "10de")
        assert machine.py(WATCH + application) == (0, "", "")


# It has no import of ours that PyInstaller could see.
FROZEN = f"""
import sys
if sys.argv[1:]:
    exec(sys.argv[1])
else:
    import triton.backends.intel.driver
    exec({STANDIN_ALL!r})
"""


@pytest.fixture(scope="module")
def frozen(tmp_path_factory):
    """An application with the stand-in Triton, built by a plain run of PyInstaller."""
    rigs.not_quick()
    folder = tmp_path_factory.mktemp("frozen")
    site = add_standin(folder / "site")
    write_tree(folder, {"app.py": FROZEN})
    variables = {"PYINSTALLER_CONFIG_DIR": str(folder / "config"), "PYTHONPATH": str(site)}
    flags = ["--collect-all=triton", "--hidden-import=torch"]
    rigs.tool(sys.executable, "-m", "PyInstaller", *flags, "app.py", cwd=folder, env=variables)
    for name in ("runtime", "intel_sycl_rt-0.dist-info"):
        shutil.copytree(site / name, folder / "dist/app/_internal" / name, symlinks=True)
    return folder / "dist/app/app"


@pytest.mark.linux
@pytest.mark.xdist_group("frozen")
class TestFrozen:
    NOT_THERE = r"lz-sdk |pip |this Python|python YOUR|application's own set-up"

    @pytest.fixture(autouse=True)
    def _a_users_machine(self, machine):
        loader = shared_library(machine.folder / "driver/libze_loader.so.1")
        machine.env.update(LD_LIBRARY_PATH=loader.parent, PATH="", COVERAGE_PROCESS_START=None)
        machine.env.update(TRITON_CACHE_DIR=machine.folder / "triton-cache")

    def test_a_frozen_application_needs_no_call_to_arm(self, machine, mirror, frozen):
        mirror.publish("1.21.1")
        machine.env["PATH"] = only("gcc", "g++", "as", "ld", into=machine.folder / "bin")
        machine.env["CPATH"] = sysconfig.get_path("include")
        assert "level_zero/ze_api.h" in machine.run(frozen, LZ_SDK_DISABLE="1").err
        done = machine.run(frozen)
        assert done.out == LOADED[1], done.err

    def test_nothing_happens_until_triton_is_imported(self, machine, frozen):
        done = machine.run(frozen, "import os; print(*os.environ)")
        assert done.err == ""
        assert not set(VARIABLES) & set(done.out.split())
        assert not machine.cache.exists()

    @pytest.mark.parametrize("has_sdk", [False, True])
    def test_a_failed_build_has_advice_that_its_user_can_follow(self, machine, frozen, has_sdk):
        if has_sdk:
            machine.install("1.21.1")
            machine.env["PATH"] = only("gcc", "g++", "as", "ld", into=machine.folder / "bin")
        fixes = re.findall("fix: .*", machine.run(frozen, LZ_SDK_OFFLINE="1").err)
        assert fixes
        assert [fix for fix in fixes if re.search(self.NOT_THERE, fix)] == []

    def test_doctor_has_advice_that_an_applications_user_can_follow(self, machine, frozen):
        with_gpus(machine, "8086")
        code = "import json, level_zero_sdk as lz; print(json.dumps(lz.doctor()))"
        checks = [level_zero_sdk.Check(*each) for each in machine.run(frozen, code).json]
        assert [check for check in checks if "itself failed" in check.detail] == []
        assert [check.status for check in checks if check.id == "hook"] == ["ok"]
        assert [check for check in checks if re.search(self.NOT_THERE, check.fix or "")] == []
