"""Lines that fit a TOML file: pure rules."""

import random

import pytest

from level_zero_sdk._tool.wheels.toml_edits import Item, Setting, TomlFile

SOURCE = Setting("tool.uv.sources", "torch", [{"index": "xpu"}])
INDEX = Item("tool.uv.index", {"name": "xpu", "explicit": True})


def pasted(text, lines):
    return TomlFile("\n".join([text, *lines]))


@pytest.mark.parametrize(
    "text",
    [
        "",
        "[tool.uv]\npackage = false",
        "[tool.uv.sources]",
        '[tool.uv.sources]\r\nother = { index = "cuda" }\r\n',
        '[tool.uv]\nsources.other = { index = "cuda" }',
        '[[tool.uv.index]]\nname = "cuda"',
    ],
)
def test_new_settings_can_be_pasted_at_the_end(text):
    file = pasted(text, TomlFile(text).lines_for([SOURCE], [INDEX]))
    assert file.get("tool.uv.sources.torch") == SOURCE.value
    assert file.get("tool.uv.index")[-1] == INDEX.content


def test_a_setting_that_is_there_gives_no_line():
    file = TomlFile('[tool.uv.sources]\ntorch = [{ index = "xpu" }]')
    assert file.lines_for([SOURCE], []) == []


@pytest.mark.parametrize(
    "text",
    [
        '[tool.uv.sources]\ntorch = { index = "cuda" }',
        '[[tool.uv.sources.torch]]\nindex = "cuda"',
        '[tool.uv]\nindex = [{ name = "cuda" }]',
    ],
)
def test_lines_that_must_be_merged_say_so_and_do_not_pass_at_the_end(text):
    lines = TomlFile(text).lines_for([SOURCE], [INDEX])
    assert any(line.startswith("#") for line in lines)
    with pytest.raises(ValueError, match=r"line|end of document"):
        pasted(text, lines)


def test_any_text_stays_text():
    chooser = random.Random(32)
    for _ in range(500):
        value = "".join(chooser.choices("a \"'\\\n\t\x00\x7f#[]{}=é日😀", k=chooser.randrange(12)))
        lines = TomlFile("").lines_for([Setting("table", "key", {"url": value})], [])
        assert pasted("", lines).get("table.key.url") == value
