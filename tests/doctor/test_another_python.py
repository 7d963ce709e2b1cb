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


def test_without_torch_the_report_names_its_environment_and_the_flag(machine):
    quick(machine).expect("torch", "warning", sys.prefix, "--python")
    assert sys.executable in machine.cli("doctor", "--quick").out.splitlines()[0]


def test_it_checks_the_other_environment_and_writes_nothing_there(machine, other):
    machine.install("1.21.1")
    machine.set_loader("1.21.1")
    before = machine.snapshot(other.parents[1])
    for word in (other, "my env"):
        report = doctor(machine, "--python", word)
        report.expect("torch", "ok", "2.13.0+xpu")
        report.expect("hook", "failure", "not installed in this Python", str(other))
        report.expect("devices", "failure", "asking the loader")  # A child process of that Python.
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


def test_another_release_of_python(machine):
    python = rigs.rig("pythons") / "3.10/bin/python"
    done = machine.cli("doctor", "--json", "--python", python, COVERAGE_PROCESS_START=None)
    assert done.json["python"].startswith("3.10.")
    assert "itself failed" not in done.out


def test_what_is_no_usable_python(machine):
    write_tree(machine.folder, {"old": "#!/bin/sh\necho python 3 8\n"})
    (machine.folder / "old").chmod(0o755)
    for word, words in [
        ("gone", "there is no Python"),
        ("", "there is no Python"),
        ("home", "there is no Python"),
        ("/bin/true", "does not run as a Python"),
        ("./old", "Python 3.8"),
    ]:
        machine.cli("doctor", "--python", word).refused(words)
