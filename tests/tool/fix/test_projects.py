"""Environments that another tool keeps: real uv, Poetry, PDM and pixi projects, and `uvx`."""

import re
import sys

import pytest
from support import index, projects, rigs
from support.index import Environment, statuses
from support.machine import SCRIPTS
from support.projects import Project
from support.servers import Server
from support.zips import write_tree

pytestmark = [pytest.mark.linux, pytest.mark.slow]
TOOLS = ["uv", "poetry", "pdm", "pixi"]
UVS_CUDA_INDEX = '[[tool.uv.index]]\nname = "cuda"\nurl = "URL/cu128"\nexplicit = true\n'


@pytest.fixture
def server():
    with Server() as server:
        projects.fill(server)
        yield server


def assert_mended(project, version):
    """Intel's builds outlast the tool's next run, and nothing is left to advise."""
    assert project.imported_torch() == version
    project.sync()
    assert project.imported_torch() == version
    assert project.cli("doctor", "--json").code == 0


@pytest.mark.parametrize("tool", TOOLS)
@pytest.mark.parametrize("release", ["2.12.0", "2.13.0"], ids=["no empty triton", "Intel's"])
def test_the_lines_mend_this_system_and_change_no_other(machine, server, tool, release):
    project = Project(machine, server, tool)
    project.create(f"=={release}")
    before = {system: project.locked(system) for system in ("mac", "arm")}
    assert "triton" in before["arm"]
    assert "triton" not in before["mac"]

    done = project.cli("fix", "--yes")
    assert done.code == 1
    assert project.imported_torch() == ""
    project.follow(done.out)
    assert_mended(project, f"{release}+xpu")
    project.add("other")  # The next change locks all systems anew.
    assert project.imported_torch() == f"{release}+xpu"
    before = {system: {**versions, "other": "1"} for system, versions in before.items()}
    assert project.locked("mac") == before["mac"]
    if tool != "pdm":  # Its lock file has room for only one other system.
        assert project.locked("arm") == before["arm"]
    if tool != "pixi":  # That project does not list Windows.
        assert project.locked("windows")["torch"] == f"{release}+xpu"


@pytest.mark.parametrize(
    "more",
    [
        '[tool.uv.sources]\nother = { index = "cuda" }\n',
        "[tool.uv]\npackage = false\n",
        """[tool.uv]\noverride-dependencies = ["other==1"]\n""",
    ],
)
def test_uvs_lines_fit_a_file_that_has_its_tables(machine, server, more):
    project = Project(machine, server, "uv")
    project.create("==2.12.0", more + UVS_CUDA_INDEX)
    project.follow(project.cli("doctor").out)
    assert_mended(project, "2.12.0+xpu")
    assert ("other==1" in project.file.read_text()) == ("other==1" in more)


def test_new_sources_can_be_pasted_at_the_end_of_a_file_that_has_others(machine, server):
    project = Project(machine, server, "uv")
    project.create("==2.12.0", '[tool.uv.sources]\nother = { index = "cuda" }\n' + UVS_CUDA_INDEX)
    assert "#" not in project.cli("doctor").out


@pytest.mark.parametrize(
    ("tool", "more"),
    [
        ("uv", '[tool.uv.sources]\ntorch = { index = "cuda" }\n' + UVS_CUDA_INDEX),
        (
            "poetry",
            '[[tool.poetry.source]]\nname = "cuda"\nurl = "URL/cu128"\npriority = "explicit"\n'
            '[tool.poetry.dependencies]\ntorch = { source = "cuda" }\n',
        ),
        ("poetry", '[[tool.poetry.source]]\nname = "cuda"\nurl = "URL/cu128"\n'),
        ("pdm", '[[tool.pdm.source]]\nname = "cuda"\nurl = "URL/cu128"\n'),
    ],
    ids=["uv", "poetry with its own entry", "poetry", "pdm"],
)
def test_a_pinned_cuda_build_stays_on_the_other_systems(machine, server, tool, more):
    project = Project(machine, server, tool)
    project.create("==2.12.0+cu128", more)
    project.follow(project.cli("doctor").out)
    assert_mended(project, "2.12.0+xpu")
    assert project.locked("arm")["torch"] == "2.12.0+cu128"
    assert "empty" not in project.locked("arm")["triton"]


def test_a_package_that_is_added_later_brings_no_other_triton(machine, server):
    project = Project(machine, server, "uv")
    project.create("==2.12.0", dependents=[])
    project.follow(project.cli("doctor").out)
    project.add("xgrammar")
    assert_mended(project, "2.12.0+xpu")


