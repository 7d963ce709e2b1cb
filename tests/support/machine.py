"""A user's machine in a temporary folder, on which the installed wheel runs in real processes."""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
import textwrap
import time
from pathlib import Path
from typing import NamedTuple

import level_zero_sdk

from .zips import asset, sdk_files, sdk_zip, write_tree

WINDOWS = sys.platform == "win32"
UNDER_WINE = "LZ_TEST_STANDINS" in os.environ
SCRIPTS = Path(sysconfig.get_path("scripts"))
LZ_SDK = SCRIPTS / ("lz-sdk.exe" if WINDOWS else "lz-sdk")
VARIABLES = ("LEVEL_ZERO_V1_SDK_PATH", "ZE_PATH")
DUMP = "import json, os; print(json.dumps(dict(os.environ)))"
_INHERITED = (
    *("SYSTEMROOT", "SYSTEMDRIVE", "COMSPEC", "WINDIR", "LOCALAPPDATA"),
    *("COVERAGE_PROCESS_START", "COVERAGE_FILE"),
)
# Reads the variables at import, by the rule of Triton 3.3 and later.
_BACKENDS = """\
import os
seen = os.getenv("LEVEL_ZERO_V1_SDK_PATH")
seen = os.getenv("ZE_PATH", "/usr/local") if seen is None else seen
"""


def fast_clock(times):
    """Python code after which every wait counts this many times as long, for `before`.

    The clock stands still between waits, so a busy machine does not use up a time limit.
    """
    return f"""
import threading, time

class FastClock:
    now = time.monotonic()

    def sleep(seconds, real_sleep=time.sleep):
        real_seconds = max(seconds / {times}, 0.01)
        real_sleep(real_seconds)
        FastClock.now += real_seconds * {times}

    def join(thread, timeout=None, real_join=threading.Thread.join):
        real_join(thread, timeout)
        if thread.is_alive():
            FastClock.now += timeout * {times}

time.monotonic = time.perf_counter = lambda: FastClock.now
time.sleep = FastClock.sleep
threading.Thread.join = FastClock.join
"""


class Done(NamedTuple):
    code: int
    out: str
    err: str

    @property
    def path(self):
        assert self.code == 0, self.err
        return Path(self.out.removesuffix("\n"))

    @property
    def json(self):
        assert self.out, self.err
        return json.loads(self.out)

    def refused(self, *words, code=1):
        """One clear message with a fix, and nothing on stdout."""
        assert self.code == code, self
        assert self.out == "", self
        assert "Traceback" not in self.err
        assert self.err.count("\nfix: ") == 1 or code == 2, self.err
        for word in words:
            assert word in self.err, self.err


