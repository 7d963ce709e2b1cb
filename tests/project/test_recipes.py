"""Runs the commands of the README and each Linux recipe. test_wine.py runs those for Windows."""

import json
import os
import re
import shlex
import shutil
import sys
from importlib import metadata

import pytest
from support import rigs
from support.doctor import quick
from support.driver import RENDER_NODE
from support.helpers import LOADED, STANDIN_ALL, only, use_standin
from support.recipes import blocks
from support.zips import asset, read_tree, sdk_zip, write_tree

pytestmark = pytest.mark.linux
README = (rigs.ROOT / "README.md").read_text("utf-8")
NOTEBOOK = """
import json, sys
from jupyter_client.manager import start_new_kernel
manager, client = start_new_kernel()
outputs = []
def collect(message):
    outputs[-1] += message["content"].get("text", "") + message["content"].get("evalue", "")
try:
    for cell in json.loads(sys.argv[1]):
        if cell == "RESTART":
            manager.restart_kernel()
            client.wait_for_ready(120)
        else:
            outputs.append("")
            client.execute_interactive(cell, output_hook=collect, timeout=120)
finally:
    manager.shutdown_kernel(now=True)
print(json.dumps(outputs))
"""


class User:
    """An activated environment with a stand-in Triton 3.7.2, and an empty cache."""

    def __init__(self, machine, name, *, compiler=False, dependencies=True):
        self.machine = machine
        self.python = rigs.new_venv(machine.folder / name)
        if dependencies:
            rigs.uv(self.python, "install", *metadata.requires("level-zero-sdk"))
        # pip alone may reach its index, so it alone gets the tests' own variables.
        kept = [f"{k}={v}" for k, v in os.environ.items() if not k.startswith(("LZ_", "COVERAGE"))]
        pip = shlex.join([*kept, sys.executable, "-m", "pip", "--python", str(self.python)])
        script = f'#!/bin/sh\nexec /usr/bin/env -i LZ_SDK_BUNDLE="$LZ_SDK_BUNDLE" {pip} "$@"'
        (write_tree(self.python.parent, {"pip": script}) / "pip").chmod(0o755)
        path = [self.python.parent, only("rm", into=machine.folder / name / "tools")]
        self.env = {
            "PATH": ":".join(map(str, [*path, *([machine.env["PATH"]] if compiler else [])])),
            "LZ_SDK_CACHE": machine.folder / name / "cache",
            "TRITON_CACHE_DIR": machine.folder / name / "triton-cache",
            "COVERAGE_PROCESS_START": None,
        }

    def add_pip(self):
        import pip

        site = next(self.python.parents[1].glob("lib/*/site-packages"))
        shutil.copytree(os.path.dirname(pip.__file__), site / "pip")
        return self

    def paste(self, commands, *, check=True, **variables):
        done = self.machine.run("/bin/sh", "-ec", commands, **{**self.env, **variables})
        assert done.code == 0 or not check, done
        return done

    def run_triton(self, **variables):
        shutil.rmtree(self.env["TRITON_CACHE_DIR"], ignore_errors=True)
        return self.machine.run(self.python, "-c", STANDIN_ALL, **{**self.env, **variables})


@pytest.fixture
def places(machine, distributions):
    use_standin(machine)
    write_tree(machine.site, {"torch/version.py": "__version__ = '2.13.0+xpu'"})
    machine.env["LD_LIBRARY_PATH"] = rigs.rig("loader") / "lib"
    folders = {top: machine.folder / top[1:] for top in ("/opt/", "/tmp/", "/mnt/", "/build/")}
    return {"WHEEL": distributions["wheel"], **{k: f"{v}/" for k, v in folders.items()}}


@pytest.fixture
def release(github):
    github.release("1.28.2", content=sdk_zip("", rigs.real_sdk_files()))


def as_shell(dockerfile):
    return re.sub("(?m)^RUN ", "", re.sub("(?m)^ENV ", "export ", dockerfile))


