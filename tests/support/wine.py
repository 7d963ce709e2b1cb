"""A throwaway Wine prefix with real Windows CPython, the installed wheel and compiled stand-ins."""

import os
import shutil
import subprocess

from . import rigs
from .machine import Done

LOADERS = ("1.21.1", "1.24.3")
RUNTIMES = ("14.29.30153", "14.44.35211")  # Only their version resources are read.
_EXPORTS = (
    "zeInit",
    "zeDriverGet",
    "zeDriverGetApiVersion",
    "zeDeviceGet",
    "zeDeviceGetProperties",
)

ENVIRONMENT_KEY = r"HKLM\System\CurrentControlSet\Control\Session Manager\Environment"
PATHEXT = ".COM;.EXE;.BAT;.CMD"


def windows_path(path):
    return "Z:" + str(path).replace("/", "\\")


def mingw(name):
    return rigs.program(f"x86_64-w64-mingw32-{name}")


def build_standins(folder):
    include = f"-I{rigs.rig('headers')}/usr/include"
    (folder / "ze_loader.def").write_text(
        "\n".join(["LIBRARY ze_loader.dll", "EXPORTS", *_EXPORTS])
    )
    rigs.tool(mingw("dlltool"), "-d", "ze_loader.def", "-l", "ze_loader.lib", cwd=folder)
    rigs.tool(mingw("gcc"), rigs.STANDINS / "tool.c", "-s", "-o", folder / "tool.exe")
    for version in (*LOADERS, *RUNTIMES):
        numbers = version.replace(".", ",")
        (folder / "version.rc").write_text(f"1 VERSIONINFO\nFILEVERSION {numbers},0\nBEGIN\nEND\n")
        rigs.tool(mingw("windres"), "version.rc", "version.o", cwd=folder)
        sources = [rigs.STANDINS / "ze_loader.c", "version.o"]
        rigs.tool(mingw("gcc"), "-shared", include, *sources, "-o", f"{version}.dll", cwd=folder)


class Wine:
    def __init__(self, folder, wheel):
        self.folder = folder
        self.drive_c = folder / "prefix/drive_c"
        self.standins = folder / "standins"
        self.python = self.drive_c / "venv/Scripts/python.exe"
        self.base = rigs.rig("wine") / "python"
        self.pip_install = ["-m", "pip", "install", "-q", "--no-index", windows_path(wheel)]
        self.pip_install += ["--find-links", windows_path(rigs.rig("wine") / "wheels")]
        self.env = {
            "PATH": os.environ["PATH"],
            "HOME": str(folder),
            "LANG": "C.UTF-8",
            "WINEPREFIX": str(folder / "prefix"),
            "WINEDEBUG": "-all",
            "WINEDLLOVERRIDES": "mscoree=;mshtml=;winedbg.exe=d;winemenubuilder.exe=d"
            ";mountmgr.sys=d",  # With it, every stat asks another process for the volume's number.
        }
        # Debian's Wine has no preloader. If a randomly placed heap covers the page of Windows'
        # shared data, the process fails to start with WinError 1359.
        self.launcher = [*rigs.works("setarch", "--addr-no-randomize"), rigs.program("wine")]
        self.standins.mkdir()
        build_standins(self.standins)

    def boot(self):
        (self.folder / "prefix").mkdir()
        # Wine's services inherit these handles, and would keep a pipe open for as long as they run.
        quiet = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
        for command in (
            ["wineserver", "-p"],
            [*self.launcher, "wineboot", "-i"],
            [*self.launcher, "winecfg", "-v", "win10"],
            # Wine's is in lower case, and Triton then takes cl for a GNU compiler.
            [*self.launcher, "reg", "add", ENVIRONMENT_KEY, "/f", "/v", "PATHEXT", "/d", PATHEXT],
        ):
            subprocess.run(command, env=self.env, check=True, timeout=300, **quiet)
        library = self.drive_c / "windows/system32/bcryptprimitives.dll"
        if not library.exists():
            rigs.tool(mingw("gcc"), "-shared", rigs.STANDINS / "random.c", "-o", library)
        self.check(self.base / "python.exe", "-m", "venv", "C:\\venv")
        self.check(self.python, *self.pip_install, "pytest", "coverage", "uv")

    def close(self):
        subprocess.run(["wineserver", "-k"], env=self.env, check=False)
        shutil.rmtree(self.folder / "prefix", ignore_errors=True)

    def run(self, *command, **variables):
        environ = {**self.env, **{name: str(value) for name, value in variables.items()}}
        done = subprocess.run(
            [*self.launcher, *map(str, command)],
            env=environ,
            cwd=self.folder,
            input=b"",
            capture_output=True,
            timeout=1800,
        )
        texts = (stream.decode(errors="replace") for stream in (done.stdout, done.stderr))
        return Done(done.returncode, *(text.replace("\r\n", "\n") for text in texts))

    def check(self, *command, **variables):
        done = self.run(*command, **variables)
        assert done.code == 0, done.out + done.err
        return done.out.strip()

    def unix_path(self, path):
        drive = self.folder / "prefix/dosdevices" / path[:2].lower()
        return (drive / path[3:].replace("\\", "/")).resolve()
