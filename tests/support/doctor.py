"""Runs doctor, and sets up what it looks at."""

from level_zero_sdk._doctor.checks.table import CHECKS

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
    assert all(bool(check["fix"]) == (check["status"] != "ok") for check in checks)
    assert tuple(check["id"] for check in checks if "itself failed" in check["detail"]) == crashed
    assert done.code == any(check["status"] == "failure" for check in checks)
    assert [
        machine.snapshot(folder) for folder in (machine.cache, machine.folder / "home")
    ] == before
    assert machine.temporary_files() == []
    return Report({check["id"]: check for check in checks})


def quick(machine, *flags, **options):
    return doctor(machine, "--quick", *flags, **options)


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
