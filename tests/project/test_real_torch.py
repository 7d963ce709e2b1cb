"""Real torch.compile builds kernels and launches them through Intel's real driver.

Each test starts from an empty Triton cache, and has a control that fails without the repair.
tests/gpu_runtime/test_gpu_runtime.py does the same for the GPU runtime and the loader's names.
"""

import shutil

import pytest
from support import rigs
from support.apt import apt_repository
from support.driver import COMPILED
from support.helpers import commands, only
from support.zips import sdk_zip, write_tree

pytestmark = [pytest.mark.linux, pytest.mark.usefixtures("real_torch")]
TRAIN = """
import torch
from torch._inductor.async_compile import AsyncCompile

# Inductor compiles in this process until its workers are ready.
AsyncCompile.wait_pool_ready()
print("workers:", AsyncCompile.use_process_pool())

model = torch.nn.Sequential(torch.nn.Linear(4, 8, bias=False), torch.nn.ReLU()).to("xpu")
torch.compile(model, fullgraph=True)(torch.ones(2, 4).to("xpu")).sum().backward()
torch.xpu.synchronize()
print("gradient:", tuple(model[0].weight.grad.shape))
"""


def run_compile(machine, **variables):
    return machine.run(machine.python, "compile.py", **variables)


def assert_compiles(machine):
    done = run_compile(machine)
    assert done.out == COMPILED, done.err
    assert list(machine.folder.glob("*.aub"))  # The driver's log of the commands that it got.


def test_a_training_step_runs_after_a_plain_install_with_debians_ocloc(machine, mirror):
    shutil.rmtree(machine.cache)
    mirror.publish("1.28.2", content=sdk_zip("", rigs.real_sdk_files()))
    machine.env["PATH"] += f":{rigs.rig('driver')}/usr/bin"
    assert "level_zero/ze_api.h" in run_compile(machine, LZ_SDK_DISABLE="1").err

    write_tree(machine.folder, {"train.py": TRAIN})
    done = machine.run(machine.python, "train.py", TORCHINDUCTOR_COMPILE_THREADS="2")
    assert done.out == "workers: True\ngradient: (8, 4)\n", done.err
    assert list(machine.folder.glob("*.aub"))

    # This control comes last, because Triton needs its helpers to get as far as ocloc.
    assert "Invalid option (arg 4): -o" in run_compile(machine, LZ_SDK_REPAIR="0").err


def test_the_downloaded_compiler_builds_the_helpers_despite_a_oneapi_without_sycl(machine):
    machine.env["ONEAPI_ROOT"] = write_tree(machine.folder / "oneapi", {"vtune/a": ""})
    assert "sycl/sycl.hpp: No such file" in run_compile(machine, LZ_SDK_REPAIR="0").err

    machine.env["PATH"] = only("apt-get", "dpkg", "dpkg-deb", "tar", into=machine.folder / "slim")
    assert "Failed to find C compiler" in run_compile(machine, LZ_SDK_COMPILER="0").err

    with apt_repository(machine, rigs.rig("compiler")):
        assert_compiles(machine)
    shutil.rmtree(machine.cache)


def test_prebuilt_helpers_are_not_compiled_again(machine):
    """This Triton still compiles a launcher, so the compiler refuses only the helpers."""
    assert machine.cli("prebuild").code == 0
    shutil.rmtree(machine.env["TRITON_CACHE_DIR"], ignore_errors=True)
    script = machine.folder / "logging/g++"
    script.write_text(
        script.read_text().replace("exec", 'case "$*" in *_utils*) exit 1;; esac\nexec')
    )
    assert "CalledProcessError" in run_compile(machine, LZ_SDK_REPAIR="0").err

    commands(machine)
    assert_compiles(machine)
    [launcher] = [command for command in commands(machine) if "main.cpp" in command]
    assert "__triton_launcher" in launcher
