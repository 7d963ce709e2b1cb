"""Keeps the docs in step with the code."""

import io
import re
import runpy
import sys

import pytest
from support.rigs import ROOT

import level_zero_sdk
from level_zero_sdk._cli import main
from level_zero_sdk._explain.known.table import PROBLEMS, explain

pytestmark = pytest.mark.linux
PAGES = [*sorted(ROOT.glob("[RC]*.md")), *sorted((ROOT / "docs").glob("*.md"))]


def page(name):
    return (ROOT / "docs" / name).read_text("utf-8")


def test_each_symptom_gives_its_cause():
    for problem in PROBLEMS:
        findings = explain(io.BytesIO(problem.symptom.encode()))
        assert [finding.id for finding in findings] == [problem.id]


def test_the_troubleshooting_tables_are_what_the_descriptions_give(monkeypatch):
    monkeypatch.setattr(sys, "argv", ["write_tables.py", "--check"])
    script = runpy.run_path(ROOT / "scripts/write_tables.py", run_name="__main__")
    for rows in script["tables"]().values():
        assert f"| {rows[-1]} |" in page("troubleshooting.md")
    headings = re.findall("(?m)^#### (.*)", page("troubleshooting.md"))
    assert headings == [problem.id for problem in PROBLEMS]


def test_the_reference_has_every_command_flag_and_name(capsys):
    reference = page("reference.md")
    for name in main.COMMANDS:
        [heading] = re.findall(f"### `lz-sdk {name} .*", reference)
        with pytest.raises(SystemExit):
            main.parse([name, "--help"])
        usage = capsys.readouterr().out.partition("\n\n")[0]
        assert set(re.findall(r"--\w[\w-]*", heading)) == set(re.findall(r"--\w[\w-]*", usage))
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
        words = (re.sub(r"[^\w -]", "", heading.lower()) for heading in headings)
        assert anchor in ["", *(heading.replace(" ", "-") for heading in words)]
