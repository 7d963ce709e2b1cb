"""Keeps the docs in step with the code."""

import hashlib
import json
import re
from urllib.parse import urlsplit

import pytest
from support.rigs import ROOT

import level_zero_sdk
from level_zero_sdk._cli import main

pytestmark = pytest.mark.linux
PAGES = [*sorted(ROOT.glob("*.md")), *sorted((ROOT / "docs").glob("*.md"))]
PACKAGE = ROOT / "src/level_zero_sdk"
README = (ROOT / "README.md").read_text("utf-8")
each_page = pytest.mark.parametrize("path", PAGES, ids=lambda path: path.name)


def read_page(name):
    return (ROOT / "docs" / name).read_text("utf-8")


def read_prose(path):
    """Return a page without its code blocks, where a comment would look like a heading."""
    return re.sub(r"(?ms)^ *```.*?^ *```", "", path.read_text("utf-8"))


def list_anchors(path):
    """List the anchors that GitHub makes from a page's headings."""
    headings = re.findall(r"(?m)^#+ (.*)", read_prose(path))
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


@each_page
def test_every_relative_link_and_anchor_resolves(path):
    broken = []
    for link in re.findall(r"\]\((?!https://)([^)]*)\)", read_prose(path)):
        name, _, anchor = link.partition("#")
        target = path.parent / name if name else path
        if not target.is_file() or (anchor and anchor not in list_anchors(target)):
            broken.append(link)
    assert broken == []


def test_every_source_file_that_a_page_names_exists():
    folders = (ROOT, ROOT / "src", PACKAGE)
    named = r"`((?:_|(?:src|tests|scripts|hooks|benchmarks)/)[\w/]+(?:/|\.py|\.json|\.c|\.pth))`"
    missing = [
        (path.name, name)
        for path in PAGES
        for name in re.findall(named, read_prose(path))
        if not any((folder / name).exists() for folder in folders)
    ]
    assert missing == []


def test_the_readme_links_to_every_page():
    linked = set(re.findall(r"\]\(([^)#]+\.md)\)", README))
    assert linked == {path.relative_to(ROOT).as_posix() for path in PAGES} - {"README.md"}


def test_the_readmes_sample_output_is_an_excerpt_of_the_tested_transcript():
    [sample] = re.findall(r"(?s)```console\n(.*?)```", README)
    transcript = re.findall(r"(?s)```console\n(.*?)```", read_page("examples.md"))[0]
    parts = sample.split("...\n")  # A line with three dots stands for lines that are left out.
    assert re.search("(?ms)" + ".*".join(f"^{re.escape(part)}" for part in parts), transcript)


def test_the_changelog_starts_with_this_version():
    versions = re.findall(r"(?m)^## (.*)", (ROOT / "CHANGELOG.md").read_text("utf-8"))
    assert versions[0] == level_zero_sdk.__version__


@pytest.mark.parametrize("name", main.COMMANDS)
def test_the_reference_has_every_flag_of_a_command(capsys, name):
    [heading] = re.findall(f"### `lz-sdk {name} .*", read_page("reference.md"))
    with pytest.raises(SystemExit):
        main.parse([name, "--help"])
    usage = capsys.readouterr().out.partition("\n\n")[0]
    assert set(re.findall(r"--\w[\w-]*", heading)) == set(re.findall(r"--\w[\w-]*", usage))


def test_the_reference_has_every_public_name():
    for name in level_zero_sdk.__all__:
        assert f"| `{name}" in read_page("reference.md")


def test_every_variable_is_documented():
    sources = [*(ROOT / "src").rglob("*.py"), ROOT / "setup.py"]
    used = set(re.findall(r"LZ_SDK_\w+", "".join(path.read_text("utf-8") for path in sources)))
    documented = set(re.findall(r"LZ_SDK_\w+", read_page("reference.md") + read_page("search.md")))
    assert used - {"LZ_SDK_VCVARS", "LZ_SDK_END"} == documented


def test_the_architecture_page_has_every_module():
    for module in PACKAGE.glob("_[a-z]*"):
        assert re.search(f"`{module.stem}(/|.py)?`", read_page("architecture.md"))


def test_the_security_page_has_the_pth_files_text_and_checksum():
    content = (ROOT / "hooks/level_zero_sdk.pth").read_bytes()
    page = read_page("security.md")
    assert f"```text\n{content.decode()}```" in page
    assert f"\n{hashlib.sha256(content).hexdigest()}  level_zero_sdk.pth\n" in page


def test_the_security_page_lists_the_host_of_every_pinned_download():
    for name in ("_compiler/msvc_payloads.json", "_gpu_runtime/packages.json"):
        for pin in json.loads((PACKAGE / name).read_bytes()):
            assert f"`{urlsplit(pin['url']).hostname}`" in read_page("security.md")
