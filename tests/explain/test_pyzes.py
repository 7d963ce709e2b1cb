"""pyzes opens the loader by Debian's path, so its error does not mean that there is none."""

import re

import pytest
from support import logs, rigs
from support.runtime import LIBRARIES

import level_zero_sdk


def ids(log):
    return [finding.id for finding in level_zero_sdk.explain(log)]


@pytest.mark.linux
def test_with_the_loader_in_lib64_the_advice_makes_real_pyzes_import(machine):
    machine.use_system_programs()
    machine.env["PYTHONPATH"] = rigs.packages("xpu")
    # These two folders stand in for /usr/lib64, and for what is added to Debian's folder.
    (machine.folder / "lib64").symlink_to(rigs.rig("loader") / "lib")
    folder = machine.folder / "links"
    folder.mkdir()
    failed = machine.py("import pyzes", LD_LIBRARY_PATH=machine.folder / "lib64")
    [finding] = level_zero_sdk.explain(failed.err)
    assert finding.id == "loader-path"
    assert "pyzes" in finding.summary

    for command in re.findall(r"`(?:sudo )?((?:mkdir|ln) .*?)`", finding.fix):
        command = command.replace("/usr/lib64", f"{machine.folder}/lib64")
        words = [str(folder) if word == f"/{LIBRARIES}" else word for word in command.split()]
        assert machine.run(*words).code == 0
    layers = f"{folder}:/{LIBRARIES}"
    machine.wrapper = rigs.with_mounts(f"mount -t overlay -o lowerdir={layers} none /{LIBRARIES}")
    assert machine.py("import pyzes; print(callable(pyzes.zesInit))") == (0, "True\n", "")


def test_a_search_by_name_that_also_fails_shows_that_the_loader_is_missing():
    log = f"{logs.FAILURES['loader-path'][0]}\n{logs.FAILURES['loader-missing'][0]}"
    assert ids(log) == ["loader-missing"]


def test_pyzes_error_is_recognized_when_torch_wraps_it():
    log = (
        f"{logs.FAILURES['loader-path'][0]}\n\n"
        "The above exception was the direct cause of the following exception:\n\n"
        'Traceback (most recent call last):\n  File "/v/site-packages/torch/xpu/__init__.py"\n'
        "RuntimeError: Failed to import pyzes. Ensure the GPU driver is installed"
    )
    assert ids(log) == ["loader-path"]


def test_a_program_that_continues_without_pyzes_has_no_problem():
    assert ids(f"WARNING: pyzes is unavailable, falling back: {logs.NO_DEBIAN_LOADER}") == []
