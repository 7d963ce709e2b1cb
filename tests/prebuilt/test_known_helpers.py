"""The table of known helpers, compared with a folder that imitates Intel's backend."""

import pytest
from support.zips import write_tree

from level_zero_sdk._prebuilt.known_helpers import inspect

OLDEST = ["driver.c", "arch_parser.c"]
NEWER = [*OLDEST, "extension_utils.c", "proton_utils.cpp"]
NEWER_VARIANTS = {"spirv_utils": 1, "arch_utils": 1, "extension_utils_impl": 1}


def make_backend(folder, files, parameters="src, name"):
    driver = f"def compile_module_from_src({parameters}):\n    pass\n"
    return write_tree(folder, {"driver.py": driver, **dict.fromkeys(files, "")})


@pytest.mark.parametrize(
    ("files", "parameters", "variants"),
    [
        (OLDEST, "src, name", {"spirv_utils": 1, "arch_utils": 1}),
        (NEWER, "src: str, name: str", NEWER_VARIANTS),
        (NEWER, "src, name, is_lts: bool = False", {**NEWER_VARIANTS, "spirv_utils": 2}),
        (
            [*NEWER, "spirv_probes.c"],
            "src, name, *, eventless_submit=True",
            {**NEWER_VARIANTS, "spirv_utils": 2, "spirv_probes_impl": 1},
        ),
    ],
    ids=["3.3", "3.7.1", "is_lts", "eventless_submit"],
)
def test_a_known_triton_gives_its_helpers_and_variants(tmp_path, files, parameters, variants):
    helpers, doubt = inspect(make_backend(tmp_path, files, parameters))
    assert [(helper.name, helper.variants) for helper in helpers] == list(variants.items())
    assert helpers[0].source == tmp_path / "driver.c"
    assert doubt is None


def test_every_combination_of_switches_is_an_option(tmp_path):
    backend = make_backend(tmp_path, OLDEST, "src, name, is_lts=False, eventless_submit=True")
    spirv = inspect(backend).helpers[0]
    values = [(each["is_lts"], each["eventless_submit"]) for each in spirv.options]
    assert values == [(False, False), (False, True), (True, False), (True, True)]
    assert spirv.variants == 4


@pytest.mark.parametrize("file", ["new.c", "new.cc", "folder/new.cpp"])
def test_an_unknown_source_file_is_reported(tmp_path, file):
    helpers, doubt = inspect(make_backend(tmp_path, [*OLDEST, file]))
    assert doubt.problem.endswith(f"builds with {file.removeprefix('folder/')}.")
    assert [helper.name for helper in helpers] == ["spirv_utils", "arch_utils"]


def test_headers_and_the_include_folder_are_not_helpers(tmp_path):
    assert inspect(make_backend(tmp_path, [*OLDEST, "new.h", "include/new.c"])).doubt is None


@pytest.mark.parametrize("parameter", ["fast=False", "*, fast", "*fast", "**fast"])
def test_an_unknown_parameter_is_reported_and_never_passed(tmp_path, parameter):
    helpers, doubt = inspect(make_backend(tmp_path, OLDEST, f"src, name, {parameter}"))
    assert doubt.problem.endswith("builds with the parameter fast.")
    assert [helper.options for helper in helpers] == [[{}], [{}]]


@pytest.mark.parametrize("driver", [None, b"def other(): pass", b"def (", b"\0"])
def test_a_driver_without_the_function_is_reported(tmp_path, driver):
    files = {"driver.c": ""} if driver is None else {"driver.c": "", "driver.py": driver}
    assert inspect(write_tree(tmp_path, files)).doubt.problem.endswith("builds with driver.py.")
