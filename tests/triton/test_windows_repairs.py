"""The repairs inside Windows Python, with a stand-in Triton and a stand-in for cl."""

import sys

import pytest
from support.helpers import LOADED, STANDIN_ALL, add_sycl, commands, use_standin
from support.zips import make_zip, python_zip, sha256, write_tree

pytestmark = pytest.mark.wine
OFF = {"LZ_SDK_REPAIR": "0"}
THIS = ".".join(map(str, sys.version_info[:3]))
MINOR = THIS.rpartition(".")[0]
NAME = f"python-{THIS}-amd64.zip"
# As in an embedded Python, where the folders that Triton looks in are empty.
EMBEDDED = """
import sysconfig
paths = dict(sysconfig.get_paths(), include="C:\\\\no\\\\Include", stdlib="C:\\\\no\\\\Lib")
sysconfig.get_paths = lambda *args, **options: paths
"""
BUILD = EMBEDDED + STANDIN_ALL


@pytest.fixture(autouse=True)
def _standin(machine):
    use_standin(machine, "3.5.0")


def publish(mirror, name, content, route=None):
    mirror.routes[f"/{name}"] = route or content
    mirror.routes["/SHA256SUMS"] = f"{sha256(content)}  {name}\n".encode()


def test_the_output_that_triton_drops_is_shown(machine):
    (machine.site / "runtime/include/sycl/sycl.hpp").unlink()
    assert "C1083" not in machine.py(STANDIN_ALL, **OFF).err
    err = machine.py(STANDIN_ALL).err
    assert (
        "exit status 2.\nlevel-zero-sdk: The compiler's output was:\nmain.cpp(1): fatal error C1083"
        in err
    )
    assert "(sycl-headers)\nfix: " in err


def test_a_oneapi_of_another_major_version_is_bypassed(machine):
    add_sycl(machine.folder / "oneapi/compiler/latest", 9)
    assert machine.py(STANDIN_ALL, ONEAPI_ROOT=machine.folder / "oneapi") == LOADED
    assert ["oneapi\\compiler" in command for command in commands(machine)] == [False] * 3


def test_a_stale_helper_is_rebuilt_and_not_overwritten(machine):
    assert machine.py(STANDIN_ALL) == LOADED
    [helper] = machine.env["TRITON_CACHE_DIR"].glob("*/spirv_utils*")
    helper.write_bytes(b"MZ")
    assert "OSError" in machine.py(STANDIN_ALL, **OFF).err
    assert machine.py(STANDIN_ALL) == LOADED
    assert helper.read_bytes() == b"MZ"


def test_the_headers_come_from_a_mirror_once(machine, mirror):
    publish(mirror, f"python-{MINOR}.1-amd64.zip", python_zip(MINOR))
    assert machine.py(BUILD, **OFF).code == 1
    done = machine.py(BUILD)
    assert done.out == LOADED[1]
    assert done.err.count("\n") == 1
    assert done.err.startswith(f"level-zero-sdk: Downloading the headers of Python {MINOR} (http")
    assert machine.py(BUILD, TRITON_CACHE_DIR="other", LZ_SDK_OFFLINE="1") == LOADED
    [entry] = machine.cache.glob("python-*")
    assert {path.name for path in entry.iterdir()} == {"include", "libs", "manifest.json"}
    assert len(mirror.paths(".zip")) == 1


def test_a_zip_with_a_wrong_checksum_is_not_used_or_downloaded_again(machine, mirror):
    publish(mirror, NAME, python_zip(MINOR), route=make_zip({"include/Python.h": b"other"}))
    for _ in range(2):
        err = machine.py(BUILD).err
        assert (
            "(python-dev-files)\nThis could not be repaired automatically.\nCannot get the headers"
            in err
        )
        assert "its SHA-256 is" in err
        assert "C1083" in err
    assert len(mirror.paths(".zip")) == 3
    assert list(machine.cache.glob("python-*")) == []


def test_offline_needs_a_folder_mirror(machine, mirror):
    assert "turned off by LZ_SDK_OFFLINE" in machine.py(BUILD, LZ_SDK_OFFLINE="1").err
    share = write_tree(machine.folder / "share", {NAME: python_zip(MINOR)})
    assert machine.py(BUILD, LZ_SDK_OFFLINE="1", LZ_SDK_MIRROR=share) == LOADED
    assert mirror.requests == []


@pytest.mark.parametrize(
    ("settings", "defined"),
    [("/* #define Py_GIL_DISABLED 1 */", True), ("#define Py_GIL_DISABLED 1", False)],
)
def test_py_gil_disabled_is_defined_only_if_the_headers_lack_it(machine, settings, defined):
    files = {"include/Python.h": "", "include/pyconfig.h": settings}
    files[f"libs/python{MINOR.replace('.', '')}t.lib"] = ""
    share = write_tree(machine.folder / "share", {f"python-{THIS}t-amd64.zip": make_zip(files)})
    free_threaded = "import sysconfig; sysconfig.get_config_vars()['Py_GIL_DISABLED'] = 1\n"
    done = machine.py(free_threaded + BUILD, LZ_SDK_MIRROR=share)
    # The stand-in for cl goes by the source alone, so it asks for the other library without it.
    assert (done == LOADED) == defined
    assert ("LNK1104" in done.err) != defined


@pytest.mark.parametrize(
    ("before", "name"),
    [
        ("sysconfig.get_platform = lambda: 'win-arm64'", f"python-{THIS}-arm64.zip"),
        (
            "sys.version_info = (*sys.version_info[:3], 'candidate', 1)",
            f"python-{THIS}rc1-amd64.zip",
        ),
    ],
    ids=["arm64", "prerelease"],
)
def test_another_build_of_python_takes_only_its_own_zip(machine, before, name):
    share = write_tree(machine.folder / "share", {NAME: python_zip(MINOR)})
    code = f"import sys, sysconfig; {before}\n{BUILD}"
    assert "The mirror has no zip" in machine.py(code, LZ_SDK_MIRROR=share).err
    write_tree(share, {name: python_zip(MINOR)})
    assert machine.py(code, LZ_SDK_MIRROR=share) == LOADED
    [entry] = machine.cache.glob("python-*")
    assert entry.name.startswith(name.removesuffix(".zip"))
