import os

import pytest
from support.doctor import (
    Report,
    add_distribution,
    add_torch,
    quick,
)
from support.zips import write_tree


def test_a_crashing_check_or_a_bad_setting_hides_nothing(machine):
    machine.add_triton()
    add_torch(machine, "2.13.0+xpu")
    add_distribution(machine, "triton-xpu", "3.7.2")
    write_tree(machine.site, {"triton_xpu-3.7.2.dist-info/RECORD": b"\xff"})
    report = quick(machine, crashed=("triton",), LZ_SDK_VERSION="banana", LZ_SDK_OFFLINE="2")
    report.expect("triton", "failure", "UnicodeDecodeError")
    report.expect("settings", "failure", "banana", "LZ_SDK_OFFLINE")
    report.expect("variables", "ok")


@pytest.mark.portable
def test_report_has_no_secret_and_no_home_folder(machine):
    own = machine.add_sdk("home/t0ken/sdk")
    report = quick(
        machine, ZE_PATH=own, GH_TOKEN="t0ken", LZ_SDK_MIRROR="https://a:pw@host.example/?k=pw"
    )
    report.expect("sdk", "ok", os.path.join("~", "***", "sdk"), "from the environment")
    assert report["settings"]["detail"].endswith("mirror https://host.example/")


@pytest.mark.linux
@pytest.mark.parametrize("start", [["lz-sdk"], ["python", "-m", "level_zero_sdk"]])
def test_no_file_of_the_current_folder_is_run(machine, start):
    machine.set_loader("1.21.1")
    names = ("resource", "ctypes", "json", "argparse", "subprocess", "torch", "triton")
    write_tree(machine.folder, {f"{name}.py": "open('ran', 'w')" for name in names})
    done = machine.run(*start, "doctor", "--json", COVERAGE_PROCESS_START=None)
    report = Report({check["id"]: check for check in done.json["checks"]})
    report.expect("devices", "failure", "The loader cannot list the GPUs")
    assert not (machine.folder / "ran").exists()
