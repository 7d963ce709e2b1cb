"""`fix` caches Triton's helpers when it has changed something, and compiles each of them once."""

import shutil

import pytest
from support import rigs
from support.helpers import LOADED, STANDIN_ALL, commands, edit, use_standin
from support.index import statuses
from support.zips import asset, sdk_zip, write_tree

pytestmark = pytest.mark.linux
NAMES = ["arch_utils", "extension_utils_impl", "spirv_utils"]
FIX = ["fix", "--json", "--only=sdk-missing", "--only=spirv-utils", "--only=prebuilt"]


@pytest.fixture(autouse=True)
def _without_an_sdk(machine):
    use_standin(machine)
    shutil.rmtree(machine.cache)
    content = sdk_zip("", rigs.real_sdk_files())
    mirror = write_tree(machine.folder / "mirror", {asset("1.21.1"): content})
    machine.env["LZ_SDK_MIRROR"] = mirror


def compiled(machine):
    return sorted(name for line in commands(machine) for name in NAMES if name in line)


def cached(machine):
    return sorted(path.stem for path in machine.cache.glob("helper-*/*.so"))


def check(done, name):
    return next(check for check in done.json["checks"] if check["id"] == name)


def test_the_first_run_after_fix_compiles_nothing(machine):
    done = machine.cli(*FIX, "--yes")
    assert done.code == 0, done.err
    assert compiled(machine) == NAMES
    assert cached(machine) == NAMES
    assert "prebuilt helpers" in check(done, "prebuilt")["detail"]
    assert check(done, "spirv-utils")["status"] == "ok"
    assert machine.temporary_files() == []
    assert machine.py(STANDIN_ALL) == LOADED
    assert compiled(machine) == []


def test_prebuild_reuses_the_helpers_that_fix_cached(machine):
    machine.cli(*FIX, "--yes")
    rows = machine.cli("prebuild", "--json").json["helpers"]
    assert [row["built"] for row in rows] == [False] * 3
    assert len(list(machine.cache.glob("helper-*/NOTICES.txt"))) == 3


def test_helpers_that_the_checks_built_before_the_change_are_not_built_again(machine):
    header = machine.cli("install").path / "include/level_zero/ze_api.h"
    header.write_bytes(header.read_bytes().replace(b"Copyright", b"COPYRIGHT"))
    done = machine.cli(*FIX, "--dry-run")
    assert check(done, "spirv-utils")["status"] == "ok"
    assert compiled(machine) == NAMES
    assert cached(machine) == []

    assert statuses(machine.cli(*FIX, "--yes")) == {"sdk-missing": "done"}
    assert compiled(machine) == NAMES
    assert cached(machine) == NAMES


def test_an_image_build_without_a_loader_compiles_each_helper_once(machine):
    done = machine.cli(*FIX, "--yes", LD_LIBRARY_PATH=None)
    assert done.code == 0, done.err
    assert compiled(machine) == NAMES
    assert machine.py(STANDIN_ALL) == LOADED
    assert compiled(machine) == []


@pytest.mark.parametrize("flags", [["--dry-run"], []])
def test_nothing_is_cached_without_consent(machine, flags):
    assert statuses(machine.cli(*FIX, *flags)) == {"sdk-missing": "planned"}
    assert not machine.cache.exists()


def test_nothing_is_cached_if_there_is_nothing_to_fix(machine):
    machine.cli("install")
    assert machine.cli(*FIX, "--yes").json["steps"] == []
    assert compiled(machine) == ["spirv_utils"]
    assert cached(machine) == []


def test_nothing_is_cached_if_the_repairs_are_off(machine):
    assert machine.cli(*FIX, "--yes", LZ_SDK_REPAIR="0").code == 0
    assert cached(machine) == []


def test_a_helper_that_does_not_compile_does_not_fail_fix(machine):
    edit(machine.site / "triton/backends/intel/arch_parser.c", "#include", "#error\n#include")
    done = machine.cli(*FIX, "--yes")
    assert done.code == 0, done.err
    assert statuses(done) == {"sdk-missing": "done"}


def test_a_helper_that_does_not_load_is_not_cached(machine):
    with open(machine.site / "triton/backends/intel/arch_parser.c", "a") as source:
        source.write("extern int missing; int *address = &missing;\n")
    assert machine.cli(*FIX, "--yes").code == 0
    assert "arch_utils" not in cached(machine)


def test_a_cache_that_rejects_the_helpers_does_not_fail_fix(machine):
    (machine.cache / ".lz-sdk/lock-helper").mkdir(parents=True)
    done = machine.cli(*FIX, "--yes")
    assert done.code == 0, done.err
    assert "Triton's helpers were not cached" in done.err
