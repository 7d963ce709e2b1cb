"""What is exported."""

import os

import pytest
from support.machine import DUMP, VARIABLES

from level_zero_sdk._activate import STEPS
from level_zero_sdk._explain.known.table import PROBLEMS

ACTIVATE = "import level_zero_sdk as lz; lz.activate()"
V1 = "LEVEL_ZERO_V1_SDK_PATH"


def both(environ):
    return [environ.get(name) for name in VARIABLES]


@pytest.mark.portable
@pytest.mark.parametrize("dead", ["", "/no/such/sdk", '""'])
def test_a_variable_that_names_no_sdk_is_replaced(machine, dead):
    machine.add_triton()
    root, own = machine.install("1.21.1"), machine.add_sdk("own")
    assert both(machine.environ_after(**{V1: dead})) == [str(root)] * 2
    assert machine.import_triton(**{V1: dead}, ZE_PATH=own).path == own


@pytest.mark.portable
def test_a_good_variable_stays_as_typed(machine):
    first, second = machine.add_sdk("a"), machine.add_sdk("b")
    typed = f"{first}{os.sep}"
    assert both(machine.environ_after(ACTIVATE, **{V1: typed})) == [typed, str(first)]
    after = machine.environ_after(ACTIVATE, **{V1: typed}, ZE_PATH=second)
    assert both(after) == [typed, str(second)]
    assert "LZ_SDK_EXPORTED" not in after
    assert machine.entries() == []


def test_a_variable_with_quotes_names_its_sdk(machine):
    own = machine.add_sdk("my sdk")
    assert both(machine.environ_after(ACTIVATE, ZE_PATH=f'"{own}" ')) == [str(own)] * 2


def test_a_script_that_sets_ze_path_is_obeyed(machine):
    machine.add_triton()
    machine.install("1.21.1")
    own = machine.add_sdk("own")
    assert machine.import_triton(f"import os; os.environ['ZE_PATH'] = {str(own)!r}").path == own


def test_a_pin_overwrites_both_variables_and_a_child_can_undo_that(machine):
    root, own = machine.install("1.21.1"), machine.add_sdk("own")
    pinned = machine.environ_after(ACTIVATE, ZE_PATH=own, LZ_SDK_VERSION="1.21.1")
    assert both(pinned) == [str(root)] * 2
    child = machine.environ_after(ACTIVATE, **{**pinned, "LZ_SDK_VERSION": None})
    assert both(child) == [str(own)] * 2


def test_activate_with_a_version_survives_the_import_of_triton(machine):
    machine.add_triton()
    old, new = machine.install("1.21.1"), machine.install("1.22.1")
    parent = machine.environ_after(
        "import level_zero_sdk as lz; lz.activate('1.21.1'); import triton"
    )
    assert both(parent) == [str(old)] * 2
    assert machine.import_triton(**parent).path == old
    assert machine.import_triton(**parent, LZ_SDK_VERSION="1.22.1").path == new


def test_activate_with_a_version_overrides_the_variable_at_the_import_of_triton(machine):
    machine.add_triton()
    old, _ = machine.install("1.21.1"), machine.install("1.22.1")
    before = "import level_zero_sdk as lz; lz.activate('1.21.1')"
    assert machine.import_triton(before, LZ_SDK_VERSION="1.22.1").path == old


@pytest.mark.portable
def test_activating_again_or_in_a_child_changes_nothing(machine):
    machine.env["LZ_SDK_CACHE"] = machine.folder / ("a" if "PATHEXT" in machine.env else "a*?s")
    machine.install("1.21.1")
    machine.env["ZE_PATH"] = "dead*?"
    once = machine.environ_after(ACTIVATE)
    assert (
        machine.environ_after().items() < once.items()
    )  # So the hook and the package write the same marker.
    assert machine.environ_after(f"{ACTIVATE}; lz.activate()") == once
    assert machine.py(f"{ACTIVATE}\n{DUMP}", **once).json == once


def test_every_step_names_a_known_problem():
    assert set(STEPS) <= {problem.id for problem in PROBLEMS}
