"""The loader, the machine's SDK and the compiler, inside Windows Python under Wine."""

import shutil
import struct
from pathlib import Path

import pytest
from support.machine import SCRIPTS
from support.windows import VisualStudio, calls, place_tool, registry_values
from support.zips import release_in, write_tree

pytestmark = pytest.mark.wine
LISTS = ("PATH", "INCLUDE", "LIB", "LIBPATH")
# Triton's rule, restated.
PICK = """
    import os, shutil, triton
    assert os.environ.get("CC") or shutil.which("cl")
    cxx = os.environ.get("CXX") or shutil.which("icpx") or shutil.which("cl")
    os.environ["PICKED"] = cxx + (" /O2" if "cl.EXE" in cxx else " -O3")
"""


class TestSearch:
    def test_program_files_needs_no_download(self, machine, mirror, windows_loader):
        windows_loader("1.21.1")
        machine.env["PROGRAMFILES"] = machine.folder / "pf"
        roots = [machine.add_sdk(f"pf/LevelZeroSDK/{v}") for v in ("1.9.9", "1.20.2", "1.24.3")]
        (machine.folder / "pf/LevelZeroSDK/1.21.1").mkdir()  # Emptied by an update.
        machine.add_triton()
        assert machine.import_triton(LEVEL_ZERO_V1_SDK_PATH="C:\\gone\\").path == roots[1]
        sdk = machine.cli("path", "--json").json
        assert (sdk["version"], sdk["origin"], mirror.requests) == ("1.20.2", "system", [])

    def test_the_machine_wide_variable(self, machine):
        own = machine.add_sdk("tmp/sdk")
        with registry_values(r"Session Manager\Environment", LEVEL_ZERO_V1_SDK_PATH="%TMP%\\sdk\\"):
            assert machine.cli("path").path == own

    def test_headers_alone_are_not_an_sdk(self, machine):
        root, own = machine.install("1.21.1"), machine.add_sdk("own")
        (own / "lib/ze_loader.lib").unlink()
        assert machine.cli("path", ZE_PATH=own).path == root

    def test_a_loader_without_a_version_gets_the_newest(self, machine, mirror, windows_loader):
        Path(windows_loader("1.21.1")).write_bytes(b"not a DLL")
        mirror.publish("1.21.1")
        mirror.publish("1.22.1")
        assert release_in(machine.cli("path").path) == "1.22.1"


@pytest.fixture
def studio(machine):
    machine.add_triton()
    machine.env["ZE_PATH"] = machine.env["LEVEL_ZERO_V1_SDK_PATH"] = machine.add_sdk("sdk")
    return VisualStudio(machine)


def changed(machine, **variables):
    code = "import os; before = dict(os.environ); import triton\n"
    code += "import json; print(json.dumps(dict(os.environ.items() - before.items())))"
    done = machine.py(code, **variables)
    assert done.err == ""
    return done.json


def spelled(cl):
    return str(cl.with_name("cl.EXE"))


