"""The loader and the machine's SDK, inside Windows Python under Wine."""

from pathlib import Path

import pytest
from support.windows import registry_values
from support.zips import release_in

pytestmark = pytest.mark.wine


class TestSearch:
    def test_program_files_needs_no_download(self, machine, mirror, windows_loader):
        windows_loader("1.21.1")
        machine.env["PROGRAMFILES"] = machine.folder / "pf"
        roots = [machine.add_sdk(f"pf/LevelZeroSDK/{v}") for v in ("1.9.9", "1.20.2", "1.24.3")]
        (machine.folder / "pf/LevelZeroSDK/1.21.1").mkdir()  # Emptied by an update.
        machine.add_triton()
        assert machine.import_triton(LEVEL_ZERO_V1_SDK_PATH="C:\\gone\\").path == roots[1]
        sdk = machine.cli("path", "--json").json
        assert sdk["version"] == "1.20.2"
        assert sdk["origin"] == "system"
        assert mirror.requests == []

    def test_the_machine_wide_variable_is_read_from_the_registry(self, machine):
        own = machine.add_sdk("tmp/sdk")
        with registry_values(r"Session Manager\Environment", LEVEL_ZERO_V1_SDK_PATH="%TMP%\\sdk\\"):
            assert machine.cli("path").path == own

    def test_headers_alone_are_not_an_sdk(self, machine):
        root, own = machine.install("1.21.1"), machine.add_sdk("own")
        (own / "lib/ze_loader.lib").unlink()
        assert machine.cli("path", ZE_PATH=own).path == root

    def test_a_loader_without_a_version_gets_the_newest(self, machine, mirror, windows_loader):
        Path(windows_loader("1.21.1")).write_bytes(b"not a DLL")
        mirror.publish("1.21.1")
        mirror.publish("1.22.1")
        assert release_in(machine.cli("path").path) == "1.22.1"