@pytest.mark.usefixtures("warm_torch")
def test_the_readmes_program_launches_a_kernel_on_real_torch(machine):
    [program] = re.findall(r"(?s)```python\n(.*?)```", README)
    done = machine.py(program)
    assert done.out == "[0.0, 0.0, 0.0]\n", done.err  # This driver executes nothing.
    assert list(machine.folder.glob("*.aub"))  # The driver's log of the commands that it got.


def test_conda_uses_the_environments_own_sdk(machine, places):
    [commands] = blocks("conda", "sh", **places)
    prefix = machine.add_sdk("conda")
    done = User(machine, "user").add_pip().paste(commands, CONDA_PREFIX=prefix, PIP_NO_INDEX="1")
    assert done.out.endswith(f"\n{prefix}\n")


@pytest.mark.usefixtures("release")
def test_a_docker_image_builds_helpers_offline(machine, places):
    [dockerfile] = blocks("Docker", "dockerfile", **places)
    image = User(machine, "image", compiler=True)
    image.paste(as_shell(dockerfile))
    cache = machine.folder / "opt/level-zero-sdk"
    assert image.run_triton(LZ_SDK_CACHE=cache, LZ_SDK_OFFLINE="1") == LOADED


def test_docker_run_gets_the_render_nodes_group_as_a_number(machine):
    [command] = blocks("Docker", "sh")
    as_group_993 = rigs.works("unshare", "--map-user=1000", "--map-group=993")
    machine.wrapper = [*rigs.with_mounts(RENDER_NODE), *as_group_993]
    machine.use_system_programs()
    done = machine.run("/bin/sh", "-ec", f'docker() {{ echo "$@"; }}\n{command}')
    assert done.out == (
        "run --device /dev/dri --group-add 993 -v /dev/dri/by-path:/dev/dri/by-path "
        "--cap-add SYS_PTRACE IMAGE\n"
    )


@pytest.mark.usefixtures("release")
def test_an_image_with_no_compiler_loads_prebuilt_helpers(machine, places):
    [dockerfile] = blocks("An image with no compiler", "dockerfile", **places)
    build, rest = as_shell(dockerfile).split("\n", 1)
    image = User(machine, "image", compiler=True)
    image.paste(build)
    image.env["PATH"] = image.python.parent
    image.paste(rest)
    assert image.run_triton(LZ_SDK_MIRROR=machine.folder / "opt/level-zero") == LOADED


def test_a_lab_works_without_github_and_names_an_unreachable_share(machine, places):
    zipped = machine.add_zip("1.28.2")
    places[asset("X.Y.Z")] = zipped
    first, carried, client = blocks("A lab on Linux", "sh", **places)
    share = machine.folder / "mnt/share/level-zero"
    administrator = User(machine, "administrator", compiler=True)
    rigs.uv(administrator.python, "install", places["WHEEL"])
    done = administrator.paste(first, check=False, LZ_SDK_OFFLINE="1", LZ_SDK_CACHE=machine.cache)
    [advice] = re.findall(r"and add it:\n +(.*)", done.err)
    assert advice.replace("FILE", str(zipped)) == carried.strip()
    assert administrator.paste(carried).path == share / zipped.name

    laptop = User(machine, "laptop")
    laptop.paste(client)
    laptop.env["LZ_SDK_MIRROR"] = share
    assert laptop.run_triton() == LOADED
    share.rename(machine.folder / "unmounted")
    assert laptop.run_triton() == LOADED

    laptop.env["LZ_SDK_CACHE"] = machine.folder / "new-cache"
    unreachable = f"The mirror {share} is not a folder that can be reached"
    note = laptop.run_triton().err.rpartition("level-zero-sdk:")[2]
    assert unreachable in note
    assert "prebuild" not in note
    report = quick(machine, **laptop.env)
    for check in ("settings", "compiler", "sdk"):
        report.expect(check, "failure", unreachable)
        assert "prebuild" not in report[check]["fix"]


