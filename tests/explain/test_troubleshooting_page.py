"""docs/troubleshooting.md agrees with the known problems and doctor's checks."""

import re
import runpy
import sys

import pytest
from support.rigs import ROOT

from level_zero_sdk import explain
from level_zero_sdk._explain.known.table import PROBLEMS

pytestmark = pytest.mark.linux


def test_each_example_symptom_is_recognized_as_its_problem():
    for problem in PROBLEMS:
        assert [finding.id for finding in explain(problem.symptom)] == [problem.id]


def test_generated_parts_of_the_page_are_up_to_date(monkeypatch):
    monkeypatch.setattr(sys, "argv", ["write_tables.py", "--check"])
    script = runpy.run_path(ROOT / "scripts/write_tables.py", run_name="__main__")
    page = script["PAGE"].read_text("utf-8")
    assert script["list_check_rows"]()[-1] in page
    assert script["list_driver_rows"]()[-1] in page
    assert re.findall("(?m)^#### (.*)", page) == [problem.id for problem in PROBLEMS]
