"""All of doctor's checks, through real torch.compile on the xpu device.

Kernels do not execute on this rig, so their wrong values are the one failure to expect.
"""

import pytest
from support.doctor import doctor
from support.driver import with_an_alchemist
from support.helpers import commands

pytestmark = [pytest.mark.linux, pytest.mark.usefixtures("real_torch")]
WRONG_VALUES = (
    "In a test, a Triton kernel and torch.compile gave wrong values on the GPU. "
    "The GPU or its driver is the cause. "
    "A graph with a part on the CPU compiled, and also gave wrong values."
)


def with_status(report, status):
    return [name for name, check in report.items() if check["status"] == status]


def test_wrong_values_are_the_only_failure_of_all_checks(machine):
    with_an_alchemist(machine)
    # A precompiled header takes longer to build than all the rest.
    report = doctor(machine, TORCHINDUCTOR_CPP_CACHE_PRECOMPILE_HEADERS="0")
    assert with_status(report, "failure") == ["kernel"]
    assert report["kernel"]["detail"] == WRONG_VALUES
    assert with_status(report, "skipped") == ["msvc-runtime", "long-paths", "gpu-runtime"]
    builds = commands(machine)
    assert sum("spirv_utils" in command for command in builds) == 1
    assert any("torchinductor" in command for command in builds)  # Inductor's own C++.


def test_without_the_hook_the_checks_fail_as_a_program_does(machine):
    with_an_alchemist(machine)
    report = doctor(machine, "--only=hook", "--only=kernel", LZ_SDK_DISABLE="1")
    report.expect("kernel", "failure", "sdk-missing")
