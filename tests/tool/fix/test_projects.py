"""Environments that another tool keeps: real uv and real Poetry projects, and `uvx`."""

import re
import sys

import pytest
from support import index, rigs
from support.index import Environment, statuses
from support.machine import SCRIPTS
from support.recipes import blocks
from support.servers import Server
from support.zips import write_tree

pytestmark = pytest.mark.linux
PROJECT = """\
[project]
name = "app"
version = "1"
requires-python = ">=3.10"
dependencies = ["torch==2.12.0+cu128", "xgrammar"]
"""
WORKS = "import torch.version, triton.backends.intel.driver; print(torch.version.__version__)"


@pytest.fixture
def project(machine):
    """The machine's folder is the project's."""
    with Server() as server:
        index.fill(server)
        index.publish(server, "/simple", [index.wheel("xgrammar", "1", None, ["triton"])])
        write_tree(machine.folder, {"pyproject.toml": PROJECT})
        yield Environment(machine, server, "uv", ".venv")


def paste(machine, commands):
    done = machine.run("/bin/sh", "-ec", commands)
    assert done.code == 0, done.out + done.err
    return done.out


def follow_the_advice(project):
    before = project.files()
    done = project.fix("--yes")
    assert "skipped  torch-without-xpu" in done.out
    assert done.code == 1
    assert project.files() == before
    advice = project.machine.cli("doctor", "--only=torch", "--python", project.root).out
    assert "lz-sdk fix" not in advice
    [(lines, commands)] = re.findall(r"(?s)\n\n(\[.*?)\n\n(.*?)\n\n", done.out)
    with open(project.machine.folder / "pyproject.toml", "a") as file:
        file.write(f"\n{lines}\n")
    paste(project.machine, commands)


def test_a_uv_project(machine, project):
    machine.env["UV_NO_CONFIG"] = None
    paste(machine, "uv sync")
    follow_the_advice(project)
    assert paste(machine, f"uv sync -q && uv run python -c '{WORKS}'") == "2.12.0+xpu\n"
    assert project.fix("--yes", "--json").json["steps"] == []


def test_a_poetry_project(machine, project):
    index.publish(project.server, "/xpu", [index.placeholder("3.7.1")])
    rigs.tool(sys.executable, "-m", "venv", project.root)  # With pip, as Poetry's own have.
    source = f'[[tool.poetry.source]]\nname = "usual"\nurl = "{project.server.url}/simple"\n'
    write_tree(machine.folder, {"pyproject.toml": PROJECT + source})
    machine.env.update(PATH=f"{SCRIPTS}:{rigs.rig('poetry')}/bin", POETRY_KEYRING_ENABLED="false")
    machine.env["COVERAGE_PROCESS_START"] = None
    paste(machine, "poetry install --no-root")
    follow_the_advice(project)
    check = f"poetry sync -q --no-root && poetry run python -c '{WORKS}'"
    assert paste(machine, check) == "2.12.0+xpu\n"


@pytest.mark.parametrize("tool", ["uv", "Poetry"])
def test_the_manuals_recipes_for_a_new_project(machine, project, tool):
    """An empty wheel stands for this package, whose dependencies this index lacks."""
    name, content = index.wheel("level-zero-sdk", "1")
    places = {"WHEEL": write_tree(machine.folder, {name: content}) / name}
    places["https://download.pytorch.org/whl/xpu"] = f"{project.server.url}/xpu"
    [lines], [commands] = (blocks(f"A {tool} project", kind, **places) for kind in ("toml", "sh"))
    start = PROJECT.replace('"torch==2.12.0+cu128", "xgrammar"', "")
    start += "[tool.poetry]\npackage-mode = false\n"
    start += f'[[tool.poetry.source]]\nname = "usual"\nurl = "{project.server.url}/simple"\n'
    write_tree(machine.folder, {"pyproject.toml": start + lines})
    index.publish(project.server, "/xpu", [index.placeholder("3.7.2")])
    machine.env.update(PATH=f"{SCRIPTS}:{rigs.rig('poetry')}/bin", POETRY_KEYRING_ENABLED="false")
    machine.env.update(UV_NO_CONFIG=None, COVERAGE_PROCESS_START=None)
    paste(machine, commands.replace("torch triton-xpu\n", "torch triton-xpu triton\n"))
    paste(machine, f"{tool.lower()} add xgrammar")
    assert paste(machine, f"{tool.lower()} run python -c '{WORKS}'") == "2.13.0+xpu\n"
    assert "level_zero_sdk" in project.packages()


@pytest.mark.parametrize(
    ("folder", "files", "words"),
    [
        ("app/.pixi/envs/default", {"app/pixi.toml": ""}, "[pypi-dependencies]"),
        ("app/.venv", {"app/pdm.lock": ""}, "[[tool.pdm.source]]"),
        ("virtualenvs/app-Ab_d1234-py3.11", {}, "[[tool.poetry.source]]"),
    ],
)
def test_other_tools_are_known_by_their_files(machine, project, folder, files, words):
    write_tree(machine.folder, files)
    environment = Environment(machine, project.server, "uv", folder)
    environment.install("torch==2.12.0+cpu")
    [step] = environment.fix("--yes", "--json").json["steps"]
    assert step["status"] == "skipped"
    assert words in step["summary"].splitlines()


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
    paste(machine, f"{command} --only=wheels --yes")
    assert project.packages()["torch"] == "2.12.0+xpu"
