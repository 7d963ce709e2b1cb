"""`doctor()` in a process that is older than its packages, as a notebook's kernel is."""

import textwrap

import pytest
from support.doctor import Report, add_distribution, add_torch

import level_zero_sdk

pytestmark = pytest.mark.portable
RESTART = "restart the kernel"


def doctor_after(machine, code, check):
    code = f"""{textwrap.dedent(code)}
import json, level_zero_sdk
print(json.dumps(level_zero_sdk.doctor(quick=True, only={check!r})))
"""
    checks = [level_zero_sdk.Check(*fields) for fields in machine.py(code).json]
    return Report({each.id: each._asdict() for each in checks})


def replace(file, old, new):
    """Python code that changes a file as an installer would, while the process runs."""
    return f"""
import pathlib
file = pathlib.Path({str(file)!r})
file.write_text(file.read_text().replace({old!r}, {new!r}))
"""


def test_replacing_an_imported_torch_needs_a_restart(machine):
    machine.env["PYTHONDONTWRITEBYTECODE"] = "1"  # The edit keeps the size, and often the second.
    add_torch(machine, "2.13.0+cpu", "from .version import __version__")
    swap = replace(machine.site / "torch/version.py", "+cpu", "+xpu")
    report = doctor_after(machine, f"import torch{swap}", "torch")
    report.expect("torch", "failure", "2.13.0+cpu", RESTART)
    doctor_after(machine, "import torch", "torch").expect("torch", "ok")


def test_torch_that_was_not_imported_needs_no_restart(machine):
    add_torch(machine, "2.13.0+cpu")
    swap = replace(machine.site / "torch/version.py", "+cpu", "+xpu")
    doctor_after(machine, swap, "torch").expect("torch", "ok")


def test_restart_is_not_advised_if_the_installed_torch_is_wrong(machine):
    add_torch(machine, "2.12.0+cpu", "from .version import __version__")
    swap = replace(machine.site / "torch/version.py", "2.12", "2.13")
    report = doctor_after(machine, f"import torch{swap}", "torch")
    report.expect("torch", "failure", "no XPU support")


class TestImportedTriton:
    @pytest.fixture(autouse=True)
    def _intels_triton(self, machine):
        machine.install("1.21.1")
        add_torch(machine, "2.13.0+xpu")
        machine.add_triton(version="3.6.0")
        add_distribution(machine, "triton-xpu", "3.7.2")

    def test_older_version_needs_a_restart(self, machine):
        swap = replace(machine.site / "triton/__init__.py", "3.6.0", "3.7.2")
        report = doctor_after(machine, f"import triton{swap}", "triton")
        report.expect("triton", "failure", "3.6.0", RESTART)

    def test_nvidias_triton_needs_a_restart(self, machine):
        code = "import triton; triton.backends.backends = dict.fromkeys({})"
        report = doctor_after(machine, code.format(["nvidia", "amd"]), "triton")
        report.expect("triton", "failure", RESTART)
        report = doctor_after(machine, code.format(["nvidia", "amd", "intel"]), "triton")
        report.expect("triton", "ok")


def test_process_that_started_without_the_hook_needs_a_restart(machine):
    forget = "import sys; del sys.modules['_level_zero_sdk_hook']"
    doctor_after(machine, forget, "hook").expect("hook", "failure", RESTART)
    armed = f"{forget}; import _level_zero_sdk_hook as hook; hook.install()"
    doctor_after(machine, armed, "hook").expect("hook", "ok")
