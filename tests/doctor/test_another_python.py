"""`doctor --python`, as under uvx and pipx."""

import sys

import pytest
from support import rigs
from support.doctor import doctor, quick
from support.zips import write_tree

pytestmark = pytest.mark.linux
TORCH = {"torch/__init__.py": "", "torch/version.py": "__version__ = '2.13.0+xpu'\n"}


@pytest.fixture
def other(machine):
    """An environment with torch, and with neither this package nor its dependencies."""
    python = rigs.new_venv(machine.folder / "my env")
    write_tree(next(python.parents[1].glob("lib/*/site-packages")), TORCH)
    return python


def test_report_without_torch_names_the_environment_and_the_python_option(machine):
    quick(machine).expect("torch", "warning", sys.prefix, "--python")
    assert sys.executable in machine.cli("doctor", "--quick").out.splitlines()[0]


def test_other_environment_is_checked_and_not_changed(machine, other):
    machine.install("1.21.1")
    machine.set_loader("1.21.1")
    before = machine.snapshot(other.parents[1])
    for value in (other, "my env"):
        report = doctor(machine, "--python", value)
        report.expect("torch", "ok", "2.13.0+xpu")
        report.expect("hook", "failure", "not installed in this Python", str(other))
        # This error comes from a child process of that Python.
        report.expect("devices", "failure", "The loader cannot list the GPUs", "OSError")
    done = machine.cli("doctor", "--python", other, "--only", "torch")
    assert done.code == 0, done.err
    assert done.out.splitlines()[0].endswith(str(other))
    assert machine.snapshot(other.parents[1]) == before


def test_the_callers_packages_are_not_seen(machine, other):
    machine.own_copy()
    machine.add_triton()
    before = f"import sys; sys.path.insert(0, {str(machine.site)!r})"
    assert "Triton 3.7.2" in machine.cli("doctor", "--quick", before=before, PYTHONPATH=None).out
    done = machine.cli("doctor", "--quick", "--python", other, before=before, PYTHONPATH=None)
    assert "no Triton" in done.out


def test_python_3_10_can_be_checked(machine):
    python = rigs.rig("pythons") / "3.10/bin/python"
    done = machine.cli("doctor", "--json", "--python", python, COVERAGE_PROCESS_START=None)
    assert done.json["python"].startswith("3.10.")
    assert "itself failed" not in done.out


def test_unusable_python_is_rejected(machine):
    write_tree(machine.folder, {"old": "#!/bin/sh\necho python 3 8\n"})
    (machine.folder / "old").chmod(0o755)
    for value, message in [
        ("gone", "There is no Python"),
        ("", "There is no Python"),
        ("home", "There is no Python"),
        ("/bin/true", "is not a working Python"),
        ("./old", "Python 3.8"),
    ]:
        machine.cli("doctor", "--python", value).refused(message)
