"""Keeps the docs in step with the code."""

import argparse
import io
import re

import pytest
from support.rigs import ROOT

import level_zero_sdk
from level_zero_sdk._cli import parser
from level_zero_sdk._diagnose.causes import CAUSES
from level_zero_sdk._diagnose.doctor import CHECKS
from level_zero_sdk._diagnose.drivers import BAD_DRIVERS
from level_zero_sdk._diagnose.explain import explain

PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").glob("*.md"))]


def page(name):
    return (ROOT / "docs" / name).read_text("utf-8")


def table(heading):
    section = page("troubleshooting.md").partition(f"## {heading}\n")[2].partition("\n## ")[0]
    rows = [line.strip("| ").split(" | ") for line in section.splitlines() if line.startswith("| ")]
    return [[cell.strip("`") for cell in row] for row in rows[1:]]


def test_each_symptom_gives_its_cause():
    rows = table("By symptom")
    assert [row[1] for row in rows] == [cause.id for cause in CAUSES]
    for symptom, cause, _ in rows:
        assert [finding.id for finding in explain(io.BytesIO(symptom.encode()))] == [cause]


def test_the_drivers_and_checks_are_listed():
    assert [row[0] for row in table("What doctor checks")] == list(CHECKS)
    for row, bad in zip(table("Known-bad Windows drivers"), BAD_DRIVERS, strict=True):
        assert all(version in row[0] for version in (*bad.versions, bad.before, bad.triton))
        assert row[3] == bad.source


def test_the_reference_has_every_command_flag_and_name():
    reference = page("reference.md")
    [commands] = [a for a in parser.build()._actions if isinstance(a, argparse._SubParsersAction)]
    for name, command in commands.choices.items():
        [heading] = re.findall(f"### `lz-sdk {name} .*", reference)
        flags = {flag for action in command._actions for flag in action.option_strings}
        shared = {"-h", "--help", "-v", "--verbose", "-q", "--quiet"}
        assert set(re.findall(r"--\w+", heading)) == flags - shared
    for name in level_zero_sdk.__all__:
        assert f"| `{name}" in reference


def test_every_variable_and_module_is_documented():
    sources = [*(ROOT / "src").rglob("*.py"), ROOT / "setup.py"]
    used = set(re.findall(r"LZ_SDK_\w+", "".join(path.read_text("utf-8") for path in sources)))
    documented = set(re.findall(r"LZ_SDK_\w+", page("reference.md") + page("search.md")))
    assert used - {"LZ_SDK_VCVARS", "LZ_SDK_END"} == documented
    for module in (ROOT / "src/level_zero_sdk").glob("_[a-z]*"):
        assert re.search(f"`{module.stem}/?`", page("architecture.md"))


@pytest.mark.parametrize("path", PAGES, ids=lambda path: path.name)
def test_links_lead_somewhere(path):
    text = path.read_text("utf-8")
    assert text.startswith("# ")
    for name, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", text):
        target = (path.parent / name if name else path).read_text("utf-8")
        headings = re.findall(r"^#+ (.*)", target, re.MULTILINE)
        assert anchor in ["", *(heading.lower().replace(" ", "-") for heading in headings)]