class TestCompiler:
    def test_from_a_bare_environment_and_vcvars_runs_once(self, machine, studio):
        first = machine.environ_after(PICK, INCLUDE="C:\\mine")
        assert first["PICKED"] == f"{spelled(studio.cl)} /O2"
        assert [first[name] for name in LISTS] == [
            f"{SCRIPTS};{studio.cl.parent};C:\\Kits\\bin",
            f"{studio.tools}\\include;C:\\Kits\\ucrt;C:\\mine",
            *[f"{studio.tools}\\lib\\x64"] * 2,
        ]
        assert set(changed(machine)) == set(LISTS)
        assert changed(machine, **first) == {}
        [call] = calls(studio.vswhere)
        assert studio.runs == 1
        assert all(word in call for word in ("-latest", "-products *", "-utf8", "VC.Tools.x86.x64"))
        assert set(machine.cli("env", "--shell", "json").json) > set(LISTS)

    def test_a_changed_or_newer_installation_is_read_again(self, machine, studio):
        changed(machine)
        write_tree(
            studio.root, {"VC/Auxiliary/Build/Microsoft.VCToolsVersion.default.txt": "14.45"}
        )
        changed(machine)
        assert studio.runs == 2
        newer = VisualStudio(machine, "2026")
        assert str(newer.cl.parent) in changed(machine)["PATH"]
        (machine.cache / ".lz-sdk/msvc").write_text('{"additions": 1}')
        assert str(newer.cl.parent) in changed(machine)["PATH"]

    def test_without_the_installers_records_only_vswhere_is_asked_again(self, machine, studio):
        shutil.rmtree(studio.instances)
        assert changed(machine) == changed(machine)
        assert (studio.runs, len(calls(studio.vswhere))) == (1, 2)

    def test_what_works_or_was_chosen_is_left_alone(self, machine, studio):
        prompt = {
            "PATH": f"{studio.cl.parent};{SCRIPTS}",
            "INCLUDE": studio.tools / "include",
            "LIB": "x",
        }
        gcc = place_tool(machine.folder / "mingw/gcc.exe")
        icpx = place_tool(machine.folder / "mingw/icpx.exe")
        for variables in (
            prompt,
            {"CC": gcc, "CXX": icpx},
            {"PATH": gcc.parent},
            {"CC": spelled(studio.cl32), "CXX": spelled(studio.cl32)},
            {"LZ_SDK_COMPILER": "0", "CXX": "cl"},
        ):
            assert changed(machine, **variables) == {}
        assert (studio.runs, calls(studio.vswhere)) == (0, [])
        assert changed(machine, **prompt, CXX="cl") == {"CXX": spelled(studio.cl)}

    def test_icpx_needs_a_c_compiler_that_this_triton_takes(self, machine, studio):
        icpx = place_tool(machine.folder / "oneapi/icpx.exe")
        assert changed(machine, PATH=icpx.parent)["PATH"].startswith(
            f"{icpx.parent};{studio.cl.parent}"
        )
        assert changed(machine, PATH=icpx.parent, CC="cl")["CC"] == spelled(studio.cl)
        place_tool(icpx.with_name("clang.exe"))
        machine.add_triton(version="3.4.0")
        assert "INCLUDE" in changed(machine, PATH=icpx.parent)

    @pytest.mark.parametrize("kind", ["folder", "header"])
    def test_msvc_goes_just_before_a_32_bit_cl(self, machine, studio, kind):
        old = studio.cl32
        if kind == "header":
            content = bytearray(old.read_bytes())
            struct.pack_into("<H", content, content.index(b"PE\0\0") + 4, 0x14C)
            old = write_tree(machine.folder / "old", {"cl.exe": bytes(content)}) / "cl.exe"
        prompt = {"INCLUDE": "C:\\old", "LIB": "C:\\old", "VSCMD_VER": "16"}
        after = changed(machine, PATH=f"{SCRIPTS};{old.parent};C:\\last", **prompt)
        assert after["PATH"] == f"{SCRIPTS};{studio.cl.parent};C:\\Kits\\bin;{old.parent};C:\\last"
        assert after["LIB"] == f"{studio.tools}\\lib\\x64;C:\\old"

    @pytest.mark.parametrize("variables", [{}, {"INCLUDE": "C:\\conda", "LIB": "C:\\conda"}])
    def test_cl_without_its_own_include_and_lib(self, machine, studio, variables):
        after = changed(
            machine, PATH=studio.cl.parent, CC="cl.exe", CXX=f'"{studio.cl}"', **variables
        )
        assert after["INCLUDE"].startswith(f"{studio.tools}\\include;")
        assert after["PATH"].count(str(studio.cl.parent)) == 1
        assert after["CC"] == after["CXX"] == spelled(studio.cl)

    @pytest.mark.parametrize(
        "trouble", ["fails", "hangs", "does nothing", "vswhere fails", "absent"]
    )
    def test_trouble_costs_one_warning_and_the_sdk_is_exported(self, machine, studio, trouble):
        sleep = f'"{SCRIPTS}\\python.exe" -c "import time; time.sleep(20)"'
        studio.write_vcvars({"fails": "exit /b 1", "hangs": sleep}.get(trouble, "rem"))
        if trouble == "vswhere fails":
            Path(f"{studio.vswhere}.fail").touch()
        if trouble == "absent":
            Path(f"{studio.vswhere}.out").unlink()
        hurry = "import level_zero_sdk._host.msvc as msvc; msvc._VCVARS_SECONDS = 3"
        for _ in range(2):
            done = machine.import_triton(hurry, LEVEL_ZERO_V1_SDK_PATH="")
            assert done.path == machine.folder / "sdk"
            assert (done.err.count("level-zero-sdk:"), done.err.count("winget install")) == (1, 1)
        assert ("did not finish" in done.err) == (trouble == "hangs")
        assert studio.runs == (trouble not in ("vswhere fails", "absent"))

    def test_no_sdk_and_no_visual_studio_is_still_one_warning(self, machine, studio):
        machine.env.update(ZE_PATH=None, LEVEL_ZERO_V1_SDK_PATH=None, LZ_SDK_OFFLINE="1")
        assert "INCLUDE" in machine.py("import os, triton; print(*os.environ)").out.split()
        studio.vswhere.unlink()
        done = machine.import_triton()
        assert (done.code, done.err.count("level-zero-sdk:"), done.err.count("fix: ")) == (0, 1, 2)
        done = machine.cli("env", ZE_PATH=machine.folder / "sdk")
        assert (done.code, done.err.count("warning: ")) == (0, 1)

    def test_no_child_gets_a_console_window(self, machine, studio):
        spy = """
            import subprocess
            real = subprocess.Popen.__init__
            def init(self, *args, **options):
                print(options["creationflags"] == subprocess.CREATE_NO_WINDOW)
                real(self, *args, **options)
            subprocess.Popen.__init__ = init
            import triton
        """
        assert machine.run(SCRIPTS / "pythonw.exe", "-c", f"if True:{spy}").out == "True\nTrue\n"

    def test_run_finds_cl_on_the_new_path(self, machine, studio):
        assert machine.cli("run", "--", "cl", "/nologo").code == 0
        assert calls(studio.cl)[0].endswith(" /nologo")
