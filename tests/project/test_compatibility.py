"""Holds today's code to the last release's names, and to what every release stored.

Each release's wheel is built from git history.
"""

import json
import os
import re
import shutil
import sys
from functools import cache

import pytest
from support import rigs, runtime, swap
from support.apt import apt_repository
from support.doctor import add_torch, doctor
from support.helpers import LOADED, STANDIN, STANDIN_ALL, only, shared_library, use_standin
from support.servers import Server
from support.zips import asset, python_zip, read_tree, release_in, sdk_zip, write_tree

import level_zero_sdk

pytestmark = [pytest.mark.linux, pytest.mark.xdist_group("release")]


RELEASES = FIRST, SECOND, THIRD, LAST = "4384773", "49a442e", "6afab35", "5f354c4"
WITH_A_GPU_RUNTIME = "40f60d8"  # 0.5.0
PUBLIC_NAMES = """
    import inspect, json, level_zero_sdk as lz
    names = {}
    for name in lz.__all__:
        parameters = inspect.signature(getattr(lz, name)).parameters.values()
        names[name] = [[p.name, str(p.kind), repr(p.default)] for p in parameters]
        names[f"fields of {name}"] = getattr(getattr(lz, name), "_fields", None)
    error = lz.SdkError("it failed", "do this.")
    names["error"] = [error.problem, error.fix, str(error)]
    print(json.dumps(names))
"""


@pytest.fixture(scope="module")
def install_release(tmp_path_factory):
    """Call it for the Python of an environment that holds a release."""

    @cache
    def install(release):
        folder = tmp_path_factory.mktemp("release")
        command = [rigs.program("git"), "archive", "--prefix=source/", "-o", folder / "source.tar"]
        if rigs.tool(*command, release, cwd=rigs.ROOT, check=False).returncode:
            rigs.missing(f"this checkout's history lacks {release}")
        rigs.tool("tar", "-xf", "source.tar", cwd=folder)
        python = rigs.new_venv(folder / "venv")
        rigs.uv(python, "install", "--compile-bytecode", folder / "source")
        return python

    return install


@pytest.fixture
def released(install_release):
    return install_release(LAST)


@pytest.fixture(params=RELEASES)
def writer(install_release, request):
    return install_release(request.param)


def test_doctor_checks_an_environment_that_holds_the_release(machine, released):
    machine.install("1.21.1")
    report = doctor(machine, "--quick", "--python", released)
    report.expect("hook", "ok")
    report.expect("sdk", "ok", "1.21.1")


def on_both(machine, released, action):
    """What the action gives with the release, and with today's code."""
    results = []
    for python in (released, sys.executable):
        machine.python = python
        results.append(action())
    return results


def assert_kept(old, new):
    """Every field of the old value is in the new one, and has the same value."""
    if isinstance(old, dict):
        for name in old:
            assert_kept(old[name], new[name])
    elif isinstance(old, list):
        for old_item, new_item in zip(old, new, strict=True):
            assert_kept(old_item, new_item)
    else:
        assert old == new


def test_the_release_and_the_checkout_are_different_code(machine, released):
    code = "import level_zero_sdk; print(level_zero_sdk.__file__)"
    old, new = on_both(machine, released, lambda: machine.py(code).path)
    assert old.is_relative_to(released.parents[1])
    assert new.is_relative_to(sys.prefix)


def test_public_names_keep_their_arguments(machine, released):
    old, new = on_both(machine, released, lambda: machine.py(PUBLIC_NAMES).json)
    assert {"find", "ensure", "activate", "Sdk", "SdkError"} < set(old)
    assert len([name for name in old if name.startswith("fields of")]) == 9
    assert_kept(old, new)


def test_commands_flags_choices_and_variables_are_kept(machine, released):
    def words(*command):
        text = re.sub("(?m)^  lz-sdk .*", "", machine.cli(*command, "--help").out)  # Examples.
        found = set(re.findall(r"(?<![\w-])--?[a-z][\w-]*|LZ_SDK_\w+", text))
        for choices in re.findall(r"\{(.*?)\}", text):
            found.update(choices.split(","))
        return found

    machine.python = released
    commands = re.findall(r"^    (\w+)  ", machine.cli("--help").out, re.MULTILINE)
    assert len(commands) == 11
    for command in [[], *([name] for name in commands)]:
        old, new = on_both(machine, released, lambda command=command: words(*command))
        assert "--help" in old
        assert old <= new, command


