"""Which change a project's file gets, and how that change is shown and written."""

import os
import re
import stat

import pytest
from packaging.requirements import Requirement
from support import rigs

from level_zero_sdk._errors import SdkError
from level_zero_sdk._torch_install import CannotChange, project_file, projects, toml_edits
from level_zero_sdk._torch_install.project_file import ProjectEdit
from level_zero_sdk._torch_install.project_requirements import (
    OTHER_SYSTEMS,
    XPU_SYSTEMS,
    Needs,
    resolve_conflicts,
)

INDEX = "https://index.example/xpu"
NEEDS = Needs(
    xpu_index=INDEX,
    pages={name: f"{INDEX}/{name}/" for name in ("torch", "triton", "triton-xpu")},
    builds=[Requirement("torch==2.13.0+xpu")],
    triton=Requirement("triton-xpu==3.7.2"),
    stub=None,
    others=[],
)
PROJECT = '[project]\nname = "app"\ndependencies = ["torch"]\n'


def plan_edit(folder, text, tool="uv", needs=NEEDS):
    file = folder / "pyproject.toml"
    file.write_bytes(text.encode())
    (folder / f"{tool}.lock").touch()
    return projects.plan_edit(projects.Project(tool, file), needs)


@pytest.mark.parametrize(
    ("line", "result"),
    [
        ("torch>=2", ["torch>=2"]),
        ("torch==2.13.0", ["torch==2.13.0"]),
        ("torch==2.13.0+xpu", ["torch==2.13.0+xpu"]),
        ("torch==2.13.0+cu128", [f"torch==2.13.0+cu128 ; {OTHER_SYSTEMS}"]),
        ("torch @ file:///t.whl", [f"{Requirement('torch @ file:///t.whl')} ; {OTHER_SYSTEMS}"]),
        ("triton==3.7.0", [f"triton==3.7.0 ; {OTHER_SYSTEMS}"]),
        ("triton==3.7.1+xpu", []),
        ("PyTorch_Triton_XPU", []),
        ("triton-xpu==3.6.0", []),
        ("triton-xpu==3.7.2", ["triton-xpu==3.7.2"]),
        ("-e file:///elsewhere", ["-e file:///elsewhere"]),
        ({"include-group": "torch"}, [{"include-group": "torch"}]),
    ],
)
def test_only_a_conflicting_requirement_is_limited_or_removed(line, result):
    project = {"dependency-groups": {"gpu": [line]}}
    resolve_conflicts(project, NEEDS)
    assert project == {"dependency-groups": {"gpu": result}}


@pytest.mark.parametrize("tool", ["uv", "poetry", "pdm", "pixi"])
def test_doctor_proposes_no_edit_after_fix_has_pinned_the_stub_package(tmp_path, tool):
    with_index = NEEDS._replace(stub=Requirement("triton==3.7.2+xpu"))
    edited = plan_edit(tmp_path, PROJECT, tool, with_index)[0].after.decode()
    assert "3.7.2+xpu" in edited
    edit, sync = plan_edit(tmp_path, edited, tool)
    assert edit is None
    assert sync[0].commands[0][0] == tool


@pytest.mark.parametrize("project", ["[tool.uv]\n", '[project]\ndynamic = ["dependencies"]\n'])
def test_a_project_without_its_own_array_gets_a_group(tmp_path, project):
    edit, _ = plan_edit(tmp_path, project)
    values = toml_edits.parse(edit.after)
    assert f"torch==2.13.0+xpu ; {XPU_SYSTEMS}" in values["dependency-groups"]["dev"]
    assert toml_edits.get(values, "project.dependencies") is None


def test_the_sync_includes_the_extra_that_has_torch(tmp_path):
    _, sync = plan_edit(tmp_path, '[project.optional-dependencies]\ngpu = ["torch"]\n')
    assert sync[0].commands == (("uv", "sync", "--extra", "gpu"),)


@pytest.mark.parametrize(
    ("tool", "text", "cause"),
    [
        ("uv", '[project]\ndependencies = ["torch==2.9.1+cpu"]', "requires torch==2.9.1+cpu"),
        ("uv", '[project]\ndependencies = ["torch<2.13"]', "requires torch<2.13"),
        ("uv", '[project.optional-dependencies]\na = ["torch"]\nb = ["torch"]', "extras a and b"),
        (
            "uv",
            '[dependency-groups]\na = ["torch"]\nb = ["torch"]\n'
            '[tool.uv]\nconflicts = [[{ group = "a" }, { group = "b" }]]',
            "groups a and b",
        ),
        (
            "pixi",
            '[tool.pixi.feature]\na.pypi-dependencies.torch = "*"\nb.pypi-dependencies.torch = "*"',
            "features a and b",
        ),
        ("uv", '[project]\ndependencies = "torch"', "wrong type"),
        ("uv", "", "pyproject.toml is empty"),
    ],
)
def test_a_file_that_must_not_be_changed_gets_a_reason(tmp_path, tool, text, cause):
    with pytest.raises(CannotChange, match=re.escape(cause)):
        plan_edit(tmp_path, text, tool)


