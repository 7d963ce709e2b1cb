"""On Windows, doctor names an older SYCL DLL that torch would load instead of its own."""

import struct

import pytest
from support import index
from support.doctor import add_distribution, add_torch, doctor, quick
from support.servers import Server
from support.zips import write_tree

pytestmark = pytest.mark.wine
WINERROR_127 = "raise OSError('[WinError 127] Error loading c10_xpu.dll')"


def dll(year, minor):
    """The start of a version resource, which is all that is read of a DLL."""
    return b"MZ" + struct.pack("<II4H", 0xFEEF04BD, 0x10000, minor, year, 0, 0)


def add_dll(machine, where, name, year, minor):
    file = f"Library/bin/{name}"
    return write_tree(machine.folder / where, {file: dll(year, minor)}) / file


def add_xpu_torch(machine, body=""):
    add_torch(machine, "2.12.0+xpu", body)
    files = {"Library/include/sycl/sycl.hpp": b"", "Library/bin/sycl8.dll": dll(2025, 3)}
    add_distribution(machine, "intel-sycl-rt", "2025.3.2", files)


def in_a_venv_of_base(machine):
    return {
        "before": f"""
            import sys, level_zero_sdk._cli.fix
            sys.base_exec_prefix = {str(machine.folder / "base")!r}
        """,
        "PYTHONUSERBASE": machine.folder / "user",
    }


def check(machine, run=quick):
    return run(machine, "--only=torch", **in_a_venv_of_base(machine))


def test_a_failed_import_names_the_file_in_the_base_python(machine):
    add_xpu_torch(machine, WINERROR_127)
    old = add_dll(machine, "base", "sycl8.dll", 2025, 1)
    write_tree(machine.folder, {"base/Lib/site-packages/intel_sycl_rt-2025.1.1.dist-info/a": ""})
    report = check(machine, doctor)
    report.expect("torch", "failure", str(old), "2025.1", "-m pip uninstall intel-sycl-rt")
    assert "new environment" not in report["torch"]["fix"]


def test_an_import_that_fails_for_another_reason_does_not_blame_the_file(machine):
    add_xpu_torch(machine, "import sympy_is_missing")
    old = add_dll(machine, "base", "sycl8.dll", 2025, 1)
    report = check(machine, doctor)
    report.expect("torch", "failure", "sympy_is_missing")
    assert str(old) not in report["torch"]["detail"]


def test_a_torch_that_imports_only_gets_a_warning(machine):
    add_xpu_torch(machine)
    old = add_dll(machine, "user", "sycl8.dll", 2025, 1)
    check(machine, doctor).expect("torch", "warning", str(old))
    check(machine, quick).expect("torch", "warning", str(old))


def test_dlls_that_torch_does_not_load_or_that_are_not_older_are_not_reported(machine):
    add_xpu_torch(machine)
    add_dll(machine, "user", "sycl7.dll", 2024, 2)
    add_dll(machine, "user", "sycl8.dll", 2025, 3)
    add_dll(machine, "base", "sycl8.dll", 2025, 1)  # The user's copy is found first.
    check(machine).expect("torch", "ok")


@pytest.mark.parametrize(("torch", "is_named"), [("2.12.0+cpu", True), ("2.13.0+cpu", False)])
def test_a_cpu_torch_is_judged_by_the_runtime_of_its_xpu_build(machine, torch, is_named):
    add_torch(machine, torch)
    old = add_dll(machine, "base", "sycl8.dll", 2025, 1)
    assert (str(old) in check(machine)["torch"]["detail"]) == is_named


# The second release's requirement is made up, so that only the index's metadata can tell it.
@pytest.mark.parametrize(("release", "with_metadata"), [("2.12.0", False), ("2.13.0", True)])
def test_fix_names_the_file_and_downloads_no_torch_until_it_is_gone(
    machine, release, with_metadata
):
    machine.env["PIP_NO_INDEX"] = "1"
    old = add_dll(machine, "base", "sycl8.dll", 2025, 1)
    wheel = index.wheel("torch", f"{release}+xpu", {}, ["intel-sycl-rt==2025.3.2"])
    words = ["fix", "--json", "--only=torch"]
    with Server() as server:
        server.pages = {}
        index.publish(server, "/xpu", [wheel], with_metadata=with_metadata)
        machine.env["LZ_SDK_TORCH_INDEX"] = f"{server.url}/xpu"
        done = machine.cli(*words, "--yes", **in_a_venv_of_base(machine))
        [step] = done.json["steps"]
        assert done.code == 1
        assert step["status"] == "skipped"
        assert str(old) in step["summary"]
        assert [path for path in server.paths() if path.endswith(".whl")] == []

        old.unlink()
        [step] = machine.cli(*words, "--dry-run", **in_a_venv_of_base(machine)).json["steps"]
        assert step["status"] == "planned"