@pytest.mark.parametrize(
    "words",
    [
        *(["nonsense"], ["path", "--lib", "--include"], ["run"], ["install", "--sha256", "x"]),
        *(["install", "banana"], ["install", "1.2.3"], ["mirror", "1.2.3"], ["run", "gone"]),
        *(["path"], ["-q", "path", "--lib"], ["path", "-v", "--include"], ["list"], ["clean"]),
        *(["install"], ["run", "--", "/bin/sh", "-c", "echo $ZE_PATH; exit 7"], ["explain"]),
    ],
    ids=" ".join,
)
def test_exit_codes_and_results_are_kept(machine, released, words):
    machine.install("1.21.1")
    machine.env["LZ_SDK_OFFLINE"] = "1"
    old, new = on_both(machine, released, lambda: machine.cli(*words))
    assert old.code == new.code
    assert old.out == new.out


@pytest.mark.parametrize(
    "words", [["path", "--json"], ["list", "--json"], ["env", "--shell", "json"]], ids=" ".join
)
def test_json_fields_are_kept(machine, released, words):
    machine.install("1.21.1")
    machine.install("1.22.1")
    assert_kept(*on_both(machine, released, lambda: machine.cli(*words).json))


def test_doctors_fields_and_ids_are_kept(machine, released):
    old, new = on_both(machine, released, lambda: machine.cli("doctor", "--quick", "--json"))
    assert old.code == new.code == 1
    assert set(old.json) <= set(new.json)
    fields = {check["id"]: list(check) for check in new.json["checks"]}
    assert len(old.json["checks"]) == 29
    for check in old.json["checks"]:
        assert fields[check["id"]] == list(check)


@pytest.mark.usefixtures("released")  # So the history has it.
def test_each_documented_symptom_keeps_its_cause():
    page = rigs.tool(rigs.program("git"), "show", f"{LAST}:docs/troubleshooting.md", cwd=rigs.ROOT)
    rows = re.findall(r"(?m)^#### ([\w-]+)\n\n> `(.*)`$", page.stdout)
    assert len(rows) > 30
    for cause, symptom in rows:
        assert level_zero_sdk.explain(symptom)[0].id == cause


def test_a_releases_cache_works_offline(machine, mirror, writer):
    mirror.publish("1.21.1")
    mirror.publish("1.22.1")
    machine.set_loader("1.21.1")
    machine.add_triton()
    machine.python = writer
    root = machine.import_triton().path
    pinned = machine.cli("path", LZ_SDK_VERSION="1.22.1").path
    listing = machine.cli("list", "--json").json["entries"]
    inherited = machine.environ_after("import triton", ZE_PATH="dead")

    machine.python = sys.executable
    machine.env.update(LZ_SDK_OFFLINE="1", LZ_SDK_MIRROR=None)
    before = machine.snapshot(root)
    assert machine.import_triton() == (0, f"{root}\n", "")
    assert machine.cli("path", LZ_SDK_VERSION="1.22.1").path == pinned
    assert machine.cli("list", "--json").json["entries"] == listing
    assert machine.cli("path", "--json", **inherited).json["origin"] == "cache"
    assert machine.cli("clean").code == 0
    assert machine.entries() == [root]
    assert machine.snapshot(root) == before


def test_a_releases_mirror_works_offline_and_can_be_added_to(machine, mirror, writer):
    mirror.publish("1.21.1")
    mirror.publish("1.22.1")
    share = machine.folder / "share"
    machine.python = writer
    assert machine.cli("mirror", share, "1.21.1").code == 0
    machine.python = sys.executable
    assert machine.cli("mirror", share, "1.22.1").code == 0
    assert read_tree(share)[asset("1.21.1")] == sdk_zip("1.21.1")

    machine.env.update(LZ_SDK_OFFLINE="1", LZ_SDK_MIRROR=share)
    for version in ("1.21.1", "1.22.1"):
        root = machine.cli("path", LZ_SDK_VERSION=version).path
        manifest = json.loads((root / "manifest.json").read_text())
        assert release_in(root) == version
        assert manifest["source"] == os.fspath(share / asset(version))


def test_a_torch_install_that_a_release_left_unfinished_is_recovered(machine, released):
    with Server() as server:
        swap.fill(server)
        environment = swap.old_environment(machine, server, "uv")
        with swap.at_the_download(environment, python=released) as child:
            swap.kill(child)
        assert not environment.imports_torch()
        write_tree(environment.site, {"mine.py": ""})
        assert environment.fix("--yes").code == 0
    swap.assert_new(environment)
    assert (environment.site / "mine.py").exists()


