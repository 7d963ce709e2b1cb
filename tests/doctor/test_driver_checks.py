import shutil
import sys

import pytest
from support import rigs
from support.doctor import (
    add_torch,
    doctor,
    quick,
    with_gpus,
)
from support.driver import LIBRARIES, RENDER_NODE
from support.windows import registry_values, standin
from support.zips import write_tree

from level_zero_sdk._doctor.driver import check_adapters

HIDE_NODES = "if [ -d /dev/dri ]; then mount -t tmpfs none /dev/dri; fi"
ARC = r"Class\{4d36e968-e325-11ce-bfc1-08002be10318}"


@pytest.mark.parametrize(
    ("versions", "triton", "status"),
    [
        (["32.0.101.6647"], (3, 7, 1), "ok"),
        (["32.0.101.6647", "32.0.101.6734"], (), "failure"),
        (["32.0.101.6737"], (), "failure"),
        (["32.0.101.6881"], (), "warning"),
        (["32.0.101.8247"], (3, 7, 2), "warning"),
        (["32.0.101.8801", ""], (3, 7, 2), "ok"),
    ],
)
def test_known_bad_drivers_are_reported(versions, triton, status):
    assert check_adapters([("Arc", version) for version in versions], triton).status == status


@pytest.mark.linux
class TestDevices:
    def test_the_real_loader_reports_its_error_without_a_gpu(self, machine):
        with_gpus(machine, "8086", more=HIDE_NODES)
        report = doctor(machine, LD_LIBRARY_PATH=rigs.rig("loader") / "lib")
        report.expect("loader", "ok", "version 1.28.2")
        report.expect("devices", "failure", "ZE_RESULT_ERROR_UNINITIALIZED (0x78000001)")
        report.expect("gpu-access", "failure", "--device /dev/dri")

    @pytest.mark.parametrize(
        ("vendors", "bus", "expected", "header"),
        [
            (["10de", "8086"], True, "has Intel GPU 8086:e20b", "Intel GPU 8086:e20b"),
            (["10de"], True, "has no Intel GPU", "no Intel GPU"),
            ([], True, "has no Intel GPU", "no Intel GPU"),
            ([], False, "is unknown", "GPU unknown"),
        ],
    )
    def test_failures_say_what_the_pci_bus_shows(self, machine, vendors, bus, expected, header):
        with_gpus(machine, *vendors, bus=bus, more=HIDE_NODES)
        report = quick(machine)
        report.expect("gpu-access", "failure", expected)
        report.expect("loader", "failure", expected)
        assert header in machine.cli("doctor", "--only", "settings").out.splitlines()[1]

    def test_the_gpu_is_unknown_in_wsl(self, machine):
        with_gpus(machine, "1414", more="mount -t tmpfs none /dev && touch /dev/null /dev/dxg")
        quick(machine).expect("loader", "failure", "is unknown")

    @pytest.mark.parametrize(
        ("node", "mode", "status"), [("dxg", 600, "ok"), ("dri/renderD128", 0, "failure")]
    )
    def test_access_needs_permission_for_the_device_file(self, machine, node, mode, status):
        script = "mount -t tmpfs none /dev && mkdir /dev/dri && "
        script += f"touch /dev/null /dev/{node} && chmod {mode} /dev/{node}"
        drop = [rigs.program("setpriv"), "--bounding-set=-all", "--inh-caps=-all"]
        with_gpus(machine, "8086", more=script)
        machine.wrapper += drop
        tools = write_tree(machine.folder / "bin", {"ocloc": "#!/bin/sh\n"})
        (tools / "ocloc").chmod(0o755)
        report = quick(machine, PATH=tools)
        report.expect("gpu-access", status, f"/dev/{node}")
        report.expect("ocloc", "ok")

    @pytest.mark.parametrize(("group", "option"), [(993, "993"), (65534, "keep-groups")])
    def test_a_container_is_given_the_render_nodes_group(self, machine, group, option):
        with_gpus(machine, "8086", more=f"{RENDER_NODE} && chmod 0 /dev/dri/renderD128")
        machine.wrapper += rigs.works("unshare", "--map-user=1000", f"--map-group={group}")
        report = quick(machine, "--only=gpu-access")
        report.expect("gpu-access", "failure", f"`--group-add {option}`", "-aG render $USER`")

    @pytest.mark.parametrize(
        ("vendors", "files", "status"),
        [
            (["8086", "8086"], "renderD129", "warning"),
            (["8086", "8086"], "renderD129 by-path/pci-0000:01:00.0-render", "ok"),
            (["8086", "8086"], "renderD128", "ok"),
            (["8086", "10de"], "renderD129", "ok"),
        ],
    )
    def test_only_several_gpus_need_the_by_path_folder(self, machine, vendors, files, status):
        script = f"{RENDER_NODE} && cd /dev/dri && mkdir by-path && touch {files}"
        with_gpus(machine, *vendors, more=script)
        expected = ["-v /dev/dri/by-path:/dev/dri/by-path"] if status == "warning" else []
        quick(machine, "--only=gpu-access").expect("gpu-access", status, *expected)

    def test_debian_12s_ocloc_which_rejects_inductors_options_is_not_called_ok(self, machine):
        add_torch(machine, "2.13.0+xpu")
        driver = rigs.rig("driver")
        machine.env.update(PATH=driver / "usr/bin", LD_LIBRARY_PATH=driver / LIBRARIES)
        report = quick(machine, "--only=ocloc")
        report.expect("ocloc", "ok", "cannot use this ocloc", "handled automatically")
        report = quick(machine, "--only=ocloc", LZ_SDK_REPAIR="0")
        report.expect("ocloc", "failure", "-o", "`export TORCHINDUCTOR_XPU_KERNEL_FORMAT=spv`")

    def test_a_missing_ocloc_fails_only_where_it_would_stop_inductor(self, machine):
        add_torch(machine, "2.13.0+xpu")
        write_tree(machine.site, {"torch/_inductor/utils.py": "FORMAT = 'zebin'"})
        quick(machine).expect("ocloc", "ok", "handled automatically")
        quick(machine, LZ_SDK_REPAIR="0").expect("ocloc", "failure", "not on PATH")
        report = quick(machine, TORCHINDUCTOR_XPU_KERNEL_FORMAT="zebin")
        report.expect("ocloc", "failure", "is zebin")
        write_tree(machine.site, {"torch/_inductor/utils.py": ""})
        quick(machine, LZ_SDK_REPAIR="0").expect("ocloc", "ok", "does not run it")

    @pytest.mark.parametrize(
        ("version", "status"),
        [
            *[(version, "failure") for version in ("1.8.0", "1.16.1", "1.17.19")],
            *[(version, "ok") for version in ("1.17.25", "1.17.0", "1.20.6")],
        ],
    )
    def test_a_loader_older_than_1_17_25_fails(self, machine, version, status):
        with_gpus(machine, "8086")
        machine.set_loader(version)
        quick(machine).expect("loader", status, f"version {version.replace('.0', '.x')}")

    @pytest.mark.parametrize("text", ["26.27.39122.14", "26.27.039122"])
    def test_the_drivers_version_is_read_from_its_file(self, machine, text):
        folder = write_tree(machine.folder / "lib", {"libze_intel_gpu.so.1.15.39122": f"{text}\0"})
        (folder / "libze_intel_gpu.so.1").symlink_to("libze_intel_gpu.so.1.15.39122")
        quick(machine, LD_LIBRARY_PATH=folder).expect("driver", "ok", "version 26.27.39122. ")

    def test_a_second_loader_gives_a_warning(self, machine):
        machine.set_loader("1.33.1")
        quick(machine).expect("loader-copies", "ok")
        machine.wrapper = rigs.with_mounts(f"mount --bind {rigs.rig('loader')}/lib /usr/local/lib")
        quick(machine).expect("loader-copies", "warning", "1.33.1) can be loaded instead", "1.28.2")


