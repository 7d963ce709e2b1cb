"""From empty caches, real Triton compiles a kernel and launches it through Intel's real driver."""

import shutil

import pytest
from support import rigs
from support.apt import apt_repository
from support.driver import LAUNCHED
from support.helpers import commands, only
from support.zips import sdk_zip

pytestmark = [pytest.mark.linux, pytest.mark.usefixtures("real_driver")]


def launch(machine, **variables):
    shutil.rmtree(machine.env["TRITON_CACHE_DIR"], ignore_errors=True)
    return machine.run(machine.python, "kernel.py", **variables)


def assert_launches(machine, **variables):
    done = launch(machine, **variables)
    assert done.out == LAUNCHED, done.err
    assert list(machine.folder.glob("*.aub"))  # The driver's record of its commands.


def test_after_a_plain_install(machine, mirror):
    shutil.rmtree(machine.cache)
    mirror.publish("1.28.2", content=sdk_zip("", rigs.real_sdk_files()))
    assert "level_zero/ze_api.h" in launch(machine, LZ_SDK_DISABLE="1").err
    assert_launches(machine)


def test_with_the_oneapi_repair(machine):
    (machine.folder / "oneapi/vtune").mkdir(parents=True)
    machine.env["ONEAPI_ROOT"] = machine.folder / "oneapi"
    assert "sycl/sycl.hpp" in launch(machine, LZ_SDK_REPAIR="0").err
    assert_launches(machine)


def test_with_prebuilt_helpers(machine):
    """This Triton still compiles a launcher, so the compiler refuses only the helpers."""
    assert machine.cli("prebuild").code == 0
    script = machine.folder / "logging/g++"
    script.write_text(
        script.read_text().replace("exec", 'case "$*" in *_utils*) exit 1;; esac\nexec')
    )
    assert "CalledProcessError" in launch(machine, LZ_SDK_REPAIR="0").err
    commands(machine)
    assert_launches(machine)
    [launcher] = commands(machine)
    assert "__triton_launcher" in launcher


def test_with_the_fetched_compiler(machine):
    machine.env["PATH"] = only("apt-get", "dpkg", "dpkg-deb", "tar", into=machine.folder / "slim")
    assert "Failed to find C compiler" in launch(machine, LZ_SDK_REPAIR="0").err
    with apt_repository(machine, rigs.rig("compiler")):
        assert_launches(machine)
    shutil.rmtree(machine.cache)
