"""Runs doctor, and sets up what it looks at."""

import shutil

from level_zero_sdk._doctor.checking import CHECKS

from . import rigs
from .zips import sdk_zip, write_tree


class Report(dict):
    def expect(self, name, status, *words):
        check = self[name]
        assert check["status"] == status, check
        assert words or status in ("ok", "skipped"), "a crash would give this status too"
        for word in words:
            assert word in f"{check['detail']} {check['fix']}", check


def doctor(machine, *flags, crashed=(), **options):
    """Every run is also held to the shape of the report, and must write nothing."""
    before = [machine.snapshot(folder) for folder in (machine.cache, machine.folder / "home")]
    done = machine.cli("doctor", "--json", *flags, **options)
    checks = done.json["checks"]
    assert [list(check) for check in checks] == [["id", "status", "detail", "fix"]] * len(CHECKS)
    for check in [check for check in checks if check["status"] != "skipped"]:
        assert bool(check["fix"]) == (check["status"] != "ok"), check
    assert tuple(check["id"] for check in checks if "itself failed" in check["detail"]) == crashed
    assert done.code == any(check["status"] == "failure" for check in checks)
    assert [
        machine.snapshot(folder) for folder in (machine.cache, machine.folder / "home")
    ] == before
    assert machine.temporary_files() == []
    return Report({check["id"]: check for check in checks})


def quick(machine, *flags, **options):
    """Without the hook's check too: it imports every library, which is half of doctor's time."""
    return doctor(machine, "--quick", "--skip=hook", *flags, **options)


def add_distribution(machine, name, version, files=None, requires=""):
    files = files or {}
    record = "".join(f"{path},,{len(content)}\n" for path, content in files.items())
    info = f"{name.replace('-', '_')}-{version}.dist-info"
    metadata = f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n{requires}"
    write_tree(machine.site, {**files, f"{info}/METADATA": metadata, f"{info}/RECORD": record})


def add_torch(machine, version, body="", requires=""):
    files = {"torch/__init__.py": body, "torch/version.py": f"__version__ = '{version}'\n"}
    add_distribution(machine, "torch", version, files, requires)


def add_real_sdk(machine):
    machine.cli("install", machine.add_zip("1.28.2", content=sdk_zip("", rigs.real_sdk_files())))


def with_gpus(machine, *vendors, bus=True, device="e20b", more=":"):
    """Linux: later processes see a PCI bus with these vendors' GPUs, or an empty one."""
    devices = machine.folder / "pci"
    shutil.rmtree(devices, ignore_errors=True)
    devices.mkdir()
    # Intel's bridge is no GPU.
    kinds = [("8086", "060000"), *((vendor, "030000") for vendor in vendors)] if bus else []
    for slot, (vendor, kind) in enumerate(kinds):
        files = {"vendor": f"0x{vendor}\n", "device": f"0x{device}\n", "class": f"0x{kind}\n"}
        write_tree(devices / f"0000:0{slot}:00.0", files)
    script = "mount -t tmpfs none /sys/bus && mkdir /sys/bus/pci && "
    script += f"ln -s {devices} /sys/bus/pci/devices"
    machine.wrapper = rigs.with_mounts(f"{script} && {more}")