@pytest.mark.wine
class TestWindows:
    def test_a_bad_driver_is_found_on_the_second_adapter(self, machine, windows_loader):
        windows_loader("1.21.1")
        other = {"MatchingDeviceId": "PCI\\VEN_10DE&DEV_1", "DriverVersion": "32.0.101.6737"}
        arc = {"MatchingDeviceId": "pci\\ven_8086&dev_e20b", "DriverVersion": "32.0.101.6734"}
        with (
            registry_values(rf"{ARC}\0007", **other),
            registry_values(rf"{ARC}\0008", **arc, DriverDesc="Arc B580"),
            registry_values("FileSystem", LongPathsEnabled=1),
        ):
            report = doctor(machine)
        report.expect("driver", "failure", "Arc B580", "6734", "6647", "pytorch issue 151898")
        assert "6737" not in report["driver"]["detail"]
        report.expect("loader", "ok", "version 1.21.1")
        report.expect("loader-copies", "ok")
        report.expect("devices", "ok", "Stand-in Arc")
        report.expect("long-paths", "ok")
        report.expect("python-dev", "ok", f"python3{sys.version_info[1]}.lib")

    def test_a_crashing_loader_and_a_second_copy_are_reported(self, machine, windows_loader):
        windows_loader("1.21.1")
        shutil.copy(standin("1.24.3.dll"), machine.site / "ze_loader.dll")
        report = doctor(machine, STANDIN_LOADER="crash", PATH=machine.site)
        report.expect("devices", "failure", "loader")
        report.expect("loader-copies", "warning", "1.24.3) can be loaded instead")
        report.expect("long-paths", "ok", "260")
        report = quick(machine, "--only=long-paths", TRITON_CACHE_DIR="C:\\" + "deep\\" * 25)
        report.expect("long-paths", "warning", "260")