def test_a_portable_application_is_installed_offline_and_updated(machine, places):
    places["CHECKOUT"] = rigs.copy_checkout(machine.folder / "checkout")
    build, install = blocks("A portable application", "sh", **places)
    builder = User(machine, "builder", compiler=True)
    rigs.uv(builder.python, "install", places["WHEEL"])
    builder.paste(build, LZ_SDK_CACHE=machine.cache, LZ_SDK_OFFLINE="1")
    [bundled] = machine.folder.glob("build/wheels/level_zero_sdk-*+bundle*.whl")

    application = User(machine, "application", dependencies=False).add_pip()
    application.paste(install.replace("BUNDLED", str(places["WHEEL"])))
    assert "Failed to find C compiler" in application.run_triton(LZ_SDK_OFFLINE="1").err
    application.paste(install.replace("BUNDLED", str(bundled)))
    assert application.run_triton() == LOADED


@pytest.mark.usefixtures("release")
def test_github_actions_passes_the_sdk_to_later_steps(machine, places):
    [step] = blocks("GitHub Actions", "yaml", **places)
    User(machine, "runner").paste(re.findall("- run: (.*)", step)[0], GITHUB_ENV="variables")
    assert re.search("(?m)^ZE_PATH=.*sdk-1.28.2-", (machine.folder / "variables").read_text())


def test_cmake_builds_a_program_that_runs(machine):
    rigs.program("cmake")
    machine.use_system_programs()
    machine.cli("install", machine.add_zip("1.28.2", content=sdk_zip("", rigs.real_sdk_files())))
    project = "cmake_minimum_required(VERSION 3.18)\nproject(demo C)\nadd_executable(app m.c)\n"
    files = {"CMakeLists.txt": project + blocks("CMake", "cmake")[0]}
    write_tree(machine.folder, {**files, "m.c": (rigs.STANDINS / "program.c").read_text()})
    [commands] = blocks("CMake", "sh")
    assert "ZE_INCLUDE_DIR" in machine.run("cmake", "-B", "build").err
    without_loader = machine.run("/bin/sh", "-ec", commands)
    assert "loader-link: CMake cannot find the Level Zero loader" in without_loader.err
    machine.env["LD_LIBRARY_PATH"] = rigs.rig("loader") / "lib"
    assert machine.run("/bin/sh", "-ec", commands).code == 0
    assert machine.run("build/app").out.split()[0] == "zeInit"


def test_a_notebook_works_after_a_restart_or_after_arm(machine, places, mirror):
    """In a real Jupyter kernel, whose environment is not activated."""
    mirror.publish("1.28.2", content=sdk_zip("", rigs.real_sdk_files()))
    user = User(machine, "user", compiler=True).add_pip()
    rigs.uv(user.python, "install", "ipykernel")
    install, fix = blocks("Notebooks", "python", **places)
    fix = fix.replace("--yes", "--yes --only sdk")  # This machine's driver is not ours to change.
    [arm] = blocks("Frozen applications", "python")
    cells = [install, STANDIN_ALL, fix.replace("--yes", ""), fix, "RESTART", STANDIN_ALL]
    path = f"{machine.env['PATH']}:{only('sh', into=machine.folder / 'shell')}"

    def run(cells):
        variables = {**user.env, "PATH": path, "PIP_NO_INDEX": "1"}
        done = machine.run(user.python, "-c", NOTEBOOK, json.dumps(cells), **variables)
        assert done.code == 0, done.err
        return done.json

    _, before, unasked, fixed, after = run(cells)
    assert "level_zero/ze_api.h" in before
    assert "add --yes" in unasked
    assert "sdk-missing" in fixed
    assert after == LOADED[1]

    rigs.uv(user.python, "uninstall", "level-zero-sdk")
    shutil.rmtree(user.env["TRITON_CACHE_DIR"])
    assert run([install, arm, STANDIN_ALL])[-1] == LOADED[1]


def test_uninstalling_leaves_nothing_of_size(machine, places):
    user = User(machine, "user").add_pip()
    user.paste(f"pip install {places['WHEEL']} && lz-sdk install {machine.add_zip('1.28.2')}")
    [commands] = re.findall(r"(?s)## Uninstall\n.*?```sh\n(.*?)```", README)
    user.paste(commands.replace("uninstall", "uninstall --yes"))
    assert not any(read_tree(user.env["LZ_SDK_CACHE"]).values())
    assert not list(user.python.parents[1].rglob("*level_zero_sdk*"))
