"""The virtual environment in which the tests, the linters and the benchmarks run."""

from __future__ import annotations

import os
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
VENV = ROOT / ".venv-test"
BIN = VENV / ("Scripts" if os.name == "nt" else "bin")


def run(program: str, *words: str | Path, **variables: str) -> None:
    """Run one of the environment's programs, and stop if it fails."""
    environ = {k: v for k, v in os.environ.items() if not k.startswith("LZ_SDK_")}
    if code := subprocess.call([BIN / program, *words], cwd=ROOT, env={**environ, **variables}):
        sys.exit(code)


def set_up(group: str) -> None:
    """Install a dependency group, and a wheel built from the checkout as it is now."""
    if not BIN.exists():
        subprocess.run([sys.executable, "-m", "venv", VENV], check=True)
    run("python", "-m", "pip", "install", "-q", "pip>=25.1")  # For dependency groups.
    shutil.rmtree(ROOT / "build", ignore_errors=True)  # It may hold modules that are gone.
    run("python", "-m", "pip", "install", "-q", f"--group={group}", ".")
