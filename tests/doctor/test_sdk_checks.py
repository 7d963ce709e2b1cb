"""The checks of the hook, the SDK, its checksums and its variables."""

import os
from pathlib import Path

import pytest
from support import rigs
from support.doctor import (
    doctor,
    quick,
)
from support.zips import HEADER, asset

import level_zero_sdk


def test_hook_check_says_why_the_hook_did_not_run(machine):
    doctor(machine, "--quick").expect("hook", "ok")
    doctor(machine, "--quick", LZ_SDK_DISABLE="1").expect("hook", "warning", "LZ_SDK_DISABLE")
    installed = Path(level_zero_sdk.__file__).parents[1]

    def hook(*command):
        done = machine.run(*command, "-m", "level_zero_sdk", "doctor", "--quick", "--json")
        return next(each["detail"] for each in done.json["checks"] if each["id"] == "hook")

    machine.env["PYTHONPATH"] = installed
    assert "-S" in hook(machine.python, "-S")
    other = rigs.new_venv(machine.folder / "venv")
    assert "--target" in hook(other)
    machine.own_copy()
    machine.env["PYTHONPATH"] = os.pathsep.join(map(str, (machine.site, installed)))
    assert "level_zero_sdk.pth did not run" in hook(other)


@pytest.mark.linux
def test_sdk_release_is_compared_with_the_loader_the_pin_and_tritons_minimum(machine):
    share = machine.add_zip("1.21.1", f"share/{asset('1.21.1')}").parent
    quick(machine, LZ_SDK_MIRROR=share).expect("sdk", "warning", "unpack it")
    machine.install("1.21.1")
    for loader, relation in [("1.21.1", "matches"), ("1.22.1", "is older than")]:
        machine.set_loader(loader)
        quick(machine).expect("sdk", "ok", "from the cache", f"{relation} the Level Zero loader")
    quick(machine, LZ_SDK_VERSION="1.2.3").expect(
        "sdk", "failure", "Release 1.2.3 of the Level Zero SDK is not installed"
    )
    machine.install("1.7.9")
    quick(machine).expect("sdk", "warning", "too old")


def test_changed_sdk_file_fails_the_checksum_check(machine):
    root = machine.install("1.21.1")
    quick(machine, ZE_PATH=root).expect("sdk-integrity", "ok")
    for content in ((root / HEADER).read_bytes().upper(), b""):
        (root / HEADER).write_bytes(content)
        quick(machine).expect("sdk-integrity", "failure", "1.21.1 again")


def test_folder_mirror_does_not_hide_damage(machine):
    machine.env["LZ_SDK_MIRROR"] = machine.add_zip("1.21.1", f"share/{asset('1.21.1')}").parent
    (machine.cli("path").path / HEADER).write_bytes(b"")
    report = quick(machine, "--only", "sdk")
    report.expect("sdk-integrity", "failure", "changed or missing")
    report.expect("sdk", "warning", "The cached SDK is damaged")


def test_invalid_or_conflicting_variables_in_the_shell_are_reported(machine):
    machine.install("1.21.1")  # So the hook has repaired them before doctor looks.
    quick(machine).expect("variables", "ok", "Neither")
    report = quick(machine, ZE_PATH="gone", LEVEL_ZERO_V1_SDK_PATH="")
    report.expect("variables", "warning", "ZE_PATH=gone", "set but empty")
    report = quick(
        machine, ZE_PATH=machine.add_sdk("a"), LEVEL_ZERO_V1_SDK_PATH=machine.add_sdk("b")
    )
    report.expect("variables", "warning", "different SDKs")
