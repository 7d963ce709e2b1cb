"""Environments that another tool keeps: real uv, Poetry, PDM and pixi projects, and `uvx`."""

import os
import re
import shutil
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


def assert_fixed(project, version):
    """Intel's builds outlast the tool's next run, and nothing is left to advise."""
    assert project.imported_torch() == version
    project.sync()
    assert project.imported_torch() == version
    assert project.cli("doctor", "--json").code == 0


@pytest.mark.parametrize("tool", TOOLS)
@pytest.mark.parametrize("release", ["2.12.0", "2.13.0"], ids=["no stub", "stub"])
def test_the_edit_fixes_this_system_and_changes_no_other(machine, server, tool, release):
    project = Project(machine, server, tool)
    project.create(f"=={release}")
    before = {system: project.locked(system) for system in ("mac", "arm")}
    assert "triton" in before["arm"]
    assert "triton" not in before["mac"]

    command = project.edit()
    edited = project.file.read_bytes()
    assert project.imported_torch() == ""
    assert project.edit() == command
    assert project.file.read_bytes() == edited
    project.paste(command)
    assert_fixed(project, f"{release}+xpu")
    project.add("other")  # The next change locks all systems again.
    assert project.imported_torch() == f"{release}+xpu"
    before = {system: {**versions, "other": "1"} for system, versions in before.items()}
    assert project.locked("mac") == before["mac"]
    if tool != "pdm":  # Its lock file has room for only one other system.
        assert project.locked("arm") == before["arm"]
    if tool != "pixi":  # That project does not list Windows.
        assert project.locked("windows")["torch"] == f"{release}+xpu"


@pytest.mark.parametrize("tool", ["uv", "poetry", "pdm"])
def test_a_range_gets_the_xpu_build_and_loses_the_triton_that_torch_brought(machine, server, tool):
    project = Project(machine, server, tool)
    project.create(">=2.12", dependents=[])
    mac = project.locked("mac")
    command = project.edit()
    assert len(command.splitlines()) == 1 or tool == "pdm"
    project.paste(command)
    assert_fixed(project, "2.13.0+xpu")
    assert project.locked("mac") == mac


def test_pixi_settings_in_pyproject_toml_are_edited(machine, server):
    project = Project(machine, server, "pixi", "pyproject.toml")
    project.create("==2.12.0")
    project.edit_and_sync()
    assert_fixed(project, "2.12.0+xpu")
    assert project.locked("mac")["torch"] == "2.12.0"


def test_pixi_changes_only_the_feature_that_has_torch(machine, server):
    project = Project(machine, server, "pixi")
    feature = '[feature.gpu.pypi-dependencies]\ntorch = "==2.12.0"\nxgrammar = "*"\n'
    project.write(["other"], f'{feature}[environments]\ngpu = ["gpu"]\n')
    project.paste("pixi install --environment gpu")
    project.root = project.root.with_name("gpu")
    project.edit_and_sync()
    assert project.imported_torch() == "2.12.0+xpu"
    assert project.locked("linux") == {"other": "1"}


OLD_TRITON = {
    "uv": '[tool.uv.sources]\npytorch-triton-xpu = { index = "xpu" }\n'
    '[[tool.uv.index]]\nname = "xpu"\nurl = "URL/xpu"\nexplicit = true\n',
    "poetry": '[[tool.poetry.source]]\nname = "xpu"\nurl = "URL/xpu"\npriority = "explicit"\n'
    '[tool.poetry.dependencies]\npytorch-triton-xpu = { source = "xpu" }\n',
    "pdm": '[[tool.pdm.source]]\nname = "old"\ntype = "find_links"\n'
    'url = "URL/xpu/pytorch-triton-xpu/"\n',
    "pixi": "[target.linux-64.pypi-dependencies]\n"
    'pytorch_triton_xpu = { version = "==3.5.0", index = "URL/xpu" }\n',
}


@pytest.mark.parametrize("tool", TOOLS)
def test_a_conflicting_triton_pin_is_removed_and_stays_away(machine, server, tool):
    project = Project(machine, server, tool)
    pins = [] if tool == "pixi" else ["pytorch-triton-xpu==3.5.0"]
    project.create("==2.12.0", OLD_TRITON[tool], dependents=pins)
    assert list(project.root.glob("lib/*/site-packages/pytorch_triton_xpu-*"))
    project.edit_and_sync()
    assert_fixed(project, "2.12.0+xpu")
    assert not list(project.root.glob("lib/*/site-packages/pytorch_triton_xpu-*"))


def test_an_overwritten_triton_is_restored_beside_the_right_torch(machine, server):
    project = Project(machine, server, "uv")
    sources = '[tool.uv.sources]\ntorch = { index = "xpu" }\ntriton-xpu = { index = "xpu" }\n'
    xpu_index = '[[tool.uv.index]]\nname = "xpu"\nurl = "URL/xpu"\nexplicit = true\n'
    project.create("==2.12.0+xpu", sources + xpu_index, dependents=["triton-xpu"])
    project.add("xgrammar")
    assert project.imported_torch() == ""
    project.edit_and_sync()
    assert_fixed(project, "2.12.0+xpu")
    assert sources in project.file.read_text()
    assert project.file.read_text().count(f"{server.url}/xpu") == 1


