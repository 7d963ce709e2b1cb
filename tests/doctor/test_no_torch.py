"""`fix` exits 1 when it should install torch and cannot, so that an image build stops."""

import pytest
from support.doctor import quick, with_gpus
from support.servers import Server

pytestmark = pytest.mark.linux
FIX = ["fix", "--yes", "--only=torch", "--skip=gpu"]


@pytest.fixture
def unreachable_index(machine):
    with Server() as server:
        machine.env["LZ_SDK_TORCH_INDEX"] = f"{server.url}/xpu"


def test_an_unreachable_index_fails_fix(machine, unreachable_index):
    done = machine.cli(*FIX)
    assert done.code == 1
    assert "LZ_SDK_TORCH_INDEX" in done.out
    assert "No check failed" not in done.out


def test_an_index_without_an_xpu_build_fails_fix(machine):
    with Server() as server:
        server.routes["/xpu/torch/"] = b"<!DOCTYPE html>"
        done = machine.cli(*FIX, "--json", LZ_SDK_TORCH_INDEX=f"{server.url}/xpu")
    assert done.code == 1
    assert "has no XPU build" in done.json["steps"][0]["summary"]


def test_offline_mode_fails_fix(machine):
    done = machine.cli(*FIX, "--json", LZ_SDK_OFFLINE="1")
    assert done.code == 1
    assert "LZ_SDK_OFFLINE" in done.json["steps"][0]["summary"]


def test_doctor_still_only_warns(machine, unreachable_index):
    quick(machine, "--only=torch").expect("torch", "warning", "There is no torch")


def test_fix_does_not_miss_torch_on_a_machine_without_an_intel_gpu(machine):
    with_gpus(machine)
    checks = machine.cli("fix", "--json", "--only=torch", "--only=gpu-access").json["checks"]
    statuses = {check["id"]: check["status"] for check in checks}
    assert statuses["torch"] == "warning"
    assert statuses["gpu-access"] == "failure"
