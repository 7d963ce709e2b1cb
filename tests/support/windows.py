"""For tests that run inside Windows Python: stand-ins for the driver and for Visual Studio."""

import json
import os
import shutil
from contextlib import contextmanager
from pathlib import Path

from .zips import make_zip, sha256, write_tree

CONTROL = r"SYSTEM\CurrentControlSet\Control"


def standin(name):
    return Path(os.environ["LZ_TEST_STANDINS"], name)


def place_tool(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    return Path(shutil.copy(standin("tool.exe"), path))


def calls(tool):
    log = Path(f"{tool}.log")
    return log.read_text("latin-1").splitlines() if log.exists() else []


@contextmanager
def registry_values(key, top=CONTROL, **values):
    import winreg

    with winreg.CreateKey(winreg.HKEY_LOCAL_MACHINE, rf"{top}\{key}") as handle:
        for name, value in values.items():
            kind = winreg.REG_DWORD if isinstance(value, int) else winreg.REG_EXPAND_SZ
            winreg.SetValueEx(handle, name, 0, kind, value)
        try:
            yield
        finally:
            for name in values:
                winreg.DeleteValue(handle, name)


class VisualStudio:
    """An installation that vswhere names, with a vcvars64.bat that counts its runs."""

    # No `%` in the name: Wine's cmd would expand the script's variables a second time.
    def __init__(self, machine, name="Build Tools (é中) & Co"):
        x86, data = machine.folder / "x86", machine.folder / "data"
        machine.env.update({"PROGRAMFILES(X86)": x86, "PROGRAMDATA": data, "LZ_SDK_COMPILER": None})
        self.root = machine.folder / name
        self.tools = self.root / "VC/Tools/MSVC/14.44"
        self.cl = place_tool(self.tools / "bin/Hostx64/x64/cl.exe")
        self.cl32 = place_tool(self.tools / "bin/Hostx64/x86/cl.exe")
        self.vswhere = place_tool(x86 / "Microsoft Visual Studio/Installer/vswhere.exe")
        self.instances = data / "Microsoft/VisualStudio/Packages/_Instances"
        self.vcvars = self.root / "VC/Auxiliary/Build/vcvars64.bat"
        self.log = machine.env["STANDIN_LOG"] = machine.folder / "vcvars.log"
        machine.env["STANDIN_TOOLS"] = self.tools
        write_tree(self.instances, {f"{len(name)}/state.json": "{}"})
        write_tree(self.tools, {"include/vcruntime.h": ""})
        Path(f"{self.vswhere}.out").write_bytes(f"{self.root}\r\n".encode())
        self.write_vcvars(
            "if defined VSCMD_VER exit /b 7",
            r'set "PATH=%STANDIN_TOOLS%\bin\Hostx64\x64;%PATH%;C:\Kits\bin"',
            r'set "INCLUDE=%STANDIN_TOOLS%\include;C:\Kits\ucrt;%INCLUDE%"',
            r'set "LIB=%STANDIN_TOOLS%\lib\x64;%LIB%"',
            r'set "LIBPATH=%STANDIN_TOOLS%\lib\x64"',
            "set VSCMD_VER=17",
            "echo PATH=a banner",
        )

    def write_vcvars(self, *lines):
        script = ["@echo off", 'echo ran>> "%STANDIN_LOG%"', *lines, ""]
        write_tree(self.vcvars.parent, {self.vcvars.name: "\r\n".join(script)})

    @property
    def runs(self):
        return self.log.read_bytes().count(b"\n") if self.log.exists() else 0


def microsofts_payloads():
    """Stand-ins with the layout that is reported of the real ones, by a part of their names."""
    tools = "Contents/VC/Tools/MSVC/14.44.35207"
    programs, kit = f"{tools}/bin/Hostx64/x64", "c/Include/10.0.26100.0"
    return {
        "TargetX64.base": [f"{programs}/{name}" for name in ("cl.exe", "c1xx.dll", "vctip.exe")],
        "Res.base": [f"{programs}/1033/clui.dll"],
        "Headers": [f"{tools}/include/vcruntime.h"],
        "Store": [f"{tools}/lib/x64/{name}" for name in ("msvcrt.lib", "store/msvcrt.lib")],
        "Desktop": [f"{tools}/lib/x64/{name}" for name in ("vcomp.lib", "libcmt.lib")],
        "cpp.10": [f"{kit}/{part}/a.h" for part in ("ucrt", "shared", "um", "winrt")],
        "cpp.x64": ["c/ucrt/x64/ucrt.lib", "c/um/x64/kernel32.Lib", "c/um/x64/Uuid.Lib"],
    }


def serve_payloads(server, package, tool, payloads):
    """Points this copy of the package at them. Gives each one's path on the server."""
    table = package / "_compiler/msvc_payloads.json"
    rows, paths = json.loads(table.read_bytes()), {}
    for row in rows:
        path = "/" + row["url"].rpartition("/")[2]
        [name] = [name for name in payloads if name in path]
        files = {file: tool if file.endswith(".exe") else file for file in payloads[name]}
        server.routes[path] = make_zip({"[Content_Types].xml": "", **files})
        row.update(url=server.url + path, sha256=sha256(server.routes[path]))
        paths[name] = path
    table.write_text(json.dumps(rows))
    return paths