class TestConsent:
    @pytest.fixture
    def project(self, machine, server):
        project = Project(machine, server, "uv")
        project.create("==2.12.0", dependents=[])
        return project

    def answer(self, project, text, *flags):
        import pty  # Windows collects this file too, and has no such module.

        keyboard, terminal = pty.openpty()
        os.write(keyboard, text.encode())
        project.machine.wrapper = ["/bin/sh", "-c", f'exec "$@" <{os.ttyname(terminal)}', "sh"]
        done = project.cli("fix", "--json", *flags)
        os.close(keyboard)
        os.close(terminal)
        return done

    @pytest.mark.parametrize(
        ("answer", "flags", "status", "questions"),
        [
            ("y\n", ["--yes"], "skipped", 0),
            ("y\n", ["--dry-run"], "skipped", 0),
            ("y\n", ["--dry-run", "--edit-project", "--yes"], "planned", 0),
            ("n\n", [], "skipped", 1),
        ],
    )
    def test_without_consent_only_the_diff_is_shown(
        self, project, answer, flags, status, questions
    ):
        before = project.file.read_bytes()
        done = self.answer(project, answer, *flags)
        assert project.file.read_bytes() == before
        assert done.code == 1
        assert done.err.count("[y/N]") == questions
        [step] = done.json["steps"]
        assert step["status"] == status
        assert "+[[tool.uv.index]]" in step["summary"].splitlines()
        assert "+[[tool.uv.index]]" in done.err.splitlines()

    def test_the_question_names_the_file(self, project):
        done = self.answer(project, "y\n")
        assert done.err.count("[y/N]") == 1
        assert f"{project.file}? [y/N]" in done.err
        assert [step["status"] for step in done.json["steps"]] == ["done", "skipped"]
        assert "torch==2.12.0+xpu" in project.file.read_text()

    def test_the_login_of_the_index_is_not_written_or_shown(self, project):
        url = project.url.replace("://", "://me:s3cret@")
        project.machine.env["LZ_SDK_TORCH_INDEX"] = f"{url}/xpu"
        done = project.cli("fix", "--edit-project", "--json")
        assert f'url = "{project.url}/xpu"' in project.file.read_text()
        assert "s3cret" not in done.out + done.err + project.file.read_text()
        assert "own login" in done.json["steps"][-1]["summary"]

    def test_a_failed_write_fails_the_step_and_can_be_repeated(self, project):
        before = project.file.read_bytes()
        project.machine.wrapper = ["/bin/sh", "-c", 'ulimit -f 1; exec "$@"', "sh"]  # 512 bytes.
        [step] = project.cli("fix", "--edit-project", "--json").json["steps"]
        assert step["status"] == "failed"
        assert f"Cannot write {project.file}" in step["summary"]
        assert project.file.read_bytes() == before
        assert not list(project.file.parent.glob(".draft*"))
        project.machine.wrapper = []
        project.edit_and_sync()
        assert project.imported_torch() == "2.12.0+xpu"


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
    project.edit_and_sync()
    assert_fixed(project, "2.12.0+xpu")
    assert project.locked("arm")["torch"] == "2.12.0+cu128"
    assert "empty" not in project.locked("arm")["triton"]


def test_a_package_that_is_added_later_brings_no_other_triton(machine, server):
    project = Project(machine, server, "uv")
    project.create("==2.12.0", dependents=[])
    project.edit_and_sync()
    project.add("xgrammar")
    assert_fixed(project, "2.12.0+xpu")


def test_a_poetry_project_is_edited_again_when_a_later_package_brings_another_triton(
    machine, server
):
    project = Project(machine, server, "poetry")
    project.create("==2.12.0", dependents=[])
    project.edit_and_sync()
    project.add("xgrammar")
    assert project.imported_torch() == ""
    project.edit_and_sync()
    assert_fixed(project, "2.12.0+xpu")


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
def test_the_manuals_recipe_for_a_new_project_works(machine, server, tool):
    project = Project(machine, server, tool.lower())
    follow_the_manual(project, f"A new {tool} project")
    project.add("xgrammar")
    assert project.imported_torch() == "2.13.0+xpu"
    assert project.locked("mac") == {"torch": "2.13.0", "xgrammar": "1", "level-zero-sdk": "1"}
    assert project.locked("arm")["triton"] == "3.7.0"


def test_the_manuals_extras_work_for_each_vendor(machine, server):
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
    assert "in the project's folder" in step["summary"]


def test_poetrys_central_environment_belongs_only_to_its_own_project(machine, server):
    project = Project(machine, server, "poetry")
    project.write(["torch==2.12.0"], "")
    shutil.rmtree(project.root)
    machine.env["POETRY_VIRTUALENVS_USE_POETRY_PYTHON"] = "true"
    project.sync()
    project.root = project.paste("poetry env info --path").strip()
    files = {
        name: (machine.folder / name).read_bytes() for name in ("pyproject.toml", "poetry.lock")
    }
    other = write_tree(machine.folder / "other", files)

    machine.wrapper = ["/bin/sh", "-c", 'cd other && exec "$@"', "sh"]
    project.edit()
    assert (other / "pyproject.toml").read_bytes() == files["pyproject.toml"]
    assert "2.12.0+xpu" in project.file.read_text()


@pytest.fixture
def project(machine):
    with Server() as server:
        index.fill(server)
        yield Environment(machine, server, "uv", ".venv")


def test_under_uvx_the_advice_names_the_users_environment(machine, project, distributions):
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
