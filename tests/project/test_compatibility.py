"""Holds today's code against each released wheel, which is built from git history."""

import json
import os
import re
import sys
from functools import cache
from typing import NamedTuple

import pytest
from support import rigs
from support.doctor import doctor
from support.helpers import LOADED, STANDIN, STANDIN_ALL, use_standin
from support.logs import FAILURES
from support.zips import asset, python_zip, read_tree, release_in, sdk_zip, write_tree

import level_zero_sdk

pytestmark = [pytest.mark.linux, pytest.mark.xdist_group("release")]


class Release(NamedTuple):
    commit: str
    names: int
    commands: int
    checks: int
    causes: int
    print_causes: str


FIRST = Release(
    "4384773", 5, 9, 24, 21, "from level_zero_sdk._diagnose.causes import FIXES; print(*FIXES)"
)
SECOND = Release(
    *("49a442e", 9, 10, 25, 29),
    "from level_zero_sdk._problems.table import PROBLEMS; print(*(p.id for p in PROBLEMS))",
)
PUBLIC_NAMES = """
    import inspect, json, level_zero_sdk as lz
    names = {}
    for name in lz.__all__:
        parameters = inspect.signature(getattr(lz, name)).parameters.values()
        names[name] = [[p.name, str(p.kind), repr(p.default)] for p in parameters]
        names[f"fields of {name}"] = getattr(getattr(lz, name), "_fields", None)
    error = lz.SdkError("it failed", "do this")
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
        if rigs.tool(*command, release.commit, cwd=rigs.ROOT, check=False).returncode:
            rigs.missing(f"this checkout's history lacks {release.commit}")
        rigs.tool("tar", "-xf", "source.tar", cwd=folder)
        python = rigs.new_venv(folder / "venv")
        rigs.uv(python, "install", "--compile-bytecode", folder / "source")
        return python

    return install


@pytest.fixture(params=[FIRST, SECOND], ids=lambda release: release.commit)
def release(request):
    return request.param


@pytest.fixture
def released(install_release, release):
    return install_release(release)


def test_doctor_checks_an_environment_that_holds_the_release(machine, release, released):
    machine.install("1.21.1")
    report = doctor(machine, "--quick", "--python", released)
    if release == FIRST:
        report.expect("hook", "warning", "older level-zero-sdk")
    else:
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


def test_the_two_sides_are_different_code(machine, released):
    code = "import level_zero_sdk; print(level_zero_sdk.__file__)"
    old, new = on_both(machine, released, lambda: machine.py(code).path)
    assert old.is_relative_to(released.parents[1])
    assert new.is_relative_to(sys.prefix)


def test_public_names_and_their_arguments(machine, release, released):
    old, new = on_both(machine, released, lambda: machine.py(PUBLIC_NAMES).json)
    assert {"find", "ensure", "activate", "Sdk", "SdkError"} < set(old)
    assert len([name for name in old if name.startswith("fields of")]) == release.names
    assert_kept(old, new)


def test_commands_flags_choices_and_variables(machine, release, released):
    def words(*command):
        text = machine.cli(*command, "--help").out
        found = set(re.findall(r"(?<![\w-])--?[a-z][\w-]*|LZ_SDK_\w+", text))
        for choices in re.findall(r"\{(.*?)\}", text):
            found.update(choices.split(","))
        return found

    machine.python = released
    commands = re.findall(r"^    (\w+)  ", machine.cli("--help").out, re.MULTILINE)
    assert len(commands) == release.commands
    for command in [[], *([name] for name in commands)]:
        old, new = on_both(machine, released, lambda command=command: words(*command))
        assert "--help" in old
        assert old <= new, command


@pytest.mark.parametrize(
    "words",
    [
        *([], ["nonsense"], ["path", "--lib", "--include"], ["run"], ["install", "--sha256", "x"]),
        *(["install", "banana"], ["install", "1.2.3"], ["mirror", "1.2.3"], ["run", "gone"]),
        *(["path"], ["-q", "path", "--lib"], ["path", "-v", "--include"], ["list"], ["clean"]),
        *(["install"], ["run", "--", "/bin/sh", "-c", "echo $ZE_PATH; exit 7"], ["explain"]),
    ],
    ids=" ".join,
)
def test_exit_codes_and_results(machine, released, words):
    machine.install("1.21.1")
    machine.env["LZ_SDK_OFFLINE"] = "1"
    old, new = on_both(machine, released, lambda: machine.cli(*words))
    assert old.code == new.code
    assert old.out == new.out


@pytest.mark.parametrize(
    "words", [["path", "--json"], ["list", "--json"], ["env", "--shell", "json"]], ids=" ".join
)
def test_json_fields(machine, released, words):
    machine.install("1.21.1")
    machine.install("1.22.1")
    assert_kept(*on_both(machine, released, lambda: machine.cli(*words).json))


def test_doctors_fields_and_ids(machine, release, released):
    old, new = on_both(machine, released, lambda: machine.cli("doctor", "--quick", "--json"))
    assert old.code == new.code == 1
    assert set(old.json) <= set(new.json)
    assert len(old.json["checks"]) == release.checks
    for old_check, new_check in zip(old.json["checks"], new.json["checks"], strict=False):
        assert old_check["id"] == new_check["id"]
        assert list(old_check) == list(new_check)


def test_cause_ids_and_their_fields(machine, release, released):
    causes = machine.run(released, "-c", release.print_causes).out.split()
    assert len(causes) == release.causes
    for cause in causes:
        log = FAILURES[cause][0].encode()
        done = machine.run(released, "-m", "level_zero_sdk", "explain", "--json", stdin=log)
        old, new = done.json["causes"][0], level_zero_sdk.explain(log)[0]
        assert old["id"] == new.id == cause
        assert list(old) == list(new._fields)


@pytest.fixture(params=["the release writes", "today's code writes"])
def sides(request, released):
    """The writer's Python and the reader's."""
    if request.param == "the release writes":
        return released, sys.executable
    return sys.executable, released


def test_a_cache_serves_the_other_side_offline(machine, mirror, sides):
    writer, reader = sides
    mirror.publish("1.21.1")
    mirror.publish("1.22.1")
    machine.set_loader("1.21.1")
    machine.add_triton()
    machine.python = writer
    root = machine.import_triton().path
    pinned = machine.cli("path", LZ_SDK_VERSION="1.22.1").path
    listing = machine.cli("list", "--json").json["entries"]
    inherited = machine.environ_after("import triton", ZE_PATH="dead")

    machine.python = reader
    machine.env.update(LZ_SDK_OFFLINE="1", LZ_SDK_MIRROR=None)
    before = machine.snapshot(root)
    assert machine.import_triton() == (0, f"{root}\n", "")
    assert machine.cli("path", LZ_SDK_VERSION="1.22.1").path == pinned
    assert machine.cli("list", "--json").json["entries"] == listing
    assert machine.cli("path", "--json", **inherited).json["origin"] == "cache"
    assert machine.cli("clean").code == 0
    assert machine.entries() == [root]
    assert machine.snapshot(root) == before

    machine.python = writer
    assert machine.import_triton() == (0, f"{root}\n", "")


def test_a_mirror_serves_the_other_side_offline(machine, mirror, sides):
    writer, reader = sides
    mirror.publish("1.21.1")
    mirror.publish("1.22.1")
    share = machine.folder / "share"
    machine.python = writer
    assert machine.cli("mirror", share, "1.21.1").code == 0
    machine.python = reader
    assert machine.cli("mirror", share, "1.22.1").code == 0
    assert read_tree(share)[asset("1.21.1")] == sdk_zip("1.21.1")

    machine.env.update(LZ_SDK_OFFLINE="1", LZ_SDK_MIRROR=share)
    for machine.python, version in ((reader, "1.21.1"), (writer, "1.22.1")):
        root = machine.cli("path", LZ_SDK_VERSION=version).path
        manifest = json.loads((root / "manifest.json").read_text())
        assert release_in(root) == version
        assert manifest["source"] == os.fspath(share / asset(version))


def test_the_first_release_passes_over_helpers_and_pythons_headers(
    machine, install_release, debian_python
):
    released = install_release(FIRST)
    use_standin(machine)
    machine.env["PATH"] = f"{machine.env['PATH']}:{machine.folder}/apt-tools"
    share = machine.add_zip("1.22.1", f"share/{asset('1.22.1')}").parent
    write_tree(share, {"python-3.13.2-amd64.zip": python_zip("3.13")})
    assert machine.cli("prebuild", "--into", "out").code == 0
    assert (
        machine.cli("mirror", "out", "1.22.1", "--python", "3.13.2", LZ_SDK_MIRROR=share).code == 0
    )
    new_kinds = [*machine.cache.glob("helper-*"), *machine.cache.glob("python-*")]
    assert len(new_kinds) == 4

    machine.env.update(LZ_SDK_MIRROR="out", LZ_SDK_OFFLINE="1")
    old = [released, "-m", "level_zero_sdk"]
    assert [entry["state"] for entry in machine.run(*old, "list", "--json").json["entries"]] == [
        "ok"
    ]
    assert release_in(machine.run(*old, "install", "1.22.1").path) == "1.22.1"
    index = (machine.folder / "out/SHA256SUMS").read_text()
    assert machine.run(*old, "mirror", "out").code == machine.run(*old, "clean", "--all").code == 0
    assert (machine.folder / "out/SHA256SUMS").read_text() == index
    assert all(path.exists() for path in new_kinds)
    assert machine.py(STANDIN_ALL, PATH="", LZ_SDK_MIRROR=None) == LOADED


def test_a_release_passes_over_the_compiler(machine, released):
    machine.install("1.21.1")
    files = {"bin/g++": "", "manifest.json": json.dumps({"format": 1, "files": {}})}
    entry = write_tree(machine.cache / "compiler-debian_12-x86_64-linux-gnu-0123456789ab", files)
    assert len(machine.cli("list", "--json").json["compilers"]) == 1
    old = [released, "-m", "level_zero_sdk"]
    assert "compiler-" not in machine.run(*old, "list").out
    assert machine.run(*old, "clean", "--all").code == 0
    assert entry.exists()


@pytest.mark.parametrize("writer_is_old", [True, False])
def test_helpers_and_pythons_headers_serve_the_other_side(
    machine, install_release, debian_python, writer_is_old
):
    """Both sides run in Debian's Python, which has no headers."""
    old_site = next(install_release(SECOND).parents[1].glob("lib/*/site-packages"))
    sites = [f"{machine.site}:{old_site}", machine.site]
    writer, reader = sites if writer_is_old else reversed(sites)
    use_standin(machine)
    machine.env.update(PATH=f"{machine.env['PATH']}:{machine.folder}/apt-tools", PYTHONPATH=writer)
    where = machine.py("import level_zero_sdk; print(level_zero_sdk.__file__)").path
    assert where.is_relative_to(old_site) == writer_is_old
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

    machine.env["PYTHONPATH"] = writer
    assert machine.cli("list", "--json").json == written
