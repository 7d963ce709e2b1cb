"""Changing the values in a TOML file, and nothing else."""

import codecs
import copy
import random
import re
import sys

import pytest

from level_zero_sdk._torch_install import toml_edits
from level_zero_sdk._torch_install.toml_edits import ensure_table

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib  # pytest requires it there.

NASTY = "a \"'\\\n\t\x00\x7f#[]{}=,é日😀"
# Each inner list holds ways to write the same part of a file. Sections are shuffled.
PARTS = [
    [
        ['[project]\ndependencies = ["torch", "old", "other"]\n'],
        ["[project]  #C\ndependencies = [\n  'torch',  #C\n  #C\n  'old',\n  'other'  #C\n]\n"],
        ['[ "project" ]\n\tdependencies=["old","torch",] #C\n\tname="é"\n'],
    ],
    [
        [],
        ["[tool.uv]\npackage = false #C\n"],
        ["[tool.uv.sources]\n"],
        ['[tool.uv.sources]\nother = { index = "a" } #C\nold = {index="a"}\n'],
        ['[tool.uv.sources]\ntorch = { index = "a" } #C\n', "[tool.uv]\npackage = false\n"],
        ['[tool.uv.sources]\ntorch = [\n  { index = "a" }, #C\n]\n'],
        ['[tool.uv.sources.torch]\nindex = "a"\n', '[tool.uv.sources.old]\nindex = "a"\n'],
        ['[[tool.uv.sources.torch]]\nindex = "a" #C\n', '[[tool.uv.sources.torch]]\nindex = "b"\n'],
        ['[tool.uv]\nsources.other = { index = "a" }\nsources.old.index = "a"\npackage = true\n'],
        ['[tool.uv]\nsources = { other = { index = "a" } }\nindex = [{ name = "a" }] #C\n'],
        ['[tool]\nuv.package = false\nuv.sources.other.index = "a"\nz = 1\n'],
        ["[tool]\nuv = { package = false } #C\n"],
        [
            '[[tool.uv.index]]\nname = "a"\n',
            "[tool.uv.sources]\n",
            '[[tool.uv.index]]\nname = "b"\n',
        ],
    ],
    [[], ["[[tool.mypy.overrides]]\na = 1\n", "[[tool.mypy.overrides]]\na = 2\n", "[tool.mypy]\n"]],
    [[], ["[tool.ruff]\nnested = [\n[1],\n#C\n  [2.5e3]\n]\nday = 2020-01-01\n"]],
    [[], ['[notes]\ntext = """\n# Text.\n[tool.uv]\n\n[project]\n"""\n']],
]


def make_file(chooser):
    sections = [section for part in PARTS for section in chooser.choice(part)]
    chooser.shuffle(sections)
    text = "".join(chooser.choice(["", "\n", "\n#A\n", "#A\n#A\n"]) + each for each in sections)
    numbers = iter(range(1000))
    text = re.sub("#([AC])", lambda match: f"# {match[1]}{next(numbers)}.", text)
    return text + chooser.choice(["", "\n", "# The end.\n"])


def change(values, text):
    """Make each kind of change that a project needs."""
    lines = values["project"]["dependencies"]
    lines[:] = [f"torch ; {text}" if line == "torch" else line for line in lines if line != "old"]
    lines.append("new")
    uv = ensure_table(values, "tool.uv")
    uv["override-dependencies"] = ["triton"]
    uv.setdefault("index", []).append({"name": "xpu", "url": text})
    sources = ensure_table(uv, "sources")
    sources.pop("old", None)
    present = sources.get("torch", [])
    present = present if isinstance(present, list) else [present]
    sources["torch"] = [*({**each, "marker": "m"} for each in present), {"index": "xpu"}]
    ensure_table(values, "target.linux-64.pypi-dependencies")["torch"] = {"version": text}


def test_any_layout_gets_the_new_values_and_keeps_everything_else():
    chooser = random.Random(37)
    for _ in range(200):
        text = make_file(chooser)
        wanted = tomllib.loads(text)
        newline = chooser.choice(["\n", "\r\n"])
        bom = chooser.choice([b"", codecs.BOM_UTF8])
        text = text.removesuffix(chooser.choice(["\n", ""]))
        before = bom + text.replace("\n", newline).encode()
        assert toml_edits.rewrite(before, copy.deepcopy(wanted)) == before
        change(wanted, "".join(chooser.choices(NASTY, k=chooser.randrange(8))))

        after = toml_edits.rewrite(before, wanted)
        result = after.decode("utf-8-sig").replace(newline, "\n")
        assert tomllib.loads(result) == wanted, text
        assert after == bom + result.replace("\n", newline).encode()
        assert "\r" not in result
        assert re.findall(r"# \w+\.", result) == re.findall(r"# \w+\.", text), text
        changed = "torch|old|other'|index|sources|uv = "
        remaining = iter(result.split("\n"))
        for line in text.split("\n"):
            assert re.search(changed, line) or line in remaining, (line, text)
        for comment, header in re.findall(r"(# A\d+\.)\n(\[.*)", text):
            assert re.search(changed, header) or f"{comment}\n{header}" in result
        assert toml_edits.rewrite(after, wanted) == after


def test_mixed_line_endings_stay_as_they_are():
    before = b"[a]\r\nx = 1\n\r\n# b\r\n[b]\ny = 2\r\n"
    after = toml_edits.rewrite(before, {"a": {"x": 1, "z": 3}, "b": {"y": 2}})
    assert after == b"[a]\r\nx = 1\nz = 3\n\r\n# b\r\n[b]\ny = 2\r\n"


def test_an_empty_file_gets_its_tables():
    wanted = {"tool": {"uv": {"index": [{"name": "xpu"}]}}}
    assert toml_edits.rewrite(b"", wanted).strip() == b'[[tool.uv.index]]\nname = "xpu"'


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"[project\n", "line 1"),
        (b"[a]\nb = 1\nb = 2\n", "already exists"),
        ("a = 1".encode("utf-16"), "UTF-8"),
    ],
)
def test_a_file_that_is_not_toml_raises_an_error_with_the_cause(content, cause):
    with pytest.raises(ValueError, match=cause):
        toml_edits.parse(content)
