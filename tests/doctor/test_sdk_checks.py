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


class TestOurPart:
    def test_why_the_hook_does_not_run(self, machine):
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
    def test_the_sdk_and_the_loader(self, machine):
        share = machine.add_zip("1.21.1", f"share/{asset('1.21.1')}").parent
        quick(machine, LZ_SDK_MIRROR=share).expect("sdk", "warning", "unpack it")
        machine.install("1.21.1")
        for loader, words in [("1.21.1", "the loader's own"), ("1.22.1", "older than the loader")]:
            machine.set_loader(loader)
            quick(machine).expect("sdk", "ok", "from the cache", words)
        quick(machine, LZ_SDK_VERSION="1.2.3").expect("sdk", "failure", "release 1.2.3 is not")
        machine.install("1.7.9")
        quick(machine).expect("sdk", "warning", "too old")

    def test_digests(self, machine):
        root = machine.install("1.21.1")
        quick(machine, ZE_PATH=root).expect("sdk-integrity", "ok")
        for content in ((root / HEADER).read_bytes().upper(), b""):
            (root / HEADER).write_bytes(content)
            quick(machine).expect("sdk-integrity", "failure", "1.21.1 again")

    def test_a_folder_mirror_does_not_hide_damage(self, machine):
        machine.env["LZ_SDK_MIRROR"] = machine.add_zip("1.21.1", f"share/{asset('1.21.1')}").parent
        (machine.cli("path").path / HEADER).write_bytes(b"")
        report = quick(machine, "--only", "sdk")
        report.expect("sdk-integrity", "failure", "changed or missing")
        report.expect("sdk", "warning", "the cached SDK is damaged")

    def test_the_variables_as_the_shell_has_them(self, machine):
        machine.install("1.21.1")  # So the hook has repaired them before doctor looks.
        quick(machine).expect("variables", "ok", "neither")
        report = quick(machine, ZE_PATH="gone", LEVEL_ZERO_V1_SDK_PATH="")
        report.expect("variables", "warning", "ZE_PATH=gone", "set but empty")
        report = quick(
            machine, ZE_PATH=machine.add_sdk("a"), LEVEL_ZERO_V1_SDK_PATH=machine.add_sdk("b")
        )
        report.expect("variables", "warning", "disagree")