class Machine:
    """Keyword arguments in capitals are variables for one process; None unsets one."""

    def __init__(self, folder, guard):
        self.folder = folder
        self.guard = guard
        self.cache = folder / "cache"
        self.site = folder / "site-packages"
        self.python = sys.executable
        self.wrapper = []
        self.children = []
        for name in ("home", "tmp", "site-packages"):
            (folder / name).mkdir()
        self.env = {name: os.environ[name] for name in _INHERITED if name in os.environ}
        self.env.update(dict.fromkeys(("HOME", "USERPROFILE"), folder / "home"))
        self.env.update(dict.fromkeys(("TMPDIR", "TEMP", "TMP"), folder / "tmp"))
        self.env.update(dict.fromkeys(("HTTPS_PROXY", "HTTP_PROXY"), guard.url))
        self.env.update(NO_PROXY="127.0.0.1", LZ_SDK_CACHE=self.cache, PYTHONPATH=self.site)
        # No apt-get and no compiler is on this PATH.
        self.env.update(PATH=SCRIPTS, PYTHONIOENCODING="utf-8:surrogateescape", LANG="C.UTF-8")
        if WINDOWS:
            self.env.update(LZ_SDK_COMPILER="0", PATHEXT=".COM;.EXE;.BAT;.CMD")

    def start(self, *command, stderr=subprocess.PIPE, **variables):
        environ = {k: str(v) for k, v in {**self.env, **variables}.items() if v is not None}
        child = subprocess.Popen(
            [*map(str, [*self.wrapper, *command])],
            env=environ,
            cwd=self.folder,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=stderr,
        )
        self.children.append(child)
        return child

    @staticmethod
    def finish(child, stdin=b""):
        streams = child.communicate(stdin, timeout=300)
        texts = [(stream or b"").decode("utf-8", "surrogateescape") for stream in streams]
        return Done(child.returncode, *(text.replace("\r\n", "\n") for text in texts))

    def run(self, *command, stdin=b"", **variables):
        return self.finish(self.start(*command, **variables), stdin)

    def cli(self, *words, before=None, **options):
        """Run lz-sdk. `before` is Python code that runs first in the same process."""
        if before is None:
            return self.run(self.python, "-m", "level_zero_sdk", *words, **options)
        main = "\nimport runpy; runpy.run_module('level_zero_sdk', run_name='__main__')"
        return self.py(textwrap.dedent(before) + main, *words, **options)

    def py(self, code, *words, **options):
        return self.run(self.python, "-c", textwrap.dedent(code), *words, **options)

    def environ_after(self, code="", **variables):
        done = self.py(f"{textwrap.dedent(code)}\n{DUMP}", **variables)
        assert done.code == 0, done.err
        assert done.err == "", done.err
        return done.json

    def import_triton(self, before="", **variables):
        """Prints the SDK that Triton would use."""
        code = f"{textwrap.dedent(before)}\nimport triton; print(triton.backends.seen)"
        return self.py(code, **variables)

    def add_triton(self, backend="intel", version="3.7.2"):
        files = {
            "triton/__init__.py": f"__version__ = {version!r}\nfrom . import backends\n",
            "triton/backends/__init__.py": _BACKENDS,
            f"triton/backends/{backend}/__init__.py": "",
        }
        write_tree(self.site, files)

    def add_sdk(self, name, version="1.20.9"):
        return write_tree(self.folder / name, sdk_files(version))

    def add_zip(self, version, name=None, content=None):
        name = name or asset(version)
        return write_tree(self.folder, {name: content or sdk_zip(version)}) / name

    def install(self, version):
        return self.cli("install", self.add_zip(version)).path

    def set_loader(self, version):
        """Linux: a file that has a loader's name. The product never loads it."""
        folder = write_tree(self.folder / "driver", {f"libze_loader.so.{version}": "stand-in"})
        (folder / "libze_loader.so.1").unlink(missing_ok=True)
        (folder / "libze_loader.so.1").symlink_to(f"libze_loader.so.{version}")
        self.env["LD_LIBRARY_PATH"] = folder

    def own_copy(self):
        """A copy of the installed package that a test may change."""
        copy = self.site / "level_zero_sdk"
        if not copy.exists():
            shutil.copytree(Path(level_zero_sdk.__file__).parent, copy)
        return copy

    def set_catalog(self, digests):
        (self.own_copy() / "_sdk/catalog.json").write_text(json.dumps(digests))

    def use_system_programs(self):
        self.env["PATH"] = os.pathsep.join([str(SCRIPTS), "/usr/bin", "/bin"])

    def entries(self):
        return sorted(self.cache.glob("sdk-*"))

    def leftovers(self):
        return list(self.cache.glob(".lz-sdk/staging/*"))

    def temporary_files(self):
        """What is left in the temporary folder for good.

        Windows deletes a temporary file when its last handle closes. Wine's console host
        holds a child's output files while it starts, which can outlast the child and its parent.
        """
        deadline = time.monotonic() + (15 if WINDOWS else 0)
        while (names := os.listdir(self.folder / "tmp")) and time.monotonic() < deadline:
            time.sleep(0.05)
        return names

    def snapshot(self, root=None):
        """Changes with any write below the folder."""
        root = root or self.cache
        paths = [root, *root.rglob("*")] if root.exists() else []
        return {path: (path.lstat().st_mtime_ns, path.lstat().st_size) for path in paths}