def test_poetry_is_advised_anew_when_a_later_package_brings_one(machine, server):
    project = Project(machine, server, "poetry")
    project.create("==2.12.0", dependents=[])
    project.follow(project.cli("doctor").out)
    project.add("xgrammar")
    assert project.imported_torch() == ""
    project.follow(project.cli("doctor").out)
    assert_mended(project, "2.12.0+xpu")


def follow_the_manual(project, heading):
    """An empty wheel stands for this package, whose dependencies this index lacks."""
    name, content = index.wheel("level-zero-sdk", "1")
    wheel = write_tree(project.machine.folder, {name: content}) / name
    page = (rigs.ROOT / "docs/projects.md").read_text("utf-8").replace("WHEEL", str(wheel))
    page = page.replace("https://download.pytorch.org/whl/xpu", f"{project.url}/xpu")
    section = page.partition(f"## {heading}\n")[2]
    lines, commands = re.findall(r"(?s)```\w+\n(.*?)```", section)[:2]
    project.write([], lines)
    project.paste(commands)


@pytest.mark.parametrize("tool", ["uv", "Poetry"])
def test_the_manuals_recipes_for_a_new_project(machine, server, tool):
    project = Project(machine, server, tool.lower())
    follow_the_manual(project, f"A new {tool} project")
    project.add("xgrammar")
    assert project.imported_torch() == "2.13.0+xpu"
    assert project.locked("mac") == {"torch": "2.13.0", "xgrammar": "1", "level-zero-sdk": "1"}
    assert project.locked("arm")["triton"] == "3.7.0"


def test_the_manuals_extras_serve_each_vendor(machine, server):
    project = Project(machine, server, "uv")
    follow_the_manual(project, "A team with several vendors' GPUs")
    project.paste("uv add --no-sync xgrammar && uv sync --extra intel")
    assert project.imported_torch() == "2.13.0+xpu"
    project.paste("uv sync --extra usual --dry-run --python-platform aarch64-apple-darwin")
    project.paste("uv sync --extra usual")
    project.paste(".venv/bin/python -c 'from triton._C.libtriton import nvidia'")

    [step] = project.cli("fix", "--json").json["steps"]
    [command] = re.findall("`(.*?)`", step["summary"])
    project.paste(command)
    assert project.imported_torch() == "2.13.0+xpu"


def test_a_file_that_is_not_toml_is_named(machine, server):
    project = Project(machine, server, "uv")
    project.create("==2.12.0")
    project.file.write_text("[project\n")
    [step] = project.cli("fix", "--json").json["steps"]
    assert step["status"] == "skipped"
    assert str(project.file) in step["summary"]
    assert "line 1" in step["summary"]


def test_poetrys_environment_is_known_by_its_name(machine):
    with Server() as server:
        index.fill(server)
        environment = Environment(machine, server, "uv", "virtualenvs/app-Ab_d1234-py3.11")
        environment.install("torch==2.12.0+cpu")
        [step] = environment.fix("--yes", "--json").json["steps"]
    assert step["status"] == "skipped"
    assert "[[tool.poetry.source]]" in step["summary"].splitlines()


@pytest.fixture
def project(machine):
    with Server() as server:
        index.fill(server)
        yield Environment(machine, server, "uv", ".venv")


def test_under_uvx_it_names_the_environment_that_is_meant(machine, project, distributions):
    project.install("torch==2.12.0+cpu")
    cache = ["--cache-dir", machine.folder / "uv-cache"]
    uvx = [SCRIPTS / "uvx", *cache, "--python", sys.executable, "--from", distributions["wheel"]]
    where = rigs.tool(*uvx, "python", "-c", "import sys; print(sys.prefix)").stdout.strip()
    machine.env["PATH"] = f"{where}/bin:{SCRIPTS}:/usr/bin"  # As uvx starts it.
    done = machine.run("lz-sdk", "fix", "--only=torch", "--yes", "--json")
    assert statuses(done) == {"torch-without-xpu": "skipped"}
    assert done.code == 1
    assert list(machine.folder.glob("uv-cache/**/torch")) == []

    machine.use_system_programs()
    [command] = re.findall("`(.*?)`", done.json["steps"][0]["summary"])
    assert command.startswith(where)
    assert machine.run("/bin/sh", "-ec", f"{command} --only=wheels --yes").code == 0
    assert project.packages()["torch"] == "2.12.0+xpu"
