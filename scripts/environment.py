"""The virtual environments in which the tests, the linters and the benchmarks run."""

from __future__ import annotations

import os
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]


class Environment:
    def __init__(self, name: str) -> None:
        self._folder = ROOT / name
        self._programs = self._folder / ("Scripts" if os.name == "nt" else "bin")

    def run(self, program: str, *words: str | Path, **variables: str) -> None:
        """Run one of the environment's programs, and stop if it fails."""
        environ = {k: v for k, v in os.environ.items() if not k.startswith("LZ_SDK_")}
        command = [self._programs / program, *words]
        if code := subprocess.call(command, cwd=ROOT, env={**environ, **variables}):
            sys.exit(code)

    def set_up(self, group: str, *options: str) -> None:
        """Install a dependency group, and a wheel built from the checkout as it is now."""
        if not self._programs.exists():
            subprocess.run([sys.executable, "-m", "venv", self._folder], check=True)
        self.run("python", "-m", "pip", "install", "-q", "pip>=25.1")  # For dependency groups.
        shutil.rmtree(ROOT / "build", ignore_errors=True)  # It may hold modules that are gone.
        self.run("python", "-m", "pip", "install", "-q", f"--group={group}", *options, ".")

    def link_checkout(self) -> None:
        """Install the working tree itself. That is done again only when the requirements change."""
        requirements = (ROOT / "pyproject.toml").read_bytes()
        requirements += (ROOT / "src/level_zero_sdk/__init__.py").read_bytes()  # The version.
        installed = self._folder / "installed-pyproject.toml"
        if not installed.exists() or installed.read_bytes() != requirements:
            self.set_up("test", "--editable")
            installed.write_bytes(requirements)


TEST = Environment(".venv-test")
QUICK = Environment(".venv-quick")