def test_a_releases_gpu_runtime_is_used_but_not_by_a_new_venv(machine, install_release):
    old_site = next(install_release(WITH_A_GPU_RUNTIME).parents[1].glob("lib/*/site-packages"))
    site = runtime.use_own_venv(machine)
    todays = (site / "tests.pth").read_text()
    (site / "tests.pth").write_text(f"import site; site.addsitedir({str(old_site)!r})")
    shutil.copytree(old_site / "level_zero_sdk", machine.site / "level_zero_sdk")
    runtime.standin_loader(machine.folder / "loader" / runtime.LIBRARIES, "1.30.0")
    runtime.standin_driver(machine.folder / "driver/usr/lib")
    shared_library(machine.folder / "driver/usr/lib/libigc-clang.so")
    runtime.as_a_user_with_a_gpu(machine)
    fix = ["fix", "--only=loader", "--yes", "--json"]
    with Server() as server:
        for part in ("loader", "driver"):
            runtime.pin(
                machine, server, part, "1.30.0", [runtime.pack(machine.folder / part, part)]
            )
        # Today's `fix` must not write a state file that the release's hook cannot find.
        new = shutil.copytree(level_zero_sdk.__path__[0], machine.folder / "new/level_zero_sdk")
        shutil.copy(runtime.find_pins(machine), new / "_gpu_runtime/packages.json")
        command = [sys.executable, "-m", "level_zero_sdk", *fix, "--python", machine.python]
        [step] = machine.run(*command, PYTHONPATH=new.parent).json["steps"]
        assert "too old to load a GPU runtime" in step["summary"]
        assert machine.cli(*fix).code == 0
    add_torch(machine, "2.13.0+xpu")
    maps = "import torch; print(open('/proc/self/maps').read())"
    assert "libigc-clang.so" in machine.py(maps).out

    shutil.rmtree(machine.site / "level_zero_sdk")
    (site / "tests.pth").write_text(todays)
    done = machine.py(maps)
    assert "/runtime-loader-1.30.0" in done.out
    assert "libigc-clang.so" not in done.out
    assert done.err == ""
    assert machine.run(machine.python, "-m", "venv", "--without-pip", "venv").code == 0
    assert "/runtime-loader-1.30.0" in machine.py(maps).out

    shutil.rmtree(machine.folder / "venv")
    runtime.use_own_venv(machine)
    done = machine.py(maps)
    assert "/runtime-" not in done.out
    assert (done.code, done.err) == (0, "")


def test_the_releases_compiler_is_used(machine, released):
    use_standin(machine)
    machine.env["PATH"] = only("apt-get", "dpkg", "dpkg-deb", "tar", into=machine.folder / "slim")
    with apt_repository(machine, rigs.rig("compiler")):
        assert machine.run(released, "-c", STANDIN_ALL).out == LOADED[1]
    assert machine.py(STANDIN_ALL, LZ_SDK_OFFLINE="1", TRITON_CACHE_DIR="empty") == LOADED
    assert [entry["state"] for entry in machine.cli("list", "--json").json["compilers"]] == ["ok"]
    shutil.rmtree(machine.cache)


@pytest.mark.parametrize("release", [SECOND, THIRD, LAST])
def test_a_releases_helpers_and_headers_are_used(machine, install_release, debian_python, release):
    """Both sides run in Debian's Python, which has no headers."""
    old_site = next(install_release(release).parents[1].glob("lib/*/site-packages"))
    writer, reader = f"{machine.site}:{old_site}", machine.site
    use_standin(machine)
    machine.env.update(PATH=f"{machine.env['PATH']}:{machine.folder}/apt-tools", PYTHONPATH=writer)
    where = machine.py("import level_zero_sdk; print(level_zero_sdk.__file__)").path
    assert where.is_relative_to(old_site)
    share = write_tree(machine.folder / "share", {"python-3.13.2-amd64.zip": python_zip("3.13")})
    built = machine.cli("prebuild", "--into", "out", "--json").json["helpers"]
    assert machine.cli("mirror", "out", "--python", "3.13.2", LZ_SDK_MIRROR=share).code == 0
    written = machine.cli("list", "--json").json
    assert len(written["helpers"]) == 3
    assert len(written["python_headers"]) == 1

    machine.env.update(PYTHONPATH=reader, LZ_SDK_OFFLINE="1")
    listing = machine.cli("list", "--json").json
    for kind in ("entries", "helpers", "python_headers"):
        assert listing[kind] == written[kind]
    again = machine.cli("prebuild", "--into", "out", "--json").json["helpers"]
    assert again == [{**helper, "built": False} for helper in built]
    assert machine.py(STANDIN_ALL, PATH="", TRITON_CACHE_DIR="from-cache") == LOADED
    from_mirror = {"LZ_SDK_CACHE": "other", "LZ_SDK_MIRROR": "out", "TRITON_CACHE_DIR": "new"}
    assert machine.py(STANDIN_ALL, PATH="", **from_mirror) == LOADED
    copy = machine.cli("mirror", "copy", "--python", "3.13.2", LZ_SDK_MIRROR="out").path
    assert copy.read_bytes() == python_zip("3.13")
    launcher = "driver.compile_module_from_src('#include <Python.h>', '__triton_launcher')"
    assert machine.py(STANDIN + launcher) == (0, "", "")
    assert machine.cli("clean").code == 0
    assert_kept(written, machine.cli("list", "--json").json)
