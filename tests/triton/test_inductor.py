"""Real Inductor builds its own C++ with the files that are downloaded for Triton."""

import shutil

import pytest
from support import rigs
from support.helpers import use_real_triton

pytestmark = pytest.mark.linux
GRAPH = """
import torch
print(torch.compile(lambda x: x.sin() + 1)(torch.zeros(4)).tolist())
"""
OTHER_PYTHONS_VIEW = """
import os
print([name for name, value in os.environ.items() if "/cache/python-" in value])
"""


@pytest.fixture(autouse=True)
def _real_torch(machine):
    use_real_triton(machine)
    shutil.rmtree(machine.site / "torch")
    machine.env["PYTHONPATH"] += f":{rigs.packages('torch')}"
    machine.env["COVERAGE_PROCESS_START"] = None
    machine.env.update(TORCHINDUCTOR_VEC_ISA_OK="0", TORCHINDUCTOR_CPP_CACHE_PRECOMPILE_HEADERS="0")


def test_inductor_gets_pythons_headers_without_an_environment_variable(machine, debian_python):
    assert "Python.h: No such file" in machine.py(GRAPH, LZ_SDK_REPAIR="0").err
    done = machine.py(GRAPH + OTHER_PYTHONS_VIEW)
    assert done.out == "[1.0, 1.0, 1.0, 1.0]\n[]\n", done.err
    assert "Python.h" not in done.err


def test_unavailable_headers_give_one_warning(machine, debian_python):
    err = machine.py(GRAPH, LZ_SDK_OFFLINE="1").err
    assert err.count("level-zero-sdk: Inductor may fail to compile C++.") == 1
    assert "Python.h: No such file" in err


def test_the_cpp_wrapper_finds_the_sdk_and_a_loader_that_ldconfig_does_not_know(machine):
    code = """
        import subprocess
        from torch._inductor import cpp_builder
        from torch.utils import cpp_extension
        cpp_extension.SYCL_HOME = "."  # Only an XPU build of torch looks for it.
        options = cpp_builder.CppTorchDeviceOptions(device_type="xpu")
        assert "ze_loader" in options.get_libraries()
        source = "#include <level_zero/ze_api.h>\\nint main() { return zeInit(0); }"
        command = [options.get_compiler(), "-xc++", "-", "-lze_loader"]
        subprocess.run(command, input=source.encode(), check=True)
    """
    assert "driver is not properly installed" in machine.py(code, LZ_SDK_DISABLE="1").err
    done = machine.py(code)
    assert done.code == 0, done.err
