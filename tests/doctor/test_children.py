"""doctor's child processes get from the hook what a program gets, and nothing more."""

import shutil

import pytest
from support import rigs
from support.doctor import doctor
from support.helpers import STANDIN, use_standin
from support.zips import asset, sdk_zip, write_tree

pytestmark = pytest.mark.linux
CHECKS = ["--only=hook", "--only=spirv-utils"]
PROGRAM = STANDIN + "driver.utilities()"


@pytest.fixture(autouse=True)
def _triton(machine):
    use_standin(machine)


def test_python_without_this_package_fails_as_its_programs_do(machine):
    other = rigs.new_venv(machine.folder / "other")
    assert "ze_api.h" in machine.run(other, "-c", PROGRAM).err
    # `lz-sdk` itself starts with the hook, which exports the SDK once Triton has used it.
    assert machine.py(PROGRAM).code == 0
    report = doctor(machine, *CHECKS, "--python", other)
    report.expect("spirv-utils", "failure", "sdk-missing")
    assert report["spirv-utils"]["fix"] == report["hook"]["fix"]


def test_python_without_this_package_passes_after_lz_sdk_env(machine):
    other = rigs.new_venv(machine.folder / "other")
    machine.env.update(machine.cli("env", "--shell", "json").json)
    assert machine.run(other, "-c", PROGRAM).code == 0
    doctor(machine, *CHECKS, "--python", other).expect("spirv-utils", "ok")


def test_python_without_this_package_passes_with_its_own_sdk(machine):
    other = rigs.new_venv(machine.folder / "other")
    link = machine.folder / "driver/libze_loader.so"
    link.symlink_to("libze_loader.so.1")
    machine.env.update(LEVEL_ZERO_V1_SDK_PATH=machine.add_sdk("own"), LIBRARY_PATH=link.parent)
    assert machine.run(other, "-c", PROGRAM).code == 0
    doctor(machine, *CHECKS, "--python", other).expect("spirv-utils", "ok")


def test_disabled_hook_stays_disabled(machine):
    report = doctor(machine, *CHECKS, LZ_SDK_DISABLE="1")
    report.expect("spirv-utils", "failure", "sdk-missing", "unset LZ_SDK_DISABLE")


def test_the_hook_unpacks_an_sdk_only_into_the_scratch_folder(machine):
    shutil.rmtree(machine.cache)
    mirror = write_tree(machine.folder / "mirror", {asset("1.21.1"): sdk_zip("1.21.1")})
    doctor(machine, "--only=triton", LZ_SDK_MIRROR=mirror).expect("triton", "ok")
    assert not machine.cache.exists()


def test_the_hook_downloads_nothing(machine, mirror):
    shutil.rmtree(machine.cache)
    mirror.publish("1.21.1")
    doctor(machine, "--only=triton", "--only=torch").expect("triton", "ok")
    assert mirror.requests == []