@pytest.mark.parametrize(("tool", "version"), [("uv", "2.13.0+cu128"), ("pdm", "2.13.0")])
def test_the_extras_of_a_limited_pin_still_apply_to_the_xpu_build(tmp_path, tool, version):
    edit, _ = plan_edit(tmp_path, f'[project]\ndependencies = ["torch[a]=={version}"]\n', tool)
    assert toml_edits.parse(edit.after)["project"]["dependencies"][:2] == [
        f"torch[a]=={version} ; {OTHER_SYSTEMS}",
        f"torch[a]==2.13.0+xpu ; {XPU_SYSTEMS}",
    ]


def test_pixis_entry_keeps_the_users_spelling(tmp_path):
    table = "tool.pixi.target.linux-64.pypi-dependencies"
    edit, _ = plan_edit(tmp_path, f'{PROJECT}[{table}]\ntriton_xpu = "*"\n', "pixi")
    entries = toml_edits.get(toml_edits.parse(edit.after), table)
    assert entries.keys() == {"torch", "triton_xpu"}
    assert entries["triton_xpu"]["index"] == INDEX


def test_the_projects_own_index_is_reused_with_its_login(tmp_path):
    index = '[[tool.uv.index]]\nname = "mine"\nurl = "https://me:s3cret@index.example/xpu/"\n'
    edit, _ = plan_edit(tmp_path, PROJECT + index)
    uv = toml_edits.parse(edit.after)["tool"]["uv"]
    assert [each["name"] for each in uv["index"]] == ["mine"]
    assert uv["sources"]["torch"][0]["index"] == "mine"


def test_the_diff_hides_credentials_in_the_lines_that_change(tmp_path):
    source = "{ name = 'a', url = 'https://me:s3cret@a.example/?k=s3cret', password = 's3cret' }"
    edit, _ = plan_edit(
        tmp_path, f'{PROJECT}token = "s3cret"\n[tool.pdm]\nsource = [{source}]\n', "pdm"
    )
    assert edit.after.count(b"s3cret") == 4
    assert "https://a.example/" in "".join(project_file.format_diff(edit))
    assert "s3cret" not in "".join(project_file.format_diff(edit))


def test_each_hunk_of_the_diff_names_its_table(tmp_path):
    edit = ProjectEdit(tmp_path / "pixi.toml", b"[a]\r\nx = 1\r\n", b"[a]\r\nx = 2\r\n", {})
    expected = ["--- pixi.toml", "+++ pixi.toml", "@@ -2 +2 @@ [a]", "-x = 1", "+x = 2"]
    assert project_file.format_diff(edit) == expected


@pytest.fixture
def edit(tmp_path):
    file = tmp_path / "pyproject.toml"
    file.write_bytes(b"old")
    return ProjectEdit(file, b"old", b"new", {"empty.whl": b"wheel"})


def test_the_write_leaves_only_the_planned_files(edit, tmp_path):
    project_file.write(edit)
    found = {file.name: file.read_bytes() for file in tmp_path.iterdir()}
    assert found == {"pyproject.toml": b"new", "empty.whl": b"wheel"}


def test_a_file_that_changed_since_the_plan_is_not_written(edit, tmp_path):
    edit.file.write_bytes(b"the user's")
    with pytest.raises(SdkError, match="changed after the diff"):
        project_file.write(edit)
    assert edit.file.read_bytes() == b"the user's"
    assert list(tmp_path.iterdir()) == [edit.file]


@pytest.mark.linux
def test_a_link_and_the_mode_are_kept_and_a_reader_sees_no_partial_file(edit, tmp_path):
    (tmp_path / "shared").mkdir()
    target = edit.file.rename(tmp_path / "shared/real.toml")
    edit.file.symlink_to(target)
    target.chmod(0o640)
    os.utime(target, (1, 1))
    with open(target, "rb") as reader:
        project_file.write(edit)
        assert reader.read() == b"old"
    assert edit.file.is_symlink()
    assert target.read_bytes() == b"new"
    assert stat.S_IMODE(target.stat().st_mode) == 0o640
    assert target.stat().st_mtime > 1  # uv goes by this time.
    assert (tmp_path / "empty.whl").exists()


@pytest.mark.linux
def test_a_read_only_file_is_not_replaced(edit, machine):
    edit.file.chmod(0o444)
    machine.wrapper = rigs.unprivileged()  # root may write to any file.
    write = """
        import pathlib, sys
        from level_zero_sdk._torch_install.project_file import ProjectEdit, write
        write(ProjectEdit(pathlib.Path(sys.argv[1]), b"old", b"new", {}))
    """
    done = machine.py(write, edit.file)
    assert f"Cannot write {edit.file}: Permission denied" in done.err
    assert edit.file.read_bytes() == b"old"
