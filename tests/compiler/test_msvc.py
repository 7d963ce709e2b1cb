"""`lz-sdk fix` downloads MSVC, under Wine. The payloads are stand-ins with Microsoft's layout."""

import re
import sys
from pathlib import Path

import pytest
from support import rigs
from support.doctor import quick
from support.index import statuses
from support.servers import Server, status
from support.windows import VisualStudio, microsofts_payloads, serve_payloads, standin
from support.zips import read_tree

pytestmark = pytest.mark.wine
FIX = ["fix", "--only=no-compiler", "--json"]
ACCEPT = ["--yes", "--accept-license"]
TOOLS, KITS = "VC/Tools/MSVC/14.44.35207", "Windows Kits/10"


@pytest.fixture
def microsoft(machine):
    machine.cache = machine.folder / "my cache é中"
    machine.env.update(LZ_SDK_COMPILER=None, LZ_SDK_CACHE=machine.cache)
    machine.env["ZE_PATH"] = machine.env["LEVEL_ZERO_V1_SDK_PATH"] = machine.add_sdk("sdk")
    machine.add_triton()
    with Server() as server:
        yield server


def serve(machine, server, **changed):
    tool = standin("tool.exe").read_bytes()
    return serve_payloads(server, machine.own_copy(), tool, {**microsofts_payloads(), **changed})


def test_fix_downloads_an_msvc_that_triton_finds(machine, microsoft):
    serve(machine, microsoft)
    warning = machine.import_triton().err
    assert re.findall("(?m)^ {9}(.*)", warning) == ["lz-sdk fix"]
    assert microsoft.requests == []

    other = rigs.new_venv(machine.folder / "other")
    done = machine.cli(*FIX, *ACCEPT, "--python", other)
    assert statuses(done) == {"no-compiler": "done"}, done.err
    [entry] = machine.cli("list", "--json").json["compilers"]
    root = Path(entry["path"])
    files = read_tree(root)
    others = [name for name in files if not name.endswith((".h", ".log"))]  # The stand-in logs.
    assert sorted(name.rpartition("/")[2] for name in others) == [
        *("Uuid.Lib", "c1xx.dll", "cl.exe", "clui.dll", "kernel32.Lib", "manifest.json"),
        "microsoft.windows.sdk.cpp.10.0.26100.7705.nupkg",
        "microsoft.windows.sdk.cpp.x64.10.0.26100.7705.nupkg",
        *("msvcrt.lib", "ucrt.lib", "vcomp.lib"),
    ]
    assert files[f"{TOOLS}/lib/x64/msvcrt.lib"].endswith(b"x64/msvcrt.lib")
    assert not any("winrt" in name for name in files)
    assert not list(machine.cache.glob(".lz-sdk/**/*.vsix"))

    environ = machine.environ_after("import triton")
    assert environ["PATH"].endswith(str(root / TOOLS / "bin/Hostx64/x64"))
    assert all(
        Path(folder).is_dir() for folder in f"{environ['INCLUDE']};{environ['LIB']}".split(";")
    )
    assert "INCLUDE" not in machine.environ_after("import triton", LZ_SDK_COMPILER="0")

    (root / KITS / "Include/10.0.26100.0/um/a.h").unlink()
    quick(machine).expect("compiler", "failure", "changed or missing")
    assert statuses(machine.cli(*FIX, *ACCEPT)) == {"no-compiler": "done"}

    studio = VisualStudio(machine)
    assert str(studio.cl.parent) in machine.environ_after("import triton")["PATH"]
    (machine.cache / ".lz-sdk/msvc").unlink()
    studio.write_vcvars("exit /b 1")
    assert str(root) in machine.environ_after("import triton")["PATH"]


def test_the_tools_that_cmake_needs_are_on_the_path(machine, microsoft):
    # rc.exe and mt.exe do not start without these libraries.
    needed = ["MidlrtMd.dll", "ServicingCommon.dll", "mt.exe", "rc.exe", "rcdll.dll"]
    programs = [f"c/bin/10.0.26100.0/x64/{name}" for name in (*needed, "signtool.exe")]
    serve(machine, microsoft, **{"cpp.10": microsofts_payloads()["cpp.10"] + programs})
    assert statuses(machine.cli(*FIX, *ACCEPT)) == {"no-compiler": "done"}

    which = "import json, shutil; print(json.dumps(shutil.which('rc')))"
    found = Path(machine.cli("run", "--", sys.executable, "-c", which).json)
    assert sorted(read_tree(found.parent)) == needed


def test_the_licenses_need_their_own_consent(machine, microsoft):
    serve(machine, microsoft)
    terminal = "import sys, io\nclass Terminal(io.TextIOWrapper): isatty = lambda self: True\n"
    terminal += "sys.stdin = Terminal(sys.stdin.buffer)"
    for done in (machine.cli(*FIX, "--yes"), machine.cli(*FIX, before=terminal, stdin=b"y\nn\n")):
        assert statuses(done) == {"no-compiler": "skipped"}
        assert done.code == 1
        for message in ("LinkId=2179911", "WinSDKLicenseURL", "--accept-license", "Build Tools"):
            assert message in " ".join(done.err.split())
    assert microsoft.requests == []
    assert statuses(machine.cli(*FIX, before=terminal, stdin=b"y\ny\n")) == {"no-compiler": "done"}


def test_a_bad_payload_leaves_no_entry_and_good_ones_are_not_downloaded_again(machine, microsoft):
    def assert_fails(message):
        [step] = machine.cli(*FIX, *ACCEPT).json["steps"]
        assert step["status"] == "failed"
        assert message in step["summary"]
        assert "Build Tools" in step["summary"]
        assert list(machine.cache.glob("msvc-*")) == []

    paths = serve(machine, microsoft, Store=["Contents/VC/Tools/MSVC/14.50/lib/x64/msvcrt.lib"])
    content = microsoft.routes[paths["cpp.x64"]]
    for route, message in [(status(404), "HTTP 404"), (content[:-1], "SHA-256")]:
        microsoft.routes[paths["cpp.x64"]] = route
        assert_fails(message)
    microsoft.routes[paths["cpp.x64"]] = content
    assert_fails("files have changed")
    serve(machine, microsoft)
    assert statuses(machine.cli(*FIX, *ACCEPT)) == {"no-compiler": "done"}
    assert len(microsoft.paths(paths["TargetX64.base"])) == 1
    assert len(microsoft.paths(paths["cpp.10"])) == 1
