"""Loading MSVC's environment, inside Windows Python under Wine."""

import os
import struct
from pathlib import Path

import pytest
from support.machine import SCRIPTS, fast_clock
from support.windows import VisualStudio, calls, place_tool
from support.zips import write_tree

pytestmark = pytest.mark.wine
LISTS = ("PATH", "INCLUDE", "LIB", "LIBPATH")
# Triton's rule, restated.
PICK = """
    import os, shutil, triton
    assert os.environ.get("CC") or shutil.which("cl")
    cxx = os.environ.get("CXX") or shutil.which("icpx") or shutil.which("cl")
    os.environ["PICKED"] = cxx + (" /O2" if "cl.EXE" in cxx else " -O3")
"""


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
    def test_msvc_is_loaded_into_a_bare_environment_and_vcvars_runs_once(self, machine, studio):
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
        assert all(arg in call for arg in ("-sort", "-products *", "-utf8", "VC.Tools.x86.x64"))
        assert set(machine.cli("env", "--shell", "json").json) > set(LISTS)

    def test_a_changed_or_newer_installation_is_read_again(self, machine, studio):
        changed(machine)
        os.utime(next(studio.instances.glob("*/state.json")), (0, 0))  # As any update does.
        changed(machine)
        assert studio.runs == 2
        newer = VisualStudio(machine, "2026")
        assert str(newer.cl.parent) in changed(machine)["PATH"]
        (machine.cache / ".lz-sdk/msvc").write_text('{"additions": 1}')
        assert str(newer.cl.parent) in changed(machine)["PATH"]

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
            {"CC": spelled(studio.cl32), "CXX": spelled(studio.cl32)},
            {"LZ_SDK_COMPILER": "0", "CXX": "cl"},
        ):
            assert changed(machine, **variables) == {}
        assert studio.runs == 0
        assert calls(studio.vswhere) == []
        assert changed(machine, **prompt, CXX="cl") == {"CXX": spelled(studio.cl)}

    def test_icpx_needs_msvc_beside_it(self, machine, studio):
        icpx = place_tool(machine.folder / "oneapi/icpx.exe")
        assert changed(machine, PATH=icpx.parent)["PATH"].startswith(
            f"{icpx.parent};{studio.cl.parent}"
        )
        assert changed(machine, PATH=icpx.parent, CC="cl")["CC"] == spelled(studio.cl)
        place_tool(icpx.with_name("gcc.exe"))
        assert "INCLUDE" in changed(machine, PATH=icpx.parent)  # Inductor needs cl.

    @pytest.mark.parametrize(("version", "loaded"), [("3.4.0", True), ("3.5.0", False)])
    def test_the_import_run_and_doctor_agree(self, machine, studio, version, loaded):
        machine.add_triton(version=version)
        gcc = place_tool(machine.folder / "mingw/gcc.exe")
        machine.env.update(PATH=gcc.parent, CXX=place_tool(gcc.with_name("icpx.exe")))
        checks = machine.cli("doctor", "--quick", "--json").json["checks"]
        detail = next(check["detail"] for check in checks if check["id"] == "compiler")
        assert ("after loading MSVC" in detail) == loaded
        assert ("LIBPATH" in changed(machine)) == loaded
        assert ("LIBPATH" in machine.cli("env", "--shell", "json").json) == loaded

    def test_an_older_installation_is_used_if_the_newest_is_broken(self, machine, studio):
        broken = machine.folder / "2026"
        write_tree(broken, {"VC/Auxiliary/Build/vcvars64.bat": "@exit /b 1"})
        Path(f"{studio.vswhere}.out").write_bytes(f"{broken}\r\n{studio.root}\r\n".encode())
        for _ in range(2):
            assert str(studio.cl.parent) in changed(machine)["PATH"]
        assert studio.runs == 1
        assert len(calls(studio.vswhere)) == 1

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
    def test_a_cl_without_include_and_lib_gets_them(self, machine, studio, variables):
        after = changed(
            machine, PATH=studio.cl.parent, CC="cl.exe", CXX=f'"{studio.cl}"', **variables
        )
        assert after["INCLUDE"].startswith(f"{studio.tools}\\include;")
        assert after["PATH"].count(str(studio.cl.parent)) == 1
        assert after["CC"] == after["CXX"] == spelled(studio.cl)

    @pytest.mark.parametrize(
        "trouble", ["fails", "hangs", "does nothing", "vswhere fails", "absent"]
    )
    def test_a_failure_gives_one_warning_and_the_sdk_is_still_exported(
        self, machine, studio, trouble
    ):
        sleep = f'"{SCRIPTS}\\python.exe" -c "import time; time.sleep(60)"'
        studio.write_vcvars({"fails": "exit /b 1", "hangs": sleep}.get(trouble, "rem"))
        if trouble == "vswhere fails":
            Path(f"{studio.vswhere}.fail").touch()
        if trouble == "absent":
            Path(f"{studio.vswhere}.out").unlink()
        hurry = fast_clock(3) if trouble == "hangs" else ""
        for _ in range(2):
            done = machine.import_triton(hurry, LEVEL_ZERO_V1_SDK_PATH="")
            assert done.path == machine.folder / "sdk"
            assert done.err.count("level-zero-sdk:") == 1
            assert done.err.count("\nfix: ") == 1
        assert ("did not finish" in done.err) == (trouble == "hangs")
        assert studio.runs == (trouble not in ("vswhere fails", "absent"))

    def test_no_sdk_and_no_visual_studio_is_still_one_warning(self, machine, studio):
        machine.env.update(ZE_PATH=None, LEVEL_ZERO_V1_SDK_PATH=None, LZ_SDK_OFFLINE="1")
        assert "INCLUDE" in machine.py("import os, triton; print(*os.environ)").out.split()
        studio.vswhere.unlink()
        done = machine.import_triton()
        assert done.code == 0, done.err
        assert done.err.count("level-zero-sdk:") == 1
        assert done.err.count("fix: ") == 2
        done = machine.cli("env", ZE_PATH=machine.folder / "sdk")
        assert done.code == 0, done.err
        assert done.err.count("warning: ") == 1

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
